"""What the driver itself says. All else on standard error is the real compiler's."""

from __future__ import annotations

import sys
from contextlib import suppress


class UsageError(Exception):
    """A mistake on the command line or in the environment, which ends the call."""


class StepError(Exception):
    """The real compiler has failed in a step that the user did not ask for."""


def say(line: object) -> None:
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def warn(message: object) -> None:
    say(f"docc: warning: {' '.join(str(message).split())}")


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, StepError) else f"{type(error).__name__}: {error}"
