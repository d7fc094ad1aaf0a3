"""Source locations and the errors that users see. A warm start imports this, so it stays light."""

from __future__ import annotations

import linecache
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

__all__ = [
    "ArgumentError",
    "BuildError",
    "CompileError",
    "DeviceError",
    "FailureWarning",
    "InternalError",
    "InvalidSDFGError",
    "Location",
    "ToolchainError",
    "VerificationError",
]

#: How much of a long line an excerpt shows.
_WIDTH = 160


class Location(NamedTuple):
    """A place in a source file. Lines and columns count from 1; column 0 is unknown."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")

    def excerpt(self) -> str:
        """The source line with the place underlined, or nothing if the file cannot be read."""
        # A pipe or a device may never end. The name may be any text, on which Path would raise.
        is_stream = os.path.exists(self.file) and not os.path.isfile(self.file)  # noqa: PTH110, PTH113
        if is_stream or "\0" in self.file:
            return ""
        text = linecache.getline(self.file, self.line).rstrip().replace("\t", " ")
        if not text or "\0" in text:
            return ""
        column = min(max(self.column, 0), len(text) + 1)
        start = max(column - _WIDTH // 2, 0) if len(text) > _WIDTH else 0
        stop = min(start + _WIDTH, len(text))
        before, after = "..." * (start > 0), "..." * (stop < len(text))
        shown = f"{self.line:>5} | {before}{text[start:stop]}{after}"
        if not column:
            return shown
        end = min(self.end_column, stop + 1) if self.end_column > column else stop + 1
        indent = " " * (len(before) + column - 1 - start)
        return f"{shown}\n      | {indent}{'^' * max(end - column, 1)}"


class CompileError(Exception):
    """The base of all refusals. `others` holds further refusals of the same program."""

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        remedy: str = "",
        others: Sequence[CompileError] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.remedy = remedy
        self.others = tuple(others)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.location, self.remedy, self.others)

    def __str__(self) -> str:
        errors = (self, *self.others)
        lines: list[str] = []
        for error in errors:
            place = error.location
            lines += [f"{place}: {error.message}", place.excerpt()] if place else [error.message]
        lines += dict.fromkeys(error.remedy for error in errors)
        return "\n".join(filter(None, lines))


class InvalidSDFGError(CompileError):
    """An SDFG, or a file that should hold one, breaks a rule of the model."""


class ToolchainError(CompileError):
    """A compiler or library that the target needs is missing or has failed."""


class BuildError(ToolchainError):
    """A compiler has rejected what it was given, or what it has built does not load."""


class DeviceError(ToolchainError, RuntimeError):
    """An accelerator or its driver is missing or has failed."""


class InternalError(CompileError):
    """docc or a plugin has failed in something that a compile cannot do without."""


class FailureWarning(RuntimeWarning):
    """An optimization has failed, and a program is compiled without it."""


class VerificationError(AssertionError):
    """Under ``DOCC_VERIFY=1``, compiled code has not done what its source does."""


class ArgumentError(TypeError):
    """A kernel was called with arguments that it was not compiled for."""
