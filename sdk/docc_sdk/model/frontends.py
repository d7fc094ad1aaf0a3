"""What the command line asks of a front end whose files are models with named inputs."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from docc.extensions import Frontend
from docc.ir import SDFG

__all__ = ["Example", "ModelFrontend", "Runner"]


class Example(NamedTuple):
    """A model's SDFG, with the arguments of one call."""

    sdfg: SDFG
    arguments: tuple[Any, ...]
    #: A name for each of the arrays that it returns.
    results: Sequence[str]
    #: What the lines in its locations stand for, from line 1.
    lines: Sequence[str]
    #: The inputs whose values are built in, so that it does not take them.
    fixed: Sequence[str] = ()


class Runner(Protocol):
    def __call__(self, inputs: Mapping[str, Any], /) -> dict[str, Any]:
        """The outputs by name."""


class ModelFrontend(Frontend):
    @abstractmethod
    def inputs(self, path: Path, first: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """All the inputs of a call, with random values for those that are not given.

        `first` has values for the first inputs. `named` has others, and extents of dimensions.
        """

    @abstractmethod
    def example(self, path: Path, inputs: Mapping[str, Any]) -> Example:
        """The SDFG that `runner` would use for these inputs."""

    @abstractmethod
    def runner(self, path: Path, target: str, *, strict: bool, recipe: Path | None) -> Runner:
        """The compiled model, from the cache if it is there."""
