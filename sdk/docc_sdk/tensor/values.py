"""Array values under construction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from attrs import Factory, define, evolve, field, frozen

from docc.ir import Container, DType, Memlet, Op, Scalar
from docc.symbolic import FALSE, Cond, Expr, ExprLike, expr, product

Index: TypeAlias = tuple[Expr, ...]
Shape: TypeAlias = tuple[Expr, ...]


@define(eq=False)
class Tensor:
    """An array: a view of a container, or a lazy expression that has not been stored.

    `element` gives the value at an index, which must be in range. It may add nodes (a guard, say)
    to the builder's current body. A lazy tensor reads its operands when `element` is called, so
    its owner stores it before one of them is written.
    """

    shape: Shape
    dtype: DType
    element: Callable[[Index], Scalar]
    #: The container that a view lies in; `element` then gives a memlet, affine in the index.
    container: Container | None = None
    #: The axes from the slowest in memory. Results follow their operands, as NumPy's do.
    order: tuple[int, ...] = field(
        default=Factory(lambda self: tuple(range(len(self.shape))), takes_self=True)
    )
    readonly: Cond = FALSE
    #: Whether an element costs so little that it may be evaluated many times over.
    cheap: bool = False
    #: For a view of the "real" or "imag" parts of a complex container, the name and the container.
    #: It has no `container` itself, but it can be the target of a store.
    part: tuple[str, Container] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Expr:
        return product(self.shape)

    def at(self, *index: ExprLike) -> Scalar:
        return self.element(tuple(map(expr, index)))

    def memlet(self, *index: ExprLike) -> Memlet:
        """One element of a view."""
        element = self.at(*index)
        assert self.container is not None
        assert isinstance(element, Memlet)
        return element

    def complex_view(self) -> Tensor:
        """The view that a `part` was taken from."""
        assert self.part is not None

        def element(index: Index) -> Scalar:
            taken = self.element(index)
            assert isinstance(taken, Op)
            return taken.args[0]

        container = self.part[1]
        return evolve(self, dtype=container.dtype, element=element, container=container, part=None)


@frozen(eq=False)
class Selection:
    """``values[mask]`` for a mask of the same shape, not yet compressed."""

    values: Tensor
    mask: Tensor


class Raises(Exception):
    """The operation being built fails whenever it is reached. The front end adds the guard."""

    def __init__(self, error: str, message: str, *values: ExprLike) -> None:
        super().__init__(message)
        self.error = error
        self.message = message
        self.values = tuple(map(expr, values))

    @property
    def text(self) -> str:
        """The message with the values in their places."""
        text = self.message
        for value in self.values:
            text = text.replace("{}", str(value), 1)
        return text


def whole(container: Container, order: Sequence[int] | None = None) -> Tensor:
    """The view of all of an array."""
    axes = tuple(range(len(container.shape)) if order is None else order)
    return Tensor(
        container.shape, container.dtype, container.__getitem__, container, axes, cheap=True
    )


def splat(value: Scalar, shape: Shape = ()) -> Tensor:
    """A lazy tensor with one value everywhere."""
    return Tensor(shape, value.dtype, lambda _: value, cheap=True)
