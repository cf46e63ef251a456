"""Checks what Kafka holds against the runs that published it and the consumers that read it."""

from collections import defaultdict

from harness.postgres import Database

from ..rig.world import World
from ..runs import Run, check_streams
from ..verdict import Verdict

ANNOUNCED = {
    ("registration", "completed"): "CompetitionRegistered",
    ("registration", "compensated"): "CompetitionRegistrationRefused",
    ("cancellation", "completed"): "CompetitionCancelled",
    ("finalization", "completed"): "CompetitionFinalized",
}
# Who publishes each topic, and who reads it.
TOPICS = {
    "competition.events": ("orchestrator", []),
    "competition.lifecycle": ("competition", ["asset", "orchestrator"]),
    "asset.events": ("asset", ["ranking"]),
}


def all_are_applied(parts: dict[str, Database]) -> bool:
    for topic, (publisher, readers) in TOPICS.items():
        for reader in readers:
            cursors = parts[reader].counts("SELECT source, sequence FROM sagamill_event_cursors")
            if not _stream_ends(parts[publisher], topic).items() <= cursors.items():
                return False
    return True


def check(
    verdict: Verdict, world: World, parts: dict[str, Database], queues: dict[str, list[Run]]
) -> None:
    types = defaultdict(list)
    for topic, (publisher, _) in TOPICS.items():
        events = check_streams(verdict, world.servers.kafka.events(f"{world.namespace}.{topic}"))
        ends = {event.source: event.sequence for event in events}
        for source, end in _stream_ends(parts[publisher], topic).items():
            verdict.expect_equal(
                "Kafka has every event", f"{topic} {source}", ends.get(source), end
            )
        for event in events if publisher == "orchestrator" else []:
            types[event.key].append(event.type)
    for key in queues.keys() | types.keys():
        outcomes = [(run.saga, run.status) for run in queues.get(key, [])]
        wanted = [ANNOUNCED[outcome] for outcome in outcomes if outcome in ANNOUNCED]
        verdict.expect_equal("each outcome is announced once, in order", key, types[key], wanted)
    verdict.expect("every event is applied", all_are_applied(parts), "a consumer is behind")


def _stream_ends(publisher: Database, topic: str) -> dict[str, int]:
    return publisher.counts(
        f"SELECT source, sequence FROM sagamill_streams WHERE topic = '{topic}'"
    )
