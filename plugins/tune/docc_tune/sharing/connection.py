"""Requests to the server that the user has named, each with a hard limit on its time."""

from __future__ import annotations

import json
import os
import threading
import urllib.request
from concurrent.futures import Future
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from attrs import field, frozen

from docc.errors import CompileError
from docc_tune.text import printable

_LARGEST_ANSWER = 256 << 20
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


class ServerError(CompileError):
    """The server is down, slow or wrong, or has refused a request."""

    #: The HTTP status of a refusal, or else 0.
    status = 0


@frozen
class Server:
    address: str
    token: str = field(default="", repr=False)

    @classmethod
    def named(cls, address: str | None = None) -> Server | None:
        """The server at this address, or else the one in ``DOCC_SERVER``."""
        address = (address or os.environ.get("DOCC_SERVER", "")).strip()
        if not address:
            return None
        address = address if "://" in address else f"http://{address}"
        return cls(address.rstrip("/"), os.environ.get("DOCC_TOKEN", "").strip())

    def json(self, path: str, body: object = None, *, seconds: float) -> Any:
        """GET, or with a body POST."""
        data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        try:
            return json.loads(self.fetch(path, data, seconds=seconds))
        except (ValueError, RecursionError):
            raise self.error("has not answered with JSON") from None

    def fetch(self, path: str, data: bytes | None = None, *, seconds: float) -> bytes:
        # A socket's timeout covers neither looking up a name nor an answer that trickles in.
        outcome: Future[bytes] = Future()

        def run() -> None:
            try:
                outcome.set_result(self._exchange(path, data, seconds + 1))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise self.error("has not answered in time") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            cause = getattr(cause, "strerror", None) or cause
            raise self.error(f"cannot be reached: {cause}") from None

    def error(self, cause: str, status: int = 0) -> ServerError:
        shown = self.address.rpartition("@")[2]  # A password must not get into a log.
        remedy = "Set DOCC_TOKEN to a token that allows this." if status in (401, 403) else ""
        error = ServerError(printable(f"the recipe server {shown} {cause:.300}"), remedy=remedy)
        error.status = status
        return error

    def _exchange(self, path: str, data: bytes | None, seconds: float) -> bytes:
        parts = urlsplit(self.address)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("its address must look like https://host:port")
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("DOCC_TOKEN holds characters that no token has")
        headers = {"Content-Type": "application/json"} if data else {}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        # With no other handlers, no redirection is followed and every status is returned.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        if parts.scheme == "https":
            opener.add_handler(urllib.request.HTTPSHandler())
        if parts.hostname not in _LOCAL_NAMES:
            opener.add_handler(urllib.request.ProxyHandler())
        request = urllib.request.Request(self.address + path, data, headers)
        with opener.open(request, timeout=seconds) as response:
            answer: bytes = response.read(_LARGEST_ANSWER + 1)
        if len(answer) > _LARGEST_ANSWER:
            raise self.error("has sent too large an answer")
        if not 200 <= response.status < 300:
            detail = ""
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                detail = f": {json.loads(answer)['detail']}"
            raise self.error(f"has answered {response.status}{detail}", response.status)
        return answer
