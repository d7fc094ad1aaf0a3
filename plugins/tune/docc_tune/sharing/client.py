"""The server as one compile uses it: trouble costs one warning and less than a second."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve

from docc_tune.sharing.connection import Server, ServerError
from docc_tune.sharing.outbox import Outbox
from docc_tune.store.records import NestRecord, Trial

T = TypeVar("T")

#: How long a compile waits for the server in all, and how long a process then leaves it alone.
_PATIENCE, _PAUSE = 0.5, 60.0
#: The statuses with which the server says that a request will never be taken.
_FINAL = (400, 413, 422)
#: When each server has last failed in this process.
_failures: dict[Server, float] = {}


class Client:
    def __init__(self, server: Server) -> None:
        self.server, self._outbox, self._left = server, Outbox(server.address), _PATIENCE
        self._results: dict[str, tuple[NestRecord, Path]] = {}

    @classmethod
    def named(cls) -> Client | None:
        server = Server.named()
        return cls(server) if server else None

    def is_up(self) -> bool:
        """Ask this first, to save preparing a query that nobody would answer."""

        def probe(seconds: float) -> bool:
            try:
                self.server.fetch("/healthz", seconds=seconds)
            except ServerError as error:
                if not 400 <= error.status < 500:  # A proxy may keep this route to itself.
                    raise
            return True

        return bool(self._attempt(probe))

    def query(self, body: object, read: Callable[[Any], T]) -> T | None:
        """`read` checks the answer."""

        def ask(seconds: float) -> T:
            answer = self.server.json("/v1/recipes/query", body, seconds=seconds)
            try:
                return read(answer)
            except (ValueError, LookupError, TypeError) as error:
                raise self.server.error(f"has given a faulty answer: {error!r}") from None

        return self._attempt(ask)

    def report(self, nest: NestRecord, trials: Sequence[Trial]) -> None:
        """Have trials wait for `flush`, in one request with the earlier ones of their nest."""
        from docc_tune.store.coding import encode  # cattrs is slow to import.

        earlier, stale = self._results.get(nest.key, (evolve(nest, trials=()), None))
        record = evolve(earlier, trials=(*earlier.trials, *trials))
        if trials and (path := self.post("measurements", {"nests": [encode(record)]})):
            self._results[nest.key] = record, path
            if stale:
                self._outbox.remove(stale)

    def post(self, route: str, body: object) -> Path | None:
        try:
            return self._outbox.put(route, body)
        except OSError as error:
            self._fail(f"{self._outbox.folder}: cannot be written: {error.strerror}")
            return None

    def flush(self) -> bool:
        """Send what waits, as far as the time allows. Gives whether no more can be done."""
        return not self.server.token or bool(self._attempt(self._flush))

    def _flush(self, seconds: float) -> bool:
        end, has_sent = time.monotonic() + seconds, False
        try:
            for _ in deliveries(self.server, self._outbox, lambda: end - time.monotonic()):
                has_sent = True
        except ServerError as error:
            if error.status == 403:  # With a token for reading, the results go on waiting.
                return True
            if has_sent and time.monotonic() >= end:  # There was just too much of it.
                return False
            raise
        return True

    def _attempt(self, work: Callable[[float], T]) -> T | None:
        start = time.monotonic()
        if self._left <= 0 or start < _failures.get(self.server, -_PAUSE) + _PAUSE:
            return None
        try:
            return work(self._left)
        except ServerError as error:
            self._left = 0
            self._fail(error.message)
            return None
        finally:
            self._left -= time.monotonic() - start

    def _fail(self, cause: str) -> None:
        is_first = self.server not in _failures
        _failures[self.server] = time.monotonic()
        if is_first:
            warnings.warn(f"{cause}; docc goes on without the server", RuntimeWarning, 1)


def deliveries(server: Server, outbox: Outbox, left: Callable[[], float]) -> Iterator[Path]:
    """Send the waiting requests one by one. Each is removed once the server has acknowledged it."""
    for path, route, data in outbox.waiting():
        try:
            answer = server.fetch(route, data, seconds=max(left(), 0))
        except ServerError as error:
            if error.status in _FINAL:
                outbox.set_aside(path)
            raise
        if not _is_receipt(answer):
            raise server.error("has not acknowledged what was sent")
        outbox.remove(path)
        yield path


def _is_receipt(answer: bytes) -> bool:
    try:
        return type(json.loads(answer)["new"]) is int
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
