"""What a row found."""

from dataclasses import dataclass, field


@dataclass
class Result:
    """`count` units of work took `seconds`. The costs are per unit."""

    count: int = 0
    seconds: float = 0
    unit: str = "sagas"
    connections: int | None = None
    p50_ms: float | None = None
    p99_ms: float | None = None
    cpu_ms: dict[str, float] = field(default_factory=dict)
    # Spent by the load and by whatever else ran on the machine.
    outside_cpu_ms: dict[str, float] = field(default_factory=dict)
    memory_mb: dict[str, float] = field(default_factory=dict)
    stored_bytes: float | None = None
    wal_bytes: float | None = None
    kafka_bytes: float | None = None
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def rate(self) -> float:
        return self.count / self.seconds
