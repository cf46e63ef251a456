"""Three nodes, and the competition's three services."""

import re
from pathlib import Path

from harness import ROOT
from harness.stage import new_port

from .. import runs
from ..rig.member import Member, bring_up
from ..rig.world import World

SERVICES = ("competition", "asset", "ranking")
# So short that faults use up attempts: commands are sent twice, and runs are undone or stuck.
RETRIES = {
    "registration": "{timeout: 3s, attempts: 2, backoff: 200ms}",
    "cancellation": "{timeout: 3s, attempts: 2, backoff: 200ms}",
    "finalization": "{timeout: 3s, attempts: 20, backoff: 100ms}",
}
COUNTED = {"competition": "enrolments", "asset": "accounts", "ranking": "entrants"}
COUNT_WRITES = Path(__file__).with_name("count_writes.sql").read_text()


class System:
    def __init__(self, world: World) -> None:
        self.world = world
        self.databases = {name: world.database(name) for name in ("orchestrator", *SERVICES)}
        sagas, orchestrator = self._write_sagas(), self.databases["orchestrator"]
        self.nodes = [world.node(f"node-{number}", orchestrator, sagas) for number in (1, 2, 3)]
        self.services = {name: self._service(name) for name in SERVICES}
        bring_up(world.members)
        self.execute("orchestrator", runs.WATCH)
        for service, table in COUNTED.items():
            self.execute(service, COUNT_WRITES.format(table=table))

    def execute(self, part: str, sql: str) -> None:
        self.world.servers.postgres.execute(sql, self.databases[part])

    def _service(self, name: str) -> Member:
        port = new_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--instance", name]
        command = [str(self.world.binaries / "competition"), "serve", name, *flags]
        return self.world.add(name, command, self.databases[name], port)

    def _write_sagas(self) -> Path:
        folder = self.world.write_sagas("sagas")
        for saga, retries in RETRIES.items():
            text = (ROOT / f"sagas/{saga}.yaml").read_text()
            hasty = re.sub(r"(?m)^defaults: .*\n", "", text) + f"defaults: {retries}\n"
            (folder / f"{saga}.yaml").write_text(hasty)
        return folder
