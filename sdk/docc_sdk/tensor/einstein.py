"""Einstein summation over any number of operands, as a series of contractions of two."""

from __future__ import annotations

import math
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

from docc import limits
from docc.ir import DType
from docc.symbolic import ONE, ZERO, Expr, equal
from docc_sdk.tensor.builder import ArrayBuilder
from docc_sdk.tensor.contraction import Labels, contract
from docc_sdk.tensor.reductions import reduce
from docc_sdk.tensor.values import Raises, Tensor
from docc_sdk.tensor.views import broadcast, broadcast_shapes, rearrange, view

__all__ = ["einsum", "parse_equation"]

_Term = tuple[Tensor, list[Hashable]]
#: What an extent is taken to be, for planning, if it depends on data.
_TYPICAL_EXTENT = 100
_TERM = re.compile(r"([A-Za-z]*)(?:(\.\.\.)([A-Za-z]*))?")


def parse_equation(
    equation: str, ranks: Sequence[int], *, may_sum_ellipsis: bool = False
) -> tuple[list[list[Hashable]], list[Hashable]]:
    """The labels of each operand and of the result, from a text such as ``...ij,j->...i``.

    The axes of an ellipsis get the numbers up to -1. NumPy demands that the result keeps them.
    """
    limits.OPERANDS.check(len(ranks), "einsum")
    inputs, arrow, output = equation.partition("->")
    if (count := inputs.count(",") + 1) != len(ranks):
        raise _invalid(f"the equation has {count} operands, but {len(ranks)} are given")
    terms = []
    for text, rank in zip(inputs.split(","), ranks, strict=True):
        before, has_ellipsis, after = _term(text)
        hidden = rank - len(before + after)
        if hidden < 0 or (hidden and not has_ellipsis):
            raise _invalid(f"the term {_shown(text)} does not fit {rank} dimensions")
        terms.append(_spelled_out(before, hidden, after))
    counts = Counter(label for term in terms for label in term)
    letters = [label for label in counts if isinstance(label, str)]
    hidden = len(counts) - len(letters)
    single = "".join(sorted(letter for letter in letters if counts[letter] == 1))
    before, has_ellipsis, after = _term(output) if arrow else ("", True, single)
    if hidden and not (has_ellipsis or may_sum_ellipsis):
        raise _invalid("the operands have axes under an ellipsis, but the result has no ellipsis")
    labels = _spelled_out(before, hidden * has_ellipsis, after)
    if len(set(labels)) < len(labels) or not counts.keys() >= set(labels):
        raise _invalid("the result repeats a label, or has one that no operand has")
    return terms, labels


def _term(text: str) -> tuple[str, bool, str]:
    """The letters before an ellipsis, whether there is one, and those after it."""
    found = _TERM.fullmatch(text.replace(" ", ""))
    if found is None or (found[2] and "..." not in text):
        raise _invalid(f"{_shown(text)} is not a term of letters with at most one ellipsis")
    return found[1], bool(found[2]), found[3] or ""


def _spelled_out(before: str, hidden: int, after: str) -> list[Hashable]:
    return [*before, *range(-hidden, 0), *after]


def _shown(text: str) -> str:
    """In the message of a guard, ``{}`` would stand for a value."""
    return reprlib.repr(text).replace("{}", "{ }")


def _invalid(cause: str) -> Raises:
    return Raises("ValueError", f"einsum: {cause}")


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
