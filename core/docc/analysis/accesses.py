"""The elements that nodes read and write, each with the conditions under which they do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from attrs import field, frozen

from docc.analysis.facts import entry_conditions, range_conditions
from docc.analysis.memo import per_node
from docc.errors import Location
from docc.ir import ArrayResult, Bind, Block, Call, Library, Memlet, Node, Op, Return, Scalar, View
from docc.ir.operators import REDUCTIONS
from docc.ir.scalars import fold, leaves, memlets
from docc.ir.traversal import bodies, memlets_written, values_read
from docc.symbolic import ZERO, Cond, Expr


@frozen(cache_hash=True)
class Access:
    container: str
    #: None stands for any element.
    subscripts: tuple[Expr, ...] | None
    is_write: bool
    #: The bounds of the loops and the conditions of the branches around it.
    conditions: tuple[Cond, ...] = ()
    #: The operator, if this is the read or the write of ``x = x op value``.
    reduction: str | None = None
    location: Location | None = field(default=None, eq=False)

    def under(self, conditions: tuple[Cond, ...]) -> Access:
        """The same access as it is seen from outside some loops and branches."""
        place = self.container, self.subscripts, self.is_write
        return Access(*place, conditions + self.conditions, self.reduction, self.location)

    def __str__(self) -> str:
        if not self.subscripts:
            return self.container
        return f"{self.container}[{', '.join(map(str, self.subscripts))}]"


def reduction_operator(block: Block) -> str | None:
    """The operator with which a block accumulates into its target, if that is all it does."""
    if not isinstance(block.value, Op):
        return None
    name = "add" if block.value.name == "sub" else block.value.name

    def count(part: Scalar, args: list[int]) -> int:
        return sum(args) if isinstance(part, Op) else part == block.target

    def accumulates(part: Scalar, args: list[bool]) -> bool:
        if not isinstance(part, Op):
            return part == block.target
        if (part.name, name) == ("sub", "add") or part.name == name:
            return args[0] if part.name in ("sub", "keep_min", "keep_max") else any(args)
        return False

    if name not in REDUCTIONS or block.target not in leaves(block.value):
        return None
    return name if fold(block.value, count) == 1 and fold(block.value, accumulates) else None


def accesses(body: Iterable[Node]) -> list[Access]:
    """The distinct accesses of some nodes and of those inside them, in program order."""
    return list(dict.fromkeys(a for node in body for a in _within(node)))


@per_node
def _within(node: Node) -> tuple[Access, ...]:
    found = list(_own(node))
    for branch, body in enumerate(bodies(node)):
        around = entry_conditions(node, branch)
        found += (inner.under(around) for inner in accesses(body))
    return tuple(found)


def _own(node: Node) -> Iterator[Access]:
    operator = reduction_operator(node) if isinstance(node, Block) else None
    written = memlets_written(node)
    indices = node.indices if isinstance(node, Library) else ()
    conditions = tuple(c for name, stop in indices for c in range_conditions(name, ZERO, stop))

    def access(memlet: Memlet, is_write: bool) -> Access:
        reduction = operator if memlet in written else None
        return Access(
            memlet.container, memlet.subscripts, is_write, conditions, reduction, node.location
        )

    for value in values_read(node):
        yield from (access(memlet, False) for memlet in memlets(value))
    yield from (access(memlet, True) for memlet in written)
    if isinstance(node, View):
        yield Access(node.base, None, False, location=node.location)
    elif isinstance(node, Bind):
        yield Access(node.source, None, False, location=node.location)
        yield Access(node.handle, None, True, location=node.location)
    elif isinstance(node, Call):
        yield from (Access(name, None, False, location=node.location) for name in node.arrays)
        yield from (Access(name, None, True, location=node.location) for name in node.written)
    elif isinstance(node, Return):
        arrays = (item.container for item in node.results if isinstance(item, ArrayResult))
        yield from (Access(name, None, False, location=node.location) for name in arrays)
