"""The measurement that most rows share: steady load, each request waiting for its outcome."""

from collections import Counter
from collections.abc import Mapping
from typing import Protocol

from .checks import Failure, require, wait_until
from .meter import Meter
from .result import Result
from .stage import Stage
from .workload import Workload
from .wrk import Answers, Load

ENDINGS = ("completed", "compensated")


class System(Protocol):
    def runs(self) -> Mapping[str, int]:
        """How many runs it holds, by status. Runs that ended well are named as in `ENDINGS`."""

    def stored_bytes(self) -> int: ...


def ended(runs: Mapping[str, int]) -> int:
    return sum(runs.get(ending, 0) for ending in ENDINGS)


def settle(system: System, patience: float = 120, pause: float = 0.02) -> Mapping[str, int]:
    """Waits until every run has ended."""
    runs: Mapping[str, int] = {}

    def all_ended() -> bool:
        nonlocal runs
        runs = system.runs()
        return ended(runs) == sum(runs.values())

    try:
        wait_until("every run to end", all_ended, patience, pause)
    except Failure as failure:
        raise Failure(f"{failure}: {dict(runs)}") from None
    return runs


def verify(
    runs: Mapping[str, int], answered: Mapping[str, int], unanswered: int, share: float
) -> None:
    """The system holds every run that it answered for, and the right share was compensated.

    At most `unanswered` requests were in flight when the load stopped.
    """
    total, known = ended(runs), sum(answered.values())
    story = f"the system holds {dict(runs)} after answering {dict(answered)}"
    require(0 < known <= total <= known + unanswered, story)
    require(all(runs.get(it, 0) >= answered.get(it, 0) for it in ENDINGS), story)
    slack = 0 if share in (0, 1) else 3 + total / 200 + unanswered / 50
    off = abs(runs.get("compensated", 0) - total * share)
    require(off <= slack, f"{story}; {share:.0%} should be compensated")


def read(meter: Meter, answers: Answers, connections: int) -> Result:
    answers.require_only(*ENDINGS)
    result = meter.read(answers.tally.total(), load_cpu=answers.cpu)
    result.seconds, result.connections = answers.seconds, connections
    result.p50_ms, result.p99_ms = answers.p50, answers.p99
    return result


def measure(
    stage: Stage, system: System, workload: Workload, connections: int, warm_up: float = 0.2
) -> Result:
    """`warm_up` is a share of the measuring time."""
    seconds, empty, earlier = stage.options.seconds, system.stored_bytes(), system.runs()
    warming = Load(stage, workload, connections, seconds * warm_up).finish()
    warming.require_only(*ENDINGS)

    meter = Meter(stage)
    answers = Load(stage, workload, connections, seconds).finish()
    result = read(meter, answers, connections)

    runs = Counter(settle(system)) - Counter(earlier)
    verify(runs, warming.tally + answers.tally, 0, workload.compensated_share)
    result.stored_bytes = (system.stored_bytes() - empty) / ended(runs)
    return result
