"""What users can set."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import attrs

from docc.errors import CompileError

__all__ = ["Options"]


@attrs.frozen
class Options:
    target: str = attrs.Factory(lambda: os.environ.get("DOCC_TARGET") or "auto")
    #: Forbid reordering float reductions and fusing multiply-adds.
    strict: bool = False
    #: Run unsupported operators in PyTorch, with a warning.
    fallback: bool = False
    #: Make parameters and buffers constants of graphs that need no gradient.
    freeze: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        defaults = attrs.asdict(cls())
        for name, value in given.items():
            if name not in defaults:
                remedy = f"The options are: {', '.join(defaults)}."
                raise CompileError(f"docc has no option {name!r}", remedy=remedy)
            if not isinstance(value, kind := type(defaults[name])):
                raise CompileError(f"the option {name!r} must be a {kind.__name__}, not {value!r}")
        return cls(**given)
