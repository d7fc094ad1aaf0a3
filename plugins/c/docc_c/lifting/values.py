"""What expressions evaluate to while they are lifted."""

from __future__ import annotations

from typing import Literal, TypeAlias

from attrs import define, evolve, frozen

from docc.errors import CompileError
from docc.ir import DType, Memlet, Scalar
from docc.symbolic import ZERO, Cond, Expr, total
from docc_c.syntax.tree import Member, Type, Variable


class Unliftable(CompileError):
    """Some C has no counterpart in an SDFG, or none that is known to mean the same."""


@frozen
class Number:
    """A number as a tasklet computes it. An integer also has a symbolic form.

    If the `needs` hold, `exact` is the integer, or with `wraps` equal to it modulo its type's
    range. The form may have stand-ins for parts that come from data.
    """

    scalar: Scalar
    exact: Expr = ZERO
    needs: tuple[Cond, ...] = ()
    wraps: bool = False

    @property
    def dtype(self) -> DType:
        return self.scalar.dtype

    @property
    def symbols(self) -> frozenset[str]:
        """Those of the symbolic form and of its needs."""
        return self.exact.symbols.union(*(need.symbols for need in self.needs))


@frozen
class Cell:
    """The scalar container in which a variable is at present."""

    memlet: Memlet


@define(eq=False)
class Base:
    """Memory that is reached through one address, which does not change in a region.

    kind      the address is
    object    that of `variable`
    pointer   the value of `variable` on entry
    loaded    what `source` holds on entry
    rows      one for each element of the table that starts at `source`, `pitch` bytes apart
    local     not known, for the region has the memory to itself
    """

    kind: Literal["object", "pointer", "loaded", "rows", "local"]
    name: str
    variable: Variable | None = None
    source: Place | None = None
    pitch: Expr = ZERO
    #: The size of an object in bytes.
    size: Expr | None = None


@frozen
class Index:
    """So many steps of `stride` bytes. The stride from one row of a table to the next is 0."""

    index: Expr
    stride: Expr
    extent: Expr | None = None


@frozen
class Place:
    """An object in memory. As a value, it is a pointer to that object."""

    base: Base
    path: tuple[Index | Member, ...]
    type: Type

    @property
    def offset(self) -> Expr:
        """In bytes, from the base or from the start of a row."""
        return total(s.index * s.stride if isinstance(s, Index) else s.offset for s in self.path)

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(step for step in self.path if isinstance(step, Index))

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset[str]().union(*(step.index.symbols for step in self.indices))

    @property
    def pattern(self) -> tuple[object, ...]:
        """What the places share that are elements of one array."""
        return self.base, *(s.stride if isinstance(s, Index) else s.name for s in self.path)

    @property
    def position(self) -> Expr:
        """The index that pointer arithmetic changes."""
        return self.path[-1].index if self.path and isinstance(self.path[-1], Index) else ZERO

    def at(self, position: Expr) -> Place:
        if position is self.position:
            return self
        if not (self.path and isinstance(self.path[-1], Index)):
            raise Unliftable("a pointer moves away from a variable or member that is no array")
        return evolve(self, path=(*self.path[:-1], evolve(self.path[-1], index=position)))


@frozen
class Either:
    """One of two pointers."""

    condition: Cond
    then: Place | Either
    otherwise: Place | Either


@frozen
class Struct:
    """A struct as a value, by the place that holds it."""

    place: Place


Pointer: TypeAlias = Place | Either
Value: TypeAlias = Number | Place | Either | Struct
