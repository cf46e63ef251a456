"""The standalone relay."""

import math
import re
from functools import partial

from ..checks import require
from ..meter import Meter
from ..process import output
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.relay import Outbox, require_delivered

KEYS, WRITERS, BATCH = 10_000, 4, 50
NEEDS = ("sagamill", "kcat")


def backlog(stage: Stage, delivery: str) -> Result:
    outbox, count = Outbox(stage), stage.scaled(300_000)
    outbox.database.rows(outbox.publishing(count, f"n % {KEYS}"))
    meter = Meter(stage)
    outbox.relay("--kafka-delivery", delivery)
    outbox.await_empty()
    result = meter.read(count, "events")
    require_delivered(stage, count)
    return result


def live(stage: Stage) -> Result:
    outbox = Outbox(stage)
    script = stage.write("publish.sql", outbox.publishing(BATCH, f"floor(random() * {KEYS})"))
    outbox.relay()
    meter = Meter(stage)
    report = output(
        [
            *("pgbench", "--no-vacuum", f"--client={WRITERS}"),
            *(
                f"--time={math.ceil(stage.options.seconds)}",
                f"--file={script}",
                outbox.database.url,
            ),
        ]
    )
    writing = meter.elapsed()
    outbox.await_empty()
    transactions = re.search(r"actually processed: (\d+)", report)
    require(transactions, f"pgbench said {report}")
    assert transactions
    result = meter.read(int(transactions[1]) * BATCH, "events")
    result.figures = {
        "inserts/s": result.count / writing,
        "s behind at the last insert": result.seconds - writing,
    }
    require_delivered(stage, result.count)
    return result


ROWS = [
    Row(
        "relay",
        "`sagamill relay`, from its start until it has sent 300,000 events on 10,000 keys.",
        partial(backlog, delivery="at-least-once"),
        NEEDS,
    ),
    Row(
        "relay-transactional",
        "The same with transactional delivery.",
        partial(backlog, delivery="transactional"),
        NEEDS,
    ),
    Row(
        "relay-live",
        f"The relay while {WRITERS} clients publish {BATCH} events a transaction, flat out."
        " PostgreSQL's costs include theirs.",
        live,
        NEEDS,
    ),
]
