"""The switches among the ``DOCC_*`` variables. A warm start imports this, so it stays light."""

from __future__ import annotations

import os

__all__ = ["FATAL", "VERIFY", "VERIFY_PASSES", "is_on"]

#: A failing optimization ends the compile with its own exception.
FATAL = "DOCC_FATAL_FAILURES"
#: The first call of each kernel is checked against the program that it was compiled from.
VERIFY = "DOCC_VERIFY"
#: The SDFG is validated after every pass and step.
VERIFY_PASSES = "DOCC_VERIFY_PASSES"


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")
