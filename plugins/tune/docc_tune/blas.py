"""Keeping the tuner's own linear algebra on one thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

try:
    _POOLS = ThreadpoolController()
except UnicodeDecodeError:  # A kernel has been loaded from a path that is not UTF-8.
    _POOLS = None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Its products are small. On a busy machine, threads would wait minutes for each other."""
    with nullcontext() if _POOLS is None else _POOLS.limit(limits=1, user_api="blas"):
        yield
