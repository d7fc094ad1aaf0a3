"""Kernels in shared libraries of the build cache. A warm start imports this, so it stays light."""

from __future__ import annotations

import builtins
import marshal
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from docc.errors import BuildError, Location, ToolchainError
from docc.runtime import MISMATCH, Kernel
from docc_sdk.native import process, weights
from docc_sdk.native.cache import Cache
from docc_sdk.native.calling import make_caller, scalar_types

__all__ = ["LIBRARY", "MANIFEST", "NativeKernel", "reopen"]

#: The files of a cache entry, beside the sources.
LIBRARY, MANIFEST = "kernel.so", "manifest"

_OUT_OF_MEMORY, _INTERRUPTED = -1, -2


class NativeKernel(Kernel):
    """The kernel in the cache entry of a key."""

    #: Gives what the `entry` takes for an array.
    identify: Callable[[Any], Any] = staticmethod(id)

    def __init__(self, key: str, folder: Path) -> None:
        manifest = self._manifest = marshal.loads((folder / MANIFEST).read_bytes())
        self._files = {name: (folder / name).read_text("utf-8") for name in manifest["files"]}
        self._key, self._binary = key, str(folder / LIBRARY)
        #: Gives the present place of a line that the kernel was compiled from.
        self.relocate: Callable[[Location], Location] = lambda place: place
        self._enter = self.entry(manifest)
        call = make_caller(manifest, self._enter, process.RUNNING, self._failed, self.identify)
        self.attempt = call
        #: Takes the constants too, after the other arguments.
        self._call = call
        self._constants: tuple[np.ndarray[Any, Any], ...] = ()
        if "constants" in manifest:
            entry, places = manifest["constants"]
            self._constants = constants = weights.arrays(self.hold(weights.mapped(entry)), places)
            self.attempt = lambda *args: call(*args, *constants)

    def entry(self, manifest: Mapping[str, Any]) -> Callable[..., int]:
        """Load the library, and give its ``docc_enter`` or a function that stands in for it."""
        try:
            with _variables(manifest["environment"]):
                self._library = process.load(self._binary)
            parameters = ["void *", *manifest["passed"], *["void *"] * bool(manifest["sites"])]
            signature = process.function_type("int64_t", parameters)
            enter: Callable[..., int] = self._library.load_function(signature, "docc_enter")
        except (OSError, AttributeError, UnicodeError) as error:
            raise BuildError(
                f"the built library cannot be loaded: {error}",
                remedy="Check CC and DOCC_CFLAGS, and that programs may run from DOCC_CACHE_DIR.",
            ) from None
        return enter

    def hold(self, data: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """The bytes of all constants, in the memory from which calls take them."""
        return data

    @classmethod
    def cached(cls, key: str) -> Self | None:
        """The kernel of a key, or None if it has left the cache or no longer loads."""
        folder = Cache().lookup(key)
        try:
            return cls(key, folder) if folder else None
        except (OSError, ToolchainError):
            return None

    @property
    def files(self) -> Mapping[str, str]:
        return self._files

    @property
    def binary(self) -> str:
        return self._binary

    @property
    def ticket(self) -> Mapping[str, str]:
        return {"loader": f"{__name__}:reopen", "key": self._key}

    def mismatch(self, *args: Any) -> str:
        wanted = self._manifest["arguments"]
        count = len(wanted) - len(self._constants)
        if len(args) != count:
            names = ", ".join(name for name, _, _ in wanted[:count])
            return f"it takes {count} arguments ({names}), but was given {len(args)}"
        args += self._constants
        for (name, kind, dtype), value in zip(wanted, args, strict=True):
            if kind != "array" and not _fits(value, dtype):
                return f"`{name}` must be a number that {dtype} holds, but is {_describe(value)}"
        code = make_caller(self._manifest, self._enter, process.CHECKING, int, self.identify)(*args)
        if code is MISMATCH or not -len(self._manifest["checks"]) <= code < 0:
            return super().mismatch(*args)
        demand, about = self._manifest["checks"][-code - 1]
        shown = (f"`{wanted[i][0]}` is {_describe(args[i])}" for i in about or range(count))
        return "; ".join([demand, *shown])

    def _failed(self, outcome: int) -> Any:
        if outcome < 0:
            return MISMATCH
        code, values = _OUT_OF_MEMORY, []
        if outcome != 1:
            record = process.ffi.cast(process.WORDS, outcome)
            code, *values = process.ffi.unpack(record, 1 + self._manifest["guard_values"])
            process.free(record)
        raise self.error(code, values)

    def error(self, code: int, values: Sequence[int]) -> BaseException:
        """What a status code stands for, with the values of the guard that failed."""
        if code == _INTERRUPTED:
            return process.interrupt()
        if code == _OUT_OF_MEMORY:
            text = f"`{self._manifest['name']}` cannot allocate the memory for an array"
            return MemoryError(self._located(text, self._manifest["location"]))
        error, message, place = self._manifest["guards"][code - 1]
        first, *pieces = message.split("{}")
        shown = [*map(str, values), *["?"] * len(pieces)]
        text = first + "".join(value + piece for value, piece in zip(shown, pieces, strict=False))
        of_numpy = {"LinAlgError": np.linalg, "AxisError": np.exceptions}
        kind = getattr(of_numpy.get(error, builtins), error)
        raised: Exception = kind(self._located(text, place))
        return raised

    def _located(self, text: str, place: tuple[Any, ...] | None) -> str:
        if place is None:
            return text
        now = self.relocate(Location(*place))
        return f"{now.file}:{now.line}: {text}" if text else f"{now.file}:{now.line}"


def reopen(ticket: Mapping[str, str]) -> NativeKernel | None:
    return NativeKernel.cached(ticket["key"])


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set what libraries read from the environment as they load."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _fits(value: Any, dtype: str) -> bool:
    if type(value) not in scalar_types(dtype):
        return False
    return "int" not in dtype or np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max


def _describe(value: Any) -> str:
    if type(value) in (np.ndarray, np.memmap):
        kind = "an array" if value.flags.writeable else "a read-only array"
        return f"{kind} of {value.dtype} with shape {value.shape} and byte strides {value.strides}"
    if type(value) in scalar_types("complex128"):
        return repr(value)
    return f"of type {type(value).__name__}"
