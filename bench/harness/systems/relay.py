"""Another service's outbox, and `sagamill relay` on it."""

from ..checks import require, wait_until
from ..process import Process, output
from ..stage import Stage
from ..workload import ID, compact, inputs

TOPIC, EVENT = "player.events", "PlayerJoined"


class Outbox:
    def __init__(self, stage: Stage) -> None:
        self._stage, self.database = stage, stage.database("service")
        # Killed once it has made its tables, it would leave its lease for the next to wait out.
        migrating = self.relay("--migrate")
        migrating.wait_until(
            "to take its lease", lambda: "relaying=true" in migrating.log.read_text()
        )
        migrating.kill()
        self.database.rows("DELETE FROM sagamill_leases")

    def relay(self, *flags: str) -> Process:
        settings = self._stage.kafka() | {"SAGAMILL_DATABASE_URL": self.database.url}
        command = [str(self._stage.options.binaries / "sagamill"), "relay", *flags]
        return self._stage.start("relay", command, settings)

    @staticmethod
    def publishing(count: int, key: str) -> str:
        """SQL that publishes `count` standard inputs. `key` is SQL for a number, and sees `n`."""
        plain, *_, rejected = map(compact, inputs())
        player = f"lpad(({key})::text, {len(ID)}, '0')"
        data = f"CASE n % 10 WHEN 0 THEN '{rejected}' ELSE '{plain}' END"
        return (
            f"SELECT count(sagamill_publish('{TOPIC}', player, '{EVENT}',"
            f" replace({data}, '{ID}', player)))"
            f" FROM (SELECT n, {player} AS player FROM generate_series(1, {count}) n) events"
        )

    def await_empty(self) -> None:
        newest = "SELECT 1 FROM sagamill_outbox ORDER BY topic DESC, id DESC LIMIT 1"
        wait_until("the outbox to empty", lambda: not self.database.rows(newest), 300)


def require_delivered(stage: Stage, count: int) -> None:
    """Kafka has exactly this many events, each key's numbered from 1 in order."""
    brokers, topic = stage.services.kafka_brokers, f"{stage.namespace}.{TOPIC}"
    read = ["kcat", "-Ceq", "-X", "fetch.wait.max.ms=10", "-X", "queued.min.messages=1000000"]
    records = output([*read, "-b", brokers, "-t", topic, "-f", "%k %h\\n"]).splitlines()
    require(len(records) == count, f"Kafka has {len(records)} of {count} events")
    last: dict[str, int] = {}
    for record in records:
        key = record.partition(" ")[0]
        last[key] = last.get(key, 0) + 1
        require(f"ce_sequence={last[key]:020}" in record, f"out of order: {record}")
