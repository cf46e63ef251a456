"""The standard workload on Sagamill."""

from functools import partial

from .. import steady
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import Dev, Sagamill
from ..workload import Json
from ..wrk import Load

CONNECTIONS = 256
STEP = (
    "Sagamill. A step is a commit to PostgreSQL, a command through Kafka to another process, and"
    " its reply through Kafka. Runs take turns by key and keep their whole history. The stand-in"
    " stores nothing, and the one broker does not flush its log."
)


def under_load(
    sagamill: Sagamill | Dev,
    bodies: list[Json] | None = None,
    connections: int = CONNECTIONS,
    warm_up: float = 0.2,
) -> Result:
    sagamill.complete_first()
    return steady.measure(sagamill.stage, sagamill, sagamill.workload(bodies), connections, warm_up)


def warm_kafka(stage: Stage) -> None:
    """Kafka's JVM compiles its hot paths once for all rows."""
    workload = Sagamill(stage).start().workload()
    for connections, seconds in ((4, 15), (CONNECTIONS, 75)):
        Load(stage, workload, connections, stage.scaled(seconds)).finish()


def standard(stage: Stage, connections: int = CONNECTIONS) -> Result:
    return under_load(Sagamill(stage).start(), connections=connections)


ROWS = [
    Row("standard", STEP, standard),
    Row("standard-1", "The same at one connection.", partial(standard, connections=1)),
]
