"""Optimizations that a compile can do without, and the record of those that have failed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from attrs import define, field

from docc.errors import (
    BuildError,
    CompileError,
    InternalError,
    InvalidSDFGError,
    Location,
    ToolchainError,
)

__all__ = ["Failure", "Optimization", "Try", "cause_of", "is_fault", "summary"]

_LONGEST_CAUSE, _MOST_SHOWN = 300, 5


class Optimization(NamedTuple):
    """A pass, a step or a library's routine, such as "the step fuse", and where it applies."""

    name: str
    location: Location | None = None


class Failure(NamedTuple):
    optimization: Optimization
    error: Exception

    def __str__(self) -> str:
        name, place = self.optimization
        where = f"{place.file}:{place.line}: " if place else ""
        return f"{where}{name} is left out: {cause_of(self.error)}"


@define(eq=False)
class Try:
    """One run of a pipeline in which failing optimizations are passed over."""

    permits: Callable[[Optimization], bool] = lambda optimization: True
    #: All that the run has come to, in order.
    met: dict[Optimization, None] = field(factory=dict)
    failures: list[Failure] = field(factory=list)

    @property
    def has_left_out(self) -> bool:
        return bool(self.failures) or not all(map(self.permits, self.met))

    def admits(self, optimization: Optimization) -> bool:
        self.met[optimization] = None
        return self.permits(optimization)


def summary(failures: Sequence[Failure]) -> list[str]:
    lines = list(dict.fromkeys(map(str, failures)))
    more = len(lines) - _MOST_SHOWN
    return lines[:_MOST_SHOWN] + [f"and {more} more"] * (more > 0)


def is_fault(error: Exception, *, may_refuse: bool = True) -> bool:
    """Whether an error is docc's own or a plugin's, and not about the program or the machine."""
    if isinstance(error, InvalidSDFGError | BuildError | InternalError):
        return True
    if isinstance(error, ToolchainError | MemoryError | Warning):
        return False
    return not (may_refuse and isinstance(error, CompileError))


def cause_of(error: Exception) -> str:
    """An error in one line."""
    if isinstance(error, CompileError):
        head, *rest = error.message.splitlines() or [""]
        text = ": ".join([head, *[line for line in rest if "error:" in line][:1]])
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_CAUSE else text[:_LONGEST_CAUSE] + "..."
