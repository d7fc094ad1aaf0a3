"""The PyTorch front end of docc. Each name here is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docc_torch.dynamo import backend
    from docc_torch.exported import compile_exported

__all__ = ["backend", "compile_exported"]

_HOMES = {"backend": "docc_torch.dynamo", "compile_exported": "docc_torch.exported"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
