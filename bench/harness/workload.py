"""The requests that a row sends, and the answers that it expects."""

import json
import random
import string
from dataclasses import dataclass

# Stands for a run's id, which load.lua writes in at the same length.
ID = "@" * 11
Json = dict[str, object]


@dataclass(frozen=True)
class Outcome:
    """An answer with this HTTP status and this text in its body."""

    name: str
    status: int
    text: str = ""


FINAL = (
    Outcome("completed", 200, '"status":"completed"'),
    Outcome("compensated", 200, '"status":"compensated"'),
)


@dataclass(frozen=True)
class Workload:
    ports: list[int]
    path: str
    headers: dict[str, str]
    # Sent in turn.
    bodies: list[Json]
    outcomes: tuple[Outcome, ...] = FINAL
    compensated_share: float = 0.1

    def requests(self) -> list[str]:
        return [self._request(compact(body)) for body in self.bodies]

    def _request(self, body: str) -> str:
        headers = {
            "Host": f"127.0.0.1:{self.ports[0]}",
            "Content-Type": "application/json",
            "Content-Length": str(len(body)),
        } | self.headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{lines}\r\n{body}"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def inputs(size: int = 200, rejected: int = 1, player: str = f"p-{ID}") -> list[Json]:
    """Ten inputs of `size` bytes, of which `rejected` ask the last step to refuse."""
    # Seeded, and unlike a repeated letter it does not compress to nothing.
    letters = random.Random(0)

    def padded(reject: bool) -> Json:
        body: Json = {"playerId": player, "reject": reject, "note": ""}
        note = letters.choices(string.ascii_letters, k=size - len(compact(body)))
        return body | {"note": "".join(note)}

    return [padded(place >= 10 - rejected) for place in range(10)]
