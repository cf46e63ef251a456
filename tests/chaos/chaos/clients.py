"""Callers of the orchestrator that retry as they should, and remember what they were told."""

import random
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.checks import Failure, require

from .rig.http import Answer, Connection

FINAL = ("completed", "compensated", "abandoned")
PATIENCE = 180
WAIT = {"Prefer": "wait=1"}


@dataclass(slots=True)
class Accepted:
    id: str
    saga: str
    key: str
    input: dict[str, Any]
    # The last that the caller was told.
    status: str


class Crowd:
    """Threads that each repeat some work, and start at most `rate` runs a second between them."""

    def __init__(self, ports: list[int], rate: float) -> None:
        self.ports = ports
        self.accepted: list[Accepted] = []
        self.stopping, self.abandoned = threading.Event(), threading.Event()
        self.shunned_until = dict.fromkeys(ports, 0.0)
        self._interval, self._next_turn, self._turns = 1 / rate, 0.0, threading.Lock()
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []

    def begin(self, size: int, seed: int, work: Callable[["Client"], None], most: int) -> None:
        """No new work is taken up once `most` runs are accepted."""

        def repeat(client: Client) -> None:
            try:
                while not self.stopping.is_set() and len(self.accepted) < most:
                    work(client)
            except Exception as error:
                self._errors.append(error)
            finally:
                client.close()

        self.stopping.clear()
        for number in range(size):
            client = Client(self, f"{seed}-{number}")
            self._threads.append(threading.Thread(target=repeat, args=[client], daemon=True))
            self._threads[-1].start()

    def is_done(self) -> bool:
        """Also raises what any of the threads raised."""
        done = not any(thread.is_alive() for thread in self._threads)
        if self._errors:
            raise self._errors[0]
        return done

    def await_turn(self) -> None:
        with self._turns:
            # Turns that were missed in an outage are made up for, within reason.
            turn = self._next_turn = max(self._next_turn, time.monotonic() - 2) + self._interval
        time.sleep(max(0, turn - time.monotonic()))


class Client:
    def __init__(self, crowd: Crowd, name: str) -> None:
        self.crowd, self.name, self.random = crowd, name, random.Random(name)
        # Apart from `random`, so that what a client asks for does not depend on its retries.
        self._routing = random.Random()
        self._connections: dict[int, Connection] = {}

    def start(self, saga: str, body: dict[str, Any], wait: bool = False) -> Accepted:
        self.crowd.await_turn()
        headers = {"Idempotency-Key": str(uuid.uuid4())} | (WAIT if wait else {})
        run = self._ask_any_node(f"/v1/sagas/{saga}/runs", body, headers)
        accepted = Accepted(run["id"], saga, run["key"], body, run["status"])
        self.crowd.accepted.append(accepted)
        return accepted

    def await_end(self, run: Accepted) -> None:
        """Gives up when the crowd is stopping."""
        while run.status not in FINAL and not self.crowd.stopping.is_set():
            run.status = self._ask_any_node(f"/v1/runs/{run.id}", None, WAIT)["status"]

    def ask(self, port: int, path: str, body: object = None, **headers: str) -> Answer | None:
        require(not self.crowd.abandoned.is_set(), "the test is over")
        if port not in self._connections:
            self._connections[port] = Connection(port, timeout=2)
        return self._connections[port].ask(path, body, **headers)

    def insist(self, what: str, attempt: Callable[[], Answer | None]) -> Answer:
        """Tries until there is an answer that is not about overload or an outage."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            answer = attempt()
            if answer and answer.status != 429 and answer.status < 500:
                return answer
            time.sleep(0.1)
        raise Failure(f"{what} got no answer for {PATIENCE} s; the last was {answer}")

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _ask_any_node(self, path: str, body: object, headers: dict[str, str]) -> Any:
        def attempt() -> Answer | None:
            shunned, now = self.crowd.shunned_until, time.monotonic()
            port = self._routing.choice(
                [port for port in self.crowd.ports if shunned[port] < now] or self.crowd.ports
            )
            answer = self.ask(port, path, body, **headers)
            if answer is None:
                shunned[port] = time.monotonic() + 1
            else:
                require(answer.status in (200, 202, 429, 503), f"{path} {body}: {answer}")
            return answer

        return self.insist(path, attempt).body
