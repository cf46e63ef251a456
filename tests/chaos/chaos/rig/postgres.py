"""A PostgreSQL cluster, as durable as in production."""

import os
import shutil
from pathlib import Path

from harness.postgres import Database
from harness.process import output
from harness.stage import new_port

from .member import Member, has_logged

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": "200",
    "shared_buffers": "256MB",
    # Keeps the log that a restart replays short.
    "checkpoint_timeout": "30s",
    # In the data folder, so that a kill leaves nothing in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
}


class Postgres(Member):
    def __init__(self, name: str, data: Path, logs: Path) -> None:
        self._bin, port = Path(os.environ["CHAOS_POSTGRES_BIN"]), new_port()
        data.mkdir(mode=0o700)
        as_owner = []
        if os.geteuid() == 0:
            shutil.chown(data, "postgres", "postgres")
            as_owner = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"]
        create = ["--username=sagamill", "--auth=trust", "--locale=C.UTF-8", "--no-sync"]
        output([*as_owner, self._bin / "initdb", "--pgdata", data, *create])
        # Nobody outside the namespace can reach it, so it needs no password.
        (data / "pg_hba.conf").write_text("host all all 127.0.0.0/8 trust\n")
        flags = [f"--port={port}", *(f"--{name}={value}" for name, value in SETTINGS.items())]
        command = [*as_owner, str(self._bin / "postgres"), "-D", str(data), *flags]
        super().__init__(name, command, {}, [port], logs, has_logged("ready to accept connections"))

    def url(self, database: str) -> str:
        return f"postgres://sagamill@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def connect(self, database: str) -> Database:
        return Database(self.url(database))

    def execute(self, sql: str, database: str = "postgres") -> None:
        self._psql(database, "--command", sql)

    def dump(self, database: str, file: Path) -> None:
        output([self._bin / "pg_dump", "--file", file, self.url(database)])

    def load(self, database: str, file: Path) -> None:
        self.execute(f"CREATE DATABASE {database}")
        self._psql(database, "--file", str(file))

    def _psql(self, database: str, *arguments: str) -> None:
        output([self._bin / "psql", "-Xq", "--set=ON_ERROR_STOP=1", *arguments, self.url(database)])
