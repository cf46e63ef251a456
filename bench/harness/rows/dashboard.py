"""The standard workload while somebody watches."""

import threading
from concurrent.futures import ThreadPoolExecutor

from ..result import Result
from ..row import Row
from ..stage import Stage
from ..systems.sagamill import Sagamill
from .standard import under_load

# What src/dashboard polls, and the seconds between: the overview, a saga's page, the list of runs.
POLLS = {"/v1/stats": 2, "/v1/sagas/benchmark/steps": 2, "/v1/runs": 3}


def watched(stage: Stage) -> Result:
    sagamill, closed = Sagamill(stage).start(), threading.Event()

    def poll(path: str, pause: float) -> None:
        while not closed.is_set():
            sagamill.get(path)
            closed.wait(pause)

    with ThreadPoolExecutor(len(POLLS)) as browser:
        pages = [browser.submit(poll, path, pause) for path, pause in POLLS.items()]
        try:
            result = under_load(sagamill)
        finally:
            closed.set()
    for page in pages:
        page.result()
    return result


ROWS = [
    Row(
        "dashboard",
        "The standard workload with the requests of three open dashboard pages.",
        watched,
        baseline="standard",
    )
]
