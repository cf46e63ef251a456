"""DBOS, with the workflow of peers/node/dbos.js."""

from collections.abc import Mapping

from ..stage import Stage, new_port
from ..workload import ID, Workload, inputs


class Dbos:
    def __init__(self, stage: Stage) -> None:
        self._database, self._port = stage.database("dbos"), new_port()
        settings = {"DATABASE_URL": self._database.url, "PORT": str(self._port)}
        command = ["node", str(stage.options.cache / "node/dbos.js")]
        node = stage.start("dbos", command, settings | {"NODE_ENV": "production"})
        node.await_answer(self._port, "/")

    def workload(self) -> Workload:
        return Workload([self._port], "/", {"Idempotency-Key": ID}, inputs())

    def runs(self) -> Mapping[str, int]:
        return self._database.counts(
            "SELECT coalesce(substring(o.output FROM 'completed|compensated'), status), count(*)"
            " FROM dbos.workflow_status LEFT JOIN dbos.workflow_output o USING (workflow_uuid)"
            " GROUP BY 1"
        )

    def stored_bytes(self) -> int:
        return self._database.stored_bytes()
