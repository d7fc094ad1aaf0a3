"""With ``DOCC_SERVER`` set, the first call in each class of sizes has the tuner ask that server.

The cache notes how long an answer holds. Until then a warm start imports no tuner.
"""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numpy import ndarray

from docc_python.variants import Variant
from docc_sdk.native.cache import Cache, digest

#: A function is asked about in so many classes of sizes at most.
_MOST_CLASSES = 16


def has_server() -> bool:
    return bool(os.environ.get("DOCC_SERVER", "").strip())


class Consulting:
    """Stands before a variant's kernel. `consult` is `Tuner.consult`, which may replace it."""

    def __init__(self, variant: Variant, consult: Callable[[tuple[Any, ...]], float]) -> None:
        self._variant, self._consult = variant, consult
        self._sizes: set[tuple[Any, ...]] = set()
        self._classes: set[str] = set()

    def __call__(self, *args: Any) -> Any:
        if len(self._classes) < _MOST_CLASSES:
            sizes = tuple([a.shape if type(a) is ndarray else type(a) is int and a for a in args])
            if sizes not in self._sizes:
                self._meet(sizes, args)
        return self._variant.kernel.attempt(*args)

    def _meet(self, sizes: tuple[Any, ...], args: tuple[Any, ...]) -> None:
        if len(self._sizes) > 4096:
            self._sizes.clear()
        self._sizes.add(sizes)
        numbers = (n for each in sizes for n in (each if isinstance(each, tuple) else (each,)))
        if (kind := repr([n.bit_length() for n in numbers])) in self._classes:
            return
        self._classes.add(kind)
        settings = [os.environ.get(name) for name in ("DOCC_SERVER", "DOCC_SHARE_NESTS")]
        key = digest("consulted", repr((settings, self._variant.kernel.ticket, kind)))
        with suppress(OSError, ValueError):
            if (folder := Cache().lookup(key)) and float(
                (folder / "until").read_text()
            ) > time.time():
                return
        try:
            until = repr(time.time() + self._consult(args))
        except Exception as error:  # The call must not fail for the sake of advice.
            warnings.warn(f"the recipe server is not asked: {error!r}", RuntimeWarning, 1)
            return
        with suppress(OSError):
            Cache().store(key, lambda at: (at / "until").write_text(until), replace=True)
