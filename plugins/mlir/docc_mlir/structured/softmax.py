"""Finding a softmax that was written as a maximum, exponentials, their sum and a quotient."""

from __future__ import annotations

from collections.abc import Collection

from docc.ir import Memlet, Op, Scalar
from docc.ir.scalars import memlets
from docc.symbolic import ZERO
from docc_mlir.builder import FunctionBuilder, Probe, Reduction
from docc_sdk.model.normalization import softmax
from docc_sdk.tensor import Tensor, view
from docc_sdk.tensor.values import Index


def as_softmax(b: FunctionBuilder, value: Tensor) -> Tensor | None:
    """``exp(x - max(x)) / sum(exp(x - max(x)))`` as one operator. The rest is then dead code.

    Elements are compared as expressions, so it does not matter how they were broadcast or fused.
    """
    probe = b.probe(value)
    quotient = probe.element
    if probe.nodes or not (isinstance(quotient, Op) and quotient.name == "div"):
        return None
    weight, total = quotient.args
    if (summed := _reduction(b, value, probe, ["add"], weight, total)) is None:
        return None
    weight = _inlined(b, weight)
    if not (isinstance(weight, Op) and weight.name == "exp"):
        return None
    shifted = _inlined(b, weight.args[0])
    if not (isinstance(shifted, Op) and shifted.name == "sub"):
        return None
    found = _reduction(b, value, probe, ["max", "fmax"], *shifted.args)
    return softmax(b, *found) if found and found[1] == summed[1] else None


def _inlined(b: FunctionBuilder, value: Scalar) -> Scalar:
    """An element of a stored lazy tensor, as the expression that it was made from."""
    if not (isinstance(value, Memlet) and value.container in b.definitions):
        return value
    with b.scope() as scope:
        result = b.definitions[value.container].element(value.subscripts)
    return value if scope.nodes else result


def _reduction(
    b: FunctionBuilder,
    like: Tensor,
    probe: Probe,
    operators: Collection[str],
    term: Scalar,
    total: Scalar,
) -> tuple[Tensor, int] | None:
    """The tensor of `term`, and the axis, if `total` is its reduction along one whole axis."""
    read = memlets(total)
    found: Reduction | None = b.reductions.get(read[0].container) if len(read) == 1 else None
    if found is None or found.operator not in operators:
        return None
    outer = read[0].subscripts
    used = frozenset[str]().union(*(each.symbols for each in outer))
    axes = [axis for axis, i in enumerate(probe.index) if i.name and i.name not in used]
    if len(axes) != 1 or like.shape[axes[0]] is not found.source.shape[found.axis]:
        return None
    places = dict(zip(found.kept, outer, strict=True)) | {found.axis: probe.index[axes[0]]}

    def mapping(index: Index) -> Index:
        given = {i.name: each for i, each in zip(probe.index, index, strict=True) if i.name}
        return tuple(places.get(axis, ZERO).subs(given) for axis in range(found.source.ndim))

    terms = view(found.source, like.shape, mapping, like.order)
    again = b.probe(terms)
    is_same = not again.nodes and _inlined(b, again.element) == _inlined(b, term)
    return (terms, axes[0]) if is_same and found.result.element(outer) == total else None
