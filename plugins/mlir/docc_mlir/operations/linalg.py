"""The linalg dialect. A named operation is taken by its maps and its body, like a generic one."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import Memlet, Scalar, symbolic
from docc_mlir.builder import same_extent
from docc_mlir.frames import Frame, Result, translates
from docc_mlir.structured.reductions import Accumulation, accumulate
from docc_mlir.structured.softmax import as_softmax
from docc_mlir.structured.spaces import Space, Structured
from docc_mlir.syntax import Operation
from docc_mlir.values import Array, Item
from docc_sdk.model.normalization import softmax
from docc_sdk.tensor import Tensor


@translates("linalg.generic")
def _generic(f: Frame, op: Operation, *items: Item) -> Sequence[Result]:
    """The types of the iterators are not needed: the maps of the outputs tell them."""
    whole = Structured.of(f.b, op, items)
    used = [number for number, each in enumerate(op.results) if each.last_use >= 0]
    if op.has_tensors_inside or not all(map(whole.projects, whole.outputs)):
        return _in_order(f, whole)
    results: list[Result] = [each.item for each in whole.outputs]
    if not any(map(whole.reduced, whole.outputs)):
        space = Space(f, whole)
        for number in used:
            results[number] = _elementwise(space, number)
        return results
    works = {number: work for number in used if (work := Accumulation.of(whole, number))}
    if len(works) < len(used):
        return _in_order(f, whole)
    for number, work in works.items():
        results[number] = accumulate(f, whole, work)
    return results


def _elementwise(space: Space, number: int) -> Array:
    b, whole = space.b, space.whole
    value = b.direct(space.tensor(whole.body.yielded[number]))
    last = whole.body.definition(whole.body.yielded[number])
    if last and last.name == "arith.divf":
        value = as_softmax(b, value) or value
    return space.gathered(whole.outputs[number], value, range(value.ndim))


def _in_order(f: Frame, whole: Structured) -> list[Tensor]:
    """The loops as they are written, over copies of the outputs."""
    b, body = f.b, whole.body
    space = Space(f, whole, range(len(whole.extents)))
    results = [b.copy(space.base(each)) for each in whole.outputs]
    places = [space.spread(*pair) for pair in zip(whole.outputs, results, strict=True)]
    inputs = [(each, space.spread(each, b.reusable(space.base(each)))) for each in whole.read]
    with b.nest(space.shape) as index:
        known = {each.argument: value.element(index) for each, value in inputs if each.argument}
        cells = [each.element(index) for each in places]
        known.update(
            (o.argument, c) for o, c in zip(whole.outputs, cells, strict=True) if o.argument
        )
        frame = space.evaluate(index, known, body.operations[:-1])
        values = [frame.scalar(each) for each in body.yielded]
        for cell, value in zip(
            cells, [b.hold(v) for v in values] if cells[1:] else values, strict=True
        ):
            assert isinstance(cell, Memlet)
            b.assign(cell, value)
    return results


@translates("linalg.index")
def _index(f: Frame, op: Operation) -> Scalar:
    return symbolic(f.index[op.attributes["dim"]])


@translates("linalg.softmax")
def _softmax(f: Frame, op: Operation, value: Array, output: Array) -> Tensor:
    for extents in zip(value.shape, output.shape, strict=True):
        same_extent(f.b, *extents)
    return softmax(f.b, value.tensor(f.b), op.attributes["dimension"])
