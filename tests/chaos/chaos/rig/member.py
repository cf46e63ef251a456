"""A server that can be killed, paused, cut off and brought back."""

import itertools
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path

from harness.checks import require, wait_until
from harness.process import Command, Process
from harness.usage import family

from . import firewall

MOST_FALSE_STARTS = 100
_addresses = map(IPv4Address, itertools.count(int(IPv4Address("127.1.0.1"))))


class Member:
    """Each start is a life with a log of its own. The ports and the address stay."""

    def __init__(
        self,
        name: str,
        command: Command,
        settings: dict[str, str],
        ports: list[int],
        logs: Path,
        probe: Callable[["Member"], object],
    ) -> None:
        self.name, self.command, self.ports = name, command, ports
        self.address = str(next(_addresses))
        own_address = {"LD_PRELOAD": os.environ["CHAOS_OWN_ADDRESS"], "OWN_ADDRESS": self.address}
        self.settings = own_address | settings
        self.lives: list[Process] = []
        self._logs, self._probe = logs, probe
        self._is_cut_off = self._came_up = False
        self._false_starts = 0

    @property
    def port(self) -> int:
        return self.ports[0]

    @property
    def process(self) -> Process:
        return self.lives[-1]

    @property
    def should_run(self) -> bool:
        return bool(self.lives) and not self.process.killed

    def has_exited(self) -> bool:
        """Leaves it unreaped, so that its pid cannot be anyone else's."""
        return bool(os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def start(self) -> None:
        require(not self.should_run, f"{self.name} is running already")
        log = self._logs / f"{self.name}.{len(self.lives) + 1}.log"
        self.lives.append(Process(self.name, self.command, self.settings, log))
        self._came_up = False

    def is_up(self) -> bool:
        """Whether this life has begun to serve. One that exits before that is started again."""
        if self.has_exited():
            self._false_starts += 1
            gives_up = self._came_up or self._false_starts > MOST_FALSE_STARTS
            require(not gives_up, f"{self.name} exited by itself:\n{self.process.last_words()}")
            self.kill()
            self.start()
        if not self._came_up and self._probe(self):
            self._came_up, self._false_starts = True, 0
        return self._came_up

    def await_up(self) -> None:
        wait_until(f"{self.name} to come up", self.is_up, pause=0.1)

    def kill(self) -> None:
        if self.should_run:
            self.pause()
            self._signal(signal.SIGKILL)
            self.process.kill()

    def stop(self) -> None:
        """Asks it to shut down, which it must do with success."""
        os.kill(self.process.pid, signal.SIGTERM)
        wait_until(f"{self.name} to shut down", self.has_exited, patience=60)
        ending = os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        self.kill()
        require(ending and ending.si_status == 0, f"{self.name} shut down with {ending}")

    def pause(self) -> None:
        # The parent first, so that it starts no child unseen.
        os.kill(self.process.pid, signal.SIGSTOP)
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def cut_off(self) -> None:
        firewall.cut_off(self.address, self.ports)
        self._is_cut_off = True

    def heal(self) -> None:
        if self._is_cut_off:
            firewall.reconnect(self.address, self.ports)
            self._is_cut_off = False
        if self.should_run:
            self.resume()
        else:
            self.start()

    def _signal(self, number: signal.Signals) -> None:
        """Not by process group, since PostgreSQL's children each have their own."""
        for pid in family(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def has_logged(line: str) -> Callable[[Member], bool]:
    return lambda member: line in member.process.log.read_text(errors="replace")


def bring_up(members: list[Member]) -> None:
    for member in members:
        member.heal()
    for member in members:
        member.await_up()
