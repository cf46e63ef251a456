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

TIMEOUT = 65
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
    """Each connection sends a request as soon as its last is answered.

    It sends for `seconds`, or until `most` requests have gone to each port.
    """

    def __init__(
        self, stage: Stage, workload: Workload, connections: int, seconds: float, most: int = 2**32
    ) -> None:
        number, self._threads = next(_numbers) % 256, len(workload.ports)
        outcomes = [vars(outcome) for outcome in workload.outcomes]
        requests = [request.split(ID) for request in workload.requests()]
        plan = {"number": number, "ports": workload.ports, "seconds": seconds, "most": most}
        script = _lua(plan | {"requests": requests, "outcomes": outcomes})
        self._wrk = subprocess.Popen(
            [
                *("wrk", "--threads", str(self._threads), "--connections", str(connections)),
                *("--duration", f"{math.ceil(seconds) + TIMEOUT}s", "--timeout", f"{TIMEOUT}s"),
                *("--script", BENCH / "load.lua", f"http://127.0.0.1:{workload.ports[0]}"),
                *("--", stage.write(f"plan-{number}.lua", f"return {script}")),
            ],
            stdout=subprocess.PIPE,
            text=True,
        )
        stage.cleanup.enter_context(self._wrk)
        stage.cleanup.callback(self._wrk.kill)

    def finish(self) -> Answers:
        """Waits for the last request's answer."""
        assert self._wrk.stdout
        drained = (line for line in self._wrk.stdout if line == "drained\n")
        finished = len(list(itertools.islice(drained, self._threads)))
        require(finished == self._threads, "some requests were never answered")
        return self.stop()

    def stop(self) -> Answers:
        """Abandons the requests in flight."""
        assert self._wrk.stdout
        self._wrk.send_signal(signal.SIGINT)
        report = self._wrk.stdout.read()
        self._wrk.wait()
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
