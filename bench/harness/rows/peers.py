"""The standard workload on other systems."""

from collections.abc import Callable
from functools import partial

from .. import steady
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.dbos import Dbos
from ..systems.restate import Restate
from .standard import CONNECTIONS

Peer = Callable[[Stage], Restate | Dbos]


def measure(start: Peer, connections: int, warm_up: float, stage: Stage) -> Result:
    peer = start(stage)
    return steady.measure(stage, peer, peer.workload(), connections, warm_up)


def rows(
    name: str, start: Peer, needs: tuple[str, ...], about: str, warm_up: float = 0.2
) -> list[Row]:
    return [
        Row(
            name + suffix,
            text,
            partial(measure, start, connections, warm_up),
            needs,
            f"standard{suffix}",
        )
        for suffix, connections, text in (
            ("", CONNECTIONS, about),
            ("-1", 1, "The same at one connection."),
        )
    ]


ROWS = [
    *rows(
        "restate",
        partial(Restate, workflow="InProcess"),
        ("node", "restate"),
        "Restate, Rust SDK. A step is a closure in the workflow's own process, whose result goes to"
        " the server's flushed log. No other service is called, and no history is kept.",
    ),
    *rows(
        "restate-calls",
        partial(Restate, workflow="Calls"),
        ("node", "restate"),
        "Restate, Rust SDK. A step is a durable call through the server to another service, which"
        " shares the workflow's process. This is the nearest to Sagamill's step.",
    ),
    *rows(
        "dbos",
        Dbos,
        ("node",),
        "DBOS, Node. A step is a function in the workflow's own process, whose result is committed"
        " to PostgreSQL. No other service is called.",
        warm_up=0.6,
    ),
]
