"""How a row fails."""

import time
from collections.abc import Callable


class Failure(Exception):
    """The row's figures would not mean what they say."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def wait_until(
    what: str, condition: Callable[[], object], patience: float = 120, pause: float = 0.02
) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        require(time.monotonic() < deadline, f"waited {patience:.0f} s for {what}")
        time.sleep(pause)
