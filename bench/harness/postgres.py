"""A PostgreSQL database, through one psql that stays connected so that polling is cheap."""

import subprocess
from urllib.parse import urlsplit

from .checks import Failure
from .process import environment

END = "-- end --"


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self._psql = subprocess.Popen(
            ["psql", "-XAqt", "--set=ON_ERROR_STOP=1", url],
            env=environment({"PGOPTIONS": "--client-min-messages=warning"}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def sibling(self, name: str) -> "Database":
        return Database(urlsplit(self.url)._replace(path=name).geturl())

    def rows(self, sql: str) -> list[list[str]]:
        assert self._psql.stdin and self._psql.stdout
        print(f"{sql};\n\\echo {END}", file=self._psql.stdin, flush=True)
        rows: list[list[str]] = []
        for line in self._psql.stdout:
            if line.strip() == END:
                return rows
            rows.append(line.strip().split("|"))
        raise Failure(f"PostgreSQL refused {sql[:200]}")

    def number(self, sql: str) -> int:
        return int(self.rows(sql)[0][0])

    def counts(self, sql: str) -> dict[str, int]:
        return {name: int(count) for name, count in self.rows(sql)}

    def wal_bytes(self) -> int:
        return self.number("SELECT pg_current_wal_insert_lsn() - '0/0'")

    def stored_bytes(self) -> int:
        """Tables and indexes. An outbox's space is used again, so it is not a cost of a run."""
        return self.number(
            "SELECT coalesce(sum(pg_total_relation_size(relid)), 0) FROM pg_stat_user_tables"
            " WHERE relname <> 'sagamill_outbox'"
        )

    def close(self) -> None:
        self._psql.communicate()
