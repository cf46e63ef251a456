"""DTM's server on PostgreSQL, with nginx as its services."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from ..stage import Stage, new_port
from ..workload import ID, Json, Outcome, Workload, compact, inputs
from . import stub

OUTCOMES = (Outcome("completed", 200, "SUCCESS"), Outcome("compensated", 409, "FAILURE"))


class Dtm:
    def __init__(self, stage: Stage) -> None:
        self._database, self._port = stage.database("dtm"), new_port()
        self._services, folder = stub.start(stage), stage.options.cache / "dtm"
        self._database.rows((folder / "schema.sql").read_text())
        url = urlsplit(self._database.url)
        settings = {
            "STORE_DRIVER": "postgres",
            "STORE_HOST": url.hostname,
            "STORE_PORT": url.port,
            "STORE_USER": url.username,
            "STORE_PASSWORD": url.password,
            "STORE_DB": url.path.lstrip("/"),
            "STORE_MAX_OPEN_CONNS": 16,
            "STORE_MAX_IDLE_CONNS": 16,
            "HTTP_PORT": self._port,
            "GRPC_PORT": new_port(),
            "JSON_RPC_PORT": new_port(),
            # It logs every refusal as an error.
            "LOG_LEVEL": "fatal",
        }
        server = stage.start("dtm", [folder / "dtm"], {k: str(v) for k, v in settings.items()})
        server.await_answer(self._port, "/api/ping")

    def workload(self) -> Workload:
        bodies = [self._saga(data) for data in inputs()]
        return Workload([self._port], "/api/dtmsvr/submit", {}, bodies, OUTCOMES)

    def _saga(self, data: Json) -> Json:
        """A request carries its whole saga. Its `gid` is its idempotency key."""
        actions = ("reserve", "open", "conflict" if data["reject"] else "enrol")
        steps = [
            {"action": f"{self._services}/{action}", "compensate": f"{self._services}/undo"}
            for action in actions
        ]
        saga: Json = {"gid": ID, "trans_type": "saga", "protocol": "http", "wait_result": True}
        return saga | {"steps": steps, "payloads": [compact(data)] * len(steps)}

    def runs(self) -> Mapping[str, int]:
        return self._database.counts(
            "SELECT CASE status WHEN 'succeed' THEN 'completed' WHEN 'failed' THEN 'compensated'"
            " ELSE status END, count(*) FROM trans_global GROUP BY 1"
        )

    def stored_bytes(self) -> int:
        return self._database.stored_bytes()
