"""Tensor values. A merge of axes or a padding is only noted, since its reader may need neither."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from attrs import define, evolve, field, frozen

from docc.builder import Scope
from docc.ir import Const, DType, Scalar
from docc.symbolic import ONE, ZERO, Expr, exact_quotient, product
from docc_mlir.builder import FunctionBuilder
from docc_sdk.model.shapes import pad, reshape
from docc_sdk.tensor import Tensor, splat
from docc_sdk.tensor.values import Shape


@frozen
class Padding:
    widths: tuple[tuple[Expr, Expr], ...]
    fill: Scalar


@define(eq=False)
class Array:
    """Each axis is the product of its `factors`, which are the axes of `source` after padding.

    So attention, which MLIR writes with the heads merged into the batch, stays free of copies.
    """

    source: Tensor
    factors: tuple[Shape, ...]
    padding: Padding | None = None
    #: How many lazy operations lie between this value and stored ones.
    depth: int = 0
    #: The body in which it was defined. What is made of it there is kept for later readers.
    home: Scope | None = None
    _forms: dict[Shape, Tensor] = field(factory=dict, init=False)

    @classmethod
    def of(cls, value: Tensor) -> Array:
        return cls(value, tuple((extent,) for extent in value.shape))

    @property
    def shape(self) -> Shape:
        return tuple(map(product, self.factors))

    @property
    def dtype(self) -> DType:
        return self.source.dtype

    def tensor(self, b: FunctionBuilder, shape: Shape | None = None) -> Tensor:
        """The elements under the value's own shape, or under another of that size."""
        goal, own = self.shape if shape is None else shape, sum(self.factors, ())
        if goal in self._forms:
            return self._forms[goal]
        if goal != own:
            value = self.tensor(b, own)
            number = uniform(b, value)
            result = b.settle(splat(number, goal) if number else reshape(b, value, goal))
        elif self.padding:
            result = pad(b, self.source, self.padding.widths, self.padding.fill)
        else:
            return self.source
        if self.home is b.scopes[-1]:
            self._forms[goal] = result
        return result

    def reshaped(self, b: FunctionBuilder, goal: Shape) -> Array:
        """The same elements under a shape of the same size."""
        factors = _regrouped(b, sum(self.factors, ()), goal) or tuple((n,) for n in goal)
        return Array(evolve(self.tensor(b, sum(factors, ()))), factors)


Item: TypeAlias = Scalar | Array


def uniform(b: FunctionBuilder, value: Tensor) -> Const | None:
    """The number that all the elements are."""
    if value.container or not value.cheap:
        return None
    probe = b.probe(value)
    return probe.element if isinstance(probe.element, Const) and not probe.nodes else None


def _regrouped(b: FunctionBuilder, old: Shape, goal: Sequence[Expr]) -> tuple[Shape, ...] | None:
    """Factors for each axis of the goal that are whole old axes or parts of them."""
    if ZERO in old or ZERO in goal:
        return None
    pending, result = [extent for extent in reversed(old) if extent is not ONE], []
    for missing in goal:
        group = []
        while missing is not ONE and pending:
            extent = pending.pop()
            if (rest := exact_quotient(missing, extent)) is not None:
                group.append(extent)
                missing = rest
            elif (rest := exact_quotient(extent, missing)) and b.expect(rest >= 0):
                group.append(missing)
                pending.append(rest)
                missing = ONE
            else:
                return None
        if missing is not ONE or not all(b.expect(each >= 0) for each in group):
            return None
        result.append(tuple(group or [ONE]))
    return None if pending else tuple(result)
