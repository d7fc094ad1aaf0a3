"""A region of maps as a list of whole-array statements.

A map's iterations are independent, so it can be distributed over the statements in it, once each
container that is private to an iteration has an axis for the map.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeAlias

from attrs import evolve, frozen

from docc.errors import Location
from docc.ir import (
    Allocate,
    Block,
    Body,
    Container,
    DType,
    For,
    Map,
    Memlet,
    Node,
    Op,
    Scalar,
    cast,
    op,
)
from docc.ir.scalars import memlets, transform
from docc.ir.sdfg import dense_strides
from docc.ir.traversal import map_symbolic
from docc.symbolic import ONE, Expr, symbol
from docc_sdk.transforms.editing import Refused

#: Indices that run from 0, with their extents.
Axes: TypeAlias = tuple[tuple[str, Expr], ...]
#: Stands for the result of a statement's reduction. No container can have this name.
TOTAL = Memlet("<total>", (), DType.FLOAT32)
TILE_TYPES = (DType.FLOAT32, DType.BFLOAT16)

_OBSTACLES = {
    "Guard": "it has a check that could not be proved",
    "Define": "it takes an index or a condition from data",
    "If": "it has a branch",
    "While": "it has a while loop",
}


@frozen
class Total:
    """The `term` combined over some axes, with ``add``, ``max`` or ``min``."""

    operator: str
    axes: Axes
    term: Scalar


@frozen
class Statement:
    """``target = value`` for all values of the axes. All is read before anything is written."""

    axes: Axes
    target: Memlet
    value: Scalar
    total: Total | None
    location: Location | None

    @cached_property
    def reads(self) -> list[Memlet]:
        parts = [self.value, *([self.total.term] if self.total else [])]
        return [each for part in parts for each in memlets(part) if each != TOTAL]


class Region:
    """Raises Refused if the nodes are not maps around assignments of floats."""

    def __init__(self, body: Body, containers: Mapping[str, Container]) -> None:
        self.containers = dict(containers)
        #: The arrays that exist only while the region runs.
        self.private: set[str] = set()
        self._leading: dict[str, tuple[Expr, ...]] = {}
        self.statements = list(self._body(body, (), {}))

    def scratch(self, name: str, dtype: DType, shape: tuple[Expr, ...]) -> Container:
        self.private.add(name)
        self.containers[name] = Container(name, dtype, "array", shape, dense_strides(shape))
        return self.containers[name]

    def _body(self, body: Body, axes: Axes, shifts: dict[str, Expr]) -> Iterator[Statement]:
        for node in body:
            if isinstance(node, Map):
                extent = (node.stop - node.start).subs(shifts)
                if extent.symbols & dict(axes).keys():
                    raise Refused(f"the length of loop `{node.variable}` depends on another loop")
                index = node.start.subs(shifts) + (0 if extent is ONE else symbol(node.variable))
                inner = axes if extent is ONE else (*axes, (node.variable, extent))
                yield from self._body(node.body, inner, {**shifts, node.variable: index})
            elif isinstance(node, Allocate):
                self._allocate(self.containers[node.container], axes, shifts)
            elif isinstance(node, Block):
                yield from self._block(node, axes, shifts)
            else:
                raise Refused(_obstacle(node))

    def _allocate(self, old: Container, axes: Axes, shifts: dict[str, Expr]) -> None:
        shape = tuple(extent.subs(shifts) for extent in old.shape)
        if old.kind == "handle" or any(each.symbols & dict(axes).keys() for each in shape):
            raise Refused(f"the size of `{old.name}` changes from one iteration to the next")
        self._leading[old.name] = tuple(symbol(name) for name, _ in axes)
        if axes or old.kind == "scalar":
            self.scratch(old.name, old.dtype, (*(extent for _, extent in axes), *shape))
        self.private.add(old.name)

    def _block(self, node: Block, axes: Axes, shifts: dict[str, Expr]) -> Iterator[Statement]:
        def expanded(part: Scalar) -> Scalar:
            if isinstance(part, Memlet) and self._leading.get(part.container):
                return evolve(part, subscripts=self._leading[part.container] + part.subscripts)
            return part

        target, value = (
            transform(map_symbolic(each, lambda part: part.subs(shifts)), expanded)
            for each in (node.target, node.value)
        )
        assert isinstance(target, Memlet)
        if target.dtype not in TILE_TYPES:
            kind = f"`{target.container}` is {target.dtype}"
            raise Refused(f"{kind}, and tiles hold only float32 and bfloat16")
        used = [name for each in target.subscripts for name in each.symbols & dict(axes).keys()]
        if len(set(used)) < len(used) or not all(_is_line(s, axes) for s in target.subscripts):
            raise Refused(f"the elements of `{target.container}` that it writes are not a box")
        kept = tuple(each for each in axes if each[0] in used)
        reduced = tuple(each for each in axes if each[0] not in used)
        if not reduced:
            yield Statement(kept, target, value, None, node.location)
            return
        operator, term = _update(target, value)
        if not kept and len(reduced) > 1:  # First along the last axis, so that tiles are full.
            names, shape = zip(*reduced[:-1], strict=True)
            array = self.scratch(f"<part {len(self.containers)}>", DType.FLOAT32, shape)
            part = array[tuple(map(symbol, names))]
            first = Total(operator, reduced[-1:], term)
            yield Statement(reduced[:-1], part, TOTAL, first, node.location)
            reduced, term = reduced[:-1], part
        result = cast(op(operator, cast(target, DType.FLOAT32), TOTAL), target.dtype)
        yield Statement(kept, target, result, Total(operator, reduced, term), node.location)


def _obstacle(node: Node) -> str:
    if isinstance(node, For):
        return f"tenstorrent.offload_tiles has not taken loop `{node.variable}`"
    kind = type(node).__name__
    return _OBSTACLES.get(kind, f"it holds a {kind.lower()}")


def _is_line(subscript: Expr, axes: Axes) -> bool:
    """Whether a subscript is fixed, or moves in equal steps with one axis."""
    moving = sorted(subscript.symbols & dict(axes).keys())
    return not moving or (len(moving) == 1 and subscript.coefficient(moving[0]) is not None)


def _update(target: Memlet, value: Scalar) -> tuple[str, Scalar]:
    """The operator and the term of ``target = operator(target, term)``."""
    if isinstance(value, Op) and value.name in ("add", "sub", "max", "min"):
        first, second = value.args
        if second == target and value.name != "sub":
            first, second = second, first
        if first == target and all(m.container != target.container for m in memlets(second)):
            return ("add", -second) if value.name == "sub" else (value.name, second)
    raise Refused(f"`{target.container}` is not a plain sum, maximum or minimum")
