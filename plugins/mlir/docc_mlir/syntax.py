"""A function as plain Python objects, with what the translation needs to know about uses."""

from __future__ import annotations

import linecache
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any

from attrs import define, field, frozen

from docc.errors import CompileError, Location
from docc.ir import DType
from docc.symbolic import Expr, symbol

#: An error shows its line of source unless it is longer, as one that holds weights is.
_LONGEST_SHOWN = 400


@frozen
class Type:
    """A scalar, or with a shape a tensor. Signless integers are signed, and i1 is bool."""

    dtype: DType
    shape: tuple[int | None, ...] | None = None
    is_index: bool = False


@frozen
class AffineMap:
    """Expressions in the symbols that `dimension` gives. MLIR's symbols follow its dimensions."""

    inputs: int
    results: tuple[Expr, ...]

    def __call__(self, *values: Expr) -> tuple[Expr, ...]:
        given = {str(dimension(number)): value for number, value in enumerate(values)}
        return tuple(result.subs(given) for result in self.results)

    @property
    def plain(self) -> list[int | None]:
        """For each result that is one of the inputs, its number."""
        return [int(result.name[1:]) if result.name else None for result in self.results]

    def used(self, axis: int | None = None) -> list[int]:
        """The inputs that occur in one result, or in any."""
        results = self.results if axis is None else [self.results[axis]]
        return sorted({int(name[1:]) for result in results for name in result.symbols})


def dimension(number: int) -> Expr:
    return symbol(f"d{number}")


@define(eq=False)
class Value:
    """Positions count the operations of the block that defines the value."""

    type: Type
    block: Block
    position: int
    last_use: int = -1
    #: How many operations read the elements, and not only the shape.
    readers: int = 0


@define(eq=False)
class Operation:
    """Every linalg operation that has indexing maps is named ``linalg.generic``."""

    name: str
    location: Location | None
    block: Block
    position: int
    attributes: dict[str, Any]
    operands: list[Value]
    results: list[Value] = field(factory=list)
    #: The one block of each region that is not empty. A call has the body of its function.
    bodies: list[Block] = field(factory=list)
    #: The values from outside that the bodies use.
    captured: list[Value] = field(factory=list)
    #: The operands and captured values of which more than the shape is used.
    reads: set[Value] = field(factory=set)

    @property
    def uses(self) -> list[Value]:
        return [*self.operands, *self.captured]

    def walk(self) -> Iterator[Operation]:
        yield self
        for body in self.bodies:
            for inner in body.operations:
                yield from inner.walk()

    @property
    def has_tensors_inside(self) -> bool:
        return any(body.makes_tensors for body in self.bodies)

    @property
    def asserts(self) -> bool:
        return any(each.name == "cf.assert" for each in self.walk())


@define(eq=False)
class Block:
    arguments: list[Value] = field(factory=list)
    #: The last one is the terminator.
    operations: list[Operation] = field(factory=list)

    @property
    def yielded(self) -> list[Value]:
        return self.operations[-1].operands

    @cached_property
    def makes_tensors(self) -> bool:
        inner = (each for operation in self.operations for each in operation.walk())
        return any(value.type.shape is not None for each in inner for value in each.results)

    def definition(self, value: Value) -> Operation | None:
        """The operation of this block that gives a value."""
        is_own = value.block is self and value.position >= 0
        return self.operations[value.position] if is_own else None

    def needs(
        self, wanted: Iterable[Value], given: Container[Value] = (), *, asserts: bool = True
    ) -> tuple[list[Operation], set[Value]]:
        """The operations that compute some values from those given, and all the values involved."""
        needed, chosen = set(wanted), []
        for each in reversed(self.operations[:-1]):
            is_wanted = any(value in needed and value not in given for value in each.results)
            if is_wanted or (asserts and each.asserts):
                chosen.append(each)
                needed.update(each.uses)
        return chosen[::-1], needed


@frozen
class Function:
    name: str
    file: str
    location: Location | None
    body: Block
    #: The element types of the arguments and results as callers see them.
    parameters: tuple[DType, ...]
    results: tuple[DType, ...]


def refusal(file: str, location: Location | None, cause: str, remedy: str = "") -> CompileError:
    """An error that names the file even if the location is unknown or lies in another."""
    if location is None:
        return CompileError(f"{file}: {cause}", remedy=remedy)
    if location.file != file:
        return CompileError(f"{file}: {cause} (from {location})", remedy=remedy)
    linecache.checkcache(file)
    if len(linecache.getline(file, location.line)) > _LONGEST_SHOWN:
        return CompileError(f"{location}: {cause}", remedy=remedy)
    return CompileError(cause, location, remedy)


def together(errors: list[CompileError]) -> CompileError:
    first, *others = errors
    return CompileError(first.message, first.location, first.remedy, others)
