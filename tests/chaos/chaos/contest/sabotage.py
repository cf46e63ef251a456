"""Safeguards broken on purpose, by triggers, to show that the checks would notice."""

from dataclasses import dataclass

from ..runs import COUNTS, EFFECTS, FINAL_STAYS
from .system import SERVICES


@dataclass(frozen=True)
class Sabotage:
    parts: tuple[str, ...]
    sql: str
    # One of these must be found broken. Runs that merely have not ended prove nothing.
    rules: tuple[str, ...]


def _trigger(event: str, table: str, body: str) -> str:
    return f"""
        CREATE FUNCTION break_{table}() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN {body} RETURN NEW; END $$;
        CREATE TRIGGER sabotage BEFORE {event} ON {table}
        FOR EACH ROW EXECUTE FUNCTION break_{table}();"""


FORGET = _trigger(
    "UPDATE",
    "sagamill_command_inbox",
    "NEW.sequence := 0; NEW.outcome := NULL; NEW.reply := NULL; NEW.action_reply := NULL;",
)
KEEP_REVISION = _trigger("UPDATE", "sagamill_runs", "NEW.revision := OLD.revision;")
# The history's primary key would refuse the stale write instead. It cannot be dropped, since a
# commit in doubt is looked up through it with a batch of 0.
ALLOW_REPEATED_HISTORY = _trigger(
    "INSERT",
    "sagamill_inbox",
    """IF NEW.batch <> 0 THEN
           DELETE FROM sagamill_inbox WHERE run = NEW.run AND position = NEW.position;
       END IF;""",
)

SABOTAGES = {
    "inbox": Sabotage(SERVICES, FORGET, (EFFECTS,)),
    "version": Sabotage(
        ("orchestrator",), KEEP_REVISION + ALLOW_REPEATED_HISTORY, (FINAL_STAYS, COUNTS, EFFECTS)
    ),
}
