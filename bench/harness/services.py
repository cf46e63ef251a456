"""PostgreSQL, Kafka and Redis, from `scripts/with-services`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from . import ROOT
from .checks import require
from .postgres import Database
from .process import environment

REPORT_AND_WAIT = (
    "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
)


@dataclass(frozen=True)
class Services:
    postgres: Database
    kafka_brokers: str
    redis_url: str
    pids: dict[str, int]

    def with_postgres_of(self, other: "Services") -> "Services":
        pids = self.pids | {"postgres": other.pids["postgres"]}
        return replace(self, postgres=other.postgres, pids=pids)

    def kafka_bytes(self, namespace: str) -> int:
        logs = Path(f"/proc/{self.pids['kafka']}/cwd/data").glob(f"{namespace}.*/*.log")
        return sum(log.stat().st_size for log in logs)


@contextmanager
def running(settings: dict[str, str] | None = None) -> Iterator[Services]:
    with subprocess.Popen(
        [ROOT / "scripts/with-services", sys.executable, "-c", REPORT_AND_WAIT],
        env=environment(settings or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as script:
        assert script.stdout
        report = script.stdout.readline()
        require(report, "the services did not start")
        exported = json.loads(report)
        pairs = (pair.split("=") for pair in exported["SAGAMILL_SERVICE_PIDS"].split())
        with closing(Database(exported["SAGAMILL_DATABASE_URL"])) as postgres:
            for setting in ("fsync", "synchronous_commit"):
                require(postgres.rows(f"SHOW {setting}") == [["on"]], f"{setting} is not on")
            yield Services(
                postgres,
                exported["SAGAMILL_KAFKA_BROKERS"],
                exported["SAGAMILL_REDIS_URL"],
                {name: int(pid) for name, pid in pairs},
            )
