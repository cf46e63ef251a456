"""What holds for the runs and messages of any saga, once all is quiet."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness.postgres import Database

from .clients import FINAL, Accepted
from .rig.kafka import Event
from .verdict import Verdict

WATCH = Path(__file__).with_name("watch.sql").read_text()
OPEN = "sagamill_runs WHERE status IN ('queued', 'running', 'compensating', 'stuck')"
FINAL_STAYS = "a final status never changes"
COUNTS = "the counts equal the rows"
EFFECTS = "each effect happens once"


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    saga: str
    version: str
    key: str
    status: str
    # Why it was undone, and at which step.
    kind: str
    code: str
    step: str


def read(orchestrator: Database) -> list[Run]:
    """Each key's in the order of its queue."""
    reason = ", ".join(f"reason::json->>'{field}'" for field in ("kind", "code", "step"))
    rows = orchestrator.rows(
        f"SELECT id, saga, version, key, status, {reason} FROM sagamill_runs ORDER BY key, place"
    )
    return [Run(*row) for row in rows]


def by_key(runs: list[Run]) -> dict[str, list[Run]]:
    queues = defaultdict(list)
    for run in runs:
        queues[run.key].append(run)
    return dict(queues)


def is_quiet(orchestrator: Database) -> bool:
    return not orchestrator.rows(f"SELECT 1 FROM {OPEN} LIMIT 1") and has_sent_all(orchestrator)


def has_sent_all(database: Database) -> bool:
    return not database.rows("SELECT 1 FROM sagamill_outbox LIMIT 1")


def check_accepted(verdict: Verdict, runs: list[Run], accepted: list[Accepted]) -> None:
    """`runs` are those that callers started. One caller starts all runs of a key, one by one."""
    stored, told = {run.id: run for run in runs}, {run.id for run in accepted}
    asked = defaultdict(list)
    for run in accepted:
        asked[run.key].append(run.id)
        verdict.expect("no accepted run is lost", run.id in stored, run)
        if run.id in stored and run.status in FINAL:
            verdict.expect_equal(FINAL_STAYS, run.id, stored[run.id].status, run.status)
    for key, queue in by_key(runs).items():
        for found in queue:
            verdict.expect("a request that is sent again starts one run", found.id in told, found)
        order = [found.id for found in queue]
        verdict.expect_equal("a key's runs keep their order", key, order, asked[key])


def check_orchestrator(verdict: Verdict, orchestrator: Database) -> None:
    unfinished = f"SELECT id, saga, key, status, reason, state FROM {OPEN} ORDER BY place"
    verdict.expect_no_rows("every run is final", orchestrator, unfinished)
    for rule, detail in orchestrator.rows("SELECT rule, detail FROM chaos_breaches"):
        verdict.expect(rule, False, detail)
    verdict.expect_no_rows(
        COUNTS,
        orchestrator,
        """SELECT saga, status, 'is off by', sum(runs) FROM (
               SELECT saga, status, runs FROM sagamill_counts
               UNION ALL SELECT saga, status, -1 FROM sagamill_runs
           ) AS both_sides GROUP BY saga, status HAVING sum(runs) <> 0""",
    )
    verdict.expect_no_rows(
        COUNTS,
        orchestrator,
        """SELECT key, 'has', open, 'open' FROM sagamill_keys AS k WHERE open <>
           (SELECT count(*) FROM sagamill_runs WHERE key = k.key AND ended_at IS NULL)""",
    )
    check_messages(verdict, orchestrator)


def check_messages(verdict: Verdict, database: Database) -> None:
    """For the orchestrator's database or a service's."""
    for rule, columns, table in (
        ("nothing is parked", "consumer, topic, error", "sagamill_parked"),
        ("the outbox empties", "topic, key, type", "sagamill_outbox"),
        ("no event waits behind a gap", "consumer, source, sequence", "sagamill_events_held"),
        ("no gap is skipped", "*", "sagamill_event_gaps"),
    ):
        verdict.expect_no_rows(rule, database, f"SELECT {columns} FROM {table}")


def check_streams(verdict: Verdict, events: list[Event]) -> list[Event]:
    """Returns the events without their repeats."""
    streams: defaultdict[str, list[str]] = defaultdict(list)
    firsts = []
    for event in events:
        ids = streams[event.source]
        if event.sequence <= len(ids):
            verdict.expect("a repeat is the same event", ids[event.sequence - 1] == event.id, event)
        else:
            verdict.expect("event streams have no gaps", event.sequence == len(ids) + 1, event)
            ids.append(event.id)
            firsts.append(event)
    return firsts
