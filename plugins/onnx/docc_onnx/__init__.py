"""The ONNX front end of docc. Each name here is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from docc_sdk.lazy import lazy_names

if TYPE_CHECKING:
    from docc_onnx.interface import InputError, NodeArg
    from docc_onnx.session import InferenceSession

__all__ = ["InferenceSession", "InputError", "NodeArg"]

_HOMES = {"InferenceSession": "session", "InputError": "interface", "NodeArg": "interface"}
_lazy = lazy_names(__name__, _HOMES)


def __getattr__(name: str) -> Any:
    return importlib.import_module(f"{__name__}.backend") if name == "backend" else _lazy(name)
