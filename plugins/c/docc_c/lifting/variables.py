"""Scalar variables, and the branches that give them different values.

A variable stands for its value where that is known in symbols. Otherwise it is in a cell, which
is declared as far inside the loops as it can be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeAlias

from attrs import define

from docc.builder import Scope, SDFGBuilder
from docc.ir import Block, Const, If, Memlet, Node, Scalar, Symbolic, symbolic
from docc.ir.scalars import fold, memlets
from docc.symbolic import FALSE, TRUE, Cond, unequal
from docc_c.lifting.arithmetic import condition_of
from docc_c.lifting.memory import Memory, require_plain
from docc_c.lifting.values import Cell, Either, Number, Place, Struct, Unliftable, Value
from docc_c.settings import Settings
from docc_c.syntax.tree import Variable

#: None stands for a value that nothing needs.
Binding: TypeAlias = Number | Place | Either | Cell | None
Arm: TypeAlias = Callable[[], Value | None]


@define
class _Outcome:
    """What one side of a branch has done."""

    scope: Scope
    bindings: dict[Variable, Binding]
    result: Value | None
    has_left: bool


class Variables(Memory):
    def __init__(self, builder: SDFGBuilder, settings: Settings, unsafe: set[object]) -> None:
        super().__init__(builder, settings, unsafe)
        #: A variable that is missing still has its value on entry.
        self.bindings: dict[Variable, Binding] = {}
        #: The cells in which variables go from one iteration to the next.
        self.homes: dict[Variable, Cell] = {}
        #: Whether a jump has been taken, so that what follows is not reached.
        self.has_left = False
        self._scopes: dict[Cell, Scope] = {}

    def read(self, variable: Variable) -> Number | Place | Either:
        require_plain(variable.type, variable.name)
        return self._value(variable, self.bindings)

    def assign(self, variable: Variable, value: Value) -> None:
        require_plain(variable.type, variable.name)
        assert not isinstance(value, Struct)
        if not isinstance(value, Number) or self.is_known(value):
            self.bindings[variable] = value
            return
        cell = self.homes.get(variable) or self.bindings.get(variable)
        if not isinstance(cell, Cell) or not (
            variable in self.homes
            or cell.memlet in memlets(value.scalar)
            or self._scopes[cell] is not self.builder.scopes[-1]
        ):
            cell = self.new_cell(variable.name, value)
        self.builder.assign(cell.memlet, value.scalar)
        self.bindings[variable] = cell

    def is_known(self, number: Number) -> bool:
        """Whether a number is the same wherever it is evaluated, and is worth no cell."""
        if number.dtype.is_integer:
            return not (self.has_data(number) or memlets(number.scalar))
        if isinstance(number.scalar, Memlet):
            return number.scalar.container in self.inputs.values()
        return isinstance(number.scalar, Const | Symbolic)

    def new_cell(self, hint: str, like: Number) -> Cell:
        cell = Cell(self.builder.temporary(hint, like.dtype)[()])
        self._scopes[cell] = self.builder.scopes[-1]
        return cell

    def held(self, value: Value, hint: str = "value") -> Value:
        """The same value, which later writes do not change."""
        if not isinstance(value, Number) or not memlets(value.scalar):
            return value
        cell = self.new_cell(hint, value)
        self.builder.assign(cell.memlet, value.scalar)
        return self.from_data(cell.memlet)

    def pin(self, variable: Variable) -> None:
        """Put a variable into the one cell that it has until `homes` forgets it."""
        value = self.read(variable)
        if not isinstance(value, Number):
            raise Unliftable(f"the pointer `{variable.name}` does not move by a fixed step")
        if variable not in self.homes:
            cell = self.bindings.get(variable)
            if not isinstance(cell, Cell):
                cell = self.new_cell(variable.name, value)
            self.homes[variable] = cell
        self.go_home([variable])

    def go_home(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            if self.bindings.get(variable) != (home := self.homes[variable]):
                value = self.read(variable)
                assert isinstance(value, Number)
                self.builder.assign(home.memlet, value.scalar)
                self.bindings[variable] = home

    def newer(self, mark: int) -> frozenset[str]:
        """The symbols that have been declared since `ranges.inner` had this length."""
        return frozenset(islice(self.ranges.inner, mark, None))

    def _value(
        self, variable: Variable, bindings: dict[Variable, Binding]
    ) -> Number | Place | Either:
        if variable not in bindings:
            return self.entry_value(variable)
        if (value := bindings[variable]) is None:
            raise Unliftable(f"the value of `{variable.name}` here is not known")
        return self.from_data(value.memlet) if isinstance(value, Cell) else value

    # Branches.

    def choose(
        self, test: Scalar, then: Arm, otherwise: Arm, needed: frozenset[Variable] | None = None
    ) -> Value | None:
        """Lift both sides of a branch and join them. Without `needed`, all variables are."""
        condition = condition_of(test)
        if condition is not None and not self.is_trial and self.deferred is None:
            condition = self.builder.facts.simplify(condition)
        if condition is TRUE or condition is FALSE:
            return (then if condition is TRUE else otherwise)()
        branch = _Branch(self, test if condition is None else symbolic(condition))
        before, touched, context = self.bindings, self.touched, self.context
        location, mark = self.builder.location, len(self.ranges.inner)
        sides = []
        for arm, holds in ((then, branch.holds), (otherwise, branch.fails)):
            self.bindings, self.touched, self.context = dict(before), set(touched), (*context, None)
            with self.builder.scope(holds) as scope:
                result = arm()
            sides.append(_Outcome(scope, self.bindings, result, self.has_left))
            self.has_left = False
        self.bindings, self.touched, self.context = before, touched, context
        self.builder.location = location
        return self._join(branch, sides, self.newer(mark), needed)

    def _join(
        self,
        branch: _Branch,
        sides: list[_Outcome],
        local: frozenset[str],
        needed: frozenset[Variable] | None,
    ) -> Value | None:
        live = [side for side in sides if not side.has_left]
        self.has_left = not live
        changed = {
            variable: all(side.bindings.get(variable, True) is not None for side in live)
            and (needed is None or variable in needed)
            for side in live
            for variable, value in side.bindings.items()
            if variable not in self.bindings or self.bindings[variable] is not value
        }
        self.bindings.update({variable: None for variable, kept in changed.items() if not kept})
        kept = [variable for variable, is_kept in changed.items() if is_kept]
        has_result = any(side.result is not None for side in live)
        is_flat = len(live) == 2 and not any(side.scope.nodes for side in sides)
        if len(kept) + has_result > 1:
            branch.freeze()
        is_flat &= not (kept and has_result)
        for variable in kept:
            values = [self._value(variable, side.bindings) for side in live]
            if (value := self._selected(branch, values, local, is_flat)) is not None:
                self.assign(variable, value)
                continue
            cell = self.homes.get(variable) or self.bindings.get(variable)
            cell = cell if isinstance(cell, Cell) else None
            self.bindings[variable] = self._stored(variable.name, live, values, cell)
        result = None
        if has_result:
            results = [side.result for side in live if side.result is not None]
            result = self._selected(branch, results, local, is_flat)
            result = result or self.from_data(self._stored("value", live, results, None).memlet)
        self._place(branch, *(tuple(side.scope.nodes) for side in sides))
        return result

    def _selected(
        self, branch: _Branch, values: Sequence[Value], local: frozenset[str], is_flat: bool
    ) -> Value | None:
        """One value for those of the sides, if that needs no statement in them."""
        first, last = values[0], values[-1]
        if any(isinstance(each, Struct) for each in values):
            raise Unliftable("a condition chooses between structs")
        if not (isinstance(first, Number) and isinstance(last, Number)):
            assert isinstance(first, Place | Either) and isinstance(last, Place | Either)
            if not all(local.isdisjoint(symbols_of(each)) for each in values):
                raise Unliftable("a pointer depends on data that is read in a branch")
            return first if first == last else Either(branch.condition(), first, last)
        is_known = all(
            self.is_known(each) and local.isdisjoint(symbols_of(each)) for each in (first, last)
        )
        if is_known and first == last:
            return first
        if is_known and first.dtype.is_integer and condition_of(branch.test) is not None:
            return self.choice(branch.test, first, last)
        if is_flat and self._is_safe(first.scalar) and self._is_safe(last.scalar):
            return self.choice(branch.test, first, last)
        return None

    def _stored(
        self, hint: str, sides: list[_Outcome], values: Sequence[Value], cell: Cell | None
    ) -> Cell:
        for side, value in zip(sides, values, strict=True):
            assert isinstance(value, Number)
            cell = cell or self.new_cell(hint, value)
            if value.scalar != cell.memlet:
                with self.builder.reopen(side.scope):
                    self.builder.assign(cell.memlet, value.scalar)
        assert cell
        return cell

    def _is_safe(self, value: Scalar) -> bool:
        """Whether a value can be computed although the program might not."""
        return all(not each.subscripts or each in self.touched for each in memlets(value))

    def _place(self, branch: _Branch, then: tuple[Node, ...], otherwise: tuple[Node, ...]) -> None:
        blocks = [node for node in (*then, *otherwise) if isinstance(node, Block)]
        is_single = (
            len(blocks) == len(then) + len(otherwise) and max(map(len, (then, otherwise))) == 1
        )
        if is_single and condition_of(branch.test) is None:
            target = blocks[0].target
            is_certain = len(blocks) == 2 or not target.subscripts
            if is_certain and all(b.target == target and self._is_safe(b.value) for b in blocks):
                values = (
                    blocks[0].value if then else target,
                    blocks[-1].value if otherwise else target,
                )
                self.builder.assign(target, self.choice(branch.test, *map(Number, values)).scalar)
                return
        if then or otherwise:
            self.builder.append(If(branch.condition(), then, otherwise))


class _Branch:
    """A test, which gets a symbol only if it needs one."""

    def __init__(self, variables: Variables, test: Scalar) -> None:
        self._variables, self.test = variables, test
        known = condition_of(test)
        self.holds, self.fails = (TRUE, TRUE) if known is None else (known, ~known)

    def condition(self) -> Cond:
        known = condition_of(self.test)
        if known is None:
            known = unequal(self._variables.define("test", self.test), 0)
            self.test = symbolic(known)
        return known

    def freeze(self) -> None:
        """Before anything is written that the test may read."""
        self.condition()


def symbols_of(value: Value) -> frozenset[str]:
    if isinstance(value, Either):
        return value.condition.symbols | symbols_of(value.then) | symbols_of(value.otherwise)
    if isinstance(value, Number):
        found = set(value.symbols)
        fold(value.scalar, lambda p, _: found.update(_used(p)))
        return frozenset(found)
    return value.symbols if isinstance(value, Place) else value.place.symbols


def _used(part: Scalar) -> frozenset[str]:
    return part.value.symbols if isinstance(part, Symbolic) else frozenset()
