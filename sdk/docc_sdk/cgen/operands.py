"""Where the operands of a library node lie, for implementations that take pointers and strides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from docc.ir import Container, Library, Memlet
from docc.symbolic import ZERO, Expr
from docc_sdk.cgen.emitter import CEmitter

__all__ = ["Operand", "matrices"]


class Operand:
    """Where a memlet lies, as the indices of its node move."""

    def __init__(self, node: Library, memlet: Memlet, containers: Mapping[str, Container]) -> None:
        self._names, self._container = [name for name, _ in node.indices], memlet.container
        self._offset = containers[memlet.container].offset(memlet.subscripts)

    def has_step(self, index: str) -> bool:
        """Whether it moves in equal steps with an index, or not at all."""
        step = self._offset.coefficient(index)
        return step is not None and step.symbols.isdisjoint(self._names)

    def step(self, index: str) -> Expr:
        return self._offset.coefficient(index) or ZERO

    def follows(self, axes: Sequence[int]) -> bool:
        """Whether it moves in equal steps with the indices of these numbers, and with no others."""
        return all(
            self.has_step(name) and (number in axes or self.step(name) is ZERO)
            for number, name in enumerate(self._names)
        )

    def strides(self, axes: Sequence[int]) -> list[Expr]:
        return [self.step(self._names[axis]) for axis in axes]

    def origin(self, but: str = "") -> Expr:
        """Its offset where all indices, apart from one that may be named, are 0."""
        return self._offset.subs({name: 0 for name in self._names if name != but})

    def start(self, emitter: CEmitter, but: str = "") -> str:
        """The pointer to the `origin`."""
        return emitter.pointer(self._container, self.origin(but))


def matrices(node: Library) -> list[tuple[Memlet, Sequence[int]]]:
    """The factors and the result of a ``matmul``, with the indices of their rows and columns."""
    return [(node.inputs[0], (0, 2)), (node.inputs[1], (2, 1)), (node.outputs[0], (0, 1))]
