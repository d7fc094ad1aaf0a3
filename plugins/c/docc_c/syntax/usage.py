"""What statements read and write, and which variables are still needed at a point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from attrs import evolve, frozen

from docc_c.syntax.tree import Function, Node, Variable

Variables: TypeAlias = frozenset[Variable]
NONE: Variables = frozenset()

#: A function of more bytes than this, after preprocessing, is not small enough to be inlined.
_SMALL = 4000
_JUMPS = ("break", "continue", "return", "goto")


@frozen
class Usage:
    reads: Variables = NONE
    #: Those that may be read before they are written.
    exposed: Variables = NONE
    writes: Variables = NONE
    #: Those that are written on every way to the end.
    kills: Variables = NONE
    addressed: Variables = NONE
    declares: Variables = NONE
    #: The kinds of the jumps that leave it, and "label" or "case" if one may enter it.
    jumps: frozenset[str] = frozenset()
    #: Whether it may write anything but scalar variables.
    stores: bool = False

    def then(self, other: Usage) -> Usage:
        """This, and then the other."""
        return Usage(
            self.reads | other.reads,
            self.exposed | (other.exposed - self.kills),
            self.writes | other.writes,
            other.kills if other.jumps & {"label", "case"} else self.kills | other.kills,
            self.addressed | other.addressed,
            self.declares | other.declares,
            self.jumps | other.jumps,
            self.stores or other.stores,
        )

    @property
    def maybe(self) -> Usage:
        return evolve(self, kills=NONE)

    def without(self, *jumps: str) -> Usage:
        """Inside the statement that these jumps go to the end of."""
        if self.jumps.isdisjoint(jumps):
            return self
        return evolve(self, kills=NONE, jumps=self.jumps.difference(jumps))


@frozen
class Needed:
    """The variables that may be read after a statement, and where each kind of jump leads."""

    after: Variables = NONE
    jumps: tuple[tuple[str, Variables], ...] = ()

    def before(self, usage: Usage) -> Needed:
        after = usage.exposed | (self.after - usage.kills)
        targets = (each for kind, each in self.jumps if kind in usage.jumps)
        return Needed(after.union(*targets), self.jumps)

    def leading(self, kind: str, variables: Variables) -> Needed:
        return Needed(self.after, tuple({**dict(self.jumps), kind: variables}.items()))


def is_inlined(function: Function | None) -> bool:
    if function is None or function.problem:
        return False
    return function.is_final and function.end - function.start <= _SMALL


class Usages:
    """The usage of each node, with that of the functions which it would inline."""

    def __init__(self) -> None:
        self._known: dict[Node | Function, Usage] = {}

    def __getitem__(self, node: Node) -> Usage:
        if node not in self._known:
            self._known[node] = self._of(node)
        return self._known[node]

    def sequence(self, nodes: Iterable[Node]) -> Usage:
        result = Usage()
        for node in nodes:
            result = result.then(self[node])
        return result

    def cycle(self, loop: Node) -> Usage:
        """One turn of a loop, with its test."""
        _, test, step, body = loop.children
        turn = self[body].without("continue")
        if loop.kind == "do":
            return turn.then(self[test])
        return self[test].then(turn).then(self[step])

    def after_each(self, statements: Sequence[Node], needed: Needed) -> list[Needed]:
        result = [needed]
        for statement in reversed(statements[1:]):
            result.append(result[-1].before(self[statement]))
        return result[::-1][: len(statements)]

    def in_loop(self, loop: Node, needed: Needed) -> Needed:
        """What is needed after the body of a loop, given what is after the loop."""
        _, test, step, _ = loop.children
        head = needed.before(self.cycle(loop).without("break").maybe)
        end = head.before(self[test if loop.kind == "do" else step])
        return end.leading("break", needed.after).leading("continue", end.after)

    def _of(self, node: Node) -> Usage:
        kind, parts = node.kind, node.children
        own = frozenset([node.variable]) if node.variable else NONE
        if kind == "variable":
            return Usage(reads=own, exposed=own)
        if kind == "declare":
            is_fresh = node.variable and node.variable.storage != "static"
            declared = Usage(writes=own, kills=own if is_fresh else NONE, declares=own)
            return self.sequence(parts).then(declared)
        if kind in ("assign", "increment"):
            return self._assignment(node)
        if kind in ("if", "conditional"):
            then, otherwise = self[parts[1]], self[parts[2]]
            either = evolve(then.maybe.then(otherwise), kills=then.kills & otherwise.kills)
            return self[parts[0]].then(either)
        if kind in ("for", "do"):
            return self[parts[0]].then(self.cycle(node).without("break").maybe)
        if kind == "block" or (kind, node.text) == ("binary", ","):
            return self.sequence(parts)
        result = Usage(jumps=frozenset([kind] * (kind in (*_JUMPS, "label", "case"))))
        for part in parts:  # In an order that is not known, if at all.
            result = result.then(self[part].maybe)
        if kind == "switch":
            return evolve(result.without("break", "case"), exposed=result.reads)
        if kind == "unary" and node.text == "&" and parts[0].variable:
            return evolve(result, addressed=result.addressed | {parts[0].variable})
        return result.then(self._call(node.function)) if kind == "call" else result

    def _assignment(self, node: Node) -> Usage:
        target, *value = node.children
        result = self.sequence(value).maybe
        if not (target.variable and target.variable.is_scalar):
            return evolve(self[target].maybe.then(self.sequence(value)), stores=True)
        own = frozenset([target.variable])
        first = result.then(self[target]) if node.text else self.sequence(value)
        return first.then(Usage(writes=own, kills=own))

    def _call(self, function: Function | None) -> Usage:
        if function is None or not is_inlined(function):
            return Usage()
        if function not in self._known:
            self._known[function] = Usage(stores=True)  # For a recursive call, which is refused.
            inside = self[function.body]
            reads, writes = (
                frozenset(each for each in group if each.storage == "static")
                for group in (inside.reads, inside.writes)
            )
            self._known[function] = Usage(
                reads, reads, writes, addressed=inside.addressed, stores=inside.stores
            )
        return self._known[function]
