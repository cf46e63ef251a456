"""How soon runs finish after kill -9."""

import time
from collections import Counter
from functools import partial

from .. import steady
from ..checks import require
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import Sagamill
from ..wrk import Load
from .standard import CONNECTIONS


def crash(stage: Stage, nodes: int) -> Result:
    """The last node is killed under load. If it was the only one, it is started again."""
    sagamill = Sagamill(stage, nodes=nodes).start()
    sagamill.complete_first()
    earlier = Counter(sagamill.runs())
    load = Load(stage, sagamill.workload(), CONNECTIONS, 600)
    time.sleep(stage.options.seconds / 2)
    sagamill.nodes[-1].kill()
    began = time.monotonic()
    in_flight = sagamill.database.number(
        "SELECT count(*) FROM sagamill_runs WHERE ended_at IS NULL"
    )
    answers = load.stop()
    require(in_flight, "no run was in flight")
    if nodes == 1:
        began = time.monotonic()
        sagamill.serve(probe="/healthz")
    runs = Counter(steady.settle(sagamill)) - earlier
    seconds = time.monotonic() - began

    answers.require_only(*steady.ENDINGS, "socket error")
    answered = {ending: answers.tally[ending] for ending in steady.ENDINGS}
    # Requests that found the node gone took their places in the cycle of ten, and started nothing.
    steady.verify(runs, answered, 2 * CONNECTIONS, 0.1)
    return Result(figures={"runs in flight": in_flight, "s until the last is done": seconds})


ROWS = [
    Row("kill", "kill -9 at 256 connections. Timed from the restart.", partial(crash, nodes=1)),
    Row("node-loss", "kill -9 of one node of two. Timed from the kill.", partial(crash, nodes=2)),
]
