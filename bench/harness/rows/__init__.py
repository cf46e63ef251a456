"""Every row, by group."""

from ..row import Row
from . import (
    competition,
    crashes,
    dashboard,
    endurance,
    interfaces,
    peers,
    relay,
    shapes,
    sizes,
    standard,
    start_up,
)

GROUPS = {
    "default": standard.ROWS,
    "peers": [*standard.ROWS, *peers.ROWS],
    "interfaces": [*interfaces.ROWS, *relay.ROWS, *dashboard.ROWS],
    "shapes": [
        *shapes.ROWS,
        *sizes.LOOPS,
        *start_up.ROWS,
        *crashes.ROWS,
        *competition.ROWS,
        *sizes.ROWS,
    ],
    # The shapes that take minutes.
    "large": sizes.ROWS,
    "endurance": endurance.ROWS,
}


def select(names: list[str]) -> list[Row]:
    """The rows that these names of rows and groups mean, each once, in the order given."""
    known = {row.name: [row] for rows in GROUPS.values() for row in rows} | GROUPS
    return list(dict.fromkeys(row for name in names for row in known[name]))
