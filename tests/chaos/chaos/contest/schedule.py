"""Which fault strikes which process when."""

import random
import time
from collections import Counter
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
    """Carries out a plan, and writes down what it does."""

    def __init__(self, faults: Iterator[Fault], journal: TextIO) -> None:
        self.struck: Counter[str] = Counter()
        self._faults, self._journal, self._began = faults, journal, time.monotonic()
        self._next, self._raging = next(faults), list[Fault]()

    def advance(self, note: str, more: bool = True) -> bool:
        """Returns whether any fault is still on."""
        now = time.monotonic() - self._began
        for fault in [it for it in self._raging if it.ends <= now]:
            self._raging.remove(fault)
            fault.victim.heal()
            self._write(f"heal {fault.victim.name}", note)
        if more and self._next.begins <= now:
            fault, self._next = self._next, next(self._faults)
            HARMS[fault.harm](fault.victim)
            self._raging.append(fault)
            self.struck[fault.harm] += 1
            self._write(f"{fault.harm} {fault.victim.name}", note)
        return bool(self._raging)

    def _write(self, deed: str, note: str) -> None:
        print(f"{datetime.now(UTC):%T.%f} {deed:24} {note}", file=self._journal, flush=True)
