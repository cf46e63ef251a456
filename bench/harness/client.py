"""Single HTTP requests to a server on loopback."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from .checks import require

JSON = {"Content-Type": "application/json", "Accept": "application/json"}
WAIT = {"Prefer": "wait=60"}


def send(
    port: int, path: str, body: object = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    """A GET, or with a body a POST."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        connection.request(method, path, data, JSON | (headers or {}))
        response = connection.getresponse()
        return response.status, response.read()


def call(port: int, path: str, body: object = None, headers: dict[str, str] | None = None) -> Any:
    """The JSON of an answer that has to be a success."""
    status, answer = send(port, path, body, headers)
    require(200 <= status < 300, f"{path} answered {status}: {answer[:500]!r}")
    return json.loads(answer)


def answers(port: int, path: str) -> bool:
    try:
        return send(port, path)[0] == 200
    except (OSError, HTTPException):
        return False
