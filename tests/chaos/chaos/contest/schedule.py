"""Which fault strikes which process when."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TextIO

from ..rig.member import Member

HARMS: dict[str, Callable[[Member], None]] = {
    "kill": Member.kill,
    "pause": Member.pause,
    "cut off": Member.cut_off,
}
# Longer than a consumer group's session, so that partitions move while their owner is away.
LONG_SECONDS = 8


@dataclass(frozen=True)
class Fault:
    harm: str
    victim: Member
    begins: float
    ends: float


def plan(
    seed: int, deck: Sequence[tuple[str, Member]], gap: float, long_share: float
) -> Iterator[Fault]:
    """Deals the whole deck before any card comes again. Only different victims overlap."""
    dice, now = random.Random(seed), 0.0
    free_at: dict[Member, float] = {}
    while True:
        cards = dice.sample(deck, len(deck))
        while cards:
            now += dice.uniform(0, 2 * gap)
            if card := next((it for it in cards if free_at.get(it[1], 0) < now), None):
                cards.remove(card)
                seconds = LONG_SECONDS if dice.random() < long_share else dice.uniform(0.1, 2.5)
                free_at[card[1]] = now + seconds
                yield Fault(*card, now, now + seconds)


class Storm:
    """Carries out a stretch of a plan from now on, and writes down what it does."""

    def __init__(self, faults: list[Fault], journal: TextIO, note: Callable[[], str]) -> None:
        self._coming, self._raging = faults, list[Fault]()
        self._journal, self._note = journal, note
        self._origin = time.monotonic() - faults[0].begins

    def has_passed(self) -> bool:
        """Does what is due."""
        now = time.monotonic() - self._origin
        for fault in [it for it in self._raging if it.ends <= now]:
            self._raging.remove(fault)
            fault.victim.heal()
            self._write(f"heal {fault.victim.name}")
        if self._coming and self._coming[0].begins <= now:
            fault = self._coming.pop(0)
            HARMS[fault.harm](fault.victim)
            self._raging.append(fault)
            self._write(f"{fault.harm} {fault.victim.name}")
        return not self._coming and not self._raging

    def _write(self, deed: str) -> None:
        print(f"{datetime.now(UTC):%T.%f} {deed:24} {self._note()}", file=self._journal, flush=True)
