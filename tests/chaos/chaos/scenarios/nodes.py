"""Nodes that come, go, freeze, or have the wrong time."""

import os
import time
from email.utils import parsedate_to_datetime
from urllib.request import ProxyHandler, build_opener

from harness.checks import require

from .. import runs
from ..rig.member import bring_up
from ..rig.world import World
from .ledger import Ledger, Totals, saga


def partitions_move(world: World) -> Totals:
    """Under load, every partition moves to one node, to the other, and back."""
    ledger = Ledger(world, saga(), nodes=2).start()
    ledger.begin_load()
    for node in ledger.nodes:
        node.cut_off()
        ledger.await_progress()
        node.heal()
        ledger.await_progress()
    return ledger.check()


def paused_node(world: World) -> Totals:
    """A node freezes in mid-work until another has finished its runs, and then goes on."""
    ledger = Ledger(world, saga(), nodes=2).start()
    ledger.begin_load()
    ledger.await_progress()
    ledger.nodes[0].pause()
    ledger.await_progress()
    ledger.nodes[0].resume()
    ledger.await_progress(300)
    return ledger.check()


def clock_ahead(world: World) -> Totals:
    """One node's clock is 5 minutes ahead, and no command with a minute to answer times out."""
    ledger = Ledger(world, saga(timeout="1m", attempts=1), nodes=2)
    hasty = ledger.nodes[0]
    hasty.settings["LD_PRELOAD"] += f" {os.environ['CHAOS_FAKETIME']}"
    hasty.settings |= {"FAKETIME": "+5m", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    ledger.start()
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{hasty.port}/healthz") as answer:
        ahead = parsedate_to_datetime(answer.headers["Date"]).timestamp() - time.time()
    require(ahead > 280, f"the node's clock is {ahead:.0f} s ahead")

    ledger.participant.pause()
    ledger.begin(100)
    # Time for both nodes to look at their timers several times.
    time.sleep(3)
    ledger.participant.resume()
    totals = ledger.check()
    early = ledger.orchestrator.rows("SELECT run FROM sagamill_inbox WHERE entries ~ 'timeout'")
    require(not early, f"these runs timed out: {early[:5]}")
    return totals


def rolling_restart(world: World) -> Totals:
    """Under load, three nodes in turn shut down and come back with another saga file."""
    ledger = Ledger(world, saga(), nodes=3).start()
    newer = world.write_sagas("newer-sagas", saga("accounts", "ranking"))
    ledger.begin_load()
    for node in ledger.nodes:
        ledger.await_progress()
        node.stop()
        node.settings["SAGAMILL_SAGAS"] = str(newer)
        bring_up([node])
    ledger.await_progress()
    totals = ledger.check()
    versions = {run.version for run in runs.read(ledger.orchestrator)}
    require(len(versions) == 2, f"the runs have these versions: {versions}")
    return totals
