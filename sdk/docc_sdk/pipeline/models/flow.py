"""Which statement of a body reads what another has made, and at which places."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from attrs import frozen

from docc.analysis import combined, effects
from docc.ir import Allocate, Block, Body, Container, Define, For, Memlet, Node, View
from docc.ir.scalars import memlets
from docc.ir.traversal import values_read
from docc.symbolic import ONE, ZERO, Expr, product
from docc_sdk.model.kinds import Indices
from docc_sdk.transforms.editing import band


@frozen
class Reader:
    """A nest of independent statements that reads each element of an array once."""

    position: int
    #: Its loops, in the order in which they go through the array's memory, the slowest first.
    indices: Indices
    body: Body
    #: The elements that stand for the array in the body.
    reads: frozenset[Memlet]


class Flow:
    """The dataflow between the nodes of one body. Arrays are known by the one that they view."""

    def __init__(self, body: Body, containers: Mapping[str, Container]) -> None:
        self.body, self.containers = body, containers
        self._views: dict[str, tuple[str, Expr]] = {}
        self._own: set[str] = set()
        self._users: defaultdict[str, list[int]] = defaultdict(list)
        for position, node in enumerate(body):
            if isinstance(node, View):
                root, offset = self._views.get(node.base, (node.base, ZERO))
                self._views[node.container] = root, offset + node.offset
            elif isinstance(node, Allocate):
                self._own.add(node.container)
            else:
                for name in self.roots(effects(node).containers):
                    self._users[name].append(position)

    def roots(self, names: Iterable[str]) -> set[str]:
        return {self._views.get(name, (name,))[0] for name in names}

    def address(self, memlet: Memlet) -> tuple[str, Expr]:
        root, start = self._views.get(memlet.container, (memlet.container, ZERO))
        return root, start + self.containers[memlet.container].offset(memlet.subscripts)

    def traversal(self, memlet: Memlet, indices: Indices) -> Indices | None:
        """The indices from the slowest, if they take a memlet through all of a dense array."""
        root, offset = self.address(memlet)
        rest, found, step = [each for each in indices if each[1] is not ONE], [], ONE
        while rest:
            index = next((each for each in rest if offset.coefficient(each[0]) is step), None)
            if index is None:
                return None
            rest.remove(index)
            found.append(index)
            step *= index[1]
        is_whole = offset.subs(dict.fromkeys(dict(indices), 0)) is ZERO
        return tuple(reversed(found)) if is_whole and step is self.containers[root].size else None

    def successor(self, position: int, memlet: Memlet) -> int | None:
        """The only other node that uses a temporary, if it comes later and does not write it."""
        root = self.address(memlet)[0]
        users = self._users[root]
        if root not in self._own or len(users) != 2 or users[0] != position:
            return None
        return None if root in self.roots(effects(self.body[users[1]]).writes) else users[1]

    def reader(self, position: int, memlet: Memlet) -> Reader | None:
        """The `successor`, if it is a nest whose iterations may run in any order."""
        found = self.successor(position, memlet)
        if found is None or not isinstance(nest := self.body[found], For):
            return None
        loops = band(nest)
        body, indices = loops[-1].body, tuple((loop.variable, loop.stop) for loop in loops)
        names = frozenset(dict(indices))
        if any(loop.start is not ZERO or names & loop.stop.symbols for loop in loops):
            return None
        if not self._is_independent(body, names):
            return None
        root = self.address(memlet)[0]
        operands = (each for node in body for value in values_read(node) for each in memlets(value))
        reads = frozenset(each for each in operands if self.address(each)[0] == root)
        if len({self.address(each)[1] for each in reads}) != 1:
            return None
        order = self.traversal(next(iter(reads)), indices)
        return Reader(found, order, body, reads) if order and len(order) == len(loops) else None

    def can_merge(self, positions: Sequence[int]) -> bool:
        """Whether a chain of nodes can run interleaved, in the place of the last one."""
        last = positions[-1]
        inputs: set[str] = set()
        for position in range(positions[0], last + 1):
            own = effects(self.body[position])
            if position in positions:
                inputs |= own.reads - own.declares
            if own.jumps or self._share(inputs, own.writes - own.declares):
                return False
        return True

    def _share(self, first: Iterable[str], second: Iterable[str]) -> bool:
        def families(names: Iterable[str]) -> set[str]:
            return self.roots(o for name in names for o in (name, *self.containers[name].overlaps))

        return not families(first).isdisjoint(families(second))

    def _is_independent(self, body: Sequence[Node], names: frozenset[str]) -> bool:
        inside = combined(body)
        if not inside.kinds <= {Allocate, Block, Define}:
            return False
        if any(
            self.containers[n].kind != "scalar" for n in inside.declares if n in self.containers
        ):
            return False
        stores = [n.target for n in body if isinstance(n, Block)]
        stores = [each for each in stores if each.container not in inside.declares]
        if len(stores) != 1 or self._share([stores[0].container], inside.reads - inside.declares):
            return False
        varying = names | inside.declares
        return all(
            any(
                each.symbols & varying == {name} and _is_step(each.coefficient(name))
                for each in stores[0].subscripts
            )
            for name in names
        )


def _is_step(step: Expr | None) -> bool:
    return step is not None and step.is_constant and step is not ZERO


def count(indices: Indices) -> Expr:
    return product(extent for _, extent in indices)


def decoded(flat: Expr, indices: Indices) -> dict[str, Expr]:
    """The values of indices, the slowest first, at a position in their C order.

    Remainders are written as differences, so that the divisions cancel in a dense address.
    """
    values = {}
    for place, (name, extent) in enumerate(indices):
        step = count(indices[place + 1 :])
        values[name] = flat // step - (flat // (step * extent) * extent if place else 0)
    return values
