"""Restate's server, with the workflows of peers/restate."""

import json
from collections.abc import Mapping

from .. import BENCH, client, usage
from ..checks import require
from ..stage import Stage, new_port
from ..workload import ID, Outcome, Workload, inputs

OUTCOMES = (Outcome("completed", 200, "completed"), Outcome("compensated", 409, "compensated"))


class Restate:
    def __init__(self, stage: Stage, workflow: str, partitions: int) -> None:
        self._workflow, self._data = workflow, stage.folder / "restate-data"
        self._admin, self._ingress, service = new_port(), new_port(), f"127.0.0.1:{new_port()}"
        settings = (BENCH / "peers/restate/server.toml").read_text()
        ports = {"NODE_PORT": new_port(), "ADMIN_PORT": self._admin, "INGRESS_PORT": self._ingress}
        for name, value in (ports | {"PARTITIONS": partitions}).items():
            settings = settings.replace(name, str(value))
        cache = stage.options.cache
        program = next(cache.glob("node/node_modules/@restatedev/*-linux-*/bin/restate-server"))
        stage.start("service", [cache / "restate/release/restate-peer", service])
        server = stage.start("restate", [program, "-c", stage.write("restate.toml", settings)])
        # It asks the internet for its latest release, and logs the failure.
        server.may_log_errors = True
        server.await_answer(self._admin, "/health")
        client.call(self._admin, "/deployments", {"uri": f"http://{service}"})
        server.await_answer(self._ingress, "/restate/health")
        server.wait_until("to have its partitions", lambda: self._query()[0] == 200)

    def workload(self) -> Workload:
        # A workflow's id is both its key and its idempotency key.
        return Workload([self._ingress], f"/{self._workflow}/{ID}/run", {}, inputs(), OUTCOMES)

    def _query(self) -> tuple[int, bytes]:
        query = f"""
            SELECT CASE WHEN completion_result = 'success' THEN 'completed'
                        WHEN completion_failure LIKE '%compensated%' THEN 'compensated'
                        ELSE 'other' END AS outcome, count(*) AS runs
            FROM sys_invocation_status WHERE target_service_name = '{self._workflow}' GROUP BY 1"""
        return client.send(self._admin, "/query", {"query": query})

    def runs(self) -> Mapping[str, int]:
        status, answer = self._query()
        require(status == 200, f"Restate's query answered {status}: {answer[:500]!r}")
        return {row["outcome"]: row["runs"] for row in json.loads(answer)["rows"]}

    def stored_bytes(self) -> int:
        return usage.folder_bytes(self._data)
