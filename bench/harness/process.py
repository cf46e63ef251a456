"""Programs that the harness starts."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from . import client
from .checks import require, wait_until

Command = Sequence[str | Path]


def environment(settings: dict[str, str]) -> dict[str, str]:
    """The caller's own settings must not point a measured program at other servers."""
    kept = ("PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME")
    inherited = {name: os.environ[name] for name in kept if name in os.environ}
    return inherited | {"DO_NOT_TRACK": "1", "NO_COLOR": "1"} | settings


def output(command: Command, settings: dict[str, str] | None = None) -> str:
    """Runs a command that has to succeed."""
    done = subprocess.run(
        command, env=environment(settings or {}), capture_output=True, text=True, timeout=600
    )
    said = (done.stdout + done.stderr)[-2000:]
    require(done.returncode == 0, f"{command[0]} exited with {done.returncode}: {said}")
    return done.stdout


class Process:
    """A server, in a process group of its own."""

    def __init__(self, name: str, command: Command, settings: dict[str, str], log: Path) -> None:
        self.name, self.log = name, log
        self.killed = self.may_log_errors = False
        with log.open("w") as file:
            self._child = subprocess.Popen(
                command,
                env=environment(settings),
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.pid = self._child.pid

    def wait_until(self, what: str, condition: Callable[[], object]) -> None:
        def holds() -> object:
            self.require_alive()
            return condition()

        wait_until(f"{self.name} {what}", holds, pause=0.005)

    def await_answer(self, port: int, path: str) -> None:
        self.wait_until(f"to answer {path}", lambda: client.answers(port, path))

    def require_alive(self) -> None:
        require(self._child.poll() is None, f"{self.name} exited")

    def require_no_errors(self) -> None:
        error = re.search(r".*(\bERROR\b|panicked).*", self.log.read_text(errors="replace"))
        require(not error or self.may_log_errors, f"{self.name} logged: {error and error[0][:500]}")

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()[-8:]
        return "".join(f"  {self.name}: {line[:300]}\n" for line in lines)

    def kill(self) -> None:
        if not self.killed:
            self.killed = True
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()
