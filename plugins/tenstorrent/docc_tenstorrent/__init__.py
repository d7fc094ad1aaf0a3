"""The Tenstorrent back end. Every process imports this, so each name is imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc_sdk.lazy import lazy_names

if TYPE_CHECKING:
    from docc_tenstorrent.runtime.kernel import HostWarning, PrecisionWarning
    from docc_tenstorrent.runtime.records import recording

__all__ = ["HostWarning", "PrecisionWarning", "recording"]

_HOMES = {
    "HostWarning": "runtime.kernel",
    "PrecisionWarning": "runtime.kernel",
    "recording": "runtime.records",
}

__getattr__ = lazy_names(__name__, _HOMES)
