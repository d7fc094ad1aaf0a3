"""The ``DOCC_*`` variables that are about faults. A warm start imports this, so it stays light."""

from __future__ import annotations

import os

__all__ = ["FATAL", "TOLERANCE", "VERIFY", "VERIFY_PASSES", "is_on"]

#: A failing optimization ends the compile with its own exception.
FATAL = "DOCC_FATAL_FAILURES"
#: The first call of each kernel is checked against the program that it was compiled from.
VERIFY = "DOCC_VERIFY"
#: The relative tolerance of that check, in place of those by type.
TOLERANCE = "DOCC_VERIFY_TOLERANCE"
#: The SDFG is validated after every pass and step.
VERIFY_PASSES = "DOCC_VERIFY_PASSES"


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")
