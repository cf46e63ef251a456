"""Steady load on other sagas, other data and other deployments."""

from functools import partial
from pathlib import Path

from .. import BENCH, sagas, services
from ..checks import require
from ..meter import Meter
from ..process import output
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import STANDARD, Dev, Sagamill
from ..workload import Json, inputs
from .standard import CONNECTIONS, under_load


def shape(
    name: str,
    about: str,
    saga: Json | Path = STANDARD,
    bodies: list[Json] | None = None,
    connections: int = CONNECTIONS,
) -> Row:
    return Row(
        name, about, lambda stage: under_load(Sagamill(stage, saga).start(), bodies, connections)
    )


def two_nodes(stage: Stage) -> Result:
    # The warm-up also covers the second node's joining.
    return under_load(Sagamill(stage, nodes=2).start(), warm_up=0.5)


def slow_disk(stage: Stage, connections: int) -> Result:
    # PostgreSQL may run as another user, who has to read the library.
    stage.folder.chmod(0o755)
    library = stage.folder / "slow-disk.so"
    output(["cc", "-O2", "-shared", "-fPIC", "-o", library, BENCH / "slow-disk.c"])
    library.chmod(0o755)
    slow = stage.cleanup.enter_context(services.running({"LD_PRELOAD": str(library)}))
    stage.services = stage.services.with_postgres_of(slow)

    probe, commits = stage.database("probe"), 50
    probe.rows("CREATE TABLE probe ()")
    meter = Meter(stage)
    probe.rows("INSERT INTO probe DEFAULT VALUES;" * commits)
    commit_ms = 1000 * meter.elapsed() / commits
    require(commit_ms >= 2, f"the disk was not slowed: a commit took {commit_ms:.2f} ms")

    result = under_load(Sagamill(stage).start(), connections=connections)
    result.figures["ms for a bare commit"] = commit_ms
    return result


def dev(stage: Stage, connections: int) -> Result:
    return under_load(Dev(stage), connections=connections)


SLOW = ("sagamill", "cc")
ROWS = [
    shape("steps-1", "One step.", sagas.saga(sagas.commands(1))),
    shape("steps-50", "50 steps, at 64 connections.", sagas.saga(sagas.commands(50)), None, 64),
    shape(
        "data-200kb",
        "A 200 KB input, sent with every command, at 32 connections.",
        bodies=inputs(200_000),
        connections=32,
    ),
    shape(
        "parallel-50",
        "50 steps in parallel, at 32 connections.",
        sagas.saga([{"parallel": sagas.commands(50)}]),
        connections=32,
    ),
    shape(
        "hot-key",
        "Every run has the same key, at 32 connections.",
        bodies=inputs(player="hot"),
        connections=32,
    ),
    shape("compensating", "Every run is rejected at step 3.", bodies=inputs(rejected=10)),
    Row("two-nodes", "Two nodes, with half of the connections each.", two_nodes),
    Row(
        "slow-disk",
        "Each of PostgreSQL's flushes takes 2 ms longer.",
        partial(slow_disk, connections=CONNECTIONS),
        SLOW,
    ),
    Row("slow-disk-1", "The same at one connection.", partial(slow_disk, connections=1), SLOW),
    Row(
        "dev",
        "`sagamill dev`: SQLite, the embedded broker and the stand-ins in one process.",
        partial(dev, connections=CONNECTIONS),
    ),
    Row("dev-1", "The same at one connection.", partial(dev, connections=1)),
]
