"""The standard saga through Sagamill's other ways in and out."""

from functools import partial

from .. import sagas, steady
from ..checks import require, wait_until
from ..meter import Meter
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems import stub
from ..systems.relay import EVENT, TOPIC, Outbox, require_delivered
from ..systems.sagamill import Sagamill
from ..workload import Json
from .standard import under_load


def triggers(stage: Stage) -> Result:
    outbox, count = Outbox(stage), stage.scaled(40_000)
    outbox.database.rows(outbox.publishing(count, "n * 2654435761 % 4294967296"))
    relay = outbox.relay()
    outbox.await_empty()
    relay.kill()

    trigger = {"event": EVENT, "topic": TOPIC, "from": "earliest"}
    sagamill = Sagamill(stage, sagas.saga(sagas.commands(3), trigger=trigger))
    meter = Meter(stage)
    sagamill.start()
    wait_until("a run for each event", lambda: steady.ended(sagamill.runs()) >= count, 300, 0.05)
    result = meter.read(count)
    expected = {"completed": count - count // 10, "compensated": count // 10}
    steady.verify(steady.settle(sagamill), expected, 0, 0.1)
    return result


def http_participants(stage: Stage) -> Result:
    url, flags = stub.start(stage), []
    for name in sagas.PARTICIPANTS:
        flags += ["--participant-url", f"{name}={url}"]
    saga = sagas.saga(sagas.commands(3, headers={"x-reject": "${string(input.reject)}"}))
    return under_load(Sagamill(stage, saga).serve(*flags))


def publishing(stage: Stage, delivery: str) -> Result:
    announce: Json = {"step": "announce", "publish": EVENT, "topic": TOPIC, "with": "${input}"}
    sagamill = Sagamill(stage, sagas.saga([*sagas.commands(3), announce]))
    result = under_load(sagamill.start("--kafka-delivery", delivery))
    require_delivered(stage, sagamill.runs()["completed"])
    return result


def ledger(stage: Stage) -> Result:
    sagamill, database = Sagamill(stage), stage.database("ledger")
    settings = stage.kafka() | {"SAGAMILL_DATABASE_URL": database.url}
    stage.start("ledger", [stage.options.binaries / "examples/ledger"], settings)
    result = under_load(sagamill.serve())
    runs = sagamill.runs()
    done, undone = runs["completed"], runs["compensated"]
    expected = {"EnrolInRanking": done, "ReleaseSeat": undone, "CloseAccount": undone}
    expected |= {"ReserveSeat": done + undone, "OpenAccount": done + undone}
    effects = database.counts("SELECT command, count(*) FROM effects GROUP BY 1")
    require(effects == expected, f"the effects are {effects}, not {expected}")
    result.figures["bytes a run in the participants' tables"] = database.stored_bytes() / (
        done + undone
    )
    return result


ROWS = [
    Row(
        "triggers",
        "40,000 events in Kafka each start the standard saga. Timed from the node's start.",
        triggers,
    ),
    Row(
        "http-participants",
        "The standard saga with each command sent over HTTP to nginx.",
        http_participants,
        ("sagamill", "nginx"),
    ),
    Row(
        "publish",
        "The standard saga and a fourth step that publishes an event, at least once.",
        partial(publishing, delivery="at-least-once"),
        ("sagamill", "kcat"),
    ),
    Row(
        "publish-transactional",
        "The same with transactional delivery.",
        partial(publishing, delivery="transactional"),
        ("sagamill", "kcat"),
        baseline="publish",
    ),
    Row(
        "ledger",
        "The standard saga with Rust participants that write a row for each command behind their"
        " inbox, on the same PostgreSQL.",
        ledger,
        ("sagamill", "ledger"),
    ),
]
