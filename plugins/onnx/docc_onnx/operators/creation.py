"""Constants, ranges, and operators that hand their input on, perhaps as another type."""

from __future__ import annotations

import numpy as np

from docc.errors import CompileError
from docc.ir import Const, DType, Op, Scalar, cast, const, op, symbolic
from docc.symbolic import Expr, equal, expr
from docc_onnx.operators.checks import only
from docc_onnx.operators.operands import checked_shape, require_rank, sizes
from docc_onnx.operators.table import Node, Value, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import working_type
from docc_sdk.tensor import Raises, Tensor, astype, splat
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index
from docc_sdk.tensor.views import range_length

_LITERALS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}
#: float32 holds all whole numbers up to this one, and the sum of any two of them.
_EXACT = 1 << 23


@operator("Identity")
def identity(node: Node) -> Value:
    return node.inputs[0]


@operator("Dropout")
def dropout(node: Node) -> list[Tensor]:
    b, ratio, training = node.b, node.optional(1), node.optional(2)
    is_training = training is not None and b.fixed(training, "training_mode").any()
    if is_training and (ratio is None or b.fixed(ratio, "the ratio").any()):
        raise CompileError("dropping elements at random, in training mode, is not supported")
    kept = const(1, DType.BOOL if node.version >= 10 else node[0].dtype)
    return [node[0], splat(kept, node[0].shape)]


@operator("Cast")
def converted(node: Node) -> Tensor:
    return astype(node[0], dtype_of(node.attributes["to"]))


@operator("CastLike")
def converted_like(node: Node) -> Tensor:
    return astype(node[0], node[1].dtype)


@operator("Constant")
def constant(node: Node) -> Tensor:
    if len(node.attributes) != 1:
        raise CompileError("it must have exactly one attribute")
    ((name, value),) = node.attributes.items()
    if name.startswith("value_string"):
        raise CompileError("the data type string is not supported")
    return node.b.constant(np.asarray(value, _LITERALS.get(name)))


@operator("ConstantOfShape")
def filled(node: Node) -> Tensor:
    b = node.b
    value = only(node, b.constant(node.attributes.get("value", np.float32(0))), "value")
    return splat(value, checked_shape(b, sizes(b, node[0])))


@operator("EyeLike")
def eye(node: Node) -> Tensor:
    require_rank(node[0], 2, exactly=True)
    offset = max(-LARGEST_EXTENT, min(node.attributes["k"], LARGEST_EXTENT))
    dtype = dtype_of(node.attributes["dtype"]) if "dtype" in node.attributes else node[0].dtype

    def element(index: Index) -> Scalar:
        return cast(symbolic(equal(index[0] + offset, index[1])), dtype)

    return Tensor(node[0].shape, dtype, element, cheap=True)


@operator("Range")
def progression(node: Node) -> Tensor:
    b, dtype = node.b, node[0].dtype
    given = [only(node, node[n], name) for n, name in enumerate(("start", "limit", "delta"))]
    whole = [found for each in given if (found := _whole_number(b, each)) is not None]
    if len(whole) == 3:
        first, stop, step = whole
        b.require(~equal(step, 0), "ValueError", "delta must not be 0")
        shape = checked_shape(b, [range_length(b, first, stop, step)])
        return Tensor(
            shape, dtype, lambda i: cast(symbolic(first + i[0] * step), dtype), cheap=True
        )
    wide = working_type(dtype) if dtype.is_float else DType.INT64
    if wide is not dtype and dtype.is_float:
        wide = dtype_of(node.attributes["stash_type"])
        if wide not in (DType.FLOAT32, DType.FLOAT64):
            raise CompileError("its stash_type must be float or double")
    start, limit, delta = (b.hold(cast(each, wide)) for each in given)

    def element(index: Index) -> Scalar:
        return cast(start + cast(symbolic(index[0]), wide) * delta, dtype)

    return Tensor((_count(b, start, limit, delta),), dtype, element, cheap=True)


def _whole_number(b: ModelBuilder, value: Scalar) -> Expr | None:
    """A bound of a range as a symbolic value, if arithmetic on that is exact."""
    most = LARGEST_EXTENT if value.dtype.is_integer else _EXACT
    if isinstance(value, Op) and value.name == "cast" and value.dtype.is_float:
        value = value.args[0] if value.dtype.bits >= 32 else value
    if isinstance(value, Const):
        number = value.value.real
        return expr(int(number)) if abs(number) <= most and number == int(number) else None
    if not value.dtype.is_integer:
        return None
    found = b.integer(value, "bound")
    return found if b.fits(found, (-most, most)) else None


def _count(b: ModelBuilder, start: Scalar, limit: Scalar, delta: Scalar) -> Expr:
    if start.dtype.is_float:
        count = op("ceil", cast(limit - start, DType.FLOAT64) / cast(delta, DType.FLOAT64))
    else:
        # The distance may need all 64 bits.
        rises = op("gt", delta, 0)
        low, high = op("select", rises, start, limit), op("select", rises, limit, start)
        distance, stride = (cast(each, DType.UINT64) for each in (high - low, op("abs", delta)))
        count = op("select", op("lt", low, high), op("floordiv", distance - 1, stride) + 1, 0)
    is_valid = op("ne", delta, 0) & op("lt", count, LARGEST_EXTENT)
    count = cast(op("max", count, 0), DType.INT64)
    message = "delta is 0, or the range is too long"
    valid, known = b.known(splat(is_valid)), b.known(splat(count))
    if valid is not None and known is not None:
        if not valid:
            raise Raises("ValueError", message)
        return expr(int(known))
    b.guard(b.condition(is_valid), "ValueError", message)
    return b.named(count, "count", (0, LARGEST_EXTENT))
