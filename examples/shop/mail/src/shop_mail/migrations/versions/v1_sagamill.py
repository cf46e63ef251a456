"""Add Sagamill's event inbox."""

from pathlib import Path

from alembic import op

revision = "1"
down_revision = None

SQL = Path(__file__).parent.parent / "sql"


def upgrade() -> None:
    # With parameters on, the driver would take each % in these files for a placeholder.
    connection = op.get_bind().execution_options(no_parameters=True)
    for name in ["outbox.postgres", "relay", "park", "event_inbox", "event_inbox_functions"]:
        connection.exec_driver_sql((SQL / f"{name}.sql").read_text())
