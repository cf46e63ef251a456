"""Checks money, results and boards against the trades that clients made."""

import math
from collections import defaultdict
from contextlib import closing, suppress
from typing import NamedTuple

from harness.checks import Failure, wait_until
from harness.postgres import Database

from ..clients import FINAL
from ..rig.http import Connection
from ..runs import Run
from ..verdict import Verdict
from .play import PRICES, Play, Purse
from .system import System

MONEY = "money is conserved"
RESULTS = "a competition has one complete set of results"
BOARDS = "Redis equals SQL"


class Standing(NamedTuple):
    user: str
    seat: int
    total: int


def check_money(verdict: Verdict, asset: Database, play: Play) -> None:
    for cup, user, cash, shares in asset.rows(
        """SELECT competition_id, user_id, cash, coalesce(quantity, 0)
           FROM accounts LEFT JOIN holdings USING (competition_id, seat)"""
    ):
        purse = play.purses.get((cup, user), Purse())
        possible = {(purse.cash, purse.shares)} | {
            (purse.cash - purse.in_doubt * price, purse.shares + purse.in_doubt) for price in PRICES
        }
        found = (int(cash), int(shares))
        verdict.expect(MONEY, found in possible, f"{cup} {user} has {found}, wanted {purse}")
    orphans = (
        "SELECT * FROM holdings LEFT JOIN accounts USING (competition_id, seat) WHERE cash IS NULL"
    )
    verdict.expect_no_rows(MONEY, asset, orphans)


def check_results(
    verdict: Verdict, parts: dict[str, Database], queues: dict[str, list[Run]], boarded: set[str]
) -> None:
    """`boarded` are the runs that take totals from the live board, which may be behind."""
    worth = _standings(
        parts["asset"],
        """(SELECT competition_id, user_id, seat,
                   cash + coalesce(quantity * coalesce(closing.price, live.price), 0) AS total
            FROM accounts LEFT JOIN holdings USING (competition_id, seat)
            LEFT JOIN closing_prices AS closing USING (competition_id, symbol)
            LEFT JOIN prices AS live USING (symbol)) AS worth""",
    )
    live, results = (_standings(parts["ranking"], table) for table in ("entrants", "results"))
    places = defaultdict(list)
    for cup, position, tier in parts["ranking"].rows(
        "SELECT competition_id, position, tier FROM results ORDER BY total DESC, seat"
    ):
        places[cup].append((int(position), tier))

    for cup, status, is_over in parts["competition"].rows(
        "SELECT id, upper(status), ends_at < now() FROM competitions"
    ):
        queue = queues.get(f"competition/{cup}", [])
        if any(run.status not in FINAL for run in queue):
            continue
        done = [run.id for run in queue if run.status == "completed"]
        verdict.expect_equal(RESULTS, f"{cup}, {status}", len(done), int(status == "FINISHED"))
        verdict.expect(RESULTS, status != "FINALIZING", f"{cup} is left {status}")
        if not done:
            verdict.expect_equal(RESULTS, cup, results[cup], [])
            # Price moves are no longer followed once play is over.
            if is_over == "f":
                verdict.expect_equal("the board follows the accounts", cup, live[cup], worth[cup])
            continue
        size = len(worth[cup])
        tiers = [(position, _tier(position, size)) for position in range(1, size + 1)]
        verdict.expect_equal(RESULTS, cup, places[cup], tiers)
        if done[0] in boarded:
            found, wanted = ({it[:2] for it in table[cup]} for table in (results, worth))
            verdict.expect_equal(RESULTS, cup, found, wanted)
        else:
            verdict.expect_equal(RESULTS, cup, results[cup], worth[cup])
    verdict.expect_no_rows(RESULTS, parts["ranking"], "SELECT * FROM staged_totals")


def check_boards(verdict: Verdict, ranking: Database, system: System) -> None:
    boards = _standings(ranking, "entrants") | _standings(ranking, "results")
    redis, namespace = system.world.servers.redis, system.world.namespace
    with closing(Connection(system.services["ranking"].port, timeout=10)) as service:

        def is_copied(cup: str) -> bool:
            answer = service.ask(f"/competitions/{cup}/board?limit=1")
            return answer is not None and answer.body.get("read_from") == "redis"

        # A copy that Redis lost is made again when it is next read.
        behind = list(boards)

        def all_are_copied() -> bool:
            behind[:] = [cup for cup in behind if not is_copied(cup)]
            return not behind

        with suppress(Failure):
            wait_until("the boards", all_are_copied, patience=30, pause=0.2)
    verdict.expect(BOARDS, not behind, f"never read from Redis: {behind}")
    for cup, board in boards.items():
        places = redis.ask("ZRANGE", f"{namespace}.sagamill:{{board/{cup}}}:order", "0", "-1")
        copy = [
            Standing(place[32:], int(place[16:32], 16) - 2**63, 2**63 - 1 - int(place[:16], 16))
            for place in places
        ]
        verdict.expect_equal(BOARDS, cup, copy, board)


def _standings(database: Database, table: str) -> defaultdict[str, list[Standing]]:
    standings = defaultdict(list)
    for cup, user, seat, total in database.rows(
        f"SELECT competition_id, user_id, seat, total FROM {table} ORDER BY total DESC, seat"
    ):
        standings[cup].append(Standing(user, int(seat), int(total)))
    return standings


def _tier(position: int, size: int) -> str:
    return f"RANK_{position}" if position <= 3 else f"TOP_{10 * math.ceil(10 * position / size)}"
