"""What differs between the lanes of a map, and what keeps a map out of explicit vector code."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from docc.analysis import combined
from docc.ir import (
    Allocate,
    Block,
    Body,
    Break,
    Continue,
    Define,
    DType,
    For,
    Guard,
    If,
    Map,
    Memlet,
    Node,
    Scalar,
    Symbolic,
    While,
    const,
    op,
    symbolic,
)
from docc.ir.scalars import fold
from docc.ir.traversal import memlets_written, values_read, walk
from docc.symbolic import Atom, Cond, Expr, product
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.cgen.reductions import only_reduces

__all__ = ["Lanes", "parts"]

_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_EXPRESSIBLE = frozenset([Allocate, Block, Break, Continue, Define, For, Guard, If, Map, While])


def parts(body: Body) -> list[Scalar]:
    """All the values that some nodes compute, read or write."""
    found: list[Scalar] = []
    for node in walk(body):
        for value in (*values_read(node), *memlets_written(node)):
            fold(value, lambda part, _: found.append(part))
    return found


class Lanes:
    """The view of one map from its lanes."""

    #: Whether the printer reports the check that fails first in the order of the iterations.
    keeps_order_of_checks = False

    def __init__(self, loop: For, printer: ExpressionPrinter) -> None:
        self.loop, self._printer = loop, printer
        self.containers = containers = printer.containers
        self._inside = inside = combined(loop.body)
        own = (inside.writes | inside.declares) & containers.keys()
        #: The symbols and scalars that have a value for each lane.
        self.varying = {loop.variable, *(n for n in own if containers[n].kind == "scalar")}
        #: Those of the symbols that are defined by a bool.
        self.flags: set[str] = set()
        for node in walk(loop.body):
            if isinstance(node, Define) and self.differs(node.value):
                self.varying.add(node.symbol)
                if node.value.dtype is DType.BOOL:
                    self.flags.add(node.symbol)
            elif isinstance(node, For) and self.varies(node.start):
                self.varying.add(node.variable)

    def varies(self, value: Expr | Cond) -> bool:
        return not self.varying.isdisjoint(value.symbols)

    def differs(self, value: Scalar) -> bool:
        return fold(value, lambda part, args: any(args) or self.is_varying_leaf(part))

    def is_varying_leaf(self, value: Scalar) -> bool:
        if isinstance(value, Memlet):
            return value.container in self.varying or any(map(self.varies, value.subscripts))
        return isinstance(value, Symbolic) and self.varies(value.value)

    def step(self, memlet: Memlet) -> Expr | None:
        """How far the element of a lane lies from that of the lane before, if that is the same."""
        offset = self.containers[memlet.container].offset(memlet.subscripts)
        if offset.symbols & self.varying <= {self.loop.variable}:
            step = offset.coefficient(self.loop.variable)
            return None if step is None or self.varies(step) else step
        return None

    def diverges(self, node: Node) -> bool:
        """Whether a node is a loop that lanes may leave at different times."""
        if isinstance(node, For):
            is_ragged = self.varies(node.start) or self.varies(node.stop)
            return is_ragged or bool(combined(node.body).jumps)
        return isinstance(node, While)

    def may_update(self, name: str) -> bool:
        """Whether the printer lets several lanes reduce into one element of an array."""
        return False

    def obstacle(self) -> str | None:
        """Why the map cannot be printed as explicit vector code."""
        return next(self._obstacles(), None)

    def _obstacles(self) -> Iterator[str]:
        inside, loop = self._inside, self.loop
        for kind in sorted(kind.__name__.lower() for kind in inside.kinds - _EXPRESSIBLE):
            yield f"it holds a {kind}"
        if inside.jumps:
            yield "an iteration can end early"
        for name in sorted(inside.declares & self.containers.keys()):
            if self.containers[name].kind != "scalar":
                yield f"each iteration has its own array `{name}`"
        dtypes = {part.dtype for part in parts(loop.body)}
        dtypes.update(self.containers[n].dtype for n in self.varying if n in self.containers)
        for dtype in DType:
            if dtype in dtypes and (dtype.is_complex or (dtype.is_float and dtype.bits == 16)):
                yield f"it computes with {dtype}"
        if isinstance(loop, Map):
            if not only_reduces(loop, self.containers):
                yield "it sets a variable from outside"
            for each in loop.reductions:
                is_array = self.containers[each.container].kind != "scalar"
                if is_array and not self.may_update(each.container):
                    yield f"several iterations may update one element of `{each.container}`"
        for node in walk(loop.body):
            if isinstance(node, Block) and not self.is_varying_leaf(node.target):
                yield f"all iterations write to one element of `{node.target.container}`"
        tests = [
            (~node.condition, True) if isinstance(node, Guard) else (node.condition, False)
            for node in walk(loop.body)
            if isinstance(node, If | Guard)
        ]
        symbolic = (part.value for part in parts(loop.body) if isinstance(part, Symbolic))
        tests += ((value, False) for value in symbolic if isinstance(value, Cond))
        if not all(self.fits(test, exact=exact) for test, exact in tests):
            yield "a comparison may need more than 64 bits"
        if self.keeps_order_of_checks:
            return
        guards = [node for node in walk(loop.body) if isinstance(node, Guard)]
        # Lanes do not reach their checks in the order of the iterations.
        repeated = (node for node in walk(loop.body) if isinstance(node, For | While))
        is_unordered = len(guards) > 1 or combined(repeated).may_raise
        if is_unordered and (len({g.error for g in guards}) > 1 or any(g.values for g in guards)):
            yield "it has checks of which the first to fail must be reported"

    def fits(self, condition: Cond, *, exact: bool) -> bool:
        """Whether 64 bits give the answer that scalar code gives."""
        if condition.kind in ("and", "or"):
            return all(self.fits(part, exact=exact) for part in condition.parts)
        left, _, right, is_safe = self._printer.comparison(condition)
        if left.name and right.is_constant and abs(right.constant) < 2**63:
            return True
        numbers = (condition.expr.constant, *dict(condition.expr.terms).values())
        return (is_safe or not exact) and all(abs(number) < 2**31 for number in numbers)

    # Symbolic expressions become tasklets, whose leaves are uniform or single symbols.

    def split(self, value: Expr) -> tuple[Expr, Expr]:
        """The part that is the same in all lanes, and the rest."""
        same = value
        for monomial, factor in value.terms:
            term = product(atom.expr for atom in monomial) * factor
            if self.varies(term):
                same -= term
        return same, value - same

    def sum(self, value: Expr) -> Scalar:
        same, rest = self.split(value)
        terms = [symbolic(same)] * (not same.is_constant or same.constant != 0)
        for monomial, factor in rest.terms:
            moving = [self._atom(atom) for atom in monomial if self.varies(atom.expr)]
            scale = product(a.expr for a in monomial if not self.varies(a.expr)) * factor
            term = reduce(lambda a, b: a * b, moving)
            if not scale.is_constant or abs(scale.constant).bit_count() != 1:
                terms.append(term * symbolic(scale))
                continue
            if shift := abs(scale.constant).bit_length() - 1:
                term = op("shl", term, const(shift, DType.INT64))
            terms.append(term if scale.constant > 0 else -term)
        return reduce(lambda a, b: a + b, terms)

    def _atom(self, atom: Atom) -> Scalar:
        if atom.kind == "symbol":
            return symbolic(atom.expr)
        args = [symbolic(arg) for arg in atom.args]
        if atom.kind == "select":
            return op("select", symbolic(atom.condition), *args)
        return reduce(lambda a, b: op(atom.kind, a, b), args)

    def test(self, value: Cond) -> Scalar:
        if value.parts:
            return reduce(lambda a, b: op(value.kind, a, b), map(symbolic, value.parts))
        left, sign, right, _ = self._printer.comparison(value)
        return op(_COMPARISONS[sign], symbolic(left), symbolic(right))
