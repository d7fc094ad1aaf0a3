"""Keeping Python's cycle collector from taking up to a third of a long compile."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: How many more objects may be made than freed between two collections.
_THRESHOLD = 100_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For work that makes many lasting objects and few cycles. The old setting then comes back."""
    old, *older = gc.get_threshold()
    is_raised = 0 < old < _THRESHOLD
    if is_raised:
        gc.set_threshold(_THRESHOLD, *older)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(old, *older)
