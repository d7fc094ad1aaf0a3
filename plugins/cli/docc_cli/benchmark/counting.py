"""Count what an SDFG does for given arguments, without running it.

A loop whose iterations all do the same is counted once and multiplied. Any other, such as the
outer loop of a triangle, is counted for all values of its variable at once, in NumPy arrays.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from docc.analysis import combined
from docc.ir import (
    SDFG,
    ArrayResult,
    Body,
    Break,
    Continue,
    Define,
    For,
    If,
    Node,
    Op,
    Return,
    Scalar,
    While,
)
from docc.ir.scalars import fold, memlets
from docc.ir.sdfg import may_overlap
from docc.ir.traversal import memlets_written, values_read, walk
from docc_cli.benchmark.integers import Values, holds, scalar_value, value_of
from docc_cli.benchmark.records import Work

__all__ = ["count_work"]

#: Operations by precision; elements of an argument that are read, written, or written before its
#: first read; and the bytes of new results.
_Key = tuple[Literal["flops", "read", "written", "filled", "returned"], str]
#: A count is infinite where it is unknown.
_Counts = dict[_Key, Any]

#: These compare, choose, convert or copy.
_NOT_ARITHMETIC = (
    "neg sign min max fmin fmax keep_min keep_max copysign eq ne lt le gt ge isnan isinf isfinite "
    "signbit real imag complex floor ceil trunc rint nextafter select cast"
)
_REAL_OPERATIONS_OF_COMPLEX = {"mul": 6, "div": 11, "abs": 4}
#: How many iterations are looked at in one go, and in all.
_BATCH, _LIMIT = 1 << 18, 1 << 28


def count_work(sdfg: SDFG, arguments: Sequence[Any]) -> Work:
    """The work of a call of an SDFG that has no library nodes."""
    given = dict(zip(sdfg.parameters, arguments, strict=True))
    arrays = {
        name: value
        for name, value in given.items()
        if name in sdfg.containers and sdfg.containers[name].kind == "array"
    }
    counter = _Counter(sdfg, list(arrays))
    with np.errstate(all="ignore"):
        counts = counter.body(sdfg.body, _entry_values(sdfg, given))

    moved = _finite(counts.get(("returned", ""), 0))
    for name, array in arrays.items():
        fresh = max(array.size - _finite(counts.get(("filled", name), 0)), 0)
        read, written = counts.get(("read", name), 0), counts.get(("written", name), 0)
        moved += int(min(read, fresh) + min(written, array.size)) * array.itemsize
    flops = {name: counts.get(("flops", name), 0) for name in ("float32", "float64")}
    if not all(map(math.isfinite, flops.values())):
        return Work(None, moved, note=counter.unknown)
    return Work({name: int(n) for name, n in flops.items()}, moved, counter.at_least)


class _Counter:
    def __init__(self, sdfg: SDFG, arrays: Sequence[str]) -> None:
        #: Why the operations are unknown, if they are.
        self.unknown = ""
        self.at_least = False
        self._budget = _LIMIT
        self._read: set[str] = set()
        #: The arguments whose memory each container is, or may be.
        self._roots = {
            name: [name]
            if name in arrays
            else [each for each in arrays if may_overlap(sdfg.containers, name, each)]
            for name in sdfg.containers
        }
        self._containers = sdfg.containers

    def body(self, body: Body, values: Values) -> _Counts:
        values = dict(values)
        counts: _Counts = {}
        for position, node in enumerate(body):
            jumps = combined([node]).jumps
            if isinstance(node, If):
                rest = body[position + 1 :] if jumps else ()
                _add(counts, self._branch(node, rest, values))
            elif isinstance(node, For | While):
                _add(counts, self._loop(node, values))
                if jumps:  # It may return, and then what follows is not run.
                    self.at_least |= _has_flops(self._unbounded(body[position + 1 :]))
            else:
                _add(counts, self._statement(node, values))
            if jumps:
                break
            if isinstance(node, Define):
                with suppress(KeyError):
                    values[node.symbol] = np.asarray(scalar_value(node.value, values), np.int64)
        return counts

    def _statement(self, node: Node, values: Values) -> _Counts:
        counts: _Counts = {}
        for value in values_read(node):
            _add(counts, _operations(value))
            for memlet in memlets(value):
                self._read.update(roots := self._roots[memlet.container])
                _add(counts, {("read", root): 1 for root in roots})
        for memlet in memlets_written(node):
            roots = self._roots[memlet.container]
            _add(counts, {("written", root): 1 for root in roots})
            _add(counts, {("filled", root): 1 for root in roots if root not in self._read})
        for result in set(node.results) if isinstance(node, Return) else ():
            if isinstance(result, ArrayResult) and not self._roots[result.container]:
                with suppress(KeyError):
                    size = math.prod(value_of(extent, values) for extent in result.shape)
                    itemsize = self._containers[result.container].dtype.itemsize
                    _add(counts, {("returned", ""): size * itemsize})
        return counts

    def _branch(self, node: If, rest: Body, values: Values) -> _Counts:
        try:
            taken = holds(node.condition, values)
        except KeyError:
            taken = None
        if taken is not None and (np.all(taken) or not np.any(taken)):
            return self.body((node.then if np.all(taken) else node.otherwise) + rest, values)
        then, otherwise = (self.body(each + rest, values) for each in (node.then, node.otherwise))
        counts: _Counts = {}
        for key in then | otherwise:
            first, second = then.get(key, 0), otherwise.get(key, 0)
            if taken is not None:
                counts[key] = np.where(taken, first, second)
            elif key[0] == "flops":
                unbounded = np.isinf(first) | np.isinf(second)
                counts[key] = np.where(unbounded, np.inf, np.minimum(first, second))
                self.at_least |= bool(np.any(first != second))
            else:
                counts[key] = np.minimum(first, second)
        return counts

    def _loop(self, node: For | While, values: Values) -> _Counts:
        if isinstance(node, While):
            return self._give_up(node, "this `while` loop ends on a value that the call computes")
        if combined(node.body).jumps - {Continue}:
            jump = "break" if Break in combined(node.body).jumps else "return"
            return self._give_up(node, f"a `{jump}` may end this loop early")
        try:
            start = value_of(node.start, values)
            trips = np.maximum(value_of(node.stop, values) - start, 0)
        except KeyError:
            return self._give_up(node, "the trip count of this loop depends on data")
        if not np.any(trips):
            return {}
        if node.variable not in _steering(node.body):
            once = self.body(node.body, values)
            return {key: np.where(trips > 0, n * np.float64(trips), 0) for key, n in once.items()}

        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        ends = np.cumsum(np.broadcast_to(trips, shape))
        if (total := int(ends[-1])) > self._budget:
            return self._give_up(node, "this loop has too many unlike iterations to count")
        self._budget -= total
        offsets = np.ravel(start + trips) - ends
        counts: _Counts = {}
        for first in range(0, total, _BATCH):
            numbers = np.arange(first, min(first + _BATCH, total))
            outer = np.searchsorted(ends, numbers, side="right")
            inner = {name: each[outer] if np.ndim(each) else each for name, each in values.items()}
            inner[node.variable] = numbers + offsets[outer]
            for key, each in self.body(node.body, inner).items():
                sums = np.bincount(outer, np.broadcast_to(each, outer.shape), len(ends))
                _add(counts, {key: sums.reshape(shape)})
        return counts

    def _give_up(self, loop: For | While, reason: str) -> _Counts:
        counts = self._unbounded(loop.body)
        if _has_flops(counts) and not self.unknown:
            at = loop.location
            self.unknown = f"{at.file}:{at.line}: {reason}" if at else reason
        return counts

    def _unbounded(self, body: Body) -> _Counts:
        keys = (key for node in walk(body) for key in self._statement(node, {}))
        return dict.fromkeys(keys, math.inf)


def _has_flops(keys: Iterable[_Key]) -> bool:
    return any(kind == "flops" for kind, _ in keys)


def _finite(count: Any) -> int:
    return int(count) if math.isfinite(count) else 0


def _add(counts: _Counts, more: _Counts) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count


def _operations(value: Scalar) -> _Counts:
    """The floating-point operations of a tasklet, in which equal parts are computed once."""
    parts: set[Scalar] = set()
    fold(value, lambda part, _: parts.add(part))
    counts: _Counts = {}
    for part in parts:
        if isinstance(part, Op) and part.name not in _NOT_ARITHMETIC.split():
            dtype = part.args[0].dtype
            key: _Key = ("flops", "float64" if dtype.real.bits == 64 else "float32")
            if dtype.is_complex:
                _add(counts, {key: _REAL_OPERATIONS_OF_COMPLEX.get(part.name, 2)})
            elif dtype.is_float and part.name != "abs":
                _add(counts, {key: 1})
    return counts


def _steering(body: Body) -> set[str]:
    """The symbols that the bounds and the branches in a body depend on."""
    names: set[str] = set()
    for node in reversed(list(walk(body))):
        if isinstance(node, For):
            names |= node.start.symbols | node.stop.symbols
        elif isinstance(node, If):
            names |= node.condition.symbols
        elif isinstance(node, Define) and node.symbol in names:
            uses = combined([node])
            if not any(memlet.subscripts for memlet in memlets(node.value)):
                names |= uses.symbols
    return names


def _entry_values(sdfg: SDFG, given: Values) -> Values:
    """The symbols, and the scalar arguments that keep their values."""
    values: dict[str, Any] = {}
    written = combined(sdfg.body).writes
    for name, value in given.items():
        container = sdfg.containers.get(name)
        if container is None:
            values[name] = int(value)
        elif container.kind == "array":
            strides = (stride // value.itemsize for stride in value.strides)
            for size, number in (
                *zip(container.shape, value.shape, strict=False),
                *zip(container.strides, strides, strict=False),
            ):
                if size.name:
                    values.setdefault(size.name, number)
        elif name not in written:
            values[name] = np.asarray(value, container.dtype.value)
    return values
