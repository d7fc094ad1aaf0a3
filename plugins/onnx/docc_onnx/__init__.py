"""The ONNX front end of docc. Each name here is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docc_onnx.interface import InputError, NodeArg
    from docc_onnx.session import InferenceSession

__all__ = ["InferenceSession", "InputError", "NodeArg"]

_HOMES = {"InferenceSession": "session", "InputError": "interface", "NodeArg": "interface"}


def __getattr__(name: str) -> Any:
    if name == "backend":
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
