"""What calls make the chip do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from docc_tenstorrent.traffic import Plan, Traffic


class Run(NamedTuple):
    """One TT-Lang operation that has run."""

    function: str
    plan: Plan
    predicted: Traffic
    #: From the simulator's trace. None on a card.
    counted: Traffic | None
    #: Whether the vendor's compiler has accepted it.
    is_compiled: bool


class Record:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        #: How many tiled tensors were made from the elements of arrays, and how many read back.
        self.tilings = self.untilings = 0


OPEN: ContextVar[tuple[Record, ...]] = ContextVar("records", default=())


@contextmanager
def recording() -> Iterator[Record]:
    """Record for the calls that this thread makes in the context."""
    record = Record()
    token = OPEN.set((*OPEN.get(), record))
    try:
        yield record
    finally:
        OPEN.reset(token)
