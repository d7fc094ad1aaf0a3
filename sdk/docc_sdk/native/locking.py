"""The lock that front ends hold while they compile. A warm start imports this."""

from __future__ import annotations

import os
import threading

__all__ = ["compiling"]


class _CompileLock:
    """One thread compiles at a time. A fork waits for it, or the child might find half a module."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._forking = threading.local()
        os.register_at_fork(
            before=self._hold, after_in_parent=self._release, after_in_child=self._renew
        )

    def _hold(self) -> None:
        self._forking.holds = self.lock.acquire(timeout=60)

    def _release(self) -> None:
        if getattr(self._forking, "holds", False):
            self.lock.release()

    def _renew(self) -> None:
        self.lock = threading.RLock()


compiling = _CompileLock()
