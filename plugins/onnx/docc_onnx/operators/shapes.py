"""Operators that give the same elements under another shape. Most results are views."""

from __future__ import annotations

from collections.abc import Sequence

from docc.errors import CompileError
from docc.ir import symbolic
from docc.symbolic import ONE, Expr, equal, expr, maximum, product, select, total
from docc_onnx.operators.checks import chosen
from docc_onnx.operators.operands import (
    axes_of,
    checked_shape,
    constants,
    flag,
    require_rank,
    sizes,
)
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import reshape
from docc_sdk.tensor import Raises, Tensor, broadcast, broadcast_shapes, rearrange, view
from docc_sdk.tensor.speculation import LARGEST_EXTENT

#: Whether the place within a block varies more slowly along the channels than the depth does.
_BLOCK_FIRST: dict[object, bool] = {"DCR": True, "CRD": False}


@operator("Shape")
def shape_of(node: Node) -> Tensor:
    return node.b.listed(node[0].shape[node.attributes.get("start") : node.attributes.get("end")])


@operator("Size")
def size_of(node: Node) -> Tensor:
    return node.b.listed([node[0].size], [])


@operator("Reshape")
def reshaped(node: Node) -> Tensor:
    b, value = node.b, node[0]
    shape = sizes(b, node[1])
    for axis, extent in enumerate(shape):
        b.require(extent >= -1, "ValueError", "an extent of {} is not possible", extent)
        if flag(node, "allowzero") or value.shape[axis : axis + 1] == (extent,):
            continue
        if axis >= value.ndim:
            message = f"an extent of 0 stands for axis {axis} of the input, which it lacks"
            b.require(~equal(extent, 0), "ValueError", message)
        elif (is_set := b.decide(~equal(extent, 0))) is None:
            shape[axis] = _named(b, select(equal(extent, 0), value.shape[axis], extent), -1)
        elif not is_set:
            shape[axis] = value.shape[axis]
    if any(b.decide(extent >= 0) is None for extent in shape):
        shape = _inferred(b, value.size, shape)
    elif not b.fits(product(shape)):
        checked_shape(b, [extent for extent in shape if b.decide(extent >= 0)])
    return reshape(b, value, shape)


def _inferred(b: ModelBuilder, size: Expr, shape: Sequence[Expr]) -> list[Expr]:
    """A shape of which only a run can tell where its -1 is."""
    count = total(select(extent < 0, 1, 0) for extent in shape)
    b.require(count <= 1, "ValueError", "only one extent may be -1")
    given = checked_shape(b, [_named(b, maximum(extent, -extent)) for extent in shape])
    rest = _named(b, product(given))
    b.require(equal(count, 0) | (rest > 0), "ValueError", "the extent of -1 could be any")
    missing = _named(b, size // maximum(rest, 1))
    return [n if b.facts.proves(n >= 0) else _named(b, select(n < 0, missing, n)) for n in shape]


def _named(b: ModelBuilder, extent: Expr, least: int = 0) -> Expr:
    extent = b.facts.simplify(extent)
    if extent.is_constant or extent.name:
        return extent
    return b.named(symbolic(extent), "extent", (least, LARGEST_EXTENT))


@operator("Flatten")
def flatten(node: Node) -> Tensor:
    value, axis = node[0], node.attributes["axis"]
    if abs(axis) > value.ndim:
        raise Raises("ValueError", f"axis {axis} is out of range for {value.ndim} dimensions")
    return reshape(node.b, value, [product(value.shape[:axis]), product(value.shape[axis:])])


@operator("Squeeze")
def squeeze(node: Node) -> Tensor:
    b, value, given = node.b, node[0], constants(node, "axes", 1)
    if given:
        axes = axes_of(given, value.ndim)
    else:
        ones = [b.decide(equal(extent, 1)) for extent in value.shape]
        if None in ones:
            raise CompileError("it needs axes, since the input's shape depends on data")
        axes = [axis for axis, is_one in enumerate(ones) if is_one]
    for axis in axes:
        message = f"cannot squeeze axis {axis}, whose length is {{}}"
        b.require(equal(value.shape[axis], 1), "ValueError", message, value.shape[axis])
    return rearrange(value, [axis for axis in range(value.ndim) if axis not in axes])


@operator("Unsqueeze")
def unsqueeze(node: Node) -> Tensor:
    value, given = node[0], constants(node, "axes", 1)
    if given is None:
        raise CompileError("its axes are missing")
    ndim, old = value.ndim + len(given), iter(range(value.ndim))
    axes = axes_of(given, ndim)
    return rearrange(value, [None if axis in axes else next(old) for axis in range(ndim)])


@operator("Transpose")
def transpose(node: Node) -> Tensor:
    value = node[0]
    axes = node.attributes.get("perm", range(value.ndim)[::-1])
    if sorted(axes) != list(range(value.ndim)):
        raise Raises("ValueError", f"{list(axes)} is no permutation of {value.ndim} axes")
    return rearrange(value, axes)


@operator("Expand")
def expand(node: Node) -> Tensor:
    b, value = node.b, node[0]
    asked = checked_shape(b, sizes(b, node[1]))
    return broadcast(b, value, checked_shape(b, broadcast_shapes(b, value.shape, asked)))


@operator("Tile")
def tile(node: Node) -> Tensor:
    b, value = node.b, node[0]
    repeats = sizes(b, node[1])
    if len(repeats) != value.ndim:
        raise Raises("ValueError", f"{len(repeats)} repeats do not fit {value.ndim} dimensions")
    pairs = list(zip(repeats, value.shape, strict=True))
    both = checked_shape(b, [extent for pair in pairs for extent in pair])
    if all(count is ONE for count in repeats):
        return value
    spread = view(b.reusable(value), both, lambda index: index[1::2])
    return reshape(b, spread, [count * extent for count, extent in pairs])


@operator("DepthToSpace")
def depth_to_space(node: Node) -> Tensor:
    b, value, block = node.b, node[0], _block(node)
    batch, channels, height, width = value.shape
    message = "{} channels do not fill blocks of {}"
    b.require(equal(channels % (block * block), 0), "ValueError", message, channels, block * block)
    depth = channels // (block * block)
    if chosen(node, "mode", _BLOCK_FIRST, "DCR"):
        parts, axes = (block, block, depth), (0, 3, 4, 1, 5, 2)
    else:
        parts, axes = (depth, block, block), (0, 1, 4, 2, 5, 3)
    blocks = rearrange(reshape(b, value, (batch, *parts, height, width)), axes)
    return reshape(b, blocks, (batch, depth, height * block, width * block))


@operator("SpaceToDepth")
def space_to_depth(node: Node) -> Tensor:
    b, value, block = node.b, node[0], _block(node)
    batch, depth, height, width = value.shape
    for extent in height, width:
        message = "a length of {} does not split into blocks of {}"
        b.require(equal(extent % block, 0), "ValueError", message, extent, block)
    rows, columns = height // block, width // block
    blocks = view(
        value,
        (batch, depth, rows, block, columns, block),
        lambda i: (i[0], i[1], i[2] * block + i[3], i[4] * block + i[5]),
    )
    axes = (0, 3, 5, 1, 2, 4) if chosen(node, "mode", _BLOCK_FIRST, "DCR") else (0, 1, 3, 5, 2, 4)
    return reshape(b, rearrange(blocks, axes), (batch, depth * block * block, rows, columns))


def _block(node: Node) -> Expr:
    require_rank(node[0], 4, exactly=True)
    if not 0 < node.attributes["blocksize"] < 1 << 23:
        raise CompileError("its blocksize is out of range")
    return expr(node.attributes["blocksize"])
