"""The containers for the memory that a region reaches.

C does not say how long an array is. The optimizer takes a shape as a promise that those elements
can be read, so a shape holds no more than what the region surely accesses.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from attrs import define, evolve, field

from docc.analysis import Facts
from docc.ir import Body, Container, Memlet, View
from docc.symbolic import (
    ONE,
    ZERO,
    Cond,
    Expr,
    all_of,
    exact_quotient,
    expr,
    maximum,
    symbol,
    total,
)
from docc_c.lifting.memory import Access, Array, Memory, in_range
from docc_c.lifting.ranges import usual
from docc_c.lifting.subscripts import Grid, delinearize
from docc_c.lifting.values import Index, Unliftable
from docc_sdk.transforms.editing import replace_memlets

#: The stride between the rows of a table of pointers: long, and no multiple of another.
ROW_STRIDE = expr((1 << 31) - 1)


@define
class Layout:
    memory: Memory
    #: Whether the original code stands by, for the smallest sizes.
    may_assume: bool = False
    #: Each array's container, and then the view of it that has more axes.
    containers: dict[Array, list[str]] = field(factory=dict)
    #: The arrays of which the region writes every element, and touches nothing else.
    covered: set[str] = field(factory=set)
    _views: list[View] = field(factory=list)
    _memlets: dict[Memlet, Memlet] = field(factory=dict)

    def add(self, array: Array) -> None:
        """Lay out an array as it lies in C's memory."""
        indices, name = array.sample.indices, array.name
        strides = [self._stride(array, step) for step in indices]
        is_table = array.base.kind == "rows"
        axes = [
            axis
            for axis in range(len(indices))
            if is_table or any(a.place.indices[axis].index is not ZERO for a in array.accesses)
        ]
        inner = axes[2:] if is_table else axes[1:]
        if array.is_written and not self._stay_in_rows(array.accesses, inner):
            if is_table:
                raise Unliftable(f"an index of `{name}` may leave its row")
            flat = {
                access: (total(map(Expr.__mul__, _indices(access), strides)),)
                for access in array.accesses
            }
            self.describe(array, flat, (ONE,))
            return
        subscripts = {a: tuple(_indices(a)[n] for n in axes) or (ZERO,) for a in array.accesses}
        shape = None
        if is_table:  # The rows may differ in length.
            whole = [{a: each} for a, each in subscripts.items() if self._is_rectangle(a)]
            shape = self._shape(whole[0] if whole else {}, len(axes))
        elif array.base.kind == "object" and array.base.size and len(axes) == len(indices):
            shape = tuple(step.extent or ZERO for step in indices) or (ONE,)
        self.describe(array, subscripts, tuple(strides[n] for n in axes) or (ONE,), shape)
        if len(axes) == 1 and not is_table:
            self.add_view(array, subscripts)

    def describe(
        self,
        array: Array,
        subscripts: Mapping[Access, tuple[Expr, ...]],
        strides: tuple[Expr, ...],
        shape: tuple[Expr, ...] | None = None,
    ) -> None:
        shape = shape or self._shape(subscripts, len(strides))
        container = Container(array.name, array.sample.type.dtype, "array", shape, strides)
        self._register(array, container, subscripts)
        if strides == (ONE,) and self._is_covered(subscripts, shape[0]):
            self.covered.add(array.name)

    def add_view(self, array: Array, subscripts: Mapping[Access, tuple[Expr, ...]]) -> None:
        """Give a flat array the axes that its indices show."""
        builder, flat = self.memory.builder, self.memory.builder.containers[array.name]
        uses: dict[Expr, list[Facts]] = {}
        for access, (index,) in subscripts.items():
            if access.facts not in uses.setdefault(index, []):
                uses[index].append(access.facts)
        grid = delinearize(self.memory.ranges, uses, array.is_written)
        if grid is None:
            return
        found = {a: grid.subscripts[i] for a, (i,) in subscripts.items() if i in grid.subscripts}
        view = evolve(
            flat,
            name=builder.fresh(f"{array.name}_{len(grid.strides)}d"),
            shape=self._inside(flat, grid) or self._shape(found, len(grid.strides)),
            strides=tuple(each * flat.strides[0] for each in grid.strides),
            overlaps=frozenset([flat.name]),
        )
        self._register(array, view, found)
        self._views.append(View(view.name, flat.name, grid.origin * flat.strides[0]))

    def let_overlap(self, first: Array, second: Array) -> None:
        builder = self.memory.builder
        for name in self.containers.get(first, ()):
            old = builder.containers[name]
            builder.register(evolve(old, overlaps=old.overlaps | {*self.containers[second]}))

    def applied(self, body: Body) -> Body:
        """The body with the final subscripts."""
        return (*self._views, *replace_memlets(body, lambda old: self._memlets.get(old, old)))

    def _register(
        self, array: Array, container: Container, subscripts: Mapping[Access, tuple[Expr, ...]]
    ) -> None:
        self.memory.builder.register(container)
        self.containers.setdefault(array, []).append(container.name)
        self._memlets.update({array.element(a.place): container[s] for a, s in subscripts.items()})

    def _stride(self, array: Array, step: Index) -> Expr:
        stride = exact_quotient(step.stride, expr(array.sample.type.dtype.itemsize))
        if stride is None:
            raise Unliftable(f"the elements of `{array.name}` are not aligned")
        return ROW_STRIDE if stride is ZERO else stride

    def _stay_in_rows(self, accesses: Iterable[Access], axes: Sequence[int]) -> bool:
        ranges = self.memory.ranges
        checks = {(in_range(a.place.indices[n]), a.facts): None for a in accesses for n in axes}
        with ranges.tentatively() as attempt:
            attempt.is_kept = all(ranges.require(*check, always=True) for check in checks)
        return bool(attempt.is_kept)

    def _shape(self, subscripts: Mapping[Access, tuple[Expr, ...]], rank: int) -> tuple[Expr, ...]:
        facts = Facts(self.memory.builder.assumptions)

        def extent(axis: int) -> Expr:
            places = {(each[axis], access.context) for access, each in subscripts.items()}
            ends = {self.memory.ranges.attained(index, True, around) for index, around in places}
            found = sorted(filter(None, ends), key=lambda end: (-usual(end[0]), str(end)))
            for last, is_reached in found:
                if facts.proves(is_reached & (last >= -1)):
                    return last + 1
                if self.may_assume and _excludes_only_tiny(is_reached & (last >= -1), facts):
                    self.memory.builder.assume(is_reached & (last >= -1))
                    return last + 1
                if facts.given(last >= 0).proves(is_reached):
                    return maximum(last + 1, 0)
            return ZERO

        return tuple(map(extent, range(rank)))

    def _inside(self, flat: Container, grid: Grid) -> tuple[Expr, ...] | None:
        """A shape around all subscripts, if the flat array is known to have all its elements."""
        ranges, facts = self.memory.ranges, Facts(self.memory.builder.assumptions)
        lasts = []
        for indices in zip(*grid.subscripts.values(), strict=True):
            bounds = [ranges.extreme(index, True) for index in indices]
            if None in bounds:
                return None
            lasts.append(facts.simplify(maximum(*filter(None, bounds))))
        end = grid.origin + total(map(Expr.__mul__, lasts, grid.strides))
        fits = all_of([grid.origin >= 0, end < flat.shape[0], *(s >= 0 for s in grid.strides)])
        if not facts.given(*(last >= 0 for last in lasts)).proves(fits):
            return None
        return tuple(facts.simplify(maximum(last + 1, 0)) for last in lasts)

    def _is_rectangle(self, access: Access) -> bool:
        """Whether an access goes through a table from its start, and alike through each row."""
        row, *others = _indices(access)
        loops = [loop for loop in access.context if loop]
        return (
            len(loops) == len(access.context)
            and all(self.memory.ranges.is_fixed(loop.stop - loop.start) for loop in loops)
            and any(row is symbol(loop.name) and loop.start is ZERO for loop in loops)
            and not any(row.symbols & other.symbols for other in others)
        )

    def _is_covered(self, subscripts: Mapping[Access, tuple[Expr, ...]], extent: Expr) -> bool:
        ranges = self.memory.ranges

        def covers(access: Access, index: Expr) -> bool:
            return (
                access.is_write
                and None not in access.context
                and any(
                    loop
                    and index is symbol(loop.name) - loop.start
                    and extent in (loop.stop - loop.start, maximum(loop.stop - loop.start, 0))
                    for loop in access.context
                )
            )

        return any(covers(access, index) for access, (index,) in subscripts.items()) and all(
            ranges.holds((index >= 0) & (index < extent), access.facts)
            for access, (index,) in subscripts.items()
        )


def _excludes_only_tiny(condition: Cond, facts: Facts) -> bool:
    """Whether a condition asks no more than that sizes which are positive are at least 3."""
    sizes = [symbol(name) for name in sorted(condition.symbols)]
    return all(facts.proves(size > 0) for size in sizes) and (
        facts.given(*(size >= 3 for size in sizes)).proves(condition) and facts.allows(condition)
    )


def _indices(access: Access) -> list[Expr]:
    return [step.index for step in access.place.indices]
