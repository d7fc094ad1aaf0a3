"""The PyTorch front end of docc. Each name here is imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc_sdk.lazy import lazy_names

if TYPE_CHECKING:
    from docc_torch.dynamo import backend
    from docc_torch.exported import compile_exported

__all__ = ["backend", "compile_exported"]

_HOMES = {"backend": "dynamo", "compile_exported": "exported"}

__getattr__ = lazy_names(__name__, _HOMES)
