"""The compiled forms of a model. A warm start imports this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from docc.runtime import MISMATCH, Kernel
from docc_onnx.interface import TENSOR, Array, Count, Feed, arguments, numpy_dtype, tensors
from docc_sdk.native.cache import digest

__all__ = ["KEPT", "Calling", "Variant"]

#: A session keeps so many variants in memory, and as many in the cache.
KEPT = 32


class Calling(NamedTuple):
    """Which calls a kernel may be tried on, and how its results make up the outputs."""

    #: The names of the inputs that are given, each with what it holds.
    form: tuple[tuple[str, Count], ...]
    #: The inputs whose values are built in, and a digest of the values.
    fixed: tuple[str, ...]
    values: str
    outputs: tuple[Count, ...]
    #: Where the arrays of bfloat16 are among the results.
    halves: tuple[int, ...]

    @classmethod
    def of(
        cls, feed: Feed, fixed: Sequence[str], outputs: Sequence[Count], halves: Sequence[int]
    ) -> Calling:
        return cls(_form(feed), tuple(fixed), _values(feed, fixed), tuple(outputs), tuple(halves))

    def takes(self, feed: Feed) -> bool:
        """Only the kernel can test the shapes."""
        return self.form == _form(feed) and self.values == _values(feed, self.fixed)

    def results(self, flat: list[Array]) -> list[Any]:
        for position in self.halves:
            flat[position] = flat[position].view(numpy_dtype("bfloat16"))
        rest = iter(flat)
        return [
            None if n is None else next(rest) if n == TENSOR else [next(rest) for _ in range(n)]
            for n in self.outputs
        ]


class Variant(NamedTuple):
    calling: Calling
    kernel: Kernel

    def attempt(self, feed: Feed) -> list[Any] | None:
        """The outputs, or None if it is not made for these inputs."""
        if not self.calling.takes(feed):
            return None
        flat = self.kernel.attempt(*arguments(feed, self.calling.fixed))
        return None if flat is MISMATCH else self.calling.results(flat)


def _form(feed: Feed) -> tuple[tuple[str, Count], ...]:
    return tuple(
        (name, None if value is None else len(value) if isinstance(value, list) else TENSOR)
        for name, value in feed.items()
    )


def _values(feed: Feed, fixed: Sequence[str]) -> str:
    if not fixed:
        return ""
    arrays = [array for name in fixed for array in tensors(feed[name])]
    return digest(repr([each.shape for each in arrays]), *(each.tobytes() for each in arrays))
