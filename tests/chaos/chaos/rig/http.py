"""Requests to servers on loopback that may be dead, paused or cut off."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple

from harness.client import JSON


class Answer(NamedTuple):
    status: int
    body: Any


class Connection:
    """Kept alive between requests. For one thread."""

    def __init__(self, port: int, timeout: float) -> None:
        self._http = HTTPConnection("127.0.0.1", port, timeout=timeout)

    def ask(self, path: str, body: object = None, **headers: str) -> Answer | None:
        """A GET, or with a body a POST. None if no answer came, though it may have been obeyed."""
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self._http.request(method, path, data, JSON | headers)
            response = self._http.getresponse()
            text = response.read().decode()
        except (OSError, HTTPException):
            self.close()
            return None
        is_json = "json" in response.headers.get_content_type()
        return Answer(response.status, json.loads(text) if is_json else text)

    def close(self) -> None:
        self._http.close()


def answers(port: int, path: str) -> bool:
    with closing(Connection(port, timeout=0.1)) as connection:
        answer = connection.ask(path)
        return answer is not None and answer.status == 200
