"""A whole function as an SDFG, for any target. No original code stands by.

Arrays get their lengths from the caller, and subscripts are checked against them.
"""

from __future__ import annotations

from collections.abc import Iterable

from docc.builder import SDFGBuilder
from docc.ir import SDFG, Guard, Memlet, dense_strides
from docc.ir import Node as Step
from docc.ir.scalars import memlets
from docc.ir.traversal import memlets_written, rewrite, values_read
from docc.symbolic import ZERO, Cond, all_of
from docc_c.lifting.layout import Layout
from docc_c.lifting.loops import Loops
from docc_c.lifting.memory import Array, Input, description, is_small
from docc_c.lifting.ranges import strongest
from docc_c.lifting.values import Base, Index, Number, Place, Unliftable
from docc_c.settings import Settings
from docc_c.syntax.text import Text
from docc_c.syntax.tree import Function, Member, Node, Variable
from docc_c.syntax.usage import Needed, Usages
from docc_sdk.transforms.editing import Editor


def lift_function(function: Function, text: Text, settings: Settings) -> SDFG:
    place, unsafe = text.location(function.start), set[object]()
    try:
        if function.problem:
            raise Unliftable(f"libclang says: {function.problem}")
        while True:
            builder = SDFGBuilder(function.name.replace("$", "_"), place)
            if sdfg := _Attempt(builder, settings, unsafe, text, Usages()).lift(function):
                return sdfg
    except Unliftable as error:
        message = f"cannot lift `{function.name}`: {error.message}"
        remedy = "`docc cc` lifts the loop nests of a function one by one, and leaves the rest."
        raise Unliftable(message, error.location or place, remedy) from None


class _Attempt(Loops):
    has_fallback = False

    def lift(self, function: Function) -> SDFG | None:
        builder, usage, known = self.builder, self.usages[function.body], len(self.unsafe)
        self._result = function.result
        shared = {each for each in usage.writes if each.storage == "static" and each.is_scalar}
        self.in_memory = usage.addressed | shared
        for parameter in function.parameters:
            if parameter.type.kind == "number":
                value = self.entry_value(parameter)
                if parameter in self.in_memory:
                    self.locals[parameter] = self.declare(parameter.name, parameter.type)
                    self.store(self.locals[parameter], value)
        for table in sorted(usage.reads - usage.declares, key=lambda each: each.position):
            if table.contents and is_small(table.type):
                self.locals[table] = self.declare(table.name, table.type)
                self.initialize(self.locals[table], table.contents())
        self.statement(function.body, Needed())
        read_once = [access.place for access in self.early]
        read_once += (each.place for each in self.inputs if each.kind == "load" and each.place)
        self.unsafe.update(description(each) for each in read_once if not self._is_argument(each))
        if len(self.unsafe) > known:
            return None

        layout, checks = Layout(self), dict[Memlet, Cond]()
        origins: dict[str, Variable] = {}
        early = {place.pattern for place in read_once}
        for array in self.arrays.values():
            is_data = array.sample.type.kind == "number" and array.sample.pattern not in early
            if array.accesses and is_data:
                self._describe(array, layout, checks)
                origins[array.name] = _root(array.base)
        for given, name in self.inputs.items():
            self._note_input(given, name, origins)
        for parameter in function.parameters:
            if parameter not in origins.values():
                origins[self._unused(parameter)] = parameter
        builder.arguments = sorted(
            origins,
            key=lambda n: (origins[n].storage == "static", origins[n].position, self._offset(n)),
        )
        body = layout.applied(
            rewrite(tuple(builder.scopes[0].nodes), lambda n: _guarded(n, checks))
        )
        flags = {name: 1 for given, name in self.inputs.items() if given.kind == "is_set"}
        editor = Editor(builder.name)
        editor.containers = builder.containers
        builder.symbols = [name for name in builder.symbols if name not in flags]
        builder.assumptions = strongest(each.subs(flags) for each in builder.assumptions)
        return builder.finish(editor.substituted(body, flags))

    def jump(self, node: Node) -> None:
        if node.kind != "return":
            super().jump(node)
            return
        if self._result.kind == "void":
            self.effect(node.children[0])
            self.builder.returns()
        else:
            value = self.converted(self.value(node.children[0]), self._result)
            if not isinstance(value, Number):
                raise Unliftable("it returns something other than a number")
            self.builder.returns(value.scalar)
        self.has_left = True

    def _is_argument(self, place: Place) -> bool:
        """Whether a place is a member of a single struct, which the function does not write."""
        array = self.arrays[place.pattern]
        return (
            bool(array.accesses and place.path)
            and isinstance(place.path[-1], Member)
            and not array.is_written
            and all(step.index is ZERO for a in array.accesses for step in a.place.indices)
        )

    def _describe(self, array: Array, layout: Layout, checks: dict[Memlet, Cond]) -> None:
        """An array is dense, also where it holds one member of each of C's structs."""
        builder, path = self.builder, array.sample.path
        steps = [(n, step) for n, step in enumerate(path) if isinstance(step, Index)]
        is_single = [
            n + 1 < len(path)
            and isinstance(path[n + 1], Member)
            and all(a.place.indices[axis].index is ZERO for a in array.accesses)
            for axis, (n, _) in enumerate(steps)
        ]
        axes = [axis for axis in range(len(steps)) if not is_single[axis]]
        shape = tuple(
            steps[axis][1].extent or builder.symbol(f"{array.name}_n{axis}") for axis in axes
        ) or (ZERO + 1,)
        subscripts = {
            a: tuple(a.place.indices[axis].index for axis in axes) or (ZERO,)
            for a in array.accesses
        }
        layout.describe(array, subscripts, dense_strides(shape), shape)
        for access, indices in subscripts.items():
            inside = all_of((i >= 0) & (i < n) for i, n in zip(indices, shape, strict=True))
            if None in access.context or not self.ranges.require(inside, access.facts, always=True):
                checks[array.element(access.place)] = inside
        if len(axes) == 1:
            layout.add_view(array, subscripts)

    def _note_input(self, given: Input, name: str, origins: dict[str, Variable]) -> None:
        if given.kind in ("address", "distance"):
            raise Unliftable("it compares pointers into different arrays")
        if given.kind == "load" and given.place:
            origins[name] = _root(given.place.base)
        elif given.kind == "value" and given.variable:
            origins[name] = given.variable
        elif given.kind == "length":
            shapes = (n for each in self.builder.containers.values() for n in each.shape)
            if not any(extent.name == name for extent in shapes):
                raise Unliftable(f"the length `{name}` belongs to no array that is accessed")

    def _unused(self, parameter: Variable) -> str:
        """An argument that keeps the others in their places."""
        kind, rank = parameter.type, 0
        while kind.inner:
            kind, rank = kind.inner, rank + 1
        shape = [self.builder.symbol(f"{parameter.name}_n{axis}") for axis in range(rank)]
        return self.builder.argument(parameter.name, kind.dtype, shape or None).name

    def _offset(self, name: str) -> list[int]:
        """What orders the members of a struct."""
        places = [array.sample for array in self.arrays.values() if array.name == name]
        places += (given.place for given, n in self.inputs.items() if n == name and given.place)
        return _offsets(places[0]) if places else []


def _offsets(place: Place) -> list[int]:
    before = _offsets(place.base.source) if place.base.source else []
    return before + [step.offset for step in place.path if isinstance(step, Member)]


def _root(base: Base) -> Variable:
    if base.source:
        return _root(base.source.base)
    assert base.variable
    return base.variable


def _guarded(node: Step, checks: dict[Memlet, Cond]) -> Iterable[Step]:
    used = [*(m for value in values_read(node) for m in memlets(value)), *memlets_written(node)]
    for memlet in dict.fromkeys(each for each in used if each in checks):
        message = f"an index of `{memlet.container}` is out of bounds"
        yield Guard(checks[memlet], "IndexError", message, location=node.location)
    yield node
