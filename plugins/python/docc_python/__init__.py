"""The Python and NumPy front end of docc. Loading the plugin alone does not import NumPy."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docc_python.dispatcher import CompiledFunction, NativeFunction, native

__all__ = ["CompiledFunction", "NativeFunction", "native"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("docc_python.dispatcher"), name)
