"""Where front ends meet a tuner: programs with their arguments, and what is done with them."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from docc.errors import CompileError
from docc.ir import SDFG
from docc.recipe import Recipe
from docc.runtime import Kernel

if TYPE_CHECKING:
    from docc.compiler import Compiler

__all__ = ["Tuner", "Workload", "find_tuner"]


@frozen(eq=False)
class Workload:
    """A front end's SDFG, how it is compiled, and the arguments of one call."""

    sdfg: SDFG
    arguments: tuple[Any, ...]
    compiler: Compiler = field(repr=False)
    target: str = "auto"
    strict: bool = False
    #: Arrays over further memory that the program reaches, beyond the shapes of its arguments.
    surroundings: Sequence[Any] = field(default=(), repr=False)
    #: Compiles the program again for its later calls: with a recipe, or else as any compile does.
    adopt: Callable[[Recipe | None], object] | None = field(default=None, repr=False)


class Tuner(ABC):
    """Measures workloads. What `tune` and `transfer` give prints as a report."""

    name: str
    priority: int = 0

    @abstractmethod
    def tune(self, workloads: Sequence[Workload], budget: float, **options: Any) -> Sequence[Any]:
        """Search for so many seconds in all, and give a report for each workload."""

    @abstractmethod
    def transfer(self, workload: Workload) -> Any:
        """Try what has helped similar nests, and keep a confirmed winner."""

    def consult(self, workload: Workload) -> float:
        """Ask the user's recipe server, and transfer if it has advice.

        Gives the seconds for which there is no need to ask again.
        """
        return math.inf

    @abstractmethod
    def watch(self, workload: Workload, kernel: Kernel, mode: str) -> Callable[..., Any]:
        """A stand-in for `kernel.attempt` that tunes for the arguments that it is given."""

    @abstractmethod
    def profile(self, workload: Workload, recipe: Recipe | None, profile: Any = None) -> Any:
        """A kernel that times its regions, and adds the times to its attribute `profile`."""

    @abstractmethod
    def capture(self, workload: Workload, folder: str | os.PathLike[str]) -> Sequence[Any]:
        """Write each region with its arguments to a file, and give the paths."""


def find_tuner(compiler: Compiler) -> Tuner:
    tuners: list[Tuner] = compiler.provided("docc_tuners")
    if not tuners:
        raise CompileError("no installed plugin tunes or profiles", remedy="Install docc-tune.")
    return tuners[0]
