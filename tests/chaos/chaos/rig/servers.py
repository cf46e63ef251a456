"""The PostgreSQL, Kafka and Redis that all tests of one command share."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.process import environment, output
from harness.stage import new_port

from . import firewall
from .kafka import Kafka
from .member import Member, has_logged
from .postgres import Postgres


class Redis(Member):
    def __init__(self, logs: Path) -> None:
        # Without a password, Redis takes connections from 127.0.0.1 alone.
        port, password = new_port(), secrets.token_hex()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        command += ["--requirepass", password]
        super().__init__("redis", command, {}, [port], logs, has_logged("Ready to accept"))
        self.url = f"redis://default:{password}@127.0.0.1:{port}"

    def ask(self, *command: str) -> list[str]:
        return output(["redis-cli", "--raw", "-u", self.url, *command]).split()


class Servers:
    def __init__(self, data: Path, logs: Path) -> None:
        self.data = data
        self.postgres = Postgres("postgres", data / "postgres", logs)
        self.kafka = Kafka(data / "kafka", logs)
        self.redis = Redis(logs)
        self.members = [self.postgres, self.redis, *self.kafka.brokers]


@contextmanager
def created(logs: Path) -> Iterator[Servers]:
    firewall.install()
    logs.mkdir()
    # /tmp is often in memory, where a flush costs nothing.
    parent = environment({}).get("TMPDIR", "/var/tmp")
    with tempfile.TemporaryDirectory(prefix="sagamill-chaos.", dir=parent) as data:
        # PostgreSQL may run as another user, who must reach its own folder.
        Path(data).chmod(0o711)
        servers = Servers(Path(data), logs)
        try:
            yield servers
        finally:
            for member in servers.members:
                member.kill()
