import json
from typing import Any
from uuid import uuid4

from hypothesis import given, seed, settings
from hypothesis import strategies as st
from psycopg import Connection

from shop_mail.inbox import EventInbox, Record


class Consumer:
    """A consumer of its own, which writes a row for each event and then fails if it is broken."""

    def __init__(self, db: Connection) -> None:
        db.execute("CREATE TABLE IF NOT EXISTS applied (id serial, consumer text, event text)")
        self.db, self.name = db, uuid4().hex
        self.broken: set[str] = set()
        self.inbox = EventInbox(db, self.name, {"Noted": self._note})

    def _note(self, db: Connection, data: Any) -> None:
        db.execute("INSERT INTO applied (consumer, event) VALUES (%s, %s)", [self.name, data])
        if data in self.broken:
            raise ValueError("broken")

    def receive(self, stream: str, number: int, **headers: str) -> None:
        usual = {"ce_type": "Noted", "ce_source": f"sagamill:{stream}", "ce_id": str(number)}
        headers = usual | {"ce_sequence": f"{number:020}"} | headers
        value = json.dumps(f"{stream}{number}").encode()
        self.inbox.receive(Record("t", b"k", headers, value))

    def column(self, query: str) -> list[Any]:
        return [row[0] for row in self.db.execute(query, [self.name])]

    def applied(self) -> list[str]:
        return self.column("SELECT event FROM applied WHERE consumer = %s ORDER BY id")

    def parked(self) -> list[str]:
        return self.column("SELECT error FROM sagamill_parked WHERE consumer = %s ORDER BY error")

    def replay(self) -> None:
        self.db.execute("UPDATE sagamill_parked SET replay = true WHERE consumer = %s", [self.name])
        self.inbox.catch_up()


@st.composite
def deliveries(draw: st.DrawFn) -> list[tuple[str, int]]:
    """Every event of two streams at least once, in any order."""
    events = [(stream, n + 1) for stream in "ab" for n in range(draw(st.integers(1, 6)))]
    repeats = draw(st.lists(st.sampled_from(events), max_size=12))
    return draw(st.permutations(events + repeats))


@seed(7)
@settings(max_examples=60, deadline=None, database=None)
@given(deliveries=deliveries())
def test_any_order_and_repetition_is_applied_once_in_order(
    db: Connection, deliveries: list[tuple[str, int]]
) -> None:
    consumer = Consumer(db)
    for stream, number in deliveries:
        consumer.receive(stream, number)
    by_stream = sorted(consumer.applied(), key=lambda event: event[0])
    assert by_stream == [f"{stream}{number}" for stream, number in sorted(set(deliveries))]
    assert consumer.column("SELECT sequence FROM sagamill_events_held WHERE consumer = %s") == []
    assert consumer.parked() == []


def test_an_ignored_type_takes_its_turn(db: Connection) -> None:
    consumer = Consumer(db)
    consumer.receive("a", 2)
    consumer.receive("a", 1, ce_type="Other")
    assert consumer.applied() == ["a2"]


def test_a_failing_event_is_parked_without_its_writes_and_can_be_replayed(db: Connection) -> None:
    consumer = Consumer(db)
    consumer.broken.add("a1")
    consumer.receive("a", 1)
    consumer.receive("a", 2)
    consumer.replay()
    assert (consumer.applied(), consumer.parked()) == (["a2"], ["ValueError('broken')"])
    consumer.broken.clear()
    consumer.replay()
    assert (consumer.applied(), consumer.parked()) == (["a2", "a1"], [])


def test_what_comes_from_a_skipped_gap_is_parked_once(db: Connection) -> None:
    consumer = Consumer(db)
    consumer.receive("a", 3)
    consumer.receive("b", 1)
    consumer.receive("b", 3)
    consumer.inbox.skip_opening_gaps(3600)
    consumer.inbox.catch_up()
    assert consumer.applied() == ["b1"]

    consumer.inbox.skip_opening_gaps(-1)
    consumer.inbox.catch_up()
    assert consumer.applied() == ["b1", "a3"]
    gaps = consumer.column("SELECT source FROM sagamill_open_gaps WHERE consumer = %s")
    assert gaps == ["sagamill:b"]

    consumer.receive("a", 1)
    assert consumer.parked() == ["event 1 of its stream came after its gap was skipped"]
    consumer.replay()
    consumer.receive("a", 1)
    assert (consumer.applied(), consumer.parked()) == (["b1", "a3", "a1"], [])


def test_other_sources_are_told_apart_by_id(db: Connection) -> None:
    consumer = Consumer(db)
    for number in (5, 2, 5):
        consumer.receive("a", number, ce_source="urn:vendor")
    assert consumer.applied() == ["a5", "a2"]


def test_an_unreadable_record_is_parked_and_blocks_nothing(db: Connection) -> None:
    consumer = Consumer(db)
    consumer.inbox.receive(Record("t", b"", {}, b"\xff\0"))
    consumer.receive("a", 1, ce_sequence="9" * 30)
    consumer.receive("a", 1, note="\0 \\u0000 注文")
    assert consumer.applied() == ["a1"]
    assert [error.split()[2] for error in consumer.parked()] == ["ce_sequence", "ce_source"]
