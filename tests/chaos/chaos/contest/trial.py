"""One chaos run: load and faults, then calm, then the checks."""

import itertools
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

from harness.checks import Failure, require
from harness.postgres import Database

from .. import runs
from ..clients import Client, Crowd
from ..rig.member import bring_up
from ..rig.world import World
from ..verdict import Verdict
from . import events, seats, standings
from .play import Play
from .sabotage import Sabotage
from .schedule import HARMS, Storm, plan
from .system import System


@dataclass(frozen=True)
class Size:
    """Faults come in storms. After each, the load gets through its share of the runs."""

    runs: int
    storms: int
    faults_a_storm: int
    seconds_between_faults: float
    hosts: int
    users: int
    runs_a_second: int


# There are 33 pairs of a harm and a victim.
SHORT = Size(1_000, 1, 33, seconds_between_faults=1.6, hosts=16, users=30, runs_a_second=60)
LONG = Size(34_000, 2, 34, seconds_between_faults=0.7, hosts=40, users=80, runs_a_second=900)

Totals = Counter[str]


def survive(world: World, size: Size, seed: int, sabotage: Sabotage | None = None) -> Totals:
    verdict, totals = _try(world, size, seed, sabotage)
    verdict.require_clean()
    # A run in which little got done would pass every check.
    for what in ("completed", "compensated", "trades", "finalized"):
        require(totals[what], f"the load has no {what}: {dict(totals)}")
    return totals


def notice(world: World, seed: int, sabotage: Sabotage) -> Totals:
    verdict, _ = _try(world, SHORT, seed, sabotage)
    found = Counter({f"breaches of '{it}'": len(verdict.broken[it]) for it in sabotage.rules})
    require(found.total(), "the checks did not notice the sabotage")
    return found


def _try(world: World, size: Size, seed: int, sabotage: Sabotage | None) -> tuple[Verdict, Totals]:
    system = System(world)
    if sabotage:
        for part in sabotage.parts:
            system.execute(part, sabotage.sql)
    crowd = Crowd([node.port for node in system.nodes], size.runs_a_second)
    world.cleanup.callback(crowd.abandoned.set)
    play = Play(system.services["competition"].port, system.services["asset"].port, size.users)
    with closing(Client(crowd, "first")) as client:
        play.move_price(client)
    crowd.begin(size.hosts, seed, play.host, most=10 * size.runs)
    _weather(world, crowd, size, seed)

    crowd.stopping.set()
    bring_up(world.servers.members + world.members)
    world.wait_until("the clients' last requests", crowd.is_done, patience=200)
    parts = {part: world.connect(database) for part, database in system.databases.items()}
    # The checks say what is left. A stuck run may be a minute or more from its next attempt.
    with suppress(Failure):
        world.wait_until("calm", lambda: _stays_calm(parts), patience=30 if sabotage else 180)

    stored = runs.read(parts["orchestrator"])
    totals = Counter(runs=len(stored), faults=size.storms * size.faults_a_storm)
    totals.update(run.status for run in stored)
    totals.update(
        trades=len(play.fills),
        finalized=sum((run.saga, run.status) == ("finalization", "completed") for run in stored),
    )
    for label, entry in (("timed out", "timeout"), ("stuck for a time", "stuck")):
        totals[label] = parts["orchestrator"].number(
            f"SELECT count(DISTINCT run) FROM sagamill_inbox WHERE entries LIKE '%\"{entry}\"%'"
        )
    return _judge(system, parts, stored, crowd, play), totals


def _weather(world: World, crowd: Crowd, size: Size, seed: int) -> None:
    deck = list(itertools.product(HARMS, world.servers.members + world.members))
    faults = plan(seed, deck, size.seconds_between_faults, long_share=0.15)

    def await_runs(count: int) -> None:
        def are_accepted() -> bool:
            return crowd.is_done() or len(crowd.accepted) >= count

        world.wait_until(f"{count} runs to be accepted", are_accepted, patience=300)

    with (world.folder / "faults.log").open("w") as journal:
        await_runs(size.users)
        for number in range(1, size.storms + 1):
            stretch = list(itertools.islice(faults, size.faults_a_storm))
            storm = Storm(stretch, journal, lambda: f"{len(crowd.accepted)} runs accepted")
            world.wait_until("the storm to pass", storm.has_passed, patience=300)
            await_runs(size.runs * number // size.storms)


def _stays_calm(parts: dict[str, Database]) -> bool:
    """Looks twice, since work moves from one database to the next while they are read."""
    for _ in range(2):
        time.sleep(0.5)
        if not (
            runs.is_quiet(parts["orchestrator"])
            # Ends that are near would come in the middle of the checks.
            and not parts["competition"].rows(
                """SELECT 1 FROM competitions WHERE upper(status) = 'ONGOING'
                   AND NOT end_announced AND ends_at < now() + interval '1 hour'"""
            )
            and not parts["asset"].rows(
                """SELECT 1 FROM markets WHERE NOT frozen AND closes_at > now()
                   AND valued_revision < (SELECT sum(revision) FROM prices)"""
            )
            and all(map(runs.has_sent_all, parts.values()))
            and events.all_are_applied(parts)
        ):
            return False
    return True


def _judge(
    system: System, parts: dict[str, Database], stored: list[runs.Run], crowd: Crowd, play: Play
) -> Verdict:
    verdict, queues = Verdict(), runs.by_key(stored)
    ended = parts["competition"].rows("SELECT id FROM competitions WHERE end_announced")
    triggered = {f"competition/{cup}" for (cup,) in ended}
    for key in triggered:
        verdict.expect_equal("an event starts one run", key, len(queues.get(key, [])), 1)
    runs.check_accepted(verdict, [it for it in stored if it.key not in triggered], crowd.accepted)
    runs.check_orchestrator(verdict, parts["orchestrator"])
    for service in system.services:
        runs.check_messages(verdict, parts[service])
    seats.check(verdict, parts, queues)
    standings.check_money(verdict, parts["asset"], play)
    boarded = {run.id for run in crowd.accepted if run.input.get("source") == "board"}
    standings.check_results(verdict, parts, queues, boarded)
    standings.check_boards(verdict, parts["ranking"], system)
    events.check(verdict, system.world, parts, queues)
    return verdict
