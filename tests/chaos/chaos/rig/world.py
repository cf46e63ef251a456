"""One test's own processes, databases and topics, on the shared servers."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from harness.checks import Failure, require, wait_until
from harness.postgres import Database
from harness.process import Command
from harness.stage import new_port

from .http import answers
from .member import Member, bring_up, has_logged
from .servers import Servers

_numbers = itertools.count(1)


class World:
    def __init__(self, servers: Servers, binaries: Path, folder: Path, cleanup: ExitStack) -> None:
        self.servers, self.binaries, self.folder, self.cleanup = servers, binaries, folder, cleanup
        self.namespace = f"test{next(_numbers)}"
        self.members: list[Member] = []
        self.databases: list[str] = []

    def database(self, suffix: str) -> str:
        name = f"{self.namespace}_{suffix}"
        self.servers.postgres.execute(f"CREATE DATABASE {name}")
        self.databases.append(name)
        return name

    def connect(self, database: str) -> Database:
        """For use until PostgreSQL is next killed."""
        return self.cleanup.enter_context(closing(self.servers.postgres.connect(database)))

    def write_sagas(self, folder_name: str, *sagas: dict[str, object]) -> Path:
        """As JSON, which is also YAML."""
        folder = self.folder / folder_name
        folder.mkdir()
        for saga in sagas:
            (folder / f"{saga['saga']}.yaml").write_text(json.dumps(saga))
        return folder

    def node(self, name: str, database: str, sagas: Path) -> Member:
        port = new_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--node-id", name]
        node = self.add(name, [self.binaries / "sagamill", "serve", *flags], database, port)
        node.settings["SAGAMILL_SAGAS"] = str(sagas)
        return node

    def add(self, name: str, command: Command, database: str, port: int | None = None) -> Member:
        """A program of the product's, not yet started."""
        settings = {
            "SAGAMILL_DATABASE_URL": self.servers.postgres.url(database),
            "SAGAMILL_KAFKA_BROKERS": self.servers.kafka.bootstrap,
            "SAGAMILL_REDIS_URL": self.servers.redis.url,
            "SAGAMILL_NAMESPACE": self.namespace,
        }
        probe = (lambda it: answers(it.port, "/healthz")) if port else has_logged("")
        member = Member(name, command, settings, [port] if port else [], self.folder, probe)
        self.members.append(member)
        return member

    def tend(self) -> None:
        """Restarts what failed to start, as a supervisor would, and fails on any other exit."""
        for member in self.servers.members + self.members:
            if member.should_run:
                member.is_up()

    def wait_until(self, what: str, condition: Callable[[], object], patience: float = 90) -> None:
        def holds() -> object:
            self.tend()
            return condition()

        wait_until(what, holds, patience, pause=0.1)

    def require_no_panic(self) -> None:
        for life in (life for member in self.members for life in member.lives):
            panic = re.search(r".*panicked.*\n?.*", life.log.read_text(errors="replace"))
            require(not panic, f"{life.log.name}: {panic and panic[0][:500]}")

    def kill_members(self) -> None:
        for member in self.members:
            member.kill()


@contextmanager
def fresh(servers: Servers, binaries: Path, folder: Path) -> Iterator[World]:
    """A test that fails leaves dumps of its databases beside its logs."""
    bring_up(servers.members)
    folder.mkdir()
    with ExitStack() as cleanup:
        world = World(servers, binaries, folder, cleanup)
        cleanup.callback(world.kill_members)
        try:
            yield world
            world.tend()
            world.require_no_panic()
        except Failure:
            world.kill_members()
            with suppress(Failure):
                bring_up([servers.postgres])
                for database in world.databases:
                    servers.postgres.dump(database, folder / f"{database}.sql")
            raise
        finally:
            # An open psql cannot close while its server is paused or cut off.
            servers.postgres.heal()
    for database in world.databases:
        servers.postgres.execute(f"DROP DATABASE {database} WITH (FORCE)")
    servers.kafka.delete(servers.kafka.topics(world.namespace))
