"""What a region takes from around it, and the record of its accesses to memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import define, evolve, field, frozen

from docc.analysis import Facts
from docc.builder import SDFGBuilder
from docc.ir import Allocate, Container, DType, Memlet, cast, symbolic
from docc.symbolic import TRUE, ZERO, Cond, Expr, exact_quotient, expr, symbol, unequal
from docc_c.lifting.arithmetic import LARGEST, Arithmetic
from docc_c.lifting.ranges import Context, within
from docc_c.lifting.values import Base, Index, Number, Place, Unliftable
from docc_c.settings import Settings
from docc_c.syntax.tree import VOID, Member, Type, Variable

NULL = Place(Base("local", "NULL"), (), VOID)
#: A struct or table with more numbers than this is not copied or initialized.
_MOST_MEMBERS = 256


@frozen
class Input:
    """An argument of the SDFG that is no array.

    kind       its value is
    value      that of `variable`
    length     that of the variable-length array `depth` subscripts into `variable`
    load       what `place` holds
    is_set     1 unless the base of `place` is a null pointer
    address    that of the base of `place`
    distance   from the base of `other` to that of `place`, in elements
    """

    kind: Literal["value", "length", "load", "is_set", "address", "distance"]
    variable: Variable | None = None
    depth: int = 0
    place: Place | None = None
    other: Place | None = None


@frozen(eq=False)
class Access:
    place: Place
    is_write: bool
    context: Context
    facts: Facts


@define(eq=False)
class Array:
    """The places of one `Place.pattern`. It has no container if only its addresses matter."""

    name: str
    sample: Place
    accesses: list[Access] = field(factory=list)

    @property
    def base(self) -> Base:
        return self.sample.base

    @property
    def label(self) -> str:
        """Its name for people."""
        return _name(self.sample)

    @property
    def is_written(self) -> bool:
        return any(access.is_write for access in self.accesses)

    def element(self, place: Place) -> Memlet:
        subscripts = tuple(step.index for step in place.indices)
        is_scalar = self.base.kind == "local"
        return Memlet(self.name, subscripts or (() if is_scalar else (ZERO,)), place.type.dtype)


class Memory(Arithmetic):
    """Integers and pointers at fixed places are read once on entry, apart from the `unsafe`."""

    def __init__(self, builder: SDFGBuilder, settings: Settings, unsafe: set[object]) -> None:
        super().__init__(builder, settings.signed_wraps)
        self.settings, self.unsafe = settings, unsafe
        self.inputs: dict[Input, str] = {}
        self.arrays: dict[tuple[object, ...], Array] = {}
        #: All accesses to memory that is not local, in order, and those that are made on entry.
        self.accesses: list[Access] = []
        self.early: list[Access] = []
        #: Pairs of arrays of which the first was read once for a loop that writes the second.
        self.apart: set[tuple[Array, Array]] = set()
        self.context: Context = ()
        #: The elements that have surely been accessed before this point.
        self.touched: set[Memlet] = set()
        self._bases: dict[object, Base] = {}

    # Values on entry.

    def entry_value(self, variable: Variable) -> Number | Place:
        kind = variable.type
        if kind.kind == "number":
            return self._number(Input("value", variable), variable.name, kind.dtype)
        base = self._bases.setdefault(variable, Base("pointer", variable.name, variable))
        return _first(base, self._with_lengths(kind.target, variable, 1))

    def object_of(self, variable: Variable) -> Place:
        kind = self._with_lengths(variable.type, variable, 0)
        base = Base("object", variable.name, variable, size=kind.size)
        return Place(self._bases.setdefault(("object", variable), base), (), kind)

    def is_set(self, pointer: Place) -> Cond:
        if pointer.base.kind in ("object", "local"):
            return ~TRUE if pointer.base is NULL.base else TRUE
        given = Input("is_set", place=self._whole(pointer))
        return unequal(self._symbol(given, f"has_{pointer.base.name}", 0, 1), 0)

    def address(self, pointer: Place) -> Number:
        given = Input("address", place=self._whole(pointer))
        return self._number(given, f"at_{pointer.base.name}", DType.UINT64)

    def distance(self, first: Place, second: Place) -> Expr:
        """The difference of two pointers."""
        size = first.type.size
        gap = exact_quotient(first.offset - second.offset, size) if size else None
        if gap is None or size is None:
            raise Unliftable("pointers to different members are compared")
        if first.base is second.base and first.base.kind != "rows":
            return gap
        if not size.is_constant:
            raise Unliftable("pointers to variable-length arrays are compared")
        if first.base.name < second.base.name:
            return -self.distance(second, first)
        given = Input("distance", None, size.constant, self._whole(first), self._whole(second))
        return gap + self._symbol(given, f"to_{first.base.name}", -LARGEST, LARGEST)

    def retyped(self, pointer: Place, kind: Type) -> Place:
        """The same address as a pointer to another type, which then counts as other memory."""
        old = pointer.base
        if old.kind not in ("pointer", "loaded") or pointer.offset is not ZERO:
            raise Unliftable("a pointer is cast to another type")
        if kind.is_variably_modified:
            raise Unliftable("a pointer is cast to a variable-length type")
        key: list[object] = [old, kind.size]
        part = kind
        while part.kind == "array":
            part = part.target
            key.append(part.size)
        return _first(
            self._bases.setdefault((*key, part.kind, part.dtype, part.members), evolve(old)), kind
        )

    def _whole(self, pointer: Place) -> Place:
        if pointer.base.kind in ("rows", "local"):
            raise Unliftable(f"the address of `{pointer.base.name}` is used as a value")
        return Place(pointer.base, (), VOID)

    def _symbol(self, given: Input, hint: str, low: int, high: int) -> Expr:
        if given not in self.inputs:
            self.inputs[given] = str(self.builder.symbol(hint, argument=True))
            if high - low <= 2 * LARGEST:
                self.builder.assume(within(self.inputs[given], low, high))
        return symbol(self.inputs[given])

    def _number(self, given: Input, hint: str, dtype: DType) -> Number:
        if dtype.is_float:
            if given not in self.inputs:
                self.inputs[given] = self.builder.argument(hint, dtype).name
            return Number(self.builder.containers[self.inputs[given]][()])
        value = self._symbol(given, hint, *dtype.limits)
        if dtype is DType.BOOL:
            return Number(symbolic(unequal(value, 0)))
        needs = (value >= max(dtype.limits[0], -LARGEST), value <= LARGEST)
        return Number(cast(symbolic(value), dtype), value, needs if dtype.bits == 64 else ())

    def _with_lengths(self, kind: Type, variable: Variable, depth: int) -> Type:
        if kind.kind != "array" or not kind.is_variably_modified:
            return kind
        count = kind.count
        if kind.has_variable_length:
            given = Input("length", variable, depth)
            count = self._symbol(given, f"{variable.name}_n{depth}", 0, LARGEST)
        return evolve(kind, inner=self._with_lengths(kind.target, variable, depth + 1), count=count)

    # Accesses.

    def declare(self, name: str, kind: Type) -> Place:
        """Memory that lasts to the end of the current body."""
        place = Place(Base("local", name), (), kind)
        for leaf in leaves(place):
            shape = [step.extent or ZERO for step in leaf.indices]
            container = self.builder.container(_name(leaf), leaf.type.dtype, shape or None)
            self.builder.append(Allocate(container.name))
            self.arrays[leaf.pattern] = Array(container.name, leaf)
        return place

    def element(self, place: Place, is_write: bool) -> Memlet:
        """Note an access to a number."""
        memlet = self._noted(place, is_write).element(place)
        if place.base.kind != "local" and memlet.container not in self.builder.containers:
            self.builder.register(Container(memlet.container, memlet.dtype, "array"))
        return memlet

    def load(self, place: Place) -> Number | Place:
        kind = place.type
        if kind.kind == "pointer":
            return self._loaded_pointer(place)
        if kind.dtype.is_float or not self._is_early(place):
            return self.from_data(self.element(place, False))
        number = self._number(Input("load", place=plain(place)), _name(place), kind.dtype)
        self._note_early(place)
        return number

    def _is_early(self, place: Place) -> bool:
        return (
            place.base.kind not in ("local", "rows")
            and self.ranges.is_fixed(place.offset)
            # A subscript that is read on entry may be one that the region would have replaced.
            and place.offset.symbols.isdisjoint(
                n for i, n in self.inputs.items() if i.kind == "load"
            )
            and description(place) not in self.unsafe
        )

    def _note_early(self, place: Place) -> None:
        self._noted(place, False)
        if not self.is_trial:
            self.early.append(self.accesses[-1])

    def _loaded_pointer(self, place: Place) -> Place:
        if place.type.is_variably_modified:
            raise Unliftable("a pointer to a variable-length array is read from memory")
        if place.base.kind in ("local", "rows"):
            raise Unliftable(f"`{place.base.name}` has more than two levels of pointers")
        is_table = bool(place.path) and isinstance(place.path[-1], Index)
        if self.ranges.is_fixed(place.offset) and not is_table:
            if not self._is_early(place):
                raise Unliftable(f"the pointer `{_name(place)}` cannot be read before the loops")
            self._note_early(place)
            base = Base("loaded", _name(place), source=plain(place))
            return _first(self._bases.setdefault(base.source, base), place.type.target)
        self._noted(place, False)
        row = place.indices[-1]
        path = tuple(evolve(s, index=ZERO) if s is row else s for s in place.path)
        table = plain(evolve(place, path=path))
        if not self.ranges.is_fixed(table.offset):
            raise Unliftable(f"`{place.base.name}` is a table of pointers with several axes")
        base = Base("rows", _name(place), source=table, pitch=row.stride)
        first = _first(self._bases.setdefault(("rows", table), base), place.type.target)
        return evolve(first, path=(Index(row.index, ZERO), *first.path))

    def _noted(self, place: Place, is_write: bool) -> Array:
        require_plain(place.type, place.base.name)
        if place.base is NULL.base:
            raise Unliftable("a pointer may be null or not set")
        if place.pattern not in self.arrays:
            if place.base.kind == "local":
                raise Unliftable(f"`{place.base.name}` is accessed as another type")
            hint = _name(place) + "_pointers" * (place.type.kind == "pointer")
            self.arrays[place.pattern] = Array(self.builder.fresh(hint), place)
        array = self.arrays[place.pattern]
        if place.base.kind == "local" and not self.require(map(in_range, place.indices[1:])):
            raise Unliftable(f"an index of `{place.base.name}` may leave its row")
        if place.base.kind != "local" and not self.is_trial:
            self.accesses.append(Access(place, is_write, self.context, self.builder.facts))
            array.accesses.append(self.accesses[-1])
        self.touched.add(array.element(place))
        return array


def in_range(step: Index) -> Cond:
    return ~TRUE if step.extent is None else (step.index >= 0) & (step.index < step.extent)


def require_plain(kind: Type, name: str) -> None:
    if kind.is_volatile:
        raise Unliftable(f"`{name}` is volatile")
    if kind.kind in ("other", "void"):
        raise Unliftable(f"`{name}` holds {kind.spelling}, which an SDFG has no type for")


def first_element(array: Place) -> Place:
    kind = array.type
    if (size := kind.target.size) is None:
        raise Unliftable(f"the elements of `{array.base.name}` have no known size")
    return Place(array.base, (*array.path, Index(ZERO, size, kind.count)), kind.target)


def member_of(struct: Place, name: str) -> Place:
    member = struct.type.members().get(name)
    if member is None:
        raise Unliftable(f"`{name}` is a member of a union, or of a struct with no name")
    kind = evolve(member.type, is_volatile=True) if struct.type.is_volatile else member.type
    if struct.type.is_volatile and kind.kind == "array":
        require_plain(kind, struct.base.name)
    return Place(struct.base, (*struct.path, member), kind)


def leaves(place: Place, *, every: bool = False) -> list[Place]:
    """The numbers in an object: the first of each array, or else `every` one."""

    def visit(part: Place) -> Iterator[Place]:
        if part.type.kind == "struct":
            for name in part.type.members():
                yield from visit(member_of(part, name))
        elif part.type.kind == "array":
            count = part.type.count
            if count is None or (every and not count.is_constant):
                raise Unliftable(f"`{place.base.name}` has no fixed size")
            for index in range(count.constant if every else 1):
                yield from visit(first_element(part).at(expr(index)))
        elif part.type.kind == "pointer":
            raise Unliftable(f"a pointer is stored in `{place.base.name}`")
        else:
            require_plain(part.type, place.base.name)
            yield part

    found: list[Place] = []
    for leaf in visit(place):
        if len(found) == _MOST_MEMBERS:
            raise Unliftable(f"`{place.base.name}` has over {_MOST_MEMBERS} parts to set")
        found.append(leaf)
    return found


def is_small(kind: Type) -> bool:
    """Whether `leaves` can list every number of an object of this type."""
    try:
        return bool(leaves(Place(NULL.base, (), kind), every=True))
    except Unliftable:
        return False


def description(place: Place) -> tuple[object, ...]:
    """What tells the array of a place from others, in every attempt at a region."""
    base = place.base
    origin = description(base.source) if base.source else base.variable
    return origin, *(step.name for step in place.path if isinstance(step, Member))


def _first(base: Base, kind: Type) -> Place:
    size = kind.size
    return Place(base, (Index(ZERO, size),) if size else (), kind)


def plain(place: Place) -> Place:
    """One object for each place, whatever the qualifiers of the way there."""
    path: Sequence[Index | Member] = [
        step._replace(type=VOID) if isinstance(step, Member) else step for step in place.path
    ]
    return Place(place.base, tuple(path), _NUMBERS.get(place.type.dtype, VOID))


def _name(place: Place) -> str:
    return "_".join([place.base.name, *(s.name for s in place.path if isinstance(s, Member))])


_NUMBERS = {dtype: Type("number", dtype=dtype, bytes=dtype.itemsize) for dtype in DType}
