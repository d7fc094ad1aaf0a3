"""What all kernels of a process share: C types, the allocator, signals and forks.

A warm start imports this, so it uses cffi's back end alone, without its C parser.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Iterable
from types import TracebackType
from typing import Any

import _cffi_backend
import numpy as np

__all__ = [
    "BYTES",
    "CHECKING",
    "HEADER",
    "RUNNING",
    "WORDS",
    "ffi",
    "free",
    "function_type",
    "interrupt",
    "load",
]

ffi: Any = _cffi_backend  # Its published stubs lack much of it.


def _type(name: str) -> Any:
    if name.endswith("*"):
        return ffi.new_pointer_type(_type(name[:-1].strip()))
    return ffi.new_void_type() if name == "void" else ffi.new_primitive_type(name)


def function_type(result: str, parameters: Iterable[str]) -> Any:
    """The cffi type of a function over C's primitive types and pointers to them."""
    return ffi.new_function_type(tuple(map(_type, parameters)), _type(result))


BYTES, WORDS = _type("char *"), _type("int64_t *")
#: The size of the header of a Python object.
HEADER = object.__basicsize__

_process = ffi.load_library(None)
free = _process.load_function(function_type("void", ["void *"]), "free")


def load(path: str) -> Any:
    """A library, which stays loaded: the threads of those that it brings along outlive it."""
    # cffi itself opens no path that is not UTF-8.
    handle = ctypes.CDLL(path, os.RTLD_NOW | os.RTLD_NODELETE)._handle
    return ffi.load_library(ffi.cast(_type("void *"), handle))


_raised: list[BaseException] = []


def interrupt() -> BaseException:
    """Take the exception with which a signal handler has stopped a kernel."""
    return _raised.pop() if _raised else KeyboardInterrupt()


def _handle_signals() -> int:
    return 0  # The interpreter runs the pending handlers on entering any function.


def _keep(kind: type, error: BaseException, traceback: TracebackType | None) -> None:
    _raised[:] = [error.with_traceback(None)]


_poll = ffi.callback(function_type("int", []), _handle_signals, 1, _keep)


def _description(*, check_only: bool) -> Any:
    """The fields of ``docc_python``, which every entry takes first."""
    poll = int(ffi.cast(_type("int64_t"), _poll))
    classes = id(np.ndarray), id(np.memmap)
    fields = [HEADER, *classes, poll, threading.main_thread().ident, 0, check_only, 0]
    return ffi.newp(ffi.new_array_type(_type("uint64_t *"), None), fields)


RUNNING, CHECKING = _description(check_only=False), _description(check_only=True)


def _after_fork() -> None:
    # The threads of OpenMP's pool are gone.
    RUNNING[4], RUNNING[5] = threading.get_ident(), 1


os.register_at_fork(after_in_child=_after_fork)
