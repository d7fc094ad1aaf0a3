"""Which runs of the statements of a nest come before which."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from attrs import frozen

from docc.analysis import Access, accesses, effects
from docc.analysis.dependences import later
from docc.ir import Allocate, Block, Define, For, If, Node
from docc.symbolic import Cond, all_of, equal, symbol
from docc_sdk.transforms.bounds import domain
from docc_sdk.transforms.editing import Refused


@frozen
class Statement:
    """A node, with the loops around it and its position in the body of each."""

    node: Node
    loops: tuple[For, ...]
    positions: tuple[int, ...]

    def accesses(self) -> list[Access]:
        around = domain(self.loops)
        return [each.under(around) for each in accesses([self.node])]

    def precedes(self, other: Statement) -> list[Cond]:
        """The cases in which a run of this precedes one of the other, whose symbols are `later`."""
        cases: list[Cond] = []
        same: list[Cond] = []
        for loop, own, theirs in zip(self.loops, self.positions, other.positions, strict=False):
            now, then = symbol(loop.variable), later(loop.variable)
            cases.append(all_of([*same, now <= then if own < theirs else now < then]))
            if own != theirs:
                break
            same.append(equal(now, then))
        return cases


def statements(loop: For, is_entered: Callable[[For], bool] = lambda _: True) -> list[Statement]:
    """The statements of a nest. A branch is one, and so is a loop that is not entered."""

    def visit(here: Statement) -> Iterator[Statement]:
        if isinstance(here.node, For) and (not here.loops or is_entered(here.node)):
            for number, node in enumerate(here.node.body):
                yield from visit(
                    Statement(node, (*here.loops, here.node), (*here.positions, number))
                )
        else:
            yield here

    require_plain(loop)
    return list(visit(Statement(loop, (), ())))


def require_plain(loop: For) -> None:
    """Only assignments, loops and branches: no check, jump, call or other name for an array."""
    if other := effects(loop).kinds - {Allocate, Block, Define, For, If}:
        raise Refused(f"the nest holds a {min(kind.__name__ for kind in other).lower()}")
