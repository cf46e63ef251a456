"""What a stretch of work costs."""

import time

from . import usage
from .checks import require
from .result import Result
from .stage import Stage


class Meter:
    """Runs from its creation. A process that starts later counts from its own start."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._cpu = {pid: usage.cpu_seconds(pid) for pid in stage.charged().values()}
        self._machine = usage.machine_cpu_seconds()
        self._wal = stage.services.postgres.wal_bytes()
        self._kafka = stage.services.kafka_bytes(stage.namespace)
        self._began = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def read(self, count: int, unit: str = "sagas", load_cpu: float = 0) -> Result:
        require(count > 0, f"no {unit} were finished")
        result = Result(count, self.elapsed(), unit)
        stage, charged = self._stage, self._stage.charged()
        cpu = {
            name: usage.cpu_seconds(pid) - self._cpu.get(pid, 0) for name, pid in charged.items()
        }
        rest = usage.machine_cpu_seconds() - self._machine - sum(cpu.values()) - load_cpu
        outside = {"wrk": load_cpu, "all else": max(rest, 0)}
        result.cpu_ms = {name: 1000 * spent / count for name, spent in cpu.items()}
        result.outside_cpu_ms = {name: 1000 * it / count for name, it in outside.items() if it}
        if "postgres" in charged:
            result.wal_bytes = (stage.services.postgres.wal_bytes() - self._wal) / count
        if "kafka" in charged:
            result.kafka_bytes = (stage.services.kafka_bytes(stage.namespace) - self._kafka) / count
        result.memory_mb = {name: usage.memory_mb(pid) for name, pid in charged.items()}
        return result
