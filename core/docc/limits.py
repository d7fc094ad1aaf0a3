"""How large and how deep an input may be. docs/limits.md says where each limit applies.

A warm start and the C driver import this, so it stays light.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from docc.errors import CompileError, Location

__all__ = ["Limit", "LimitError", "deep_stack"]


class LimitError(CompileError):
    """An input is larger or deeper than docc takes."""


class Limit(NamedTuple):
    """At `most` so many `units`."""

    most: int
    units: str
    remedy: str = ""

    def exceeded(self, subject: str) -> str:
        return f"{subject} is beyond docc's limit of {self.most:,} {self.units}"

    def check(self, amount: int, subject: str, location: Location | None = None) -> None:
        if amount > self.most:
            raise LimitError(self.exceeded(subject), location, self.remedy)


_IN_STEPS = "Compute the value in steps, and keep the parts in an array."

# Files.
SDFG_BYTES = Limit(2 << 30, "bytes", "Write constants beside it: docc.dumps(sdfg, folder=...).")
SDFG_VALUES = Limit(20_000_000, "JSON values")
RECIPE_BYTES = Limit(8 << 20, "bytes")
RECIPE_NESTING = Limit(32, "levels of nesting")
STORE_BYTES = Limit(1 << 30, "bytes", "`docc db prune` makes a store smaller.")
C_BYTES = Limit(64 << 20, "bytes")
RESPONSE_BYTES = Limit(16 << 20, "bytes")
RESPONSE_FILES = Limit(2_000, "response files")

# Programs.
NESTING = Limit(400, "levels of nesting")
C_DEPTH = Limit(1_500, "nested operators and statements")
RANK = Limit(128, "axes")
NODES = Limit(500_000, "nodes", "Use loops for what is repeated, or compile it in parts.")
UNROLLED = Limit(10_000, "nodes")
OPERANDS = Limit(64, "operands")

# Symbolic expressions.
EXPRESSION_LENGTH = Limit(100_000, "characters", _IN_STEPS)
TERMS = Limit(10_000, "terms", _IN_STEPS)
FACTORS = Limit(256, "factors", _IN_STEPS)
INTEGER_BITS = Limit(512, "bits")

#: Python's frames for a program at the limit of nesting. The C stack of a thread holds as many.
_FRAMES = 10_000
_lock = threading.Lock()
#: The recursion limit that each open `deep_stack` found. The first is the program's own.
_found: list[int] = []
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@contextmanager
def deep_stack(subject: str, location: Location | None = None) -> Iterator[None]:
    """Let Python recurse as deeply as the limits need, and raise LimitError if that is too little.

    The recursion limit is that of all threads, so the last to leave puts it back.
    """
    with _lock:
        _found.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_found[-1], _FRAMES))
    try:
        yield
    except RecursionError:
        raise LimitError(f"{subject} is nested too deeply", location) from None
    finally:
        with _lock:
            sys.setrecursionlimit(_found.pop())
