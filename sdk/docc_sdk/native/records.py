"""Small values in the build cache, such as the tickets of a model's kernels.

A warm start imports this, so it stays light.
"""

from __future__ import annotations

import marshal
from contextlib import suppress
from typing import Any

from docc_sdk.native.cache import Cache

__all__ = ["read_record", "write_record"]

_FILE = "record"


def read_record(key: str) -> Any:
    """What `write_record` has left under a key, or None."""
    with suppress(OSError):  # Another process may remove the entry at any time.
        if folder := Cache().lookup(key):
            return marshal.loads((folder / _FILE).read_bytes())
    return None


def write_record(key: str, value: Any) -> None:
    """Keep a value that `marshal` takes, in the place of any earlier one."""
    data = marshal.dumps(value)
    with suppress(OSError):  # A full disk costs a later process time, and this one nothing.
        Cache().store(key, lambda folder: (folder / _FILE).write_bytes(data), replace=True)
