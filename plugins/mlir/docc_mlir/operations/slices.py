"""The tensor dialect: reading and replacing elements and slices, all of which are checked."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import Scalar, const
from docc.symbolic import ONE, TRUE, Expr, all_of, equal
from docc_mlir.builder import FunctionBuilder, check_index, same_extent
from docc_mlir.frames import Frame, translates
from docc_mlir.operations.tensors import mixed
from docc_mlir.syntax import Operation, Value
from docc_mlir.values import Array
from docc_sdk.tensor import Tensor, narrow, rearrange


def writable(f: Frame, op: Operation, value: Value, apart: Sequence[Value] = ()) -> Tensor:
    """An array with the elements of an operand, to become the operation's result."""
    item = f[value]
    assert isinstance(item, Array)
    f.owned.add(op.results[0])
    return item.source if f.may_overwrite(value, op, apart) else f.b.copy(item.tensor(f.b))


@translates("tensor.extract")
def _extract(f: Frame, op: Operation, value: Array, *indices: Scalar) -> Scalar:
    index = [f.b.integer(each) for each in indices]
    if not check_index(f.b, index, value.shape):
        return const(0, value.dtype)
    return value.tensor(f.b).at(*index)


@translates("tensor.insert")
def _insert(f: Frame, op: Operation, element: Scalar, value: Array, *indices: Scalar) -> Tensor:
    index, result = [f.b.integer(each) for each in indices], writable(f, op, op.operands[1])
    if check_index(f.b, index, value.shape):
        f.b.assign(result.memlet(*index), element)
    return result


@translates("tensor.extract_slice")
def _extract_slice(f: Frame, op: Operation, value: Array, *operands: Scalar) -> Tensor:
    return _slice(f.b, op, value.tensor(f.b), operands, op.results[0])


@translates("tensor.insert_slice")
def _insert_slice(f: Frame, op: Operation, part: Array, _: Array, *operands: Scalar) -> Tensor:
    b, (source, goal) = f.b, op.operands[:2]
    elements = part.tensor(b)
    if f.may_overwrite(goal, op, [source]) and source in f.sharing(goal, op):
        elements = b.copy(elements)
    result = writable(f, op, goal, [source])
    place = _slice(b, op, result, operands, source)
    for extents in zip(place.shape, elements.shape, strict=True):
        same_extent(b, *extents)
    b.fill(place, elements)
    return result


def _slice(
    b: FunctionBuilder, op: Operation, value: Tensor, operands: Sequence[Scalar], like: Value
) -> Tensor:
    """The view that an operation names, less the axes of length 1 that the type of `like` lacks."""
    rest = iter(operands)
    lists = [mixed(b, op.attributes[f"static_{k}"], rest) for k in ("offsets", "sizes", "strides")]
    for axis, (start, count, step) in enumerate(zip(*lists, strict=True)):
        _check_slice(b, axis, value.shape[axis], start, count, step)
        value = narrow(value, axis, start, count, step)
    wanted, kept = list(like.type.shape or ()), []
    for axis, size in enumerate(op.attributes["static_sizes"]):
        if wanted and (size != 1 or wanted[0] == 1):
            kept.append(axis)
            wanted.pop(0)
    return rearrange(value, kept)


def _check_slice(
    b: FunctionBuilder, axis: int, extent: Expr, start: Expr, count: Expr, step: Expr
) -> None:
    """Each number is bounded before it takes part in arithmetic, which then cannot overflow."""
    message = f"a slice of {{}} from {{}} by {{}} is out of bounds for axis {axis} with size {{}}"
    last = start + (count - 1) * step
    tests = [(start >= 0) & (start < extent), (count <= extent) | equal(step, 0), TRUE]
    if count is not ONE and not step.is_constant:
        tests[2] = equal(count, 1) | ((step <= extent) & (step >= -extent))
    tests.append((last >= 0) & (last < extent))
    b.require(count >= 0, "IndexError", message, count, start, step, extent)
    for test in tests:
        holds = all_of(equal(count, 0) | part for part in test.conjuncts)
        b.require(holds, "IndexError", message, count, start, step, extent)
