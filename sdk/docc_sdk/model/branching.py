"""Branches and loops over tensors, whose shapes may be known only when they run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from docc.builder import Scope
from docc.errors import CompileError
from docc.ir import (
    Break,
    Define,
    DType,
    For,
    If,
    Memlet,
    Node,
    While,
    const,
    dense_strides,
    symbolic,
)
from docc.symbolic import ONE, TRUE, ZERO, Cond, Expr, equal, symbol, total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Tensor, narrow, pick, view
from docc_sdk.tensor.descriptors import ArrayVariable, Descriptor
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index, Shape

#: None stands for an extent that varies.
_Extents = tuple[Expr | None, ...]


class Unlike(CompileError):
    """Tensors that would have to share a variable differ in type or rank."""


class Step(NamedTuple):
    """What one iteration gives."""

    carried: Sequence[Tensor]
    #: Each is stacked along a new first axis.
    collected: Sequence[Tensor] = ()
    goes_on: Cond = TRUE


def choose(
    b: ModelBuilder,
    condition: Cond,
    then: Callable[[], Sequence[Tensor] | None],
    otherwise: Callable[[], Sequence[Tensor] | None],
) -> list[Tensor]:
    """The tensors that one of two branches builds. One of the two may fail, and gives None."""
    since, prologue, scopes = b.clock, Scope(), []
    arrivals: list[tuple[Scope, Sequence[Tensor]]] = []
    for holds, build in ((condition, then), (~condition, otherwise)):
        with b.scope(holds) as scope:
            if (values := build()) is not None:
                arrivals.append((scope, values))
        scopes.append(scope)
    first, last = arrivals[0][1], arrivals[-1][1]
    variables = []
    for ours, theirs in zip(first, last, strict=True):
        _check_alike(ours, theirs, "the branches give")
        pairs = zip(_older(b, ours.shape, since), theirs.shape, strict=True)
        extents = tuple(n if n is other else None for n, other in pairs)
        variables.append(_Variable(b, "chosen", ours.dtype, extents, prologue))
    for scope, values in arrivals:
        with b.reopen(scope):
            for variable, value in zip(variables, values, strict=True):
                variable.store(value)
    b.extend([*prologue.nodes, If(condition, *(tuple(each.nodes) for each in scopes))])
    return [variable.load() for variable in variables]


def iterate(
    b: ModelBuilder,
    count: Expr | None,
    initial: Sequence[Tensor],
    body: Callable[[Expr, list[Tensor]], Step],
    starts: Cond = TRUE,
) -> tuple[list[Tensor], list[Tensor]]:
    """The carried tensors after a loop, and the stacks of those that it collects.

    If it `starts`, it runs `count` times, which is not negative, or until a step does not go on.
    `body` takes the number of the iteration and the carried tensors, and may be built many times.
    """
    shapes: list[_Extents] = [value.shape for value in initial]
    while True:
        prologue, index = Scope(), symbol(b.fresh("step"))
        since = b.births[str(index)]
        variables = [
            _Variable(b, "carried", value.dtype, extents, prologue)
            for value, extents in zip(initial, shapes, strict=True)
        ]
        with b.scope(starts, TRUE if count is None else index < count) as scope:
            b.bound(index, (0, LARGEST_EXTENT))
            step = body(index, [variable.load() for variable in variables])
            found = [_kept(b, *each) for each in zip(shapes, initial, step.carried, strict=True)]
        if found == shapes:
            break
        shapes = found
    if count is not None and count.is_constant and count.constant > LARGEST_EXTENT:
        count = None
    exact = count if starts is TRUE and step.goes_on is TRUE else None
    with b.reopen(prologue):
        for variable, value in zip(variables, initial, strict=True):
            variable.store(value)
        done = b.variable("steps", const(0, DType.INT64))
    stacks = [_Stack(b, each, since, exact, prologue) for each in step.collected]
    with b.reopen(scope):
        for stack, value in zip(stacks, step.collected, strict=True):
            stack.push(index, value)
        # A new value may read any of the old ones.
        copies = [b.copy(each, "next", range(each.ndim)) for each in step.carried]
        for variable, value in zip(variables, copies, strict=True):
            variable.store(value, is_new=True)
        if exact is None:
            b.assign(done, symbolic(index + 1))
        if step.goes_on is not TRUE:
            b.append(If(~step.goes_on, (Break(),)))
    loop = _loop(b, index, count, done, scope.nodes)
    b.extend([*prologue.nodes, loop if starts is TRUE else If(starts, (loop,))])
    steps = b.named(done, "steps", (0, LARGEST_EXTENT)) if exact is None else exact
    return [variable.load() for variable in variables], [each.result(steps) for each in stacks]


def _loop(
    b: ModelBuilder, index: Expr, count: Expr | None, done: Memlet, nodes: Sequence[Node]
) -> Node:
    if count is None:
        return While((Define(str(index), done), *nodes), location=b.location)
    return For(str(index), ZERO, count, tuple(nodes), location=b.location)


class _Variable:
    """A tensor in C order: an array if its shape is settled, and else a handle."""

    def __init__(
        self, b: ModelBuilder, name: str, dtype: DType, extents: _Extents, prologue: Scope
    ) -> None:
        self._b, self._name, self._array = b, name, None
        settled = [extent for extent in extents if extent is not None]
        if len(settled) == len(extents):
            with b.reopen(prologue):
                self._array = b.allocate(settled, dtype, name)
        self._handle, self._views = ArrayVariable(b, name, prologue), frozenset[str]()
        steps, order = (None,) * len(extents), tuple(range(len(extents)))
        self._descriptor = Descriptor(dtype, extents, steps, order, True, False, frozenset())

    def store(self, value: Tensor, *, is_new: bool = False) -> None:
        """With `is_new`, it is a whole array in C order that nothing else will use."""
        if self._array:
            self._b.fill(self._array, value)
        else:
            own = value if is_new else self._b.copy(value, self._name, range(value.ndim))
            self._handle.store(self._descriptor, own)

    def load(self) -> Tensor:
        if self._array:
            return self._array
        value = self._handle.load(self._descriptor, self._views)
        assert value.container is not None
        self._views |= {value.container.name}
        return value


class _Stack:
    """One tensor from each iteration. If their number or shape is open, it grows by doubling."""

    def __init__(
        self, b: ModelBuilder, like: Tensor, since: int, count: Expr | None, prologue: Scope
    ) -> None:
        self._b, self._extents, self._array = b, _older(b, like.shape, since), None
        with b.reopen(prologue):
            if count is not None and None not in self._extents:
                self._array = b.allocate((count, *like.shape), like.dtype, "stacked")
                return
            self._cells = {
                axis: b.variable("stacked_extent", const(0, DType.INT64))
                for axis, extent in enumerate(self._extents)
                if extent is None
            }
            self._buffer = _Variable(b, "stacked", like.dtype, (None,), prologue)
            self._buffer.store(b.allocate([ONE], like.dtype, "stacked"), is_new=True)

    def push(self, index: Expr, value: Tensor) -> None:
        b = self._b
        if self._array:
            b.fill(pick(self._array, 0, index), value)
            return
        for axis, cell in self._cells.items():
            before, now = b.named(cell, "extent", (0, LARGEST_EXTENT)), value.shape[axis]
            message = f"a loop's output changes its extent from {{}} to {{}} along axis {axis}"
            b.guard(equal(index, 0) | equal(before, now), "ValueError", message, before, now)
            b.assign(cell, symbolic(now))
        old, used = self._buffer.load(), index * value.size
        with b.when(old.shape[0] < used + value.size):
            larger = b.allocate([2 * (used + value.size)], value.dtype, "stacked")
            b.fill(narrow(larger, 0, ZERO, used), narrow(old, 0, ZERO, used))
            self._buffer.store(larger, is_new=True)
        b.fill(_shaped(self._buffer.load(), used, value.shape), value)

    def result(self, count: Expr) -> Tensor:
        b = self._b
        if self._array:
            return self._array
        shape = tuple(
            b.named(self._cells[axis], "extent", (0, LARGEST_EXTENT)) if extent is None else extent
            for axis, extent in enumerate(self._extents)
        )
        return b.copy(_shaped(self._buffer.load(), ZERO, (count, *shape)), "stacked")


def _shaped(flat: Tensor, start: Expr, shape: Shape) -> Tensor:
    steps = dense_strides(shape)

    def place(index: Index) -> list[Expr]:
        return [start + total(i * step for i, step in zip(index, steps, strict=True))]

    return view(flat, shape, place, range(len(shape)))


def _older(b: ModelBuilder, shape: Shape, since: int) -> _Extents:
    return tuple(n if all(b.predates(name, since) for name in n.symbols) else None for n in shape)


def _kept(b: ModelBuilder, extents: _Extents, before: Tensor, after: Tensor) -> _Extents:
    _check_alike(before, after, "before and after an iteration, a carried value is")
    pairs = zip(extents, after.shape, strict=True)
    return tuple(n if n is not None and b.facts.proves(equal(n, new)) else None for n, new in pairs)


def _check_alike(first: Tensor, second: Tensor, subject: str) -> None:
    if first.dtype is not second.dtype or first.ndim != second.ndim:
        kinds = (f"{each.dtype.value} of rank {each.ndim}" for each in (first, second))
        raise Unlike(f"{subject} {' and '.join(kinds)}")
