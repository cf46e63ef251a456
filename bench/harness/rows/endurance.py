"""Whether the rate holds as time passes and runs pile up."""

import shutil
import time
from collections import Counter

from .. import client, steady
from ..checks import require
from ..meter import Meter
from ..report import say
from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import Sagamill
from ..wrk import Load
from .standard import CONNECTIONS

PERIODS, MOST_PERIODS = 20, 60
LEAST_FREE_BYTES = 3e9


def endurance(stage: Stage) -> Result:
    sagamill = Sagamill(stage).start()
    sagamill.complete_first()
    period, enough = stage.scaled(60), stage.scaled(2_000_000)
    earlier, meter = Counter(sagamill.runs()), Meter(stage)
    load = Load(stage, sagamill.workload(), CONNECTIONS, period * (MOST_PERIODS + 1))
    # When each period ended, and how many runs had.
    marks, rates = [(0.0, earlier.total())], list[float]()
    while len(rates) < PERIODS or marks[-2][1] < enough:
        require(len(rates) < MOST_PERIODS, f"only {marks[-1][1]} runs after {len(rates)} periods")
        require(shutil.disk_usage(stage.folder).free > LEAST_FREE_BYTES, "the disk is nearly full")
        time.sleep(max(0, period * len(marks) - meter.elapsed()))
        (then, before), now, done = marks[-1], meter.elapsed(), steady.ended(sagamill.runs())
        marks.append((now, done))
        rates.append((done - before) / (now - then))
        say(f"  {now:.0f} s: {rates[-1]:,.0f} sagas/s, {done:,} stored")
    answers = load.stop()
    result = steady.read(meter, answers, CONNECTIONS)
    runs = Counter(steady.settle(sagamill)) - earlier
    steady.verify(runs, answers.tally, CONNECTIONS, 0.1)
    result.stored_bytes = sagamill.stored_bytes() / runs.total()

    when_full = next(
        rate for rate, (_, stored) in zip(rates, marks, strict=False) if stored >= enough
    )
    result.figures = {
        "runs stored": runs.total(),
        f"% of the first period's rate with {enough:,} runs stored": 100 * when_full / rates[0],
        "% of the first period's rate in the last": 100 * rates[-1] / rates[0],
        **{f"sagas/s until {number * period} s": rate for number, rate in enumerate(rates, 1)},
        **read_times(sagamill),
    }
    return result


def read_times(sagamill: Sagamill) -> dict[str, float]:
    page = sagamill.get("/v1/runs")
    run = page["runs"][-1]
    values = {"id": run["id"], "key": run["key"], "cursor": page["next_cursor"]}
    filters = ["saga=benchmark", "status=completed", "status=compensated", "status=stuck"]
    filters += ["saga=benchmark&status=compensated", "saga=absent", "key={key}", "cursor={cursor}"]
    routes = ["/v1/runs", *(f"/v1/runs?{it}" for it in filters), "/v1/runs/{id}"]
    routes += ["/v1/runs/{id}/history", "/v1/sagas", "/v1/stats", "/v1/parked", "/v1/gaps"]
    routes += ["/v1/sagas/benchmark/steps", "/v1/stuck", "/v1/audit", "/metrics"]

    def time_once(route: str) -> float:
        began = time.monotonic()
        status, _ = client.send(sagamill.ports[0], route.format_map(values))
        require(status == 200, f"{route} answered {status}")
        return 1000 * (time.monotonic() - began)

    return {
        f"`{route}`: ms, worst of 3": max(time_once(route) for _ in range(3)) for route in routes
    }


ROWS = [
    Row(
        "endurance",
        "The standard workload without a pause, for 20 minutes and until a minute has passed with"
        " 2 million runs stored. Then each list route is timed.",
        endurance,
    )
]
