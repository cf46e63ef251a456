"""One named fault at a time, on a small saga. Each docstring is the scenario's line in --help."""

from collections.abc import Callable

from ..rig.world import World
from . import broker, database, nodes
from .ledger import Totals

Scenario = Callable[[World], Totals]

QUICK: list[Scenario] = [
    nodes.rolling_restart,
    nodes.paused_node,
    nodes.clock_ahead,
    broker.topics_recreated,
    database.restored_backup,
]
SLOW: list[Scenario] = [
    nodes.partitions_move,
    broker.kafka_outage,
    broker.large_backlog,
    database.silent_connections,
    database.blocked_vacuum,
]


def name_of(scenario: Scenario) -> str:
    return scenario.__name__.replace("_", "-")
