"""Kafka gone, emptied, or owed a great deal."""

import time
from collections import Counter

from harness.checks import require
from harness.usage import memory_mb

from .. import runs
from ..rig.member import bring_up
from ..rig.world import World
from ..verdict import Verdict
from .ledger import Ledger, Totals, saga

BACKLOG = 500_000


def kafka_outage(world: World) -> Totals:
    """Kafka is down for longer than all attempts together, and no run is undone for it."""
    ledger = Ledger(world, saga(timeout="5s", attempts=3)).start()
    for broker in world.servers.kafka.brokers:
        broker.kill()
    ledger.begin(50, reject=False)
    time.sleep(25)
    world.kill_members()
    bring_up(world.members + world.servers.members)
    return ledger.check()


def topics_recreated(world: World) -> Totals:
    """Every topic is deleted with commands unread. Those runs and new ones finish."""
    ledger, kafka = Ledger(world, saga()).start(), world.servers.kafka
    # Offsets that are beyond the end of the new topics.
    ledger.finish(ledger.begin(100))
    ledger.participant.pause()
    ledger.begin(50)
    world.wait_until("the commands to be sent", lambda: runs.has_sent_all(ledger.orchestrator))
    topics = kafka.topics(world.namespace)
    require(len(topics) >= 4, f"there are only these topics: {topics}")
    kafka.delete(topics)
    ledger.participant.resume()
    ledger.begin(50)
    return ledger.check()


def large_backlog(world: World) -> Totals:
    """A node starts with 500,000 events in its outbox, and its memory stays flat as they drain."""
    ledger = Ledger(world, saga()).start()
    node, outbox = ledger.nodes[0], ledger.orchestrator
    node.kill()
    outbox.rows(
        f"""SELECT count(sagamill_publish('backlog', (n % 1000)::text, 'Counted',
                                          json_build_object('n', n, 'pad', repeat('x', 200))::text))
            FROM generate_series(1, {BACKLOG}) AS n"""
    )
    node.start()
    numbered = "SELECT coalesce(sum(sequence), 0) FROM sagamill_streams"
    world.wait_until("a fifth to be sent", lambda: outbox.number(numbered) >= BACKLOG / 5, 300)
    early = memory_mb(node.process.pid)
    world.wait_until("the rest to be sent", lambda: outbox.number(numbered) >= BACKLOG, 600)
    ledger.check()
    peak = memory_mb(node.process.pid)
    require(peak < min(200, early + 25), f"memory went from {early:.0f} MB to {peak:.0f} MB")

    verdict, topic = Verdict(), f"{world.namespace}.backlog"
    sent = runs.check_streams(verdict, world.servers.kafka.events(topic))
    verdict.expect_equal("Kafka has every event", topic, len(sent), BACKLOG)
    verdict.require_clean()
    return Counter(
        {"events": len(sent), "MB after a fifth": round(early), "MB at most": round(peak)}
    )
