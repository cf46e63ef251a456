"""Add orders and the queue of mail."""

from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.execute("CREATE TABLE orders (order_id text PRIMARY KEY, customer text NOT NULL)")
    op.execute("""
        CREATE TABLE mails (
            id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            recipient text NOT NULL,
            message   bytea NOT NULL,
            sent_at   timestamptz,
            refusal   text
        )
    """)
    op.execute("CREATE INDEX mails_to_send ON mails (id) WHERE sent_at IS NULL AND refusal IS NULL")
