import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session
from psycopg import Connection

from shop_mail import mailer


class Mailbox:
    def __init__(self) -> None:
        self.subjects: list[str] = []

    async def handle_DATA(self, _: SMTP, __: Session, envelope: Envelope) -> str:  # noqa: N802
        if envelope.rcpt_tos == ["gone@example.com"]:
            return "550 no such user"
        message = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        self.subjects.append(message["Subject"])
        return "250 OK"


def test_mail_waits_for_the_server_and_a_refused_one_blocks_nothing(db: Connection) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    mailer.queue(db, "ada@example.com", "注文 1", "万年筆")
    mailer.queue(db, "gone@example.com", "Order 2", "Ink")
    mailer.queue(db, "ada@example.com", "Order 3", "Paper")
    with pytest.raises(ConnectionRefusedError):
        mailer.send_queued(db, "127.0.0.1", port)

    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        mailer.send_queued(db, "127.0.0.1", port)
        mailer.send_queued(db, "127.0.0.1", port)
    finally:
        server.stop()
    assert mailbox.subjects == ["注文 1", "Order 3"]
    refused = db.execute("SELECT recipient FROM mails WHERE refusal IS NOT NULL").fetchall()
    assert refused == [("gone@example.com",)]


def test_text_cannot_add_a_header(db: Connection) -> None:
    with pytest.raises(ValueError, match="linefeed"):
        mailer.queue(db, "ada@example.com", "Order\r\nBcc: eve@example.com", "Pen")
