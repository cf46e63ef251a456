"""Applies events once each and in order. It knows nothing of mail, so copy it as it is.

The rules themselves are Sagamill's SQL functions.
"""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from psycopg import Connection

log = logging.getLogger(__name__)

# Tries at an event whose handler fails, before it is parked.
ATTEMPTS = 3


@dataclass(frozen=True)
class Record:
    topic: str
    key: bytes
    headers: Mapping[str, str]
    value: bytes

    def columns(self) -> tuple[str, bytes, str, bytes]:
        return self.topic, self.key, json.dumps(self.headers), self.value


Handler = Callable[[Connection, Any], None]
"""Takes the inbox's transaction and the event's data. It must touch only the database."""


class EventInbox:
    def __init__(self, db: Connection, consumer: str, handlers: Mapping[str, Handler]) -> None:
        """`db` is in autocommit mode, and `handlers` are by event type."""
        self._db = db
        self._consumer = consumer
        self._handlers = handlers

    def receive(self, record: Record) -> None:
        """Returns once the record is applied, held, dropped or parked: its offset may then move."""
        with self._db.transaction():
            admit = "SELECT sagamill_event_admit(%s, %s, %s, %s, %s)"
            if self._db.execute(admit, [self._consumer, *record.columns()]).fetchone() != (True,):
                return
            self._apply(record)
        self.catch_up(record.headers["ce_source"])

    def catch_up(self, source: str | None = None) -> None:
        """Applies held events whose turn has come. With no source, replays parked ones too."""
        while True:
            with self._db.transaction():
                take = "SELECT * FROM sagamill_event_next(%s, %s)"
                row = self._db.execute(take, [self._consumer, source]).fetchone()
                if row is None:
                    return
                topic, key, headers, value = row
                self._apply(Record(topic, key, json.loads(headers), value))

    def skip_opening_gaps(self, older_than_seconds: float) -> None:
        """Stops waiting for the first events of streams that began before this consumer did."""
        self._db.execute(
            """
            SELECT sagamill_event_skip_gap(consumer, source, 1) FROM sagamill_open_gaps
            WHERE consumer = %s AND first_missing = 1 AND since < now() - %s * interval '1 second'
            """,
            [self._consumer, older_than_seconds],
        )

    def _apply(self, record: Record) -> None:
        handler = self._handlers.get(record.headers.get("ce_type", ""))
        if handler is None:
            return
        for _ in range(ATTEMPTS):
            try:
                with self._db.transaction():
                    handler(self._db, json.loads(record.value or b"{}"))
                return
            except Exception as error:
                cause = repr(error)
        # An outage parks nothing, since this needs the database too.
        park = "SELECT sagamill_park(%s, 'event', %s, %s, %s, %s, %s)"
        self._db.execute(park, [self._consumer, *record.columns(), cause])
        log.warning("parked an event: %s", cause)
