"""The data of constant arrays, such as the weights of a model."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

__all__ = ["Constant"]


class Constant:
    """The bytes of an array in C order and in this machine's byte order. They never change.

    `data` is a contiguous buffer, such as an ndarray or a mapped file.
    """

    def __init__(self, data: Any) -> None:
        self._data = data

    def read(self) -> memoryview:
        view = memoryview(self._data)
        return view.cast("B") if view.nbytes else memoryview(b"")

    @cached_property
    def digest(self) -> str:
        """The hexadecimal SHA-256 of the bytes."""
        return hashlib.sha256(self.read()).hexdigest()

    @property
    def key(self) -> str:
        """For caches: constants with one key have the same bytes."""
        return self.digest

    def derived(self, change: Callable[[memoryview], Any], how: str) -> Constant:
        """A constant that is worked out from this one whenever it is read, and so takes no memory.

        `how` stands for `change` in the key.
        """
        return _Derived(self, change, how)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Constant) and self.digest == other.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (bytes(self.read()),)


class _Derived(Constant):
    def __init__(self, source: Constant, change: Callable[[memoryview], Any], how: str) -> None:
        self._source, self._change, self._how = source, change, how

    def read(self) -> memoryview:
        return Constant(self._change(self._source.read())).read()

    @property
    def key(self) -> str:
        return f"{self._how} of {self._source.key}"
