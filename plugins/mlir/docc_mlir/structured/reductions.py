"""Structured operations that combine terms into their outputs, as reductions and products."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

from attrs import evolve, frozen

from docc.ir import DType, cast, op
from docc.ir.operators import identity
from docc.ir.scalars import memlets
from docc.symbolic import ONE
from docc_mlir.builder import FunctionBuilder, Reduction
from docc_mlir.frames import Frame
from docc_mlir.structured.spaces import Operand, Space, Structured
from docc_mlir.structured.windows import convolved, pooled
from docc_mlir.syntax import Value
from docc_mlir.values import Array, uniform
from docc_sdk.model.normalization import reduced
from docc_sdk.model.products import contract
from docc_sdk.tensor import Tensor, astype, rearrange

_ON_ALL = {"arith.andi": "and", "arith.ori": "or", "arith.xori": "xor"}
_ON_NUMBERS = {
    **{f"arith.{name}{kind}": name for name in ("add", "mul") for kind in "fi"},
    **{f"arith.{name}{kind}": name for name in ("min", "max") for kind in ("imumf", "si")},
    **{f"arith.{name}numf": f"f{name}" for name in ("min", "max")},
}
_GREATEST = {
    DType.FLOAT16: (2 - 2**-10) * 2.0**15,
    DType.BFLOAT16: (2 - 2**-7) * 2.0**127,
    DType.FLOAT32: (2 - 2**-23) * 2.0**127,
    DType.FLOAT64: sys.float_info.max,
}


@frozen
class Accumulation:
    """``output = operator(output, term)``, with a term that no output goes into."""

    output: Operand
    operator: str
    term: Value

    @classmethod
    def of(cls, whole: Structured, number: int) -> Accumulation | None:
        output, last = whole.outputs[number], whole.body.definition(whole.body.yielded[number])
        if last is None or output.argument not in last.operands or not whole.projects(output):
            return None
        is_number = output.item.dtype is not DType.BOOL
        operator = _ON_ALL.get(last.name, _ON_NUMBERS.get(last.name) if is_number else None)
        if operator is None:
            return None
        term = last.operands[last.operands[0] is output.argument]
        needed = whole.body.needs([term])[1]
        is_apart = needed.isdisjoint(each.argument for each in whole.outputs)
        return cls(output, operator, term) if is_apart else None


def accumulate(f: Frame, whole: Structured, work: Accumulation) -> Array:
    b, output = f.b, work.output
    factors, summed = _factors(whole, work), whole.reduced(output)
    left, right = (_operand(whole, each) for each in factors) if factors else (None, None)
    single = None if whole.op.asserts else _operand(whole, work.term)
    if left and right and (found := convolved(b, whole, left, right, output)):
        return _added(b, Space(f, whole, range(len(whole.extents))), work, *found)
    if single and (found := pooled(b, whole, work.operator, single, output)):
        return _added(b, Space(f, whole, range(len(whole.extents))), work, *found)
    # The depths and the columns of a product are faster whole.
    columns = set(output.map.used()).difference(left.map.used() if left else ())
    space = Space(f, whole, [*summed, *columns] if factors else ())
    kept = [axis for loop in sorted(output.map.used()) for axis in space.axes[loop]]
    if factors and (product := _contracted(space, factors, kept, output)):
        return _added(b, space, work, product, kept)
    for each, value in zip(whole.inputs, whole.op.operands, strict=False):
        if value.readers > 1 and each in whole.read:  # Such as the input of a norm.
            b.reusable(space.base(each))
    terms = space.tensor(work.term)
    axes = [axis for axis in range(terms.ndim) if axis not in kept]
    total = reduced(b, work.operator, terms, axes, keep=False)
    result = _combined(b, space, work, total, kept)
    long = [axis for axis in axes if terms.shape[axis] is not ONE]
    start = uniform(b, space.base(output))
    if len(long) == 1 and start and _is_neutral(work.operator, start.value, output.item.dtype):
        (place,) = memlets(b.probe(total).element)
        record = Reduction(work.operator, terms, tuple(kept), long[0], evolve(result))
        b.reductions[place.container] = record
    return space.gathered(output, result, kept)


def _is_neutral(operator: str, value: complex, dtype: DType) -> bool:
    """Whether a softmax may start from this value. Some start a maximum from the least number."""
    if operator == "add":
        return value == 0
    is_least = dtype.is_float and value.real <= -_GREATEST[dtype]
    return is_least or (operator == "fmax" and math.isnan(value.real))


def _factors(whole: Structured, work: Accumulation) -> Sequence[Value]:
    last = whole.body.definition(work.term)
    is_product = last and last.name in ("arith.mulf", "arith.muli") and work.operator == "add"
    return last.operands if last and is_product and not whole.op.asserts else ()


def _operand(whole: Structured, value: Value) -> Operand | None:
    """The input that a value of the body is, or is a wider float of."""
    last = whole.body.definition(value)
    source = last.operands[0] if last and last.name == "arith.extf" else value
    for each in whole.inputs:
        if each.argument is source and isinstance(item := each.item, Array):
            if source is value:
                return each
            dtype = value.type.dtype
            padding = item.padding and evolve(item.padding, fill=cast(item.padding.fill, dtype))
            return evolve(each, item=Array(astype(item.source, dtype), item.factors, padding))
    return None


def _contracted(
    space: Space, factors: Sequence[Value], kept: list[int], output: Operand
) -> Tensor | None:
    """The sum as a product of matrices, unless neither factor is used again along some loop."""
    b, whole = space.b, space.whole
    operands = [_operand(whole, each) for each in factors]
    own = [space.varying(each, operand) for each, operand in zip(factors, operands, strict=True)]
    long = [axis for axis, extent in enumerate(space.shape) if extent is not ONE]
    depths = {axis for axis in long if axis not in kept}
    if not depths <= own[0] & own[1] or not set(long) <= own[0] | own[1]:
        return None
    sides = [0, 1]
    if own[1] <= own[0]:
        # Only constant weights repay being packed for a product with a vector.
        if own[0] <= own[1] or not (operands[0] and space.is_constant(operands[0])):
            return None
        sides.reverse()
    parts: list[tuple[Tensor, list[int]]] = []
    for side in sides:
        if operand := operands[side]:
            value = space.spread(operand, space.addressable(operand))
        else:
            value = space.tensor(factors[side])
        labels = [axis for axis in value.order if axis in own[side]]
        parts.append((rearrange(value, labels), labels))
    laid = [axis for loop in output.map.plain if loop is not None for axis in space.axes[loop]]
    columns = [axis for axis in laid if axis in long and axis not in parts[0][1]]
    order = [*(axis for axis in laid if axis != columns[-1]), columns[-1]]
    units = [axis for axis in kept if axis not in long]
    result = contract(
        b, *parts[0], *parts[1], [a for a in kept if a in long], [a for a in order if a in long]
    )
    rest = iter(range(result.ndim))
    return rearrange(result, [None if axis in units else next(rest) for axis in kept])


def _added(
    b: FunctionBuilder, space: Space, work: Accumulation, total: Tensor, axes: Sequence[int]
) -> Array:
    return space.gathered(work.output, _combined(b, space, work, total, axes), axes)


def _combined(
    b: FunctionBuilder, space: Space, work: Accumulation, total: Tensor, axes: Sequence[int]
) -> Tensor:
    """A result with these axes of the space, combined with what the output starts from."""
    dtype, base = work.output.item.dtype, space.base(work.output)
    number = uniform(b, base)
    if number and number.value == identity(work.operator, dtype):
        return astype(total, dtype)
    first, rest = rearrange(space.spread(work.output, base), axes).element, total.element
    return Tensor(
        total.shape,
        dtype,
        lambda i: cast(op(work.operator, rest(i), cast(first(i), total.dtype)), dtype),
        order=total.order,
        cheap=bool(number) and total.cheap,
    )
