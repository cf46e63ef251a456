"""How long Sagamill takes to start, and its commands to answer."""

import statistics
import time
from collections.abc import Callable

from .. import usage
from ..checks import require
from ..process import output
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import STANDARD, Api, Dev, Sagamill
from ..workload import compact, inputs

REPEATS = 11


def start_up(stage: Stage) -> Result:
    figures: dict[str, float] = {}

    def time_start(name: str, start: Callable[[], Api]) -> None:
        began = time.monotonic()
        node = start()
        figures[f"{name}: s until ready"] = time.monotonic() - began
        node.complete_first()
        figures[f"{name}: s until a run is done"] = time.monotonic() - began

    sagamill = Sagamill(stage)
    time_start("serve, new database and topics", sagamill.start)
    figures["serve: MB"] = usage.memory_mb(sagamill.nodes[0].pid)
    sagamill.nodes[0].kill()
    time_start("serve, again", sagamill.serve)
    time_start("dev", lambda: Dev(stage))
    return Result(figures=figures)


def command_line(stage: Stage) -> Result:
    sagamill = Sagamill(stage).start()
    run = sagamill.complete(inputs(player="first")[0])["id"]
    server = ["--server", f"http://127.0.0.1:{sagamill.ports[0]}"]
    # Each command, and what it has to print.
    commands = [
        (["--version"], "sagamill"),
        (["check", str(STANDARD)], "benchmark"),
        (["graph", str(STANDARD)], "reserve_seat"),
        (["list", *server], "completed"),
        (["show", run, *server], "completed"),
        (["start", "benchmark", compact(inputs(player="next")[0]), "--wait", *server], "completed"),
    ]

    def time_once(arguments: list[str], expected: str) -> float:
        began = time.monotonic()
        printed = output([sagamill.program, *arguments])
        require(expected in printed, f"`sagamill {arguments[0]}` printed {printed[:500]}")
        return 1000 * (time.monotonic() - began)

    return Result(
        figures={
            f"`{arguments[0]}`: ms": statistics.median(
                time_once(arguments, text) for _ in range(REPEATS)
            )
            for arguments, text in commands
        }
    )


ROWS = [
    Row(
        "start-up",
        "From starting the process to `/readyz`, and to a first completed run.",
        start_up,
    ),
    Row("command-line", f"The median of {REPEATS} calls of each command.", command_line),
]
