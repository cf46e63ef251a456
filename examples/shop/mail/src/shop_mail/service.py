"""The process: its settings, and the loop between Kafka, the inbox and the mail server."""

import logging
import os
import signal
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from threading import Event

import psycopg
from confluent_kafka import Consumer, KafkaException, Message

from shop_mail import mailer, orders
from shop_mail.inbox import EventInbox, Record
from shop_mail.migrations import migrate

log = logging.getLogger(__name__)

NAME = "mail"
TOPIC = "order.events"
TIDY_EVERY_SECONDS = 1
OPENING_GAP_SECONDS = 30


@dataclass(frozen=True)
class Settings:
    database_url: str
    brokers: str
    kafka_prefix: str
    smtp_host: str
    smtp_port: int

    @classmethod
    def from_environment(cls) -> "Settings":
        namespace = os.environ.get("SAGAMILL_NAMESPACE")
        return cls(
            database_url=os.environ.get("MAIL_DATABASE_URL") or sys.exit("set MAIL_DATABASE_URL"),
            brokers=os.environ.get("SAGAMILL_KAFKA_BROKERS", "127.0.0.1:9092"),
            kafka_prefix=f"{namespace}." if namespace else "",
            smtp_host=os.environ.get("MAIL_SMTP_HOST", "127.0.0.1"),
            smtp_port=int(os.environ.get("MAIL_SMTP_PORT", "8025")),
        )


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    settings, stop = Settings.from_environment(), Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    migrate(settings.database_url)
    while not stop.is_set():
        try:
            serve(settings, stop)
        except (psycopg.OperationalError, KafkaException) as error:
            # A new consumer resumes at the first record whose effect did not commit.
            log.warning("starting over: %s", error)
            stop.wait(1)


def serve(settings: Settings, stop: Event) -> None:
    with (
        psycopg.connect(settings.database_url, autocommit=True) as db,
        closing(subscribe(settings)) as consumer,
    ):
        inbox = EventInbox(db, NAME, orders.HANDLERS)
        reading_since = tidied = time.monotonic()
        while not stop.is_set():
            message = consumer.poll(TIDY_EVERY_SECONDS)
            if message is not None and (error := message.error()):
                if error.fatal():
                    raise KafkaException(error)
                log.info("waiting for Kafka: %s", error.str())
            elif message is not None:
                inbox.receive(read(message))
                consumer.store_offsets(message)

            if time.monotonic() - tidied >= TIDY_EVERY_SECONDS:
                # Time in which nothing could be read says nothing about a gap.
                if not consumer.assignment():
                    reading_since = time.monotonic()
                elif time.monotonic() - reading_since > OPENING_GAP_SECONDS:
                    inbox.skip_opening_gaps(OPENING_GAP_SECONDS)
                inbox.catch_up()
                try:
                    mailer.send_queued(db, settings.smtp_host, settings.smtp_port)
                except OSError as failure:
                    log.warning("mail must wait: %s", failure)
                tidied = time.monotonic()


def subscribe(settings: Settings) -> Consumer:
    consumer = Consumer(
        {
            "bootstrap.servers": settings.brokers,
            "group.id": f"{settings.kafka_prefix}{NAME}.events",
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "enable.auto.offset.store": False,
            # The topic may be created after this process starts.
            "topic.metadata.refresh.interval.ms": 2000,
        }
    )
    consumer.subscribe([settings.kafka_prefix + TOPIC])
    return consumer


def read(message: Message) -> Record:
    def text(value: str | bytes | None) -> str:
        decoded = value.decode(errors="replace") if isinstance(value, bytes) else value or ""
        return decoded.replace("\0", "\ufffd")  # PostgreSQL refuses NUL in text.

    headers = {name: text(value) for name, value in dict(message.headers() or []).items()}
    return Record(TOPIC, message.key() or b"", headers, message.value() or b"")
