"""What IREE and torch-mlir add to linalg: attention, scans, sorting, scatters and gathers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, symbolic
from docc.ir import op as operator
from docc.symbolic import ONE, ZERO, Expr, expr, minimum, product
from docc_mlir.builder import FunctionBuilder, check_index, same_extent
from docc_mlir.frames import Frame, translates
from docc_mlir.operations.slices import writable
from docc_mlir.syntax import AffineMap, Operation
from docc_mlir.values import Array, Item
from docc_sdk.model.products import attention
from docc_sdk.model.shapes import reshape
from docc_sdk.tensor import Tensor, astype, narrow, pick, rearrange, scan, view
from docc_sdk.tensor.nodes import as_long_as
from docc_sdk.tensor.values import Index


def _alike(b: FunctionBuilder, first: Sequence[Expr], second: Sequence[Expr]) -> None:
    for extents in zip(first, second, strict=True):
        same_extent(b, *extents)


@translates("tm_tensor.attention")
def _attention(f: Frame, op: Operation, *items: Array) -> Tensor:
    b, scale = f.b, op.attributes.get("scale")
    query, key, value, *masks = (each.tensor(b) for each in items[:-1])
    factor = None if scale is None else const(scale, DType.FLOAT64)
    result = attention(b, query, key, value, mask=masks[0] if masks else None, scale=factor)
    _alike(b, result.shape, items[-1].shape)
    return astype(result, items[-1].dtype)


@translates("iree_linalg_ext.attention")
def _mapped_attention(f: Frame, op: Operation, *items: Item) -> Tensor:
    b, body, scale = f.b, op.bodies[0], f.scalar(op.operands[3])
    maps: list[AffineMap] = op.attributes["indexing_maps"]
    arrays = [(x, m.plain) for x, m in zip(items, maps, strict=True) if isinstance(x, Array)]
    extents: dict[int | None, Expr] = {}
    for array, loops in arrays:
        for loop, extent in zip(loops, array.shape, strict=True):
            extents[loop] = same_extent(b, extents.get(loop, extent), extent)
    query, key, value, output = (arrays[number][1] for number in (0, 1, 2, -1))
    depth, keys = [x for x in query if x not in output], [x for x in value if x not in output]
    columns = [x for x in output if x not in query and x not in key]
    rows = [x for x in output if x not in key and x not in value][-1:]
    batch = [x for x in output if x not in (*rows, *columns)]
    if None in extents or body.yielded != body.arguments or len(op.results) > 1:
        raise CompileError("this form of attention is not supported", b.location)

    def matrices(number: int, first: list[int | None], second: list[int | None]) -> Tensor:
        (array, own), loops = arrays[number], [*batch, *first, *second]
        if not set(own) <= set(loops):
            raise CompileError("this form of attention is not supported", b.location)
        shape = [extents[x] for x in loops]
        spread = view(
            b.reusable(array.tensor(b)), shape, lambda i: [i[loops.index(x)] for x in own]
        )
        merged = (product(extents[x] for x in group) for group in (first, second))
        return reshape(b, spread, [*shape[: len(batch)], *merged])

    operands = matrices(0, rows, depth), matrices(1, keys, depth), matrices(2, keys, columns)
    mask = matrices(3, rows, keys) if len(arrays) > 4 else None
    loops = [*batch, *rows, *columns]
    result = reshape(
        b, attention(b, *operands, mask=mask, scale=scale), [extents[x] for x in loops]
    )
    return astype(rearrange(result, [loops.index(x) for x in output]), items[-1].dtype)


@translates("tm_tensor.scan", "iree_linalg_ext.scan")
def _scan(f: Frame, op: Operation, source: Array, output: Array, start: Array) -> list[Tensor]:
    """The second result is the last of the first, once the body has run."""
    b, axis, frame = f.b, op.attributes["dimension"], f.before_loops(op)
    value, first = source.tensor(b), start.tensor(b)
    length = value.shape[axis]
    _alike(b, value.shape, output.shape)
    _alike(b, value.shape[:axis] + value.shape[axis + 1 :], first.shape)
    if not op.attributes["inclusive"]:
        shifted = b.allocate(value.shape, value.dtype, "shifted")
        with b.when(length > 0):
            b.fill(pick(shifted, axis, ZERO), first)
            b.fill(narrow(shifted, axis, ONE, length - 1), narrow(value, axis, ZERO, length - 1))
        value = shifted
    result = scan(b, lambda total, x: frame.apply(op.bodies[0], total, x), value, axis)
    last = b.copy(first, "last")
    with b.when(length > 1):
        b.fill(last, pick(result, axis, length - 1))
    return [result, last]


@translates("tm_tensor.scatter", "iree_linalg_ext.scatter")
def _scatter(f: Frame, op: Operation, source: Array, indices: Array, *rest: Array) -> Tensor:
    b, frame, updates = f.b, f.before_loops(op), source.tensor(f.b)
    if len(rest) > 1:
        raise CompileError("a scatter with a mask is not supported", b.location)
    result = writable(f, op, op.operands[-1])
    locate = _locator(b, op, indices, updates.shape, result.shape)
    with b.nest(updates.shape) as index:
        cell = result.memlet(*locate(index))
        b.assign(cell, frame.apply(op.bodies[0], updates.element(index), cell))
    return result


@translates("iree_linalg_ext.gather")
def _gather(f: Frame, op: Operation, source: Array, indices: Array, *rest: Array) -> Tensor:
    if len(rest) > 1:
        raise CompileError("a gather with a mask is not supported", f.b.location)
    element, shape = f.b.reusable(source.tensor(f.b)).element, rest[0].shape
    locate = _locator(f.b, op, indices, shape, source.shape)
    return Tensor(shape, source.dtype, lambda index: element(locate(index)))


def _locator(
    b: FunctionBuilder, op: Operation, indices: Array, shape: Index, whole: Index
) -> Callable[[Index], Index]:
    """From an index into a batch of slices to the checked index into the whole tensor."""
    axes, places = op.attributes["dimension_map"], b.reusable(indices.tensor(b))
    is_flat = op.name.startswith("iree") and places.ndim == len(shape) - len(whole) + len(axes)
    places = rearrange(places, [*range(places.ndim), *[None] * is_flat])
    batch = places.ndim - 1
    _alike(b, places.shape, (*shape[:batch], expr(len(axes))))

    def locate(index: Index) -> Index:
        result = [ZERO] * (len(whole) - len(shape) + batch) + list(index[batch:])
        for number, axis in enumerate(axes):
            result[axis] += b.integer(places.at(*index[:batch], number))
        check_index(b, result, whole)
        return tuple(result)

    return locate


@translates("tm_tensor.sort", "iree_linalg_ext.sort")
def _sort(f: Frame, op: Operation, *items: Array) -> list[Tensor]:
    """Stable, whether the comparison is strict or not."""
    b, axis, frame = f.b, op.attributes["dimension"], f.before_loops(op)
    values = [b.reusable(each.tensor(b)) for each in items[: len(op.results)]]
    shape = values[0].shape
    for each in items:
        _alike(b, shape, each.shape)
    results = [b.allocate(shape, each.dtype, "sorted") for each in values]
    with b.nest(shape[:axis] + shape[axis + 1 :]) as outer:

        def at(position: Expr) -> Index:
            return (*outer[:axis], position, *outer[axis:])

        def test(*pair: Expr) -> Scalar:
            return frame.apply(op.bodies[0], *(v.element(at(i)) for v in values for i in pair))

        rank = _ranks(b, shape[axis], lambda i, j: test(i, j) & ~test(j, i))
        with b.loop("i", 0, shape[axis]) as i:
            origin = rank(i)
            for result, value in zip(results, values, strict=True):
                b.assign(result.memlet(*at(i)), value.element(at(origin)))
    return results


def _ranks(
    b: FunctionBuilder, length: Expr, precedes: Callable[[Expr, Expr], Scalar]
) -> Callable[[Expr], Expr]:
    """Merge runs of positions, with any comparison. Gives where each element comes from."""
    rows = b.temporary("ranks", DType.INT64, (2, length))
    with b.loop("i", 0, length) as i:
        b.assign(rows[0, i], symbolic(i))
    run, row = (b.variable(name, const(n, DType.INT64)) for name, n in (("run", 1), ("row", 0)))
    with as_long_as(b, operator("lt", run, symbolic(length))):
        width, side = b.integer(run, "width"), b.integer(row, "side")
        with b.loop("pair", 0, (length - 1) // (2 * width) + 1) as pair:
            start = 2 * width * pair
            middle, end = minimum(start + width, length), minimum(start + 2 * width, length)
            taken = b.variable("taken", symbolic(start))
            with b.loop("k", start, end) as k:
                left = b.integer(taken, "left")
                right = middle + k - left
                x, y = (b.integer(rows[side, minimum(each, length - 1)]) for each in (left, right))
                test = symbolic(right >= end) | (symbolic(left < middle) & ~precedes(y, x))
                is_left = b.hold(test, "is_left")
                b.assign(rows[1 - side, k], operator("select", is_left, symbolic(x), symbolic(y)))
                b.assign(taken, symbolic(left) + cast(is_left, DType.INT64))
        b.assign(run, run * 2)
        b.assign(row, 1 - row)
    last = b.integer(row, "side")
    return lambda position: b.integer(rows[last, position])
