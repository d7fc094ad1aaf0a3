"""Timing kernels in a child process, on copies of the arguments."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from typing import Any

from docc_tune.measuring.snapshot import Snapshot
from docc_tune.store.records import Status

Ticket = Mapping[str, str]

#: A candidate is stopped after so many times the default's time, but not before so many seconds.
_PATIENCE, _LEAST_LIMIT = 8, 1.0
#: The seconds for a first look at a candidate, and for a second if it is near the best so far.
_GLANCE, _LOOK, _NEAR = 0.012, 0.06, 0.88
#: A single run of so many seconds is long enough to stand for itself.
_LONG = 0.1


class Failure(Exception):
    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(detail)
        self.status, self.detail = status, detail


class OutOfTime(Exception):
    """The budget has ended, which says nothing about the kernel that was running."""


class Bench:
    """The process is started when it is needed, and again after any failure."""

    def __init__(self, snapshot: Snapshot, strict: bool, deadline: float) -> None:
        self.snapshot, self._strict, self.deadline = snapshot, strict, deadline
        #: The default kernel, and the seconds of one of its calls.
        self.default: Ticket | None = None
        self.seconds = 0.0
        #: How long that call takes, if its seconds are a simulator's cost.
        self._simulating = 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False

    def set_default(self, ticket: Ticket) -> None:
        self.close()
        self.default = None
        self.seconds, elapsed = self._ask("expect", ticket, self._left())
        self._simulating = 0.0 if elapsed == self.seconds else elapsed
        self.default = ticket
        if self.seconds < _LONG:
            self.seconds = statistics.median(self.race([ticket], _GLANCE, 3)[0])

    def check(self, ticket: Ticket) -> float:
        """Raises Failure unless the kernel has the effects of the default."""
        return float(self._ask("check", ticket, self._limit()))

    def speedup(self, ticket: Ticket, best: float = 1.0) -> float:
        """Check a candidate, and time it in turn with the default. A clear loser gets less time."""
        assert self.default
        first, pair = self.check(ticket), [self.default, ticket]
        if first > _LONG and self.seconds / first < _NEAR * best:
            return self.seconds / first
        times = self.race(pair, _GLANCE, 1 if self.seconds > _LONG else 2)
        if ratio(*times) > _NEAR * best and self.seconds < _LONG:
            times = [a + b for a, b in zip(times, self.race(pair, _LOOK, 3), strict=True)]
        return ratio(*times)

    def race(self, tickets: Sequence[Ticket], seconds: float, least: int) -> list[list[float]]:
        times: list[list[float]] = self._ask("race", tickets, self._limit(), seconds, least)
        return times

    def observe(self, ticket: Ticket, extra: Any) -> Any:
        return self._ask("observe", ticket, self._limit(), extra)

    def advance(self, ticket: Ticket, key: str) -> Snapshot | None:
        snapshot: Snapshot | None = self._ask("advance", ticket, self._limit(), key)
        return snapshot

    def close(self) -> None:
        process, self._process, self._is_ready = self._process, None, False
        if process:
            process.kill()
            process.wait()
            self._connection.close()

    def _limit(self) -> float:
        usual = max(self.seconds, self._simulating)
        return max(_PATIENCE * usual, _LEAST_LIMIT) if self.default else self._left()

    def _left(self) -> float:
        return min(max(self.deadline - time.monotonic(), 0), 1e6)

    def _ask(self, name: str, *arguments: Any) -> Any:
        try:
            if not self._is_ready:
                self._start()
            return self._exchange(name, *arguments)
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        settings = {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",  # NumPy's own threads would spin beside the kernel's.
        }
        code = "from docc_tune.measuring.child import main; main()"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ | settings,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the tuner alone.
            )
        self._exchange("load", self.snapshot, self._strict)
        if self.default:
            self._exchange("expect", self.default, self._left())
        self._is_ready = True

    def _exchange(self, name: str, *arguments: Any) -> Any:
        assert self._process
        try:
            self._connection.send((name, arguments))
            if not self._connection.poll(self._left()):
                raise OutOfTime
            status, answer = self._connection.recv()
        except (EOFError, OSError):
            code = self._process.wait()
            if not self._left():
                raise OutOfTime from None
            if code == -signal.SIGALRM:
                raise Failure("timeout", f"it ran for over {self._limit():.3g} s") from None
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise Failure("crashed", f"its process has ended: {cause}") from None
        if status != "ok":
            raise Failure(status, answer)
        return answer


def ratio(first: Sequence[float], second: Sequence[float]) -> float:
    """How many times faster the second is, as the median over the rounds."""
    return statistics.median(a / b for a, b in zip(first, second, strict=True))
