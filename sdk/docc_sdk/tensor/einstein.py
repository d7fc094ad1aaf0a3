"""Einstein summation over any number of operands, as a series of contractions of two."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

from docc.ir import DType
from docc.symbolic import ONE, ZERO, Expr, equal
from docc_sdk.tensor.builder import ArrayBuilder
from docc_sdk.tensor.contraction import Labels, contract
from docc_sdk.tensor.reductions import reduce
from docc_sdk.tensor.values import Tensor
from docc_sdk.tensor.views import broadcast, broadcast_shapes, rearrange, view

__all__ = ["einsum"]

_Term = tuple[Tensor, list[Hashable]]
#: What an extent is taken to be, for planning, if it depends on data.
_TYPICAL_EXTENT = 100


def einsum(
    b: ArrayBuilder,
    operands: Sequence[tuple[Tensor, Labels]],
    labels: Labels,
    multiply: Callable[..., Tensor] = contract,
) -> Tensor:
    """Multiply tensors of one type, and sum over the labels that the result does not have.

    A label that an operand repeats takes a diagonal. Axes of one label are broadcast together.
    With one operand and no sum the result is a view. `multiply` stands in for `contract`.
    """
    terms = [_diagonal(b, value, own) for value, own in operands]
    extents: dict[Hashable, Expr] = {}
    for value, own in terms:
        for label, extent in zip(own, value.shape, strict=True):
            (extents[label],) = broadcast_shapes(b, (extents.get(label, ONE),), (extent,))
    terms = [(broadcast(b, value, tuple(extents[x] for x in own)), own) for value, own in terms]

    def needed(*taken: int) -> list[Hashable]:
        """The labels of some terms that the result or another term has, the result's first."""
        own = [label for k in taken for label in terms[k][1]]
        others = [x for k, (_, rest) in enumerate(terms) if k not in taken for x in rest]
        return [label for label in dict.fromkeys([*labels, *others]) if label in own]

    def size(some: Iterable[Hashable]) -> int:
        known = (extents[label] for label in set(some))
        return math.prod(
            n.evaluate(b.samples) if n.symbols <= b.samples.keys() else _TYPICAL_EXTENT
            for n in known
        )

    def cost(pair: tuple[int, int]) -> int:
        return size(terms[pair[0]][1] + terms[pair[1]][1]) + 8 * size(needed(*pair))

    for k in range(len(terms)):
        terms[k] = _summed(b, terms[k], needed(k))
    while len(terms) > 1:
        pairs = list(combinations(range(len(terms)), 2))
        linked = [(i, j) for i, j in pairs if set(terms[i][1]) & set(terms[j][1])]
        i, j = min(linked or pairs, key=cost)
        kept = needed(i, j)
        terms[i] = multiply(b, *terms[i], *terms[j], kept), kept
        del terms[j]
    value, own = terms[0]
    return rearrange(value, [own.index(label) for label in labels])


def _diagonal(b: ArrayBuilder, value: Tensor, labels: Labels) -> _Term:
    distinct = list(dict.fromkeys(labels))
    if len(distinct) == len(labels):
        return value, distinct
    extents = dict(zip(labels, value.shape, strict=True))
    for label, extent in zip(labels, value.shape, strict=True):
        message = "einsum: axes with the same label have lengths {} and {}"
        b.require(equal(extent, extents[label]), "ValueError", message, extent, extents[label])
    shape = [extents[label] for label in distinct]
    places = [distinct.index(label) for label in labels]
    return view(
        value, shape, lambda i: [ZERO if shape[p] is ONE else i[p] for p in places]
    ), distinct


def _summed(b: ArrayBuilder, term: _Term, kept: Labels) -> _Term:
    value, own = term
    axes = [axis for axis, label in enumerate(own) if label not in kept]
    if not axes:
        return term
    total = reduce(b, "or" if value.dtype is DType.BOOL else "add", value, axes)
    return total, [label for label in own if label in kept]
