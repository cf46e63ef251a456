"""Load from wrk."""

import itertools
import json
import math
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass

from . import BENCH
from .checks import require
from .stage import Stage
from .workload import ID, Workload

_numbers = itertools.count()


@dataclass(frozen=True)
class Answers:
    tally: Counter[str]
    sample: str
    seconds: float
    p50: float
    p99: float
    cpu: float

    def require_only(self, *names: str) -> None:
        others = {name: count for name, count in self.tally.items() if name not in names}
        require(not others, f"unexpected answers {others} {self.sample}")


class Load:
    """Each connection sends a request as soon as its last is answered, for at most `seconds`."""

    def __init__(self, stage: Stage, workload: Workload, connections: int, seconds: float) -> None:
        number = next(_numbers) % 256
        outcomes = [vars(outcome) for outcome in workload.outcomes]
        requests = [request.split(ID) for request in workload.requests()]
        plan = {"number": number, "ports": workload.ports}
        script = _lua(plan | {"requests": requests, "outcomes": outcomes})
        self._wrk = subprocess.Popen(
            [
                *("wrk", "--threads", str(len(workload.ports)), "--connections", str(connections)),
                *("--duration", f"{math.ceil(seconds)}s", "--timeout", "65s"),
                *("--script", BENCH / "load.lua", f"http://127.0.0.1:{workload.ports[0]}"),
                *("--", stage.write(f"plan-{number}.lua", f"return {script}")),
            ],
            stdout=subprocess.PIPE,
            text=True,
        )
        stage.cleanup.enter_context(self._wrk)
        stage.cleanup.callback(self._wrk.kill)

    def is_running(self) -> bool:
        return self._wrk.poll() is None

    def stop(self) -> Answers:
        self._wrk.send_signal(signal.SIGINT)
        return self.finish()

    def finish(self) -> Answers:
        report = self._wrk.communicate()[0]
        require(self._wrk.returncode == 0, f"wrk exited with {self._wrk.returncode}")
        tally, sample, figures = Counter[str](), "", {}
        for line in report.splitlines():
            match line.split("\t"):
                case ["tally", name, count]:
                    tally[name] += int(count)
                case ["figure", name, value]:
                    figures[name] = float(value)
                case ["sample", _, body]:
                    sample = sample or body
        return Answers(+tally, sample, **figures)


def _lua(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}={_lua(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(_lua, value)) + "}"
    return json.dumps(value)
