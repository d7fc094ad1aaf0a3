"""Ensembles of decision trees, which are walked through tables."""

from __future__ import annotations

import math

import numpy as np

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc.symbolic import Expr, expr
from docc_onnx.operators.checks import chosen, positive, shaped
from docc_onnx.operators.features import ML
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.activations import activate, sigmoid
from docc_sdk.model.evaluation import Array
from docc_sdk.model.normalization import softmax
from docc_sdk.model.precision import widened
from docc_sdk.model.resampling import place
from docc_sdk.tensor import Tensor, astype, elementwise, splat
from docc_sdk.tensor.nodes import as_long_as

#: For each mode of a node, whether it holds for a feature below, at and above the split.
_OUTCOMES = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]])
_UNEQUAL, _MEMBER = 5, 6


@operator("TreeEnsemble", domain=ML)
def tree_ensemble(node: Node) -> Tensor:
    b, targets = node.b, positive(node, "n_targets")
    value = widened(b.stored(shaped(node, node[0], "X", None, None)))
    combine = chosen(node, "aggregate_function", {0: "add", 1: "add", 2: "min", 3: "max"})
    transform = chosen(node, "post_transform", {0: None, 1: "softmax", 2: "logistic"})
    forest = _Forest(node, value, targets)
    # A target that no leaf has voted for holds NaN, which fmin and fmax pass over.
    first = const(0 if combine == "add" else math.nan, value.dtype)
    scores = b.copy(splat(first, (value.shape[0], expr(targets))), "scores")
    with b.loop("row", 0, value.shape[0]) as row, b.nest(forest.roots.shape) as tree:
        leaf = forest.leaf(row, forest.roots.element(tree))
        cell = scores.memlet(row, place(b, forest.targets.at(leaf)))
        name = combine if combine == "add" else f"f{combine}"
        b.assign(cell, op(name, cell, forest.weights.at(leaf)))
    if combine != "add":
        scores = elementwise(b, lambda x: op("select", op("isnan", x), 0, x), value.dtype, scores)
    elif node.attributes["aggregate_function"] == 0:
        scores = elementwise(b, lambda x: x / forest.roots.size.constant, value.dtype, scores)
    if transform:
        scores = softmax(b, scores, 1) if transform == "softmax" else activate(b, sigmoid, scores)
    return astype(scores, node[0].dtype)


class _Forest:
    """A child is the number of a node, or the complement of the number of a leaf."""

    def __init__(self, node: Node, value: Tensor, targets: int) -> None:
        self._node, self._value, b = node, value, node.b
        count, leaves = (
            len(node.attributes[name]) for name in ("nodes_featureids", "leaf_targetids")
        )
        modes, features = (
            self._column("nodes_modes", count, len(_OUTCOMES)),
            self._column("nodes_featureids", count, 1 << 31),
        )
        children = np.stack([self._children(side, count, leaves) for side in ("false", "true")], 1)
        _check_acyclic(children)
        needed = int(features.max(initial=-1)) + 1
        message = "the trees read {} features, but X has {}"
        b.require(value.shape[1] >= needed, "ValueError", message, needed, value.shape[1])
        missing = self._column("nodes_missing_value_tracks_true", count, 2) | (modes == _UNEQUAL)
        outcomes = np.column_stack([_OUTCOMES[modes], missing])
        self._next = b.constant(np.take_along_axis(children, outcomes, 1), "children")
        self._members_next = b.constant(children[:, 1], "children")
        self._features = b.constant(features, "features")
        self._splits = b.constant(self._column("nodes_splits", count), "splits", value.dtype)
        self._read_members(modes == _MEMBER)
        roots = self._column("tree_roots", len(node.attributes["tree_roots"]), count)
        self.roots = b.constant(roots, "roots")
        self.targets = b.constant(self._column("leaf_targetids", leaves, targets), "targets")
        self.weights = b.constant(self._column("leaf_weights", leaves), "weights", value.dtype)

    def leaf(self, row: Expr, root: Scalar) -> Expr:
        b = self._node.b
        current = b.variable("node", root)
        with as_long_as(b, op("ge", current, 0)):
            at = place(b, current)
            x = b.hold(self._value.at(row, place(b, self._features.at(at))), "feature")
            split = self._splits.at(at)
            side = cast(op("ge", x, split), DType.INT64) + cast(op("gt", x, split), DType.INT64)
            b.assign(current, self._next.at(at, place(b, op("select", op("isnan", x), 3, side))))
            if self._members.size.constant:
                with b.loop("member", *(place(b, self._spans.at(at, k)) for k in (0, 1))) as k:
                    is_member = op("eq", x, self._members.at(k))
                    b.assign(current, op("select", is_member, self._members_next.at(at), current))
        return place(b, -1 - current)

    def _read_members(self, has_set: Array) -> None:
        """The sets lie one after another, and each ends with a NaN."""
        b = self._node.b
        members = np.ravel(self._node.attributes.get("membership_values", [])).astype(np.float64)
        ends = np.flatnonzero(np.isnan(members))
        if len(ends) != has_set.sum():
            raise CompileError("membership_values must hold a set for each node that tests one")
        spans = np.zeros((len(has_set), 2), np.int64)
        spans[has_set] = np.column_stack([np.append(0, ends + 1)[:-1], ends])
        self._members = b.constant(members, "members", self._value.dtype)
        self._spans = b.constant(spans, "spans")

    def _children(self, side: str, count: int, leaves: int) -> Array:
        is_leaf = self._column(f"nodes_{side}leafs", count, 2) != 0
        numbers = self._column(f"nodes_{side}nodeids", count, np.where(is_leaf, leaves, count))
        return np.where(is_leaf, ~numbers, numbers)

    def _column(self, name: str, length: int, stop: int | Array | None = None) -> Array:
        """An attribute of so many numbers. With `stop`, they are integers from 0 to below it."""
        column = np.ravel(self._node.attributes.get(name, np.zeros(length)))
        if len(column) != length or (stop is not None and np.any((column < 0) | (column >= stop))):
            raise CompileError(
                f"its attribute {name!r} has a wrong length, or a number out of range"
            )
        return column if stop is None else column.astype(np.int64)


def _check_acyclic(children: Array) -> None:
    inner = np.arange(len(children))
    while len(inner):
        reached = np.unique(children[inner])
        if len(reached := reached[reached >= 0]) == len(inner):
            raise CompileError("its trees have a cycle")
        inner = reached
