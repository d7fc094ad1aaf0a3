"""Sums of products: matrix products and all that einsum can say about two operands."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from docc.builder import SDFGBuilder
from docc.extensions import LibraryKind
from docc.ir import DType, Library, Memlet, Scalar, const, op
from docc.ir.traversal import map_symbolic
from docc.symbolic import ONE, ZERO, Expr, equal, symbol
from docc_sdk.tensor.builder import ArrayBuilder
from docc_sdk.tensor.elementwise import astype
from docc_sdk.tensor.nodes import addressable
from docc_sdk.tensor.reductions import reduce
from docc_sdk.tensor.values import Index, Raises, Tensor, splat
from docc_sdk.tensor.views import broadcast, broadcast_shapes, rearrange

Labels = Sequence[Hashable]


def contract(
    b: ArrayBuilder,
    left: Tensor,
    left_labels: Labels,
    right: Tensor,
    right_labels: Labels,
    labels: Labels,
) -> Tensor:
    """Multiply two tensors of one type, and sum over the labels that the result does not have.

    Axes with the same label must have the same length; the caller checks that.
    """
    if left.dtype in (DType.FLOAT16, DType.BFLOAT16):
        wide = astype(left, DType.FLOAT32), astype(right, DType.FLOAT32)
        return astype(contract(b, wide[0], left_labels, wide[1], right_labels, labels), left.dtype)
    extents = dict(zip([*right_labels, *left_labels], right.shape + left.shape, strict=True))
    summed = [label for label in extents if label not in labels]
    long = [label for label in (*labels, *summed) if extents[label] is not ONE]
    rows = [x for x in long if x in labels and x not in right_labels]
    columns = [x for x in long if x in labels and x not in left_labels]
    depths = [x for x in long if x in summed and x in left_labels and x in right_labels]
    if rows and columns and depths:
        operands = (addressable(b, left), left_labels), (addressable(b, right), right_labels)
        return _matrix_products(b, operands, labels, extents, (rows[-1], columns[-1], depths[-1]))

    # An operand that lacks an axis is read again along it.
    if any(label not in left_labels for label in long):
        left = b.reusable(left)
    if any(label not in right_labels for label in long):
        right = b.reusable(right)
    space = [*labels, *summed]
    multiply, add = _arithmetic(left.dtype)

    def product(index: Index) -> Scalar:
        at = dict(zip(space, index, strict=True))
        factors = (
            left.at(*map(at.__getitem__, left_labels)),
            right.at(*map(at.__getitem__, right_labels)),
        )
        return op(multiply, *factors)

    terms = Tensor(tuple(extents[label] for label in space), left.dtype, product)
    return reduce(b, add, terms, range(len(labels), len(space)), widen=not labels)


def matmul(b: ArrayBuilder, left: Tensor, right: Tensor) -> Tensor:
    """``left @ right`` for tensors of one type, with stacks of matrices broadcast together."""
    return contract(b, *matmul_operands(b, left, right))


def matmul_operands(
    b: ArrayBuilder, left: Tensor, right: Tensor
) -> tuple[Tensor, Labels, Tensor, Labels, Labels]:
    """What `contract` takes for ``left @ right``."""
    if not (left.ndim and right.ndim):
        raise Raises("ValueError", "matmul: an operand does not have enough dimensions")
    depth, other = left.shape[-1], right.shape[-min(right.ndim, 2)]
    message = "matmul: the inner dimensions {} and {} differ"
    b.require(equal(depth, other), "ValueError", message, depth, other)
    batch = broadcast_shapes(b, left.shape[:-2], right.shape[:-2])

    def labelled(value: Tensor, core: list[Hashable]) -> tuple[Tensor, list[Hashable]]:
        stack = value.ndim - len(core)
        first = len(batch) - stack
        own = [a for a in range(stack) if value.shape[a] is not ONE or batch[first + a] is ONE]
        value = rearrange(value, [*own, *range(stack, value.ndim)])
        goal = (*(batch[first + a] for a in own), *value.shape[len(own) :])
        return broadcast(b, value, goal), [*(first + a for a in own), *core]

    rows: list[Hashable] = ["row"] if left.ndim > 1 else []
    columns: list[Hashable] = ["column"] if right.ndim > 1 else []
    result = [*range(len(batch)), *rows, *columns]
    return *labelled(left, [*rows, "k"]), *labelled(right, ["k", *columns]), result


def _arithmetic(dtype: DType) -> tuple[str, str]:
    return ("and", "or") if dtype is DType.BOOL else ("mul", "add")


def _matrix_products(
    b: ArrayBuilder,
    operands: Sequence[tuple[Tensor, Labels]],
    labels: Labels,
    extents: Mapping[Hashable, Expr],
    core: tuple[Hashable, Hashable, Hashable],
) -> Tensor:
    """One library product over the `core` labels, in loops over all others."""
    dtype = operands[0][0].dtype
    shape = tuple(extents[label] for label in labels)
    outer = [label for label in dict.fromkeys([*labels, *extents]) if label not in core]
    accumulate = any(label not in labels and extents[label] is not ONE for label in outer)
    zeros = splat(const(0, dtype), shape)
    result = b.copy(zeros, "product") if accumulate else b.allocate(shape, dtype, "product")
    with b.nest(tuple(extents[label] for label in outer)) as index:
        names = [b.fresh(name) for name in "ijk"]
        at = dict(zip([*outer, *core], [*index, *map(symbol, names)], strict=True))
        left, right, output = (
            value.memlet(*map(at.__getitem__, own)) for value, own in (*operands, (result, labels))
        )
        indices = tuple(zip(names, (extents[label] for label in core), strict=True))
        b.append(
            Library("matmul", indices, (left, right), (output,), (("accumulate", int(accumulate)),))
        )
    return result


def _expand_matmul(b: SDFGBuilder, node: Library) -> None:
    (i, rows), (j, columns), (k, depth) = node.indices
    output = node.outputs[0]
    multiply, add = _arithmetic(output.dtype)

    def at(memlet: Memlet, values: Mapping[str, Expr]) -> Memlet:
        return map_symbolic(memlet, lambda each: each.subs(values))

    if not dict(node.attributes).get("accumulate"):
        with b.loop("i", 0, rows) as row, b.loop("j", 0, columns) as column:
            b.assign(at(output, {i: row, j: column, k: ZERO}), 0)
    with (
        b.loop("i", 0, rows) as row,
        b.loop("k", 0, depth) as step,
        b.loop("j", 0, columns) as column,
    ):
        values = {i: row, j: column, k: step}
        left, right, *scale = (at(memlet, values) for memlet in node.inputs)
        term = op(multiply, op(multiply, scale[0], left) if scale else left, right)
        b.assign(at(output, values), op(add, at(output, values), term))


#: ``C[i, j] = alpha * sum(A[i, k] * B[k, j])``, added to C with the attribute ``accumulate``. The
#: indices are i, j, k; the inputs are A, B and, optionally, alpha.
MATMUL = LibraryKind("matmul", _expand_matmul)
