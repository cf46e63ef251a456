"""Sagamill, through its command line and its HTTP API."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import BENCH, client, usage
from ..checks import require, wait_until
from ..process import Process
from ..stage import Stage, new_port
from ..workload import FINAL, ID, Json, Outcome, Workload, inputs

STANDARD = BENCH / "sagas/benchmark.yaml"
START = "/v1/sagas/benchmark/runs"
ACCEPTED = (Outcome("accepted", 202), Outcome("refused", 429), Outcome("refused", 503))


class Api:
    """Nodes that share their runs. The first is the one asked."""

    def __init__(self, stage: Stage, ports: list[int]) -> None:
        self.stage, self.ports = stage, ports
        self.program = stage.options.binaries / "sagamill"

    def get(self, path: str) -> Any:
        return client.call(self.ports[0], path)

    def runs(self) -> Mapping[str, int]:
        return {status: count for status, count in self.get("/v1/stats")["runs"].items() if count}

    def complete(self, body: Json, path: str = START) -> Any:
        """Starts one run and waits for it to complete."""
        run = client.call(self.ports[0], path, body, client.WAIT)

        def is_over() -> bool:
            nonlocal run
            if run["status"] in ("queued", "running"):
                run = client.call(self.ports[0], f"/v1/runs/{run['id']}", headers=client.WAIT)
            return run["status"] not in ("queued", "running")

        wait_until("a run to end", is_over, patience=300)
        require(run["status"] == "completed", f"a run is {run['status']}: {run['reason']}")
        return run

    def complete_first(self) -> None:
        """Ends once every consumer group has formed."""
        self.complete(inputs(player="first")[0])

    def workload(self, bodies: list[Json] | None = None, wait: bool = True) -> Workload:
        bodies = bodies or inputs()
        share = sum(body.get("reject") is True for body in bodies) / len(bodies)
        headers = {"Idempotency-Key": ID} | (client.WAIT if wait else {})
        return Workload(self.ports, START, headers, bodies, FINAL if wait else ACCEPTED, share)


class Sagamill(Api):
    """`sagamill serve` on PostgreSQL and Kafka. Nothing runs until it is asked for."""

    def __init__(self, stage: Stage, saga: Json | Path = STANDARD, nodes: int = 1) -> None:
        super().__init__(stage, [new_port() for _ in range(nodes)])
        file = saga if isinstance(saga, Path) else stage.write("saga.yaml", json.dumps(saga))
        self.database = stage.database("sagamill")
        self.settings = stage.kafka() | {"SAGAMILL_SAGAS": str(file)}
        self.nodes: list[Process] = []

    def stand_in(self) -> Process:
        return self.stage.start("stand-in", [self.program, "stand-in"], self.settings)

    def serve(self, *flags: str, probe: str = "/readyz") -> "Sagamill":
        settings = self.settings | {"SAGAMILL_DATABASE_URL": self.database.url}
        self.nodes = [
            self.stage.start(
                f"sagamill-{number}" if number > 1 else "sagamill",
                [self.program, "serve", "--listen", f"127.0.0.1:{port}", *flags],
                settings,
            )
            for number, port in enumerate(self.ports, 1)
        ]
        for node, port in zip(self.nodes, self.ports, strict=True):
            node.await_answer(port, probe)
        return self

    def start(self, *flags: str) -> "Sagamill":
        self.stand_in()
        return self.serve(*flags)

    def runs(self) -> Mapping[str, int]:
        """Rows poll this, and `/v1/stats` costs the node far more."""
        return self.database.counts(
            "SELECT status, sum(runs) FROM sagamill_counts GROUP BY 1 HAVING sum(runs) > 0"
        )

    def stored_bytes(self) -> int:
        return self.database.stored_bytes()


class Dev(Api):
    """`sagamill dev`: SQLite, the embedded broker and the stand-ins in one process."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage, [new_port()])
        self._data = stage.folder / "dev"
        flags = ["--listen", f"127.0.0.1:{self.ports[0]}", "--broker-port", str(new_port())]
        files = ["--sagas", str(STANDARD), "--data-dir", str(self._data)]
        command = [str(self.program), "dev", "--stand-in", "all", *flags, *files]
        stage.start("sagamill", command).await_answer(self.ports[0], "/readyz")

    def stored_bytes(self) -> int:
        return usage.folder_bytes(self._data)
