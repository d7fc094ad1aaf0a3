"""Reading a submitted nest, which may come from anywhere. The server and each worker do this."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from typing import Any

import docc
from docc.analysis import combined
from docc.errors import CompileError
from docc.ir import SDFG
from docc_tune.sharing.offering import anonymous, obstacle

_LARGEST = 1 << 20
#: Reading takes long beside a query, so that one thread at a time does it.
_lock = threading.Lock()


def admit(problem: Mapping[str, Any]) -> SDFG:
    """The validated SDFG, with none of the submitter's texts but its names."""
    try:
        text = json.dumps(problem["sdfg"], separators=(",", ":"))
        if len(text) > _LARGEST:
            raise CompileError(f"the SDFG has over {_LARGEST} bytes")
        with _lock:
            sdfg = docc.loads(text, source="sdfg")
    except RecursionError:
        raise CompileError("the SDFG is nested too deeply") from None
    if reason := obstacle(sdfg):
        raise CompileError(f"the farm does not run this nest: {reason}")
    if not combined(sdfg.body).has_loops:
        raise CompileError("the farm does not run this nest: it has no loops")
    if strange := problem["sizes"].keys() - {*sdfg.symbols}:
        raise CompileError(f"the nest has no symbol {min(strange)!r:.60}")
    return anonymous(sdfg)
