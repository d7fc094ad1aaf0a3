"""The process in which kernels run. It serves requests until its parent hangs up.

A kernel that takes too long is ended by SIGALRM, with the whole process.
"""

from __future__ import annotations

import copy
import gc
import random
import re
import resource
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from docc.runtime import Kernel, reopen
from docc_sdk.compare import Comparison, Effects
from docc_tune.measuring.snapshot import Memory, Snapshot

Ticket = Mapping[str, str]

#: A candidate may map so many times the memory that the default has needed, and so many bytes more.
_MEMORY_FACTOR, _MEMORY_SLACK = 2, 1 << 30
_MOST_ROUNDS = 400


class Wrong(Exception):
    pass


class Server:
    def __init__(self) -> None:
        self._kernels: dict[str, Kernel] = {}
        self._changed: list[int] | None = None

    def load(self, snapshot: Snapshot, strict: bool) -> None:
        self._memory, self._changed = Memory(snapshot), None
        self._comparison = Comparison(0.0 if strict else None)

    def expect(self, ticket: Ticket, limit: float) -> tuple[float, float]:
        """Run the default, whose effects all others must have. Gives its cost and its time."""
        seconds, result = self._call(ticket, limit)
        self._expected = copy.deepcopy(self._effects(result))
        self._changed = self._memory.changed()
        with suppress(OSError, ValueError, IndexError):
            peak = int(re.findall(r"VmPeak:\s*(\d+)", Path("/proc/self/status").read_text())[0])
            most = _MEMORY_FACTOR * 1024 * peak + _MEMORY_SLACK
            resource.setrlimit(
                resource.RLIMIT_AS, (most, resource.getrlimit(resource.RLIMIT_AS)[1])
            )
        return seconds, self._elapsed

    def check(self, ticket: Ticket, limit: float) -> float:
        seconds, result = self._call(ticket, limit)
        if difference := self._comparison.difference(self._expected, self._effects(result)):
            raise Wrong(difference)
        return seconds

    def race(
        self, tickets: Sequence[Ticket], limit: float, seconds: float, least: int
    ) -> list[list[float]]:
        """Times in rounds, each of which runs all kernels in a new order."""
        times: list[list[float]] = [[] for _ in tickets]
        order, shuffler = list(range(len(tickets))), random.Random(0)
        end = time.monotonic() + seconds
        for done in range(_MOST_ROUNDS):
            if done >= least and time.monotonic() >= end:
                break
            shuffler.shuffle(order)
            for number in order:
                times[number].append(self._call(tickets[number], limit)[0])
        return times

    def observe(self, ticket: Ticket, limit: float, extra: Any) -> Any:
        """Run a kernel that takes a ledger too, and give that back."""
        self._call(ticket, limit, extra[:1])
        return extra

    def advance(self, ticket: Ticket, limit: float, key: str) -> Snapshot | None:
        """Run the start of a program, which returns the arguments of what follows under a key."""
        _, result = self._call(ticket, limit)
        if not (isinstance(result, dict) and key in result):
            return None
        return Snapshot.of((*self._memory.arguments, *result[key]), self._memory.surroundings)

    def _call(self, ticket: Ticket, limit: float, *extra: Any) -> tuple[float, Any]:
        name = repr(sorted(ticket.items()))
        if name not in self._kernels:
            if (loaded := reopen(ticket)) is None:
                raise LookupError("its library cannot be loaded")
            self._kernels[name] = loaded
        kernel, arguments = self._kernels[name], (*self._memory.arguments, *extra)
        self._memory.restore(self._changed)
        signal.setitimer(signal.ITIMER_REAL, max(limit, 1e-3))
        try:
            start = time.perf_counter()
            result = kernel(*arguments)
            self._elapsed = time.perf_counter() - start
            return self._elapsed if kernel.cost is None else kernel.cost, result
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _effects(self, result: Any) -> Effects:
        return Effects(result, (*self._memory.arguments, *self._memory.surroundings))


def main() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    connection, server = Connection(int(sys.argv[1])), Server()
    with suppress(EOFError, OSError):
        while True:
            name, arguments = connection.recv()
            try:
                answer = "ok", getattr(server, name)(*arguments)
            except MemoryError:
                answer = "memory", "it needs too much memory"
            except Wrong as error:
                answer = "wrong", str(error)
            except Exception as error:
                answer = "wrong", f"it raised {type(error).__name__}: {error}"
            connection.send(answer)
