"""The numeric operators of ai.onnx.ml that prepare features, and linear regression."""

from __future__ import annotations

import numpy as np

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc.symbolic import expr, minimum
from docc_onnx.operators.checks import chosen, positive, shaped
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.evaluation import Array
from docc_sdk.model.indexing import take
from docc_sdk.model.normalization import affine, reduced
from docc_sdk.model.products import contract
from docc_sdk.model.shapes import reshape
from docc_sdk.tensor import Raises, Tensor, astype, elementwise, rearrange
from docc_sdk.tensor.searching import bisect, precedes

ML = "ai.onnx.ml"
_FLOAT = DType.FLOAT32


@operator("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(node: Node) -> Tensor:
    value, columns = _rows(node), reshape(node.b, node[1], [node[1].size])
    return take(node.b, value, columns, value.ndim - 1, wraps=False)


@operator("Binarizer", domain=ML)
def binarizer(node: Node) -> Tensor:
    def element(x: Scalar) -> Scalar:
        return cast(op("gt", cast(x, DType.FLOAT64), node.attributes["threshold"]), x.dtype)

    return elementwise(node.b, element, node[0].dtype, node[0])


@operator("Scaler", domain=ML)
def scaler(node: Node) -> Tensor:
    dtype = node[0].dtype if node[0].dtype.is_float else _FLOAT
    offset, scale = (_by_column(node, name, dtype) for name in ("offset", "scale"))
    operands = astype(node[0], dtype), offset, scale
    return elementwise(node.b, lambda x, m, s: cast((x - m) * s, _FLOAT), _FLOAT, *operands)


@operator("Imputer", domain=ML)
def imputer(node: Node) -> Tensor:
    dtype = node[0].dtype
    kind = "float" if dtype.is_float else "int64"
    missing = const(node.attributes[f"replaced_value_{kind}"], dtype)
    others = _by_column(node, f"imputed_value_{kind}s", dtype)
    return elementwise(
        node.b, lambda x, y: op("select", _is_same(x, missing), y, x), dtype, node[0], others
    )


@operator("Normalizer", domain=ML)
def normalizer(node: Node) -> Tensor:
    b, value = node.b, astype(node.b.reusable(node[0]), _FLOAT)
    if value.ndim not in (1, 2):
        raise Raises("ValueError", "X must have 1 or 2 dimensions")
    combine, power = chosen(node, "norm", {"MAX": ("max", 0), "L1": ("add", 1), "L2": ("add", 2)})
    terms = elementwise(b, lambda x: (x, op("abs", x), x * x)[power], _FLOAT, value)
    norms = reduced(b, combine, terms, [value.ndim - 1])

    def element(x: Scalar, norm: Scalar) -> Scalar:
        return op("select", op("eq", norm, 0), x, x / (op("sqrt", norm) if power == 2 else norm))

    return elementwise(b, element, _FLOAT, value, norms)


@operator("LinearRegressor", domain=ML)
def linear_regressor(node: Node) -> Tensor:
    b, targets = node.b, positive(node, "targets")
    chosen(node, "post_transform", {"NONE": None})
    weights = np.array(node.attributes.get("coefficients", []), np.float32)
    if weights.size % targets:
        raise CompileError(f"{weights.size} coefficients cannot be shared among {targets} targets")
    value = astype(shaped(node, _rows(node), "X", None, weights.size // targets), _FLOAT)
    sums = contract(b, value, "nk", b.constant(weights.reshape(targets, -1)), "tk", "nt")
    if not (intercepts := node.attributes.get("intercepts")):
        return sums
    return affine(b, sums, None, shaped(node, b.constant(intercepts), "intercepts", targets))


@operator("LabelEncoder", domain=ML)
def label_encoder(node: Node) -> Tensor:
    b, attributes = node.b, node.attributes
    keys, values = _listed(node, "keys"), _listed(node, "values")
    if keys.dtype.name != node[0].dtype.value or len(keys) != len(values) or not len(keys):
        raise CompileError("it needs a key of the input's type for each of its values")
    usual = attributes["default_float" if values.dtype.kind == "f" else "default_int64"]
    default = np.ravel(attributes.get("default_tensor", usual))
    if len(default) != 1:
        raise CompileError("its default must have one element")
    # Of equal keys, the last one counts.
    keys, places = np.unique(keys[::-1], return_index=True)
    table, results = b.constant(keys, "keys"), b.constant(values[::-1][places], "values")

    def element(x: Scalar) -> Scalar:
        x = b.hold(x, "key")
        found = minimum(
            bisect(b, expr(len(keys)), lambda k: precedes(table.at(k), x)), len(keys) - 1
        )
        other = const(default.item(), results.dtype)
        return op("select", _is_same(table.at(found), x), results.at(found), other)

    return b.copy(elementwise(b, element, results.dtype, node[0]))


def _listed(node: Node, name: str) -> Array:
    for suffix, dtype in ("tensor", None), ("int64s", np.int64), ("floats", np.float32):
        if f"{name}_{suffix}" in node.attributes:
            return np.asarray(node.attributes[f"{name}_{suffix}"], dtype).ravel()
    raise CompileError(f"its {name} must be numbers: strings are not supported")


def _is_same(x: Scalar, y: Scalar) -> Scalar:
    return op("eq", x, y) | (op("ne", x, x) & op("ne", y, y))


def _rows(node: Node) -> Tensor:
    if not node[0].ndim:
        raise Raises("ValueError", "X must have at least 1 dimension")
    return rearrange(node[0], [None, 0]) if node[0].ndim == 1 else node[0]


def _by_column(node: Node, name: str, dtype: DType) -> Tensor:
    """An attribute with one number for each feature, or one for all."""
    if not (numbers := node.attributes.get(name)):
        raise CompileError(f"its attribute {name!r} is missing")
    if len(numbers) == 1:
        return node.b.constant(numbers[0], name, dtype)
    shaped(node, _rows(node), "X", None, len(numbers))
    return node.b.constant(numbers, name, dtype)
