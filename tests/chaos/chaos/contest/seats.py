"""Checks the services' seats, accounts and entrants against a replay of each user's runs."""

from collections import defaultdict

from harness.postgres import Database

from ..clients import FINAL
from ..runs import EFFECTS, Run
from ..verdict import Verdict
from .play import REGISTER
from .system import COUNTED

SEATS = "seats are conserved"


def check(verdict: Verdict, parts: dict[str, Database], queues: dict[str, list[Run]]) -> None:
    standing = {table: _seats(parts[service], table) for service, table in COUNTED.items()}
    added = {table: _seats(parts[service], "chaos_added") for service, table in COUNTED.items()}
    users = {key for key in queues if "/user/" in key}.union(*added.values())
    for key in sorted(users):
        queue = queues.get(key, [])
        # A run that has not ended is reported as that, and says nothing about the tables.
        if any(run.status not in FINAL for run in queue):
            continue
        last_seat = added["enrolments"][key][-1:] if _replay(verdict, queue) else []
        entries = [run for run in queue if run.saga == REGISTER]
        least = sum(run.status == "completed" or run.step == "confirm" for run in entries)
        most = sum((run.kind, run.step) != ("rejected", "reserve_seat") for run in entries)
        for table in COUNTED.values():
            seats = added[table][key]
            verdict.expect_equal(EFFECTS, f"{table} of {key}", standing[table][key], last_seat)
            once = least <= len(seats) == len(set(seats)) <= most
            verdict.expect(EFFECTS, once, f"{table} got seats {seats} from {queue}")

    verdict.expect_no_rows(
        SEATS,
        parts["competition"],
        """SELECT id, seats_taken, seated, last_seat, added FROM competitions
           LEFT JOIN (SELECT competition_id AS id, count(*) AS seated FROM enrolments GROUP BY 1) e
               USING (id)
           LEFT JOIN (SELECT competition_id AS id, count(*) AS added FROM chaos_added GROUP BY 1) a
               USING (id)
           WHERE seats_taken <> coalesce(seated, 0) OR seated > max_entrants
               OR last_seat <> coalesce(added, 0)""",
    )
    unconfirmed = "SELECT * FROM enrolments WHERE upper(status) <> 'CONFIRMED'"
    verdict.expect_no_rows(SEATS, parts["competition"], unconfirmed)


def _replay(verdict: Verdict, queue: list[Run]) -> bool:
    """Whether the user ends up in. Each run's outcome must fit what the runs before it left."""
    is_in = False
    for run in queue:
        if run.status == "completed":
            fits, is_in = is_in != (run.saga == REGISTER), run.saga == REGISTER
        elif run.code == "already_registered":
            fits = is_in
        elif run.code == "not_registered":
            fits = not is_in and run.saga != REGISTER
        elif run.code == "full":
            fits = not is_in
        else:
            fits = run.code == "not_preparing" or run.kind in ("timeout", "error")
        verdict.expect("each run sees what the runs before it did", fits, f"{run.id} of {queue}")
    return is_in


def _seats(database: Database, table: str) -> defaultdict[str, list[int]]:
    """By the key of the user's runs."""
    seats = defaultdict(list)
    for cup, user, seat in database.rows(
        f"SELECT competition_id, user_id, seat FROM {table} ORDER BY seat"
    ):
        seats[f"competition/{cup}/user/{user}"].append(int(seat))
    return seats
