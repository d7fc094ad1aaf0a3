"""The tensor dialect: making tensors, and changing their shapes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from docc.ir import DType, Scalar, const, symbolic
from docc.symbolic import ZERO, Expr, all_of, equal, expr, maximum, product, select
from docc_mlir.builder import FunctionBuilder, same_extent
from docc_mlir.frames import Frame, Result, translates
from docc_mlir.syntax import Operation
from docc_mlir.values import Array, Item, Padding
from docc_sdk.model.builder import SHAPE_SIZE
from docc_sdk.model.shapes import concatenate, reshape
from docc_sdk.tensor import Tensor, splat
from docc_sdk.tensor.speculation import INT64, LARGEST_EXTENT
from docc_sdk.tensor.values import Index, Shape


def mixed(b: FunctionBuilder, fixed: Sequence[int | None], rest: Iterator[Item]) -> Shape:
    """Numbers of which some are attributes, and the others operands."""
    result = []
    for number in fixed:
        if number is None or number == INT64[0]:
            item = next(rest)
            assert isinstance(item, Scalar)
            result.append(b.integer(item))
        else:
            result.append(expr(number))
    return tuple(result)


def _sizes(b: FunctionBuilder, shape: Sequence[Expr]) -> Shape:
    for extent in shape:
        b.require(extent >= 0, "ValueError", "a size cannot be {}", extent)
        if not extent.symbols <= b.samples.keys() and b.interval(extent)[1] > LARGEST_EXTENT:
            b.require(extent <= LARGEST_EXTENT, "ValueError", "a size of {} is too large", extent)
    return tuple(shape)


def _declared(f: Frame, op: Operation, sizes: Sequence[Item]) -> Shape:
    return _sizes(f.b, mixed(f.b, op.results[0].type.shape or (), iter(sizes)))


@translates("tensor.empty")
def _empty(f: Frame, op: Operation, *sizes: Scalar) -> Tensor:
    return splat(const(0, op.results[0].type.dtype), _declared(f, op, sizes))


@translates("tensor.splat")
def _splat(f: Frame, op: Operation, value: Scalar, *sizes: Scalar) -> Tensor:
    return splat(value, _declared(f, op, sizes))


@translates("tensor.from_elements")
def _from_elements(f: Frame, op: Operation, *elements: Scalar) -> Tensor:
    b, dtype, shape = f.b, op.results[0].type.dtype, _declared(f, op, ())
    if len(elements) <= SHAPE_SIZE:
        return b.listed(elements, [extent.constant for extent in shape], dtype)
    result = b.allocate([len(elements)], dtype, "elements")
    for position, element in enumerate(elements):
        b.assign(result.memlet(position), element)
    return reshape(b, result, shape)


@translates("tensor.generate")
def _generate(f: Frame, op: Operation, *sizes: Scalar) -> Tensor:
    result = _generated(f, op, _declared(f, op, sizes))
    return f.b.stored(result) if op.has_tensors_inside else result


def _generated(f: Frame, op: Operation, shape: Shape) -> Tensor:
    frame, body = f.before_loops(op), op.bodies[0]
    return Tensor(shape, op.results[0].type.dtype, lambda i: frame.apply(body, *map(symbolic, i)))


@translates("tensor.dim")
def _dim(f: Frame, op: Operation, value: Array, axis: Scalar) -> Scalar:
    number, shape, result = f.b.integer(axis), value.shape, ZERO
    message = f"a tensor of rank {len(shape)} has no dimension {{}}"
    f.b.check((number >= 0) & (number < len(shape)), "IndexError", message, number)
    for position, extent in enumerate(shape):
        result = select(equal(number, position), extent, result)
    return symbolic(result)


@translates("tensor.rank")
def _rank(f: Frame, op: Operation, value: Array) -> Scalar:
    return const(len(value.shape), DType.INT64)


@translates("tensor.collapse_shape")
def _collapse(f: Frame, op: Operation, value: Array) -> Array:
    shape, groups = value.shape, op.attributes["reassociation"]
    return _reshaped(f.b, value, tuple(product(shape[axis] for axis in each) for each in groups))


@translates("tensor.expand_shape")
def _expand(f: Frame, op: Operation, value: Array, *sizes: Scalar) -> Array:
    goal = _sizes(f.b, mixed(f.b, op.attributes["static_output_shape"], iter(sizes)))
    for extent, group in zip(value.shape, op.attributes["reassociation"], strict=True):
        _require_size(f.b, extent, [goal[axis] for axis in group])
    return _reshaped(f.b, value, goal)


@translates("tensor.reshape")
def _reshape(f: Frame, op: Operation, value: Array, shape: Array) -> Array:
    b = f.b
    sizes = zip(b.integers(shape.tensor(b)), op.results[0].type.shape or (), strict=True)
    goal = [n if fixed is None else same_extent(b, n, fixed) for n, fixed in sizes]
    return _reshaped(b, value, _sizes(b, goal))


def _reshaped(b: FunctionBuilder, value: Array, goal: Shape) -> Array:
    _require_size(b, product(value.shape), goal)
    return value.reshaped(b, goal)


def _require_size(b: FunctionBuilder, size: Expr, shape: Sequence[Expr]) -> None:
    message = "cannot reshape {} elements into a shape of size {}"
    if size is not product(shape) and not product(shape).symbols <= b.samples.keys():
        room = expr(LARGEST_EXTENT)  # The product of sizes that are data must not overflow.
        for extent in shape:
            b.require(extent <= room, "ValueError", "cannot reshape {} elements to so many", size)
            room //= maximum(extent, 1)
    b.require(equal(size, product(shape)), "ValueError", message, size, product(shape))


@translates("tensor.concat")
def _concat(f: Frame, op: Operation, *parts: Array) -> Tensor:
    return concatenate(f.b, [part.tensor(f.b) for part in parts], op.attributes["dim"])


@translates("tensor.pad")
def _pad(f: Frame, op: Operation, value: Array, *operands: Scalar) -> Result:
    b, rest, body = f.b, iter(operands), op.bodies[0]
    lows, highs = (mixed(b, op.attributes[key], rest) for key in ("static_low", "static_high"))
    source, widths = value.tensor(b), tuple(zip(_sizes(b, lows), _sizes(b, highs), strict=True))
    if all(pair == (ZERO, ZERO) for pair in widths):
        return source
    shape = tuple(low + n + high for n, (low, high) in zip(source.shape, widths, strict=True))
    if all(each.last_use < 0 for each in body.arguments):
        fill = f.apply(body, *(symbolic(ZERO) for _ in shape))
        return Array(source, tuple((extent,) for extent in shape), Padding(widths, fill))
    outside, result = _generated(f, op, shape), b.allocate(shape, source.dtype, "padded")
    with b.nest(shape) as index:
        inner: Index = tuple(i - low for i, (low, _) in zip(index, widths, strict=True))
        with b.when(all_of((i >= 0) & (i < n) for i, n in zip(inner, source.shape, strict=True))):
            b.assign(result.memlet(*index), source.element(inner))
        with b.otherwise():
            b.assign(result.memlet(*index), outside.element(index))
    return result
