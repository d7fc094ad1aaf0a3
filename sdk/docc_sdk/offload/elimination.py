"""Moving transfers out of loops, and removing those that can have no effect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from attrs import evolve, frozen

from docc.analysis import effects
from docc.builder import SDFGBuilder
from docc.ir import SDFG, Allocate, Body, Break, Continue, For, If, Library, Node, Return, While
from docc.ir.traversal import bodies, declared, walk, with_bodies
from docc.session import Pass, Session
from docc_sdk.cgen import footprint
from docc_sdk.offload.nodes import (
    CLAIMING,
    COPYING,
    DELIVER,
    Side,
    array_of,
    is_transfer,
    is_writing,
    side_of,
    transfer,
)
from docc_sdk.offload.roots import Roots


@frozen
class HoistTransfers(Pass):
    """Before each loop, fetch what it uses on one side and does not write on the other.

    The transfers in the loop stay, for `RemoveTransfers` to prove needless.
    """

    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        roots, builder = Roots(sdfg), SDFGBuilder.extending(sdfg)

        def hoisted(loop: Node, in_scope: set[str]) -> Iterator[Node]:
            inside = [each for each in _transfers([loop]) if each.kind != DELIVER]
            used, written = defaultdict[Side, set[str]](set), defaultdict[Side, set[str]](set)
            for each in inside:
                used[side_of(each)] |= (reached := roots.reached([array_of(each)]))
                written[side_of(each)] |= reached if is_writing(each) else set()
            seen: set[tuple[Side, str]] = set()
            for each in inside:
                side, name = side_of(each), array_of(each)
                other: Side = "host" if side == "device" else "device"
                for array in [name] if name in in_scope else sorted(roots.of(name) & in_scope):
                    reached = roots.reached([array])
                    is_first = (side, array) not in seen
                    seen.add((side, array))
                    if is_first and each.kind == COPYING[side] and not reached & written[other]:
                        writes = bool(reached & written[side]) and not reached & used[other]
                        yield transfer(builder, each.kind, array, writes, loop.location)

        def visit(body: Body, in_scope: set[str]) -> Body:
            result: list[Node] = []
            in_scope = set(in_scope)
            for node in body:
                if bodies(node) and Library in effects(node).kinds:
                    node = with_bodies(node, [visit(inner, in_scope) for inner in bodies(node)])
                    result += hoisted(node, in_scope) if isinstance(node, For | While) else ()
                in_scope.update(filter(None, [declared(node)]))
                result.append(node)
            return tuple(result)

        return builder.finish(visit(sdfg.body, set(roots.arguments)))


class _At(Enum):
    """Where the contents of a buffer are current."""

    NOWHERE = auto()
    HOST = auto()
    DEVICE = auto()
    BOTH = auto()
    #: An argument that the caller has on the device, and perhaps on the host too.
    LENT = auto()

    def after(self, node: Library) -> _At:
        own = _At.HOST if side_of(node) == "host" else _At.DEVICE
        if is_writing(node):
            return own
        # Reading a new buffer on the device gives it memory there.
        return self if self in (own, _At.NOWHERE if own is _At.HOST else _At.LENT) else _At.BOTH


#: What is possible for each root; None where control does not get.
_State: TypeAlias = dict[str, frozenset[_At]] | None


def _joined(*states: _State) -> _State:
    live = [each for each in states if each is not None]
    if not live:
        return None
    names = {name for each in live for name in each}
    return {n: frozenset[_At]().union(*(each.get(n, ()) for each in live)) for n in names}


class _Flow:
    """Finds the states in which each transfer, by its id, may meet its buffer."""

    def __init__(self, sdfg: SDFG) -> None:
        self.roots = Roots(sdfg)
        self.met = defaultdict[int, set[_At]](set)
        self._jumps: dict[type[Node], _State] = {}
        self.body(sdfg.body, dict.fromkeys(self.roots.arguments, frozenset([_At.HOST, _At.LENT])))

    def body(self, body: Body, state: _State) -> _State:
        state = None if state is None else dict(state)
        for node in body:
            if state is None:
                break
            if isinstance(node, Allocate):
                # A handle may still hold the buffer of an earlier iteration.
                if now := state.get(node.container):
                    earlier = f"{node.container}'"
                    state[earlier] = now | state.get(earlier, frozenset())
                state[node.container] = frozenset([_At.NOWHERE])
            elif isinstance(node, Library) and is_transfer(node):
                self._transfer(node, state)
            elif isinstance(node, Break | Continue | Return):
                self._jumps[type(node)] = _joined(self._jumps.get(type(node)), state)
                state = None
            elif Library not in effects(node).kinds and not effects(node).jumps:
                # Buffers that are made in here are the host's alone.
                for name in effects(node).declares & effects(node).escapes:
                    state[name] = state.get(name, frozenset()) | {_At.NOWHERE}
            elif isinstance(node, If):
                state = _joined(self.body(node.then, state), self.body(node.otherwise, state))
            elif isinstance(node, For | While):
                state = self._loop(node, state)
        return state

    def _loop(self, loop: For | While, start: _State) -> _State:
        outer, self._jumps = self._jumps, {}
        while True:
            end = self.body(loop.body, start)
            again = _joined(start, end, self._jumps.get(Continue))
            if again == start:
                break
            start = again
        left, self._jumps = self._jumps.get(Break), outer
        return _joined(left, start if isinstance(loop, For) else None)

    def _transfer(self, node: Library, state: dict[str, frozenset[_At]]) -> None:
        name = array_of(node)
        certain = self.roots.certain(name)
        own = (
            {certain} if certain else {r + mark for r in self.roots.of(name) for mark in ("", "'")}
        )
        for root in own | self.roots.reached([name]):
            before = state.get(root, frozenset())
            after = frozenset(each.after(node) for each in before)
            self.met[id(node)] |= before if root in own else set()
            state[root] = after if root == certain else before | after


@frozen
class RemoveTransfers(Pass):
    """Drop the transfers that change nothing, and leave a remark for each that may copy."""

    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        met = _Flow(sdfg).met

        def visit(body: Body, when: str) -> Iterator[Node]:
            for node in body:
                if not (isinstance(node, Library) and is_transfer(node)):
                    inner = when
                    if isinstance(node, For | While):
                        loop = f"`{node.variable}`" if isinstance(node, For) else "the loop"
                        inner = f" in each iteration of {loop} that needs it"
                    yield with_bodies(node, [tuple(visit(each, inner)) for each in bodies(node)])
                    continue
                states, side = met[id(node)], side_of(node)
                if node.kind != DELIVER and all(each.after(node) is each for each in states):
                    continue
                stale = _At.HOST if side == "device" else _At.DEVICE
                if node.kind != CLAIMING[side] and stale in states:
                    _announce(node, "" if node.kind == DELIVER else when, sdfg, session)
                elif node.kind != DELIVER and not (side == "host" and _At.LENT in states):
                    node = evolve(node, kind=CLAIMING[side])
                yield node

        return evolve(sdfg, body=tuple(visit(sdfg.body, "")))


def _announce(node: Library, when: str, sdfg: SDFG, session: Session) -> None:
    array = sdfg.containers[array_of(node)]
    size = footprint(array)[1] * array.dtype.itemsize
    verb = "uploads" if side_of(node) == "device" else "downloads"
    session.remark(f"{verb} `{array.name}`{when}: {size} bytes", node.location, size)


def _transfers(body: Iterable[Node]) -> list[Library]:
    return [node for node in walk(body) if isinstance(node, Library) and is_transfer(node)]
