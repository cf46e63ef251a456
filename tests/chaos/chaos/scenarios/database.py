"""A database that goes back in time, cannot vacuum, or falls silent."""

import time
from collections import Counter
from contextlib import closing

from harness.checks import require
from harness.process import output

from .. import runs
from ..clients import Accepted
from ..rig import firewall
from ..rig.member import bring_up
from ..rig.postgres import Postgres
from ..rig.world import World
from .ledger import Ledger, Totals, saga

ANNOUNCE = {"step": "announce", "publish": "Joined", "topic": "joined", "with": {"n": "${input.n}"}}
# A consumer whose database is not restored: each event that it applies becomes a run.
LISTENER: dict[str, object] = {
    "saga": "listener",
    "key": "heard/${input.n}",
    "trigger": {"event": "Joined", "topic": "joined", "from": "earliest"},
    "steps": [{"step": "note", "sleep": "1ms"}],
}


def restored_backup(world: World) -> Totals:
    """A dump from mid-run goes into a new cluster. Runs finish, and new events are not repeats."""
    # A run that was undone after the backup gets no answer to its action, and uses up its attempts.
    definition = saga(attempts=3)
    definition["steps"].append(ANNOUNCE)
    ledger = Ledger(world, definition).start()
    node, name, accepted = ledger.nodes[0], ledger.database_name, ledger.crowd.accepted
    heard = world.database("listener")
    listener = world.node("listener", heard, world.write_sagas("listener-sagas", LISTENER))
    listener.settings |= {
        "SAGAMILL_NAMESPACE": f"{world.namespace}.listener",
        "SAGAMILL_TOPIC": f"joined={world.namespace}.joined",
    }
    bring_up([listener])
    listened = world.connect(heard)

    def await_heard(started: list[Accepted]) -> None:
        wanted = {f"heard/{run.input['n']}" for run in started if not run.input["reject"]}
        world.wait_until(
            "the listener to apply the events",
            lambda: wanted <= {run.key for run in runs.read(listened)},
        )

    ledger.finish(ledger.begin(20))
    ledger.participant.pause()
    ledger.begin(20)
    dump = world.folder / "backup.sql"
    world.servers.postgres.dump(name, dump)
    ledger.participant.resume()
    forgotten = ledger.begin(20) + ledger.begin(20)
    await_heard(forgotten)
    node.kill()

    cluster = Postgres("new-postgres", world.servers.data / world.namespace, world.folder)
    world.members.append(cluster)
    bring_up([cluster])
    cluster.load(name, dump)
    output([world.binaries / "sagamill", "restore", "--database-url", cluster.url(name)])
    ledger.orchestrator = world.cleanup.enter_context(closing(cluster.connect(name)))
    require(not runs.is_quiet(ledger.orchestrator), "the dump has no run in flight")
    node.settings["SAGAMILL_DATABASE_URL"] = cluster.url(name)
    bring_up([node])
    await_heard(ledger.begin(20))
    # No backup has the runs that were accepted after it. Replies to them may be read again.
    accepted[:] = [run for run in accepted if run not in forgotten]
    ids = "|".join(run.id for run in forgotten)
    ledger.orchestrator.rows(f"DELETE FROM sagamill_parked WHERE headers ~ '{ids}'")
    return ledger.check()


def blocked_vacuum(world: World) -> Totals:
    """An old snapshot blocks vacuum for two minutes under load. Work goes on and speed recovers."""
    ledger = Ledger(world, saga(timeout="30s"), rate=2_000).start()
    ledger.begin_load(most=700_000)

    def speed() -> int:
        """Each client waits for its runs, so starts keep pace with ends."""
        before, began = len(ledger.crowd.accepted), time.monotonic()
        time.sleep(10)
        require(not ledger.crowd.is_done(), "the load ran out")
        return round((len(ledger.crowd.accepted) - before) / (time.monotonic() - began))

    ledger.await_progress(1_000)
    usual = speed()
    reader = world.connect(ledger.database_name)
    reader.rows("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sagamill_outbox")
    slowest = min(speed() for _ in range(12))
    reader.rows("COMMIT")
    require(slowest >= usual / 10, f"{usual} runs a second fell to {slowest}")
    # Autovacuum comes by once a minute.
    recovered = next((it for it in (speed() for _ in range(15)) if it >= 0.7 * usual), 0)
    require(recovered, f"the speed did not come back to {usual} runs a second")
    speeds = {"runs/s before": usual, "runs/s at worst": slowest, "runs/s after": recovered}
    return ledger.check() + Counter(speeds)


def silent_connections(world: World) -> Totals:
    """The only node's database connections go silent without closing. Work is still picked up."""
    ledger = Ledger(world, saga()).start()
    ledger.participant.pause()
    waiting = ledger.begin(50)
    silenced = firewall.silence_connections(ledger.nodes[0].address, world.servers.postgres.port)
    require(silenced, "the node has no connection")
    ledger.participant.resume()
    ledger.finish(waiting)
    ledger.begin(50)
    return ledger.check() + Counter({"connections silenced": silenced})
