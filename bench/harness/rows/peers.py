"""The standard workload on other systems."""

from collections.abc import Callable
from functools import partial

from .. import steady
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.dbos import Dbos
from ..systems.dtm import Dtm
from ..systems.restate import Restate
from .standard import CONNECTIONS

Peer = Callable[[Stage], Restate | Dbos | Dtm]


def row(
    name: str,
    about: str,
    start: Peer,
    needs: tuple[str, ...],
    connections: int = CONNECTIONS,
    warm_up: float = 0.2,
) -> Row:
    def measure(stage: Stage) -> Result:
        peer = start(stage)
        return steady.measure(stage, peer, peer.workload(), connections, warm_up)

    return Row(name, about, measure, needs, "standard-1" if connections == 1 else "standard")


def restate(name: str, workflow: str, about: str) -> list[Row]:
    """Which number of partitions is the fastest depends on the machine."""
    one, four = (partial(Restate, workflow=workflow, partitions=count) for count in (1, 4))
    needs = ("node", "restate")
    return [
        row(name, f"Restate with its Rust SDK and one partition. {about}", one, needs),
        row(f"{name}-1", "The same at one connection.", one, needs, connections=1),
        row(f"{name}-4p", f"As `{name}`, with four partitions.", four, needs),
    ]


DBOS = (
    "DBOS in Node. A step is a function in the workflow's own process, whose result is committed"
    " to PostgreSQL. No other service is called."
)
DTM = (
    "DTM on PostgreSQL. A step is an HTTP call to nginx. A saga's start and end are committed, and"
    " its steps' results are written later, in batches."
)
ROWS = [
    *restate(
        "restate",
        "InProcess",
        "A step is a closure in the workflow's own process, whose result goes to the server's"
        " flushed log. No other service is called, and a finished run keeps only its result.",
    ),
    *restate(
        "restate-calls",
        "Calls",
        "A step is a durable call through the server to another service, which shares the"
        " workflow's process. This is the nearest to Sagamill's step.",
    ),
    # Node compiles while it runs, so it warms up for longer.
    row("dbos", DBOS, Dbos, ("node",), warm_up=0.6),
    row("dbos-1", "The same at one connection.", Dbos, ("node",), connections=1, warm_up=0.6),
    row("dtm", DTM, Dtm, ("dtm", "nginx")),
    row("dtm-1", "The same at one connection.", Dtm, ("dtm", "nginx"), connections=1),
]
