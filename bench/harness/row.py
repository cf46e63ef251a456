"""One line of the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass

from .result import Result
from .stage import Stage


@dataclass(frozen=True)
class Row:
    name: str
    about: str
    measure: Callable[[Stage], Result]
    # For `bench/prepare`.
    needs: tuple[str, ...] = ("sagamill",)
    # The row that this one is compared with, if both are run.
    baseline: str = ""
