"""What plugins provide. Of two with the same name, the higher `priority` wins."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from attrs import frozen

from docc.builder import SDFGBuilder
from docc.ir import SDFG, Library
from docc.runtime import Kernel
from docc.session import Pass, Remark, Report, Session

if TYPE_CHECKING:
    from docc.tuning import Workload

__all__ = [
    "Diagnosis",
    "Frontend",
    "LibraryImplementation",
    "LibraryKind",
    "Optimized",
    "Rewritten",
    "ScheduleKind",
    "Target",
]


@frozen
class Diagnosis:
    """One line of ``docc doctor``: something that is needed, and how to get it if it is missing."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""
    required: bool = True


@frozen
class Optimized:
    """A front end's SDFG, what the optimizer made of it, and its generated files by name."""

    sdfg: SDFG
    report: Report
    files: Mapping[str, str]


@frozen
class Rewritten:
    """A whole source file with its loop nests optimized in place, and what was done to them."""

    source: bytes
    remarks: tuple[Remark, ...]
    kernels: tuple[Optimized, ...] = ()


class Frontend(ABC):
    """Turns files into SDFGs."""

    name: str
    priority: int = 0

    @abstractmethod
    def claims(self, path: Path) -> bool: ...

    @abstractmethod
    def load(self, path: Path, **options: Any) -> SDFG: ...

    def rewrite(self, path: Path, *, strict: bool = False, **options: Any) -> Rewritten | None:
        """None if only single functions of this language can be compiled."""
        return None

    def workloads(
        self, path: Path, *, strict: bool = False, **options: Any
    ) -> Sequence[Workload] | None:
        """Run a whole program, and give its kernels with the arguments that they were called with.

        None if the files of this language are not programs.
        """
        return None


class Target(ABC):
    """Maps SDFGs to a machine: it lowers, emits, and then builds and loads."""

    name: str
    description: str = ""
    priority: int = 0

    @abstractmethod
    def passes(self, session: Session) -> Sequence[Pass]:
        """The whole pipeline, from a front end's SDFG to one that `emit` takes."""

    @abstractmethod
    def emit(self, sdfg: SDFG, session: Session) -> Mapping[str, str]:
        """Source files by name, the main one first."""

    @abstractmethod
    def build(self, sdfg: SDFG, files: Mapping[str, str], session: Session) -> Kernel:
        """Build and load what `emit` gave."""

    def implementations(
        self, offered: Sequence[LibraryImplementation]
    ) -> Sequence[LibraryImplementation]:
        """Those to try, in order. Another machine takes the `portable` ones, and adds its own."""
        return offered

    def shortfall(self, lowered: SDFG) -> str | None:
        """Why a program that has lost a failing optimization is not to be built, if it is not."""
        return None

    def diagnose(self) -> Sequence[Diagnosis]:
        return ()

    def timing_caveat(self) -> str | None:
        """If calls run on a stand-in for the machine: a sentence for those who time them."""
        return None


class ScheduleKind:
    """A way to run a map at one level of a machine. An emitter's subclass says how to print it."""

    name: str
    level: Literal["device", "thread", "vector"]
    priority: int = 0


@frozen
class LibraryKind:
    """A kind of library node, with the expansion into plain loops that defines its meaning."""

    name: str
    expand: Callable[[SDFGBuilder, Library], None]
    priority: int = 0


class LibraryImplementation(ABC):
    """A faster way to run some nodes of one library kind. An emitter's subclass prints it."""

    name: str
    kind: str
    priority: int = 0
    #: Whether its code needs a library, so that a standalone program must do without it.
    links: bool = False
    #: Whether its code suits any processor, and not only the one that compiles.
    portable: bool = False

    @abstractmethod
    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool: ...
