"""Large jobs, for their time and memory."""

import time
from collections import Counter
from functools import partial

from .. import sagas, steady, usage
from ..checks import require, wait_until
from ..meter import Meter
from ..result import Result
from ..row import Row
from ..stage import Stage, new_port
from ..systems.sagamill import Sagamill
from ..workload import Json, inputs
from ..wrk import Load
from .standard import CONNECTIONS

PATIENCE = 1200
WIDTH = 50
# How often the starts that were refused are made up for.
ROUNDS = 10


def fill(
    sagamill: Sagamill, count: int, bodies: list[Json], connections: int = CONNECTIONS
) -> None:
    """Starts `count` runs without waiting for them."""
    workload, missing = sagamill.workload(bodies, wait=False), count
    for _ in range(ROUNDS):
        answers = Load(sagamill.stage, workload, connections, PATIENCE, missing).finish()
        answers.require_only("accepted", "refused")
        missing -= answers.tally["accepted"]
        if not missing:
            break
    require(sum(sagamill.runs().values()) == count, f"{count} runs became {sagamill.runs()}")


def node_mb(sagamill: Sagamill) -> float:
    return usage.memory_mb(sagamill.nodes[0].pid)


def for_each(stage: Stage, items: int) -> Result:
    loop = {"for_each": "${range(input.items)}", "with": {"item": "${item}"}}
    sagamill = Sagamill(stage, sagas.saga([sagas.command() | loop])).start()
    sagamill.complete({"playerId": "first", "items": 100})
    meter = Meter(stage)
    replies = sagamill.complete({"playerId": "measured", "items": items})["steps"][0]["data"]
    result = meter.read(items, "items")
    require(replies == [{"ok": True}] * items, "the loop does not have every reply")
    result.figures = {"s for the run": result.seconds, "orchestrator MB": node_mb(sagamill)}
    return result


def queue(stage: Stage) -> Result:
    # Nobody answers the first run until all are queued behind it.
    sagamill = Sagamill(stage, sagas.saga([sagas.command(timeout="1h")], key="hot")).serve()
    meter = Meter(stage)
    count = stage.scaled(100_000)
    fill(sagamill, count, inputs(rejected=0))
    figures = {"runs": count, "accepted/s": count / meter.elapsed()}
    sagamill.stand_in()

    def reach(done: int) -> float:
        wait_until("the queue", lambda: steady.ended(sagamill.runs()) >= done, PATIENCE, 0.1)
        return time.monotonic()

    reach(1)
    meter, began, half = Meter(stage), time.monotonic(), reach(count // 2)
    end = reach(count)
    result = meter.read(count)
    steady.verify(sagamill.runs(), {"completed": count}, 0, 0)
    result.figures = figures | {
        "s for the first half": half - began,
        "s for the second half": end - half,
        "orchestrator MB": node_mb(sagamill),
    }
    return result


def pending_outbox(stage: Stage) -> Result:
    steps = [sagas.command(number) for number in range(WIDTH)]
    sagamill = Sagamill(stage, sagas.saga([{"parallel": steps}]))
    # Its first start makes the topics. Nothing listens where its second looks for Kafka.
    sagamill.serve().nodes[0].kill()
    cut_off = sagamill.serve("--kafka-brokers", f"127.0.0.1:{new_port()}", probe="/healthz").nodes[
        0
    ]
    cut_off.may_log_errors = True
    count = stage.scaled(500_000 // WIDTH)
    fill(sagamill, count, inputs(rejected=0), connections=32)
    figures = {"orchestrator MB without Kafka": node_mb(sagamill)}
    cut_off.kill()
    pending = sagamill.database.number("SELECT count(*) FROM sagamill_outbox")
    require(pending == count * WIDTH, f"{pending} rows are pending for {count} runs")

    meter = Meter(stage)
    runs = steady.settle(sagamill.start(), PATIENCE, 0.2)
    result = meter.read(pending, "commands")
    steady.verify(runs, {"completed": count}, 0, 0)
    result.figures = figures | {
        "pending rows": pending,
        "s to finish every run": result.seconds,
        "orchestrator MB after the restart": node_mb(sagamill),
    }
    return result


def sleepers(stage: Stage) -> Result:
    sagamill = Sagamill(stage, sagas.saga([{"step": "rest", "sleep": "1d"}])).serve()
    meter = Meter(stage)
    count = stage.scaled(1_000_000)
    fill(sagamill, count, inputs(rejected=0))
    result = meter.read(count, "starts")
    result.stored_bytes = sagamill.stored_bytes() / count
    result.figures = {"runs": count, "orchestrator MB": node_mb(sagamill)}

    sagamill.nodes[0].kill()
    meter = Meter(stage)
    sagamill.serve()
    result.figures["s to restart"] = meter.elapsed()
    time.sleep(stage.options.seconds / 2)
    result.figures["orchestrator MB after the restart"] = node_mb(sagamill)
    require(sagamill.runs() == {"running": count}, f"the runs are {sagamill.runs()}")
    return result


def overload(stage: Stage) -> Result:
    sagamill, connections = Sagamill(stage).start(), 10 * CONNECTIONS
    sagamill.complete_first()
    earlier, meter = Counter(sagamill.runs()), Meter(stage)
    answers = Load(
        stage, sagamill.workload(wait=False), connections, max(3, stage.scaled(60))
    ).finish()
    during = Counter(sagamill.runs()) - earlier
    result = meter.read(steady.ended(during), load_cpu=answers.cpu)
    answers.require_only("accepted", "refused")

    runs = Counter(steady.settle(sagamill, PATIENCE, 0.1)) - earlier
    drain = meter.elapsed() - result.seconds
    total, accepted = runs.total(), answers.tally["accepted"]
    require(total == accepted, f"{total} of {accepted} runs are held")
    # Which requests are refused is a matter of chance.
    require(0.07 < runs["compensated"] / total < 0.13, f"the runs are {dict(runs)}")
    result.figures = {
        "offered/s": answers.tally.total() / answers.seconds,
        "accepted/s": accepted / answers.seconds,
        "refused/s": answers.tally["refused"] / answers.seconds,
        "p99 ms to an answer": answers.p99,
        "runs unfinished when the load stops": during.total() - result.count,
        "s to finish those": drain,
        "orchestrator MB": node_mb(sagamill),
    }
    return result


LOOPS = [
    Row(
        f"for-each-{items}",
        f"One run that loops over {items:,} items, 16 at a time.",
        partial(for_each, items=items),
    )
    for items in (1_000, 10_000)
]
ROWS = [
    Row("queue", "100,000 one-step runs are queued on one key, then run in turn.", queue),
    Row(
        "pending-outbox",
        "500,000 commands are issued while Kafka is away. Timed from a restart to the end.",
        pending_outbox,
    ),
    Row("sleepers", "A million runs that sleep for a day, then a restart.", sleepers),
    Row(
        "overload",
        "For a minute, 2,560 connections start runs without waiting for them or heeding"
        " `Retry-After`. The rate is of runs that ended meanwhile.",
        overload,
    ),
]
