"""Mail is queued in the event's transaction, and sent once that has committed.

A crash between sending and recording it sends the mail again, with the same Message-ID.
"""

import logging
import smtplib
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid

from psycopg import Connection

log = logging.getLogger(__name__)

SENDER = Address("The shop", "shop", "example.com")


def queue(db: Connection, recipient: str, subject: str, body: str) -> None:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = SENDER
    message["To"] = Address(addr_spec=recipient)
    message["Subject"] = subject
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain=SENDER.domain)
    message.set_content(body)
    insert = "INSERT INTO mails (recipient, message) VALUES (%s, %s)"
    db.execute(insert, [recipient, message.as_bytes()])


def send_queued(db: Connection, host: str, port: int) -> None:
    """Sends the oldest mail first. Raises `OSError` if the server may take it later."""
    # One process sends, for as long as its connection lasts, so that mail keeps its order.
    if db.execute("SELECT pg_try_advisory_lock(hashtext('mailer'))").fetchone() != (True,):
        return
    mails = db.execute("""
        SELECT id, recipient, message FROM mails
        WHERE sent_at IS NULL AND refusal IS NULL ORDER BY id LIMIT 100
    """).fetchall()
    if not mails:
        return
    with smtplib.SMTP(host, port, local_hostname=SENDER.domain, timeout=10) as server:
        for mail, recipient, message in mails:
            if refusal := _send(server, recipient, message):
                log.warning("mail %d was refused: %s", mail, refusal)
                db.execute("UPDATE mails SET refusal = %s WHERE id = %s", [refusal, mail])
            else:
                db.execute("UPDATE mails SET sent_at = now() WHERE id = %s", [mail])


def _send(server: smtplib.SMTP, recipient: str, message: bytes) -> str | None:
    """Returns the reason if the server will never take this mail."""
    if not recipient.isascii():
        return "the address is not ASCII"
    try:
        server.sendmail(SENDER.addr_spec, [recipient], message)
    except smtplib.SMTPRecipientsRefused as error:
        code, text = error.recipients[recipient]
        if code < 500:
            raise
        return f"{code} {text!r}"
    except smtplib.SMTPDataError as error:
        if error.smtp_code < 500:
            raise
        return f"{error.smtp_code} {error.smtp_error!r}"
    return None
