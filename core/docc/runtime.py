"""Compiled kernels as callers see them. A warm start imports this, so it stays light."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from docc.errors import ArgumentError

if TYPE_CHECKING:
    from docc.session import Report

__all__ = ["MISMATCH", "Kernel", "reopen"]

#: What `Kernel.attempt` returns, without running, for arguments that the kernel is not made for.
MISMATCH: Any = object()


class Kernel(ABC):
    """A compiled SDFG. Call it with the SDFG's arguments, in order."""

    #: Like a call, but gives MISMATCH instead of raising ArgumentError.
    attempt: Callable[..., Any]
    #: Remarks, timings, the recipe and the optimized SDFG; None for a kernel from `reopen`.
    report: Report | None = None
    #: Whether it lacks an optimization that has failed. A front end then keeps no `ticket`, so
    #: that the next process tries again, and warns again.
    is_degraded: bool = False
    #: Whether it takes arrays that are on its device, through DLPack.
    takes_device_arrays: bool = False
    #: On a simulator, whose own time means nothing: the cost of the last call by the simulator's
    #: counts, scaled like seconds. A tuner takes it in place of the time.
    cost: float | None = None

    @property
    @abstractmethod
    def files(self) -> Mapping[str, str]:
        """The generated files by name, the main one first."""

    @property
    def source(self) -> str:
        """The text of the main generated file."""
        return next(iter(self.files.values()))

    @property
    def binary(self) -> str | None:
        """The path of the built library, if the target makes one."""
        return None

    @property
    def ticket(self) -> Mapping[str, str] | None:
        """What `reopen` needs to load this kernel in another process, if that can be done.

        Its ``loader`` is ``module:function``; the function takes the ticket and returns the
        kernel, or None if it is gone.
        """
        return None

    def mismatch(self, *args: Any) -> str:
        """Say why arguments do not fit."""
        return "the arguments do not fit the kernel's types, shapes or assumptions"

    def __call__(self, *args: Any) -> Any:
        result = self.attempt(*args)
        if result is MISMATCH:
            raise ArgumentError(self.mismatch(*args))
        return result


def reopen(ticket: Mapping[str, str]) -> Kernel | None:
    """Load a kernel that was built earlier, without the optimizer. None if it is gone."""
    module, _, function = ticket["loader"].partition(":")
    kernel: Kernel | None = getattr(importlib.import_module(module), function)(ticket)
    return kernel
