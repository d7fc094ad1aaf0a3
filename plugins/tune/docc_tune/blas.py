"""Keeping the tuner's own linear algebra on one thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Its products are small. On a busy machine, threads would wait minutes for each other."""

    with threadpool_limits(1, "blas"):
        yield
