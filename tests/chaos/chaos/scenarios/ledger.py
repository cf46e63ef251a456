"""What scenarios run on: nodes, a small saga, and `examples/ledger`, which notes each effect."""

import json
from collections import Counter, defaultdict
from contextlib import closing, suppress
from typing import Any

from harness.checks import Failure

from .. import runs
from ..clients import FINAL, Accepted, Client, Crowd
from ..rig.member import bring_up
from ..rig.world import World
from ..verdict import Verdict

SAGA = "benchmark"
COMMANDS = {
    "seats": ("ReserveSeat", "ReleaseSeat"),
    "accounts": ("OpenAccount", "CloseAccount"),
    "ranking": ("EnrolInRanking", "LeaveRanking"),
}
Json = dict[str, Any]
Totals = Counter[str]


def saga(*participants: str, timeout: str = "2s", attempts: int = 20) -> Json:
    """Like bench/sagas/benchmark.yaml: `ranking` comes last, and rejects if the input says so."""
    steps = [
        {"step": name, "participant": name, "action": action, "compensation": compensation}
        for name, (action, compensation) in COMMANDS.items()
        if name in (participants or COMMANDS)
    ]
    defaults = {"timeout": timeout, "attempts": attempts, "backoff": "100ms"}
    return {"saga": SAGA, "key": "player/${input.player}", "defaults": defaults, "steps": steps}


class Ledger:
    def __init__(self, world: World, definition: Json, nodes: int = 1, rate: int = 200) -> None:
        self.world, self.database_name = world, world.database("orchestrator")
        sagas = world.write_sagas("sagas", definition)
        self.nodes = [world.node(f"node-{n + 1}", self.database_name, sagas) for n in range(nodes)]
        effects = world.database("ledger")
        self.participant = world.add("ledger", [world.binaries / "examples/ledger"], effects)
        self.orchestrator, self._effects = map(world.connect, (self.database_name, effects))
        self.crowd = Crowd([node.port for node in self.nodes], rate)
        world.cleanup.callback(self.crowd.abandoned.set)
        self._client = world.cleanup.enter_context(closing(Client(self.crowd, "main")))

    def start(self) -> "Ledger":
        """Returns once a first run has been through every consumer group."""
        bring_up([*self.nodes, self.participant])
        self.orchestrator.rows(runs.WATCH)
        self.finish(self.begin(1))
        return self

    def begin(self, count: int, reject: bool = True) -> list[Accepted]:
        """Starts a run for each of the first `count` players. Every fifth may be rejected."""
        first = len(self.crowd.accepted)
        return [
            self._client.start(SAGA, {"player": n, "reject": reject and n % 5 == 4, "n": first + n})
            for n in range(count)
        ]

    def begin_load(self, most: int = 20_000) -> None:
        def work(client: Client) -> None:
            for _ in range(8):
                player = f"{client.name}-{client.random.randrange(10)}"
                run = client.start(SAGA, {"player": player, "reject": client.random.random() < 0.2})
            client.await_end(run)

        self.crowd.begin(8, 1, work, most)

    def finish(self, started: list[Accepted], patience: float = 90) -> None:
        ids = ",".join(run.id for run in started)
        left = f"SELECT 1 FROM sagamill_runs WHERE id = ANY('{{{ids}}}') AND ended_at IS NULL"
        what = f"{len(started)} runs to end"
        self.world.wait_until(what, lambda: not self.orchestrator.rows(left), patience)

    def await_progress(self, count: int = 100) -> None:
        """Waits until all runs so far, and so many more, have ended."""
        wanted = len(self.crowd.accepted) + count
        self.world.wait_until(
            f"{count} more runs", lambda: self.crowd.is_done() or len(self.crowd.accepted) >= wanted
        )
        self.finish(self.crowd.accepted[:wanted])

    def check(self) -> Totals:
        """Stops the load. Only runs that ask for it may be undone, and each effect is single."""
        self.crowd.stopping.set()
        self.world.wait_until("the clients' last requests", self.crowd.is_done)
        # The checks say what is left.
        with suppress(Failure):
            self.world.wait_until("every run to end", lambda: runs.is_quiet(self.orchestrator))
        verdict, stored = Verdict(), runs.read(self.orchestrator)
        runs.check_accepted(verdict, stored, self.crowd.accepted)
        runs.check_orchestrator(verdict, self.orchestrator)
        runs.check_messages(verdict, self._effects)

        effects = defaultdict(list)
        for run_id, command in self._effects.rows("SELECT run, command FROM effects"):
            effects[run_id].append(command)
        sources = self.orchestrator.rows("SELECT version, source FROM sagamill_definitions")
        steps = {version: json.loads(source)["steps"] for version, source in sources}
        rejected = {run.id for run in self.crowd.accepted if run.input["reject"]}
        for run in (run for run in stored if run.status in FINAL):
            status, wanted = _outcome(steps[run.version], run.id in rejected)
            verdict.expect_equal("only a rejection undoes a run", run, run.status, status)
            verdict.expect_equal(runs.EFFECTS, run, sorted(effects[run.id]), sorted(wanted))
        verdict.require_clean()
        return Counter(runs=len(stored))


def _outcome(steps: list[Json], is_rejected: bool) -> tuple[str, list[str]]:
    commands = [step for step in steps if "action" in step]
    if is_rejected:
        undone = [step[phase] for step in commands[:-1] for phase in ("action", "compensation")]
        return "compensated", undone
    return "completed", [step["action"] for step in commands]
