"""The builder of models: graphs of values that never change, most of whose data is constant."""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from docc.analysis import combined, effects
from docc.analysis.cost import scalar_cost
from docc.analysis.effects import names_used
from docc.builder import Scope
from docc.errors import CompileError, Location
from docc.ir import (
    SDFG,
    ArrayResult,
    Body,
    Constant,
    Container,
    DType,
    Node,
    Op,
    Return,
    Scalar,
    ScalarResult,
    View,
    cast,
    const,
    dense_strides,
    op,
    symbolic,
)
from docc.ir.scalars import memlets, transform
from docc.ir.traversal import declared, map_symbolic
from docc.symbolic import ONE, ZERO, Cond, Expr, ExprLike, equal, expr, symbol, total
from docc_sdk.model.evaluation import Array, Evaluator, Unknown, as_symbolic
from docc_sdk.tensor import ArrayBuilder, Tensor, splat, view, whole
from docc_sdk.tensor.values import Index
from docc_sdk.tensor.views import addressing

#: Integer tensors of up to so many elements may be shapes, and are kept as symbolic values.
SHAPE_SIZE = 16
#: A lazy value is stored if an element costs more additions than this, with one use or several.
_DEAREST_ONCE, _DEAREST_AGAIN = 400, 12
#: A folded constant may have so many elements, or four times as many as what it is made from.
_FREE_ELEMENTS = 1 << 12
_LONGEST_NAME = 40


class NeedsValue(CompileError):
    """The code depends on the values of a tensor, such as the axes of a sum, that are not constant.

    A front end may build again with constants for `inputs`, the arguments that it is made from.
    """

    inputs: frozenset[str] = frozenset()


class ModelBuilder(ArrayBuilder):
    """A front end passes each operator's result through `settle`, and ends with `outputs`.

    No tensor that an operator has been given is ever written, so values can stay lazy for long.
    """

    def __init__(self, name: str, location: Location | None = None) -> None:
        super().__init__(name, location, general=True)
        self._arrays: dict[str, Array] = {}
        self._aliases: defaultdict[str, set[str]] = defaultdict(set)
        #: The body in which each lazy value was settled.
        self._homes: WeakKeyDictionary[Tensor, Scope] = WeakKeyDictionary()

    # Inputs and constants.

    def dimension(self, name: str, sample: int) -> Expr:
        """An extent that calls may vary. What holds for the sample may become an assumption."""
        extent = self.sampled(name, sample)
        self.learn(extent >= 0)
        return extent

    def input(
        self,
        name: str,
        dtype: DType,
        shape: Sequence[ExprLike],
        strides: Sequence[ExprLike] | None = None,
        order: Sequence[int] | None = None,
    ) -> Tensor:
        """The next argument. With `strides`, `order` lists its axes from the slowest."""
        return whole(self.argument(name, dtype, shape, strides), order)

    def constant(self, data: Any, name: str = "constant", dtype: DType | None = None) -> Tensor:
        """An array, which must not change. bfloat16 comes as ml_dtypes' or as uint16."""
        array = np.asarray(data)
        dtype = dtype or DType(array.dtype.name)
        shape = tuple(map(expr, array.shape))
        if dtype is DType.BFLOAT16:
            array = array.view(np.uint16)
        else:
            array = array.astype(dtype.value, copy=False)
        if not array.size:
            return splat(const(0, dtype), shape)
        varying = [n > 1 and step != 0 for n, step in zip(array.shape, array.strides, strict=True)]
        array = array[(*(slice(None) if each else 0 for each in varying), ...)]
        if not array.ndim:
            if dtype is DType.BFLOAT16:
                array = np.asarray(array.astype(np.uint32) << 16).view(np.float32)
            return splat(const(array.item(), dtype), shape)
        # The axes are kept as they lie in memory, so a transposed array is not copied.
        axes = [axis for axis, each in enumerate(varying) if each]
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        array = np.ascontiguousarray(array.transpose(order))
        container = self.embed(name, dtype, array.shape, Constant(array.reshape(-1).view(np.uint8)))
        self._arrays[container.name] = array
        slowest = [axes[axis] for axis in order]
        rest = iter(slowest)
        full = [next(rest) if each else axis for axis, each in enumerate(varying)]
        return view(whole(container), shape, lambda index: [index[a] for a in slowest], full)

    def listed(
        self,
        values: Sequence[Scalar | ExprLike],
        shape: Sequence[int] | None = None,
        dtype: DType = DType.INT64,
    ) -> Tensor:
        """A small tensor of these elements in C order, such as the shape of another."""
        items = [cast(v if isinstance(v, Scalar) else symbolic(expr(v)), dtype) for v in values]
        extents = tuple(map(expr, [len(items)] if shape is None else shape))
        steps = dense_strides(extents)

        def element(index: Index) -> Scalar:
            place = total(i * step for i, step in zip(index, steps, strict=True))
            result = items[-1] if items else const(0, dtype)
            for number, item in enumerate(items[:-1]):
                result = op("select", symbolic(equal(place, number)), item, result)
            return result

        return Tensor(extents, dtype, element, cheap=True)

    # What is known while building.

    def known(self, value: Tensor) -> Array | None:
        """The elements of a tensor that depends on constants alone. They may not be written."""
        if not all(extent.is_constant for extent in value.shape):
            return None
        shape = [extent.constant for extent in value.shape]
        if value.dtype is not DType.BFLOAT16 and not math.prod(shape):
            return np.empty(shape, value.dtype.value)
        with suppress(Unknown):
            return np.broadcast_to(self._evaluated(value, math.inf), shape)
        return None

    def fixed(self, value: Tensor, what: str) -> Array:
        """Like `known`, for a value without which no code can be made; else NeedsValue."""
        if (result := self.known(value)) is not None:
            return result
        error = NeedsValue(f"{what} must be known when the model is compiled", self.location)
        nodes, element = self._probe(value)
        needed = self._reads(nodes, element).union(*(extent.symbols for extent in value.shape))
        needed |= combined([*nodes, Return((ScalarResult(element),))]).symbols
        live = _live(self._all_nodes(), needed, self)[1]
        error.inputs = frozenset(live.intersection(self.arguments))
        raise error

    def symbolic_values(self, value: Tensor) -> list[Expr | Cond] | None:
        """The elements of a small tensor in C order, if they follow from sizes and constants."""
        if not _is_small(value) or value.dtype.is_inexact:
            return None
        with self.scope() as probe, suppress(Unknown):
            found = [self._symbolic(value.at(*index)) for index in _positions(value)]
            return None if probe.nodes else found
        return None

    def integers(self, value: Tensor, name: str = "extent") -> list[Expr]:
        """The elements of an integer tensor of fixed shape in C order, if need be from run time."""
        if not all(extent.is_constant for extent in value.shape):
            raise CompileError("a list of sizes must have a fixed length", self.location)
        if (array := self.known(value)) is not None:
            return [expr(int(each)) for each in array.flat]
        return [self.integer(value.at(*index), name) for index in _positions(value)]

    def integer(self, value: Scalar, name: str = "index") -> Expr:
        with suppress(Unknown):
            if value.dtype is not DType.UINT64:
                found = self._symbolic(cast(value, DType.INT64))
                assert isinstance(found, Expr)
                return found
        return super().integer(value, name)

    def condition(self, value: Scalar) -> Cond:
        with suppress(Unknown):
            found = self._symbolic(cast(value, DType.BOOL))
            assert isinstance(found, Cond)
            return found
        return super().condition(value)

    # Where values live.

    def settle(self, value: Tensor, uses: int = 1) -> Tensor:
        """An operator's result, for so many readers: folded, left lazy, or else stored."""
        if value in self._homes or value.part:
            return value
        nodes, element = self._probe(value)
        if not nodes:  # A long chain of operators would otherwise be a deep chain of calls.
            value.element = partial(_element, element, _axes(value))
        if value.container:
            return value
        reads = self._reads(nodes, element)
        if reads <= self._arrays.keys() and all(extent.is_constant for extent in value.shape):
            sizes = (4 * self._arrays[name].size for name in reads)
            with suppress(Unknown):
                folded = self._evaluated(value, max(_FREE_ELEMENTS, *sizes, 0))
                shape = [extent.constant for extent in value.shape]
                return self.constant(np.broadcast_to(folded, shape), dtype=value.dtype)
        if (found := self.symbolic_values(value)) is not None:
            shape = [extent.constant for extent in value.shape]
            return self.listed([symbolic(each) for each in found], shape, value.dtype)
        self._homes[value] = self.scopes[-1]
        cost = scalar_cost(element) + 4 * len(nodes)
        return (
            self.stored(value) if cost > (_DEAREST_AGAIN if uses > 1 else _DEAREST_ONCE) else value
        )

    def stored(
        self, value: Tensor, name: str = "tmp", order: Sequence[int] | None = None
    ) -> Tensor:
        if value.container or value.part:
            return super().stored(value, name, order)
        return self.keep(value, self.copy(value, name, order))

    def keep(self, value: Tensor, copy: Tensor) -> Tensor:
        """Note that a lazy value has been written to `copy`, where later readers then find it."""
        if not value.container and self._homes.get(value) is self.scopes[-1]:
            for field in attrs.fields(Tensor):
                setattr(value, field.name, getattr(copy, field.name))
        return copy

    def arranged(self, value: Tensor, order: Sequence[int], name: str = "tmp") -> Tensor:
        """A view of the same elements with no gaps, and with its axes in this order in memory."""
        if value.container and _lies_in(value, order):
            return attrs.evolve(value, order=tuple(order))
        array = self.known(value)
        if (
            array is not None
            and array.size > 1
            and 0 not in np.compress(np.greater(array.shape, 1), array.strides)
        ):
            laid = np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))
            return attrs.evolve(self.constant(laid, name), order=tuple(order))
        return self.keep(value, self.copy(value, name, order))

    def fill(self, target: Tensor, value: Tensor) -> None:
        """Write a view, from a tensor of its shape and type that does not read it."""
        with self.nest(target.shape, target.order) as index:
            self.assign(target.memlet(*index), value.element(index))

    def outputs(
        self, values: Sequence[Tensor], orders: Sequence[Sequence[int] | None] | None = None
    ) -> None:
        """Return a list of new arrays that share no memory, by default in C order."""
        results, taken = [], {*self.arguments, *self.embedded}
        bases = {n.container: n.base for n in self.scopes[-1].nodes if isinstance(n, View)}
        for value, given in zip(values, orders or [None] * len(values), strict=True):
            order = range(value.ndim) if given is None else given
            root = value.container.name if value.container else ""
            while root in bases:
                root = bases[root]
            is_own = root and root not in taken and self.containers[root].size is value.size
            if not (is_own and self.containers[root].kind == "array" and _lies_in(value, order)):
                value = self.keep(value, self.copy(value, "output", order))
            assert value.container is not None
            taken |= {root, value.container.name}
            strides = dense_strides(value.shape, order)
            results.append(
                ArrayResult(value.container.name, addressing(value)[0], value.shape, strides)
            )
        self.append(Return(tuple(results), repr(list(range(len(results))))))

    def finish(self, body: Body | None = None) -> SDFG:
        nodes = self.scopes[0].nodes if body is None else body
        return super().finish(_live(nodes, set(self.arguments), self, keeps_errors=True)[0])

    def fresh(self, hint: str) -> str:
        return super().fresh(re.sub(r"\W", "_", hint[-_LONGEST_NAME:], flags=re.ASCII))

    # A model has thousands of containers, so neither of these may go through them all.

    def register(self, container: Container) -> Container:
        for other in container.overlaps:
            self._aliases[other].add(container.name)
        return super().register(container)

    def overlapping(self, name: str) -> frozenset[str]:
        others = self.containers[name].overlaps | self._aliases.get(name, set())
        return frozenset(each for each in (name, *others) if each in self.containers)

    def _probe(self, value: Tensor) -> tuple[list[Node], Scalar]:
        """The statements and the expression for an element whose indices are `_axes`."""
        index = [symbol(name) for name in _axes(value)]
        inside = ((i >= 0) & (i < n) for i, n in zip(index, value.shape, strict=True))
        for name in _axes(value):
            self.births.setdefault(name, 1 << 62)
        with self.scope(*inside) as probe:
            element = value.at(
                *(ZERO if n is ONE else i for i, n in zip(index, value.shape, strict=True))
            )
        return probe.nodes, element

    def _reads(self, nodes: Sequence[Node], element: Scalar) -> set[str]:
        inside = combined(nodes)
        return {*inside.reads, *(each.container for each in memlets(element))} - inside.declares

    def _evaluated(self, value: Tensor, most: float) -> Array:
        nodes, element = self._probe(value)
        if not self._reads(nodes, element) <= self._arrays.keys():
            raise Unknown
        extents = {name: n.constant for name, n in zip(_axes(value), value.shape, strict=True)}
        used = combined([*nodes, Return((ScalarResult(element),))]).symbols
        if math.prod(n for name, n in extents.items() if name in used) > most:
            raise Unknown
        statements = [node for node in nodes if declared(node) not in self.containers]
        return Evaluator(self._arrays, extents).run(statements, element)

    def _symbolic(self, value: Scalar) -> Expr | Cond:
        return as_symbolic(value, self._arrays, self.facts.proves, self.fits)

    def _all_nodes(self) -> list[Node]:
        return [node for scope in self.scopes for node in scope.nodes]


def _axes(value: Tensor) -> list[str]:
    return [f"axis{axis}'" for axis in range(value.ndim)]


def _element(general: Scalar, axes: Sequence[str], index: Index) -> Scalar:
    def decided(part: Scalar) -> Scalar:
        return op("select", *part.args) if isinstance(part, Op) and part.name == "select" else part

    values = dict(zip(axes, index, strict=True))
    return transform(map_symbolic(general, lambda each: each.subs(values)), decided)


def _is_small(value: Tensor) -> bool:
    return all(n.is_constant for n in value.shape) and value.size.constant <= SHAPE_SIZE


def _positions(value: Tensor) -> Iterator[tuple[int, ...]]:
    return itertools.product(*(range(extent.constant) for extent in value.shape))


def _lies_in(value: Tensor, order: Sequence[int]) -> bool:
    """Whether a view has no gaps and this order of axes, whatever the sizes turn out to be."""
    assert value.container is not None
    index = [symbol(name) for name in _axes(value)]
    index = [ZERO if n is ONE else i for i, n in zip(index, value.shape, strict=True)]
    steps = dense_strides(value.shape, order)
    wanted = total(i * step for i, step in zip(index, steps, strict=True))
    rest = value.container.offset(value.memlet(*index).subscripts) - wanted
    return rest.symbols.isdisjoint(_axes(value))


def _live(
    nodes: Sequence[Node], needed: set[str], b: ModelBuilder, *, keeps_errors: bool = False
) -> tuple[Body, set[str]]:
    """The nodes that some names depend on, and all the names that those nodes use."""
    kept = []
    for node in reversed(nodes):
        own = effects(node)
        written = (other for name in own.writes for other in b.overlapping(name))
        is_seen = keeps_errors and (own.may_raise or own.jumps)
        if is_seen or declared(node) in needed or not needed.isdisjoint(written):
            kept.append(node)
            needed |= names_used(own, b.containers)
    return tuple(reversed(kept)), needed
