"""examples/competition: real services with their own tables, all in one process."""

from .. import ROOT, client, steady
from ..checks import require
from ..meter import Meter
from ..process import output
from ..result import Result
from ..row import Row
from ..stage import Stage, new_port
from ..systems.sagamill import Api
from ..workload import ID, Json, Workload
from .standard import CONNECTIONS

REGISTER = "/v1/sagas/registration/runs"
NEEDS = ("sagamill", "competition")


class Competition(Api):
    def __init__(self, stage: Stage) -> None:
        # It listens on four ports in a row.
        orchestrator, self.competition, self.asset, self.ranking = (new_port() for _ in range(4))
        super().__init__(stage, [orchestrator])
        self.program = stage.options.binaries / "competition"
        names = ("orchestrator", "competition", "asset", "ranking")
        self._databases = [stage.database(name) for name in names]
        stage.use("redis")
        self.settings = stage.kafka() | {
            "SAGAMILL_DATABASE_URL": self._databases[0].url,
            "SAGAMILL_REDIS_URL": stage.services.redis_url,
            "SAGAMILL_SAGAS": str(ROOT / "sagas"),
        }
        command = [str(self.program), "--no-play", "--port", str(orchestrator)]
        process = stage.start("competition", command, self.settings)
        process.await_answer(orchestrator, "/readyz")
        for port in (self.competition, self.asset, self.ranking):
            process.await_answer(port, "/healthz")
        new = {"id": "cup", "name": "Cup", "seed_money": 100_000, "max_entrants": 1_000_000}
        client.call(self.competition, "/competitions", new)
        self.complete(entrant("first"), REGISTER)

    def stored_bytes(self) -> int:
        return sum(database.stored_bytes() for database in self._databases)


def entrant(user: str) -> Json:
    return {"competition_id": "cup", "user_id": user, "nickname": "Ada"}


def registration(stage: Stage) -> Result:
    it = Competition(stage)
    headers = {"Idempotency-Key": ID} | client.WAIT
    workload = Workload(it.ports, REGISTER, headers, [entrant(ID)], compensated_share=0)
    result = steady.measure(stage, it, workload, CONNECTIONS)
    seats, runs = client.call(it.competition, "/competitions/cup")["seats_taken"], it.runs()
    require(runs == {"completed": seats}, f"{seats} seats are taken after {runs}")
    return result


def finalization(stage: Stage) -> Result:
    it, entrants = Competition(stage), stage.scaled(100_000)
    seeded = output([it.program, "seed", "--entrants", str(entrants)], it.settings).strip()
    meter = Meter(stage)
    it.complete({"competition_id": seeded}, "/v1/sagas/finalization/runs")
    result = meter.read(entrants, "entrants")
    last = client.call(it.ranking, f"/competitions/{seeded}/results?offset={entrants - 1}")[
        "results"
    ]
    require([row["position"] for row in last] == [entrants], f"the results end with {last}")
    result.figures["s for the run"] = result.seconds
    return result


ROWS = [
    Row("registration", "The example's registrations for one competition.", registration, NEEDS),
    Row("finalization", "The example's finalization of 100,000 entrants.", finalization, NEEDS),
]
