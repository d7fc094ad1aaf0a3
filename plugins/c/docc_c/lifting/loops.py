"""Loops of every form. One whose iterations can be counted before it starts becomes a `For`.

A trial run of one iteration shows which integers and pointers move by a fixed step, and which
pointers change places. These are then written in terms of the number of the iteration.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from attrs import define, evolve, field

from docc.analysis import combined
from docc.analysis.facts import range_conditions
from docc.ir import Break, Continue, Define, For, While, symbolic
from docc.ir.traversal import map_symbolic
from docc.symbolic import TRUE, ZERO, Cond, Expr, all_of, equal, maximum, minimum, symbol
from docc_c.lifting.arithmetic import condition_of, from_expression, literal, negated
from docc_c.lifting.ranges import Counter, is_often_empty, is_plausible
from docc_c.lifting.statements import Statements
from docc_c.lifting.values import Cell, Index, Number, Place, Unliftable
from docc_c.lifting.variables import Binding, symbols_of
from docc_c.syntax.tree import Node, Variable
from docc_c.syntax.usage import Needed

#: The most iterations after which swapped pointers must be back in their places.
_LONGEST_PERIOD = 3


@define
class _Induction:
    """A variable that is `start` plus `step` for each iteration."""

    sample: Number | Place
    start: Expr
    step: Expr

    def at(self, iteration: Expr) -> Number | Place:
        value = self.start + self.step * iteration
        if isinstance(self.sample, Place):
            return self.sample.at(value)
        return from_expression(value, self.sample.dtype, wraps=self.sample.wraps)


@define
class _Loop:
    node: Node
    needed: Needed
    #: The scalar variables that it writes, by what becomes of them. The rest are private.
    written: list[Variable]
    inductions: dict[Variable, _Induction] = field(factory=dict)
    swapped: list[Variable] = field(factory=list)
    #: Those that are needed afterwards, and that each iteration sets anew.
    overwritten: list[Variable] = field(factory=list)
    pinned: list[Variable] = field(factory=list)
    period: int = 1
    #: What `continue` does, and what `break` does, before they jump.
    finish: Callable[[], None] = lambda: None
    leave: Callable[[], None] = lambda: None


class Loops(Statements):
    #: Whether the original code stands by, so that loops may be assumed to have iterations.
    has_fallback = True

    @cached_property
    def _open(self) -> list[_Loop]:
        return []

    def jump(self, node: Node) -> None:
        if node.kind == "return" or not self._open:
            raise Unliftable(f"it has a {node.kind} that leaves it")
        loop = self._open[-1]
        (loop.leave if node.kind == "break" else loop.finish)()
        if not self.has_left:
            self.builder.append(Break() if node.kind == "break" else Continue())
        self.has_left = True

    def loop(self, node: Node, needed: Needed) -> None:
        start, _, _, body = node.children
        if not node.is_loop and self.usages[body].jumps.isdisjoint(("break", "continue")):
            self.statement(body, needed)
            return
        cycle = self.usages.cycle(node)
        head = needed.before(cycle.without("break").maybe)
        self.statement(start, head)
        written = sorted(filter(self.is_register, cycle.writes), key=lambda v: v.position)
        loop = _Loop(node, needed, [each for each in written if each not in cycle.declares])
        live = [each for each in loop.written if each in head.after]
        homes = self.homes
        self.homes = {v: cell for v, cell in homes.items() if v in live or v not in written}
        self._classify(loop, live)
        if not self._counted(loop):
            self._open_ended(_Loop(node, needed, loop.written, pinned=live))
        for variable in homes.keys() & self.bindings.keys():
            if isinstance(self.bindings[variable], Cell):
                self.homes = homes
                self.go_home([variable])
        self.homes = homes

    # The trial.

    def _classify(self, loop: _Loop, live: list[Variable]) -> None:
        candidates = [v for v in live if v.type.is_integer or v.type.kind == "pointer"]
        mark = len(self.ranges.inner)
        with self._trial():
            before = {v: self._unknown(v) for v in candidates}
            ends = self._try_iteration(loop, before)
            local = self.newer(mark)
        has_jumps = bool(self.usages[loop.node.children[3]].jumps)
        moves, anew = {}, {}
        for variable, old in before.items():
            new = ends[0].get(variable) if ends else None
            if not isinstance(new, Number | Place) or any(e.get(variable) != new for e in ends):
                continue
            step = _position(new) - _position(old)
            if local.isdisjoint(step.symbols) and _same_array(old, new):
                loop.inductions[variable] = _Induction(new, ZERO, step)
            elif isinstance(new, Place) and new in before.values() and not has_jumps:
                moves[variable] = next(v for v, value in before.items() if value == new)
            elif not (has_jumps or variable in self.usages.cycle(loop.node).exposed):
                if symbols_of(new).isdisjoint(_position(old).symbols):
                    anew[variable] = symbols_of(new)
        free = local - {name for v in loop.inductions for name in _position(before[v]).symbols}
        loop.overwritten = [v for v, symbols in anew.items() if free.isdisjoint(symbols)]
        if moves and (period := _period(moves)):
            loop.swapped, loop.period, loop.overwritten = list(moves), period, []
        for variable, induction in loop.inductions.items():
            value = self.read(variable)
            assert isinstance(value, Number | Place)
            induction.start = self._start(value, induction)
        taken = {*loop.inductions, *loop.swapped, *loop.overwritten}
        loop.pinned = [each for each in live if each not in taken]

    def _start(self, value: Number | Place, induction: _Induction) -> Expr:
        if isinstance(value, Place):
            return value.position
        assert isinstance(induction.sample, Number)
        return self.integer(value, modular=induction.sample.wraps)

    def _unknown(self, variable: Variable) -> Number | Place:
        """Any value that the variable may have at the start of an iteration."""
        self.ranges.inner[name := self.builder.fresh("any")] = None
        if variable.type.is_integer:
            return from_expression(symbol(name), variable.type.dtype)
        pointer = self.read(variable)
        if not isinstance(pointer, Place) or not pointer.path:
            raise Unliftable(f"the pointer `{variable.name}` does not move by a fixed step")
        return pointer.at(symbol(name))

    def _try_iteration(
        self, loop: _Loop, before: Mapping[Variable, Number | Place]
    ) -> list[dict[Variable, Binding]]:
        """The variables at each end of an iteration."""
        _, test, step, body = loop.node.children
        ends: list[dict[Variable, Binding]] = []
        for variable in loop.written:
            if variable.type.kind == "number":
                like = literal(0, variable.type.dtype)
                self.bindings[variable] = self.new_cell(variable.name, like)
        self.bindings.update(before)
        self.homes = {}

        def finish() -> None:
            self.effect(test if loop.node.kind == "do" else step)
            ends.append(dict(self.bindings))

        if loop.node.kind == "for":
            self.effect(test)
        if self.usages[body].writes.isdisjoint(before):
            finish()
        else:
            self._body(evolve(loop, finish=finish, leave=lambda: None))
        return ends

    @contextmanager
    def _trial(self) -> Iterator[None]:
        """All that is lifted inside is thrown away, apart from new inputs and their names."""
        builder, mark = self.builder, len(self.ranges.inner)
        saved = self.bindings, self.homes, self.touched, self.is_trial, self.deferred
        names = set(builder.names)
        self.bindings, self.touched = dict(self.bindings), set(self.touched)
        self.is_trial, self.deferred = True, None
        with builder.scope():
            yield
        self.bindings, self.homes, self.touched, self.is_trial, self.deferred = saved
        self.has_left = False
        for name in self.newer(mark):
            del self.ranges.inner[name]
        outer = (array.name for array in self.arrays.values() if array.base.kind != "local")
        builder.names = names.union(self.inputs.values(), outer)
        for name in builder.containers.keys() - builder.names:
            del builder.containers[name]

    # Counted loops.

    def _counted(self, loop: _Loop) -> bool:
        test = loop.node.children[1]
        tested = self.usages[test]
        if tested.stores or not tested.writes <= loop.inductions.keys():
            return False
        if not (tested.exposed & set(loop.written)) <= loop.inductions.keys():
            return False
        if loop.node.kind == "do" and "break" in self.usages[loop.node.children[3]].jumps:
            if any(n.kind in ("index", "member", "call") or n.text == "*" for n in test.walk()):
                return False  # The test may never be reached, so its memory need not exist.
        first = len(self.accesses)
        hoisted: list[Define] = []
        if (count := self._count(loop, hoisted)) is None or self._may_overflow(loop, count):
            return False
        bounds = [self.arrays[access.place.pattern] for access in self.accesses[first:]]
        read = combined(hoisted).reads
        self.builder.extend(hoisted)
        self._assume_entered(loop, count)
        final = self.builder.facts.simplify(maximum(count, 0))
        for variable in loop.pinned:
            self.pin(variable)
        outside, first = len(self.builder.scopes[-1].nodes), len(self.accesses)
        (self._swapping if loop.swapped else self._iterate)(loop, count, final)
        if not read.isdisjoint(combined(self.builder.scopes[-1].nodes[outside:]).writes):
            raise Unliftable("the loop may change its own bound")
        writes = {self.arrays[a.place.pattern] for a in self.accesses[first:] if a.is_write}
        self.apart.update((bound, written) for bound in bounds for written in writes)
        return True

    def _may_overflow(self, loop: _Loop, count: Expr) -> bool:
        """With bounds of 64 bits from data, only a plain range is safe: its length is not used."""
        if self.unbounded.isdisjoint(count.symbols):
            return False
        if len(loop.inductions) != 1 or loop.swapped or loop.overwritten:
            return True
        ((variable, counter),) = loop.inductions.items()
        stop = counter.start + count
        return not (
            isinstance(counter.sample, Number)
            and counter.step is ZERO + 1
            and variable not in loop.needed.after
            and (stop.name or self.unbounded.isdisjoint(stop.symbols))
        )

    def _count(self, loop: _Loop, hoisted: list[Define]) -> Expr | None:
        """The number of iterations, which may be negative. What it reads is added to `hoisted`."""
        name, is_do = self.builder.fresh("turn"), loop.node.kind == "do"
        self.ranges.inner[name] = None
        needs: list[Cond] = []
        saved = self.bindings, self.touched, self.deferred
        self.bindings, self.touched, self.deferred = dict(saved[0]), set(saved[1]), needs
        with self.builder.scope() as scope:
            self._enter(loop, symbol(name))
            if is_do:  # The test may see the variables before it has changed them itself.
                if self.usages[loop.node.children[1]].writes:
                    self._enter_test(loop, symbol(name))
                else:
                    self._enter(loop, symbol(name) + 1)
            condition = condition_of(self.test(loop.node.children[1]))
        self.bindings, self.touched, self.deferred = saved
        hoisted += (node for node in scope.nodes if isinstance(node, Define))
        if condition is None or name in combined(scope.nodes).symbols:
            return None
        if len(hoisted) < len(scope.nodes):
            return None
        with self.builder.scope(*scope.conditions):
            limits = [self._first_failure(part, name) for part in condition.conjuncts]
            if not limits or None in limits:
                return None
            count = minimum(*filter(None, limits))
            last = self.builder.facts.simplify(maximum(count, 0))
            ends = [_at_ends(need, name, last) for need in all_of(needs).conjuncts]
            if not self.require(ends, always=True):
                return None
        self.builder.learn(*scope.conditions)
        return last + 1 if is_do else count

    def _enter_test(self, loop: _Loop, iteration: Expr) -> None:
        """The variables as the test of a do loop finds them, which moves them on."""
        with self._trial():
            self.effect(loop.node.children[1])
            after = dict(self.bindings)
        for variable, induction in loop.inductions.items():
            now, moved = induction.at(iteration), after[variable]
            if not isinstance(moved, Number | Place):
                raise Unliftable(f"the test of the loop changes `{variable.name}`")
            start = induction.start - (_position(moved) - _position(now))
            self.bindings[variable] = evolve(induction, start=start).at(iteration + 1)

    def _first_failure(self, condition: Cond, name: str) -> Expr | None:
        scale = condition.expr.coefficient(name)
        if scale is None or scale is ZERO or condition.kind not in ("ge", "ne"):
            return None
        rest = condition.expr - scale * symbol(name)
        if condition.kind == "ge":
            return rest // -scale + 1 if self.require([scale < 0], always=True) else None
        count = rest // -scale
        is_met = [count >= 0, equal(rest % scale, 0)]
        return count if scale.is_constant and self.require(is_met, always=True) else None

    def _assume_entered(self, loop: _Loop, count: Expr) -> None:
        """Assume that a loop with or inside others is not empty: its last values are simpler."""
        is_nest = bool(self._open) or any(n.is_loop for n in loop.node.children[3].walk())
        is_entered = count > 0
        starts = (each.start for each in loop.inductions.values())
        if (
            is_nest
            and self.has_fallback
            and self.ranges.is_fixed(count)
            and None not in self.context
        ):
            if not any(is_often_empty(Counter("", start, start + count)) for start in starts):
                is_usual = is_plausible(is_entered) and self.builder.facts.allows(is_entered)
                self.builder.assume(is_entered if is_usual else TRUE)

    def _iterate(self, loop: _Loop, count: Expr, final: Expr) -> None:
        test = loop.node.children[1]
        counters = [v for v, each in loop.inductions.items() if isinstance(each.sample, Number)]
        counters.sort(key=lambda variable: variable not in self.usages[test].reads)
        is_plain = bool(counters) and loop.inductions[counters[0]].step is ZERO + 1
        first = loop.inductions[counters[0]].start if is_plain else ZERO
        exits = self._pin_exits(loop, final)
        before = dict(self.bindings)
        with self._for(loop, counters[0].name if counters else "turn", first, count) as index:
            self._iteration(loop, index - first, exits)
            last = {each: self.bindings[each] for each in loop.overwritten}
            local = self.newer(list(self.ranges.inner).index(str(index)) + 1)
        self._after(loop, before, final, exits)
        for variable, value in last.items():
            if not isinstance(value, Number | Place) or not local.isdisjoint(symbols_of(value)):
                raise Unliftable(f"the last value of `{variable.name}` is not known")
            last[variable] = _substituted(value, {str(index): first + count - 1})
        if last:
            self.choose(symbolic(count > 0), lambda: self.bindings.update(last), lambda: None)

    def _swapping(self, loop: _Loop, count: Expr, final: Expr) -> None:
        """Each turn of the new loop runs the iterations that bring the pointers back."""
        period, before = loop.period, dict(self.bindings)
        pointers = [self.read(each) for each in loop.swapped]
        with self._for(loop, "turn", ZERO, count // period) as index:
            for number in range(period):
                self._iteration(loop, index * period + number, [])
            if pointers != [self.read(each) for each in loop.swapped]:
                raise Unliftable("swapped pointers do not come back to their places")
        self.bindings = before

        def rest(number: int) -> None:
            self._iteration(loop, final // period * period + number, [])
            if number + 2 < period:
                branch(number + 1)

        def branch(number: int) -> None:
            kept = frozenset([*loop.swapped, *loop.pinned])
            self.choose(symbolic(final % period > number), lambda: rest(number), lambda: None, kept)

        branch(0)
        self._after(loop, self.bindings, final, [])

    @contextmanager
    def _for(self, loop: _Loop, hint: str, first: Expr, count: Expr) -> Iterator[Expr]:
        name, stop, location = self.builder.fresh(hint), first + count, self.builder.location
        self.ranges.inner[name] = first, stop - 1
        touched, context = self.touched, self.context
        is_whole = not self.usages[loop.node.children[3]].jumps
        self.touched = set(touched)
        self.context = (*context, Counter(name, first, stop) if is_whole else None)
        with self.builder.scope(*range_conditions(name, first, stop)) as scope:
            yield symbol(name)
        self.touched, self.context, self.has_left = touched, context, False
        self.builder.append(For(name, first, stop, tuple(scope.nodes), location=location))

    def _pin_exits(self, loop: _Loop, final: Expr) -> list[Variable]:
        """Where a break may end a loop, the counters that are needed after it get cells."""
        if "break" not in self.usages[loop.node.children[3]].jumps:
            return []
        exits = [each for each in loop.inductions if each in loop.needed.after]
        self._leave_normally(loop, final)
        for variable in exits:
            self.pin(variable)
        return exits

    def _iteration(self, loop: _Loop, number: Expr, exits: list[Variable]) -> None:
        _, test, step, _ = loop.node.children
        kept = {*loop.pinned, *loop.swapped}
        self.bindings = self.bindings | {each: None for each in loop.written if each not in kept}
        self._enter(loop, number)
        homes = {each: self.homes.pop(each) for each in exits}

        def finish() -> None:
            self.effect(step)
            if loop.node.kind == "do":
                self._moves_of(test)
            for variable, induction in loop.inductions.items():
                if not self._is_at(self.bindings[variable], induction.at(number + 1)):
                    raise Unliftable(f"`{variable.name}` may wrap around")
            self.go_home(loop.pinned)

        def leave() -> None:
            self.go_home(each for each in loop.pinned if each in loop.needed.after)
            for variable, home in homes.items():
                value = self.read(variable)
                assert isinstance(value, Number)
                self.builder.assign(home.memlet, value.scalar)

        if loop.node.kind == "for":
            self._moves_of(test)
        self._body(evolve(loop, finish=finish, leave=leave))
        self.homes.update(homes)

    def _moves_of(self, test: Node) -> None:
        """Evaluate a test whose outcome is known, for what it does to the counters."""
        if self.usages[test].writes:
            self.effect(test)

    def _is_at(self, value: Binding, expected: Number | Place) -> bool:
        if not isinstance(value, Number | Place) or not _same_array(value, expected):
            return False
        gap = _position(value) - _position(expected)
        if isinstance(value, Place) or isinstance(expected, Place):
            return gap is ZERO
        modulus = 1 << value.dtype.bits
        is_equal = gap is ZERO or (gap.is_constant and not gap.constant % modulus)
        wraps_alike = expected.wraps or not value.wraps or value.exact.is_constant
        return is_equal and wraps_alike and self.require(value.needs, always=True)

    def _enter(self, loop: _Loop, number: Expr) -> None:
        self.bindings.update({v: each.at(number) for v, each in loop.inductions.items()})

    def _leave_normally(self, loop: _Loop, final: Expr) -> None:
        self._enter(loop, final)
        if loop.node.kind == "for":
            self._moves_of(loop.node.children[1])

    def _after(
        self, loop: _Loop, before: dict[Variable, Binding], final: Expr, exits: list[Variable]
    ) -> None:
        kept = {*loop.pinned, *loop.swapped, *loop.overwritten}
        self.bindings = before | {each: None for each in loop.written if each not in kept}
        if "break" in self.usages[loop.node.children[3]].jumps:
            self.bindings.update({each: self.homes[each] for each in exits})
        else:
            self._leave_normally(loop, final)

    def _body(self, loop: _Loop) -> None:
        self._open.append(loop)
        self.statement(loop.node.children[3], self.usages.in_loop(loop.node, loop.needed))
        if not self.has_left:
            loop.finish()
        self._open.pop()

    # Other loops.

    def _open_ended(self, loop: _Loop) -> None:
        _, test, step, _ = loop.node.children
        for variable in loop.pinned:
            self.pin(variable)
        # The test may set what is needed after the loop, and is not needed before the test.
        before = self.bindings | {each: None for each in loop.written if each not in loop.pinned}
        touched, context, location = self.touched, self.context, self.builder.location
        self.bindings, self.touched, self.context = dict(before), set(touched), (*context, None)

        def check() -> None:
            stop = Node("break")
            self.choose(negated(self.test(test)), lambda: self.jump(stop), lambda: None)

        def finish() -> None:
            if loop.node.kind == "do":
                check()
            if not self.has_left:
                self.effect(step)
                self.go_home(loop.pinned)

        loop.finish = finish
        loop.leave = lambda: self.go_home(v for v in loop.pinned if v in loop.needed.after)
        with self.builder.scope() as scope:
            if loop.node.kind == "for":
                self._open.append(loop)
                check()
                self._open.pop()
            if not self.has_left:
                self._body(loop)
        self.bindings, self.touched, self.context, self.has_left = before, touched, context, False
        self.builder.append(While(tuple(scope.nodes), location=location))


def _position(value: Number | Place) -> Expr:
    return value.exact if isinstance(value, Number) else value.position


def _same_array(first: Number | Place, second: Number | Place) -> bool:
    if isinstance(first, Place) and isinstance(second, Place):
        return (first.pattern, first.indices[:-1]) == (second.pattern, second.indices[:-1])
    return isinstance(first, Number) and isinstance(second, Number)


def _period(moves: Mapping[Variable, Variable]) -> int | None:
    """After how many iterations all pointers are back, if they only change places."""
    if set(moves.values()) != moves.keys():
        return None
    now = dict(moves)
    for period in range(1, _LONGEST_PERIOD + 1):
        if all(first is second for first, second in now.items()):
            return period
        now = {variable: moves[source] for variable, source in now.items()}
    return None


def _at_ends(need: Cond, name: str, last: Expr) -> Cond:
    """What makes a condition hold from the first test of a loop to the last."""
    if name not in need.symbols:
        return need
    if need.kind == "or":
        return min((_at_ends(part, name, last) for part in need.parts), key=lambda c: c is ~TRUE)
    if need.kind != "ge" or need.expr.coefficient(name) is None:
        return ~TRUE
    return need.subs({name: 0}) & need.subs({name: last})


def _substituted(value: Number | Place, values: Mapping[str, Expr]) -> Number | Place:
    if isinstance(value, Place):
        path = (
            evolve(s, index=s.index.subs(values)) if isinstance(s, Index) else s for s in value.path
        )
        return evolve(value, path=tuple(path))
    scalar = map_symbolic(value.scalar, lambda part: part.subs(values))
    needs = tuple(need.subs(values) for need in value.needs)
    return Number(scalar, value.exact.subs(values), needs, value.wraps)
