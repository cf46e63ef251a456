"""What one row runs on. All that it starts or stores is gone when the row ends."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .checks import Failure
from .postgres import Database
from .process import Command, Process, environment
from .services import Services

# The network namespace is ours alone, and the services choose from 20,000 up.
_ports = itertools.count(10_000)
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Options:
    seconds: float
    scale: float
    binaries: Path
    cache: Path


def new_port() -> int:
    return next(_ports)


class Stage:
    def __init__(self, options: Options, services: Services, cleanup: ExitStack) -> None:
        self.options, self.services, self.cleanup = options, services, cleanup
        self.namespace = f"row{next(_numbers)}"
        # Beside the services' data: /tmp is often in memory, where a flush costs nothing.
        parent = environment({}).get("TMPDIR", "/var/tmp")
        scratch = tempfile.TemporaryDirectory(prefix="sagamill-bench.", dir=parent)
        self.folder = Path(cleanup.enter_context(scratch))
        self.processes: list[Process] = []
        self._services_used: dict[str, int] = {}

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.options.scale))

    def use(self, service: str) -> None:
        """Charges a service's CPU and memory to this row."""
        self._services_used[service] = self.services.pids[service]

    def database(self, suffix: str) -> Database:
        self.use("postgres")
        server, name = self.services.postgres, f"{self.namespace}_{suffix}"
        server.rows(f"CREATE DATABASE {name}")
        # Dropping also takes a checkpoint, so each row starts from one.
        self.cleanup.callback(server.rows, f"DROP DATABASE {name} WITH (FORCE)")
        return self.cleanup.enter_context(closing(server.sibling(name)))

    def kafka(self) -> dict[str, str]:
        self.use("kafka")
        return {
            "SAGAMILL_KAFKA_BROKERS": self.services.kafka_brokers,
            "SAGAMILL_NAMESPACE": self.namespace,
        }

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def start(self, name: str, command: Command, settings: dict[str, str] | None = None) -> Process:
        log = self.folder / f"{len(self.processes)}.log"
        process = Process(name, command, settings or {}, log)
        self.cleanup.callback(process.kill)
        self.processes.append(process)
        return process

    def charged(self) -> dict[str, int]:
        """The processes whose costs count, by name."""
        return {it.name: it.pid for it in self.processes if not it.killed} | self._services_used


@contextmanager
def fresh(options: Options, services: Services) -> Iterator[Stage]:
    with ExitStack() as cleanup:
        stage = Stage(options, services, cleanup)
        try:
            yield stage
            for process in stage.processes:
                if not process.killed:
                    process.require_alive()
                process.require_no_errors()
        except (Failure, OSError) as problem:
            logs = "".join(process.last_words() for process in stage.processes)
            raise Failure(f"{problem}\n{logs}") from problem
