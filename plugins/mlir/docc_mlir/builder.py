"""The builder of a function that is compiled once for all sizes, with no sample call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from attrs import define, evolve, field, frozen

from docc.analysis import combined
from docc.errors import Location
from docc.ir import Const, Memlet, Node, Return, Scalar, ScalarResult, cast, const, symbolic
from docc.ir.scalars import fold
from docc.symbolic import FALSE, ONE, ZERO, Atom, Cond, Expr, ExprLike, equal, expr, symbol
from docc_mlir.syntax import Operation
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.evaluation import Unknown
from docc_sdk.tensor import Raises, Tensor
from docc_sdk.tensor.speculation import INT64, LARGEST_EXTENT, Interval
from docc_sdk.tensor.values import Index, Shape

#: The lowest limit that may be put on a size, so that arithmetic on it cannot overflow.
_LEAST_LIMIT = 1 << 30
#: A symbolic value whose text is longer is computed at run time, step by step.
_LONGEST_SYMBOLIC = 240


@define
class Findings:
    """What one attempt at a function has found out, and the next one starts from."""

    #: The dynamic dimensions that must equal an earlier one, or a number.
    sizes: dict[str, Expr] = field(factory=dict)
    conditions: list[Cond] = field(factory=list)
    #: The loops that change the shape of a tensor that they carry.
    changing: set[Operation] = field(factory=set)


class Again(Exception):
    """There is a new finding, with which the function is to be translated from its start."""


@frozen
class Probe:
    """The statements and the expression for the element of a tensor at a general index."""

    index: Index
    nodes: Sequence[Node]
    element: Scalar

    @property
    def varying(self) -> list[int]:
        """The axes along which the elements may differ."""
        used = combined([*self.nodes, Return((ScalarResult(self.element),))]).symbols
        return [axis for axis, each in enumerate(self.index) if each.name in used]


@frozen
class Reduction:
    """`result` has the `kept` axes of `source`, and combines it along `axis`."""

    operator: str
    source: Tensor
    kept: tuple[int, ...]
    axis: int
    result: Tensor


class FunctionBuilder(ModelBuilder):
    """Nothing is speculated: an assumption is a check that the function makes on every path."""

    def __init__(self, name: str, location: Location | None, findings: Findings) -> None:
        super().__init__(name, location)
        self.findings = findings
        #: By the name of an array: the lazy value that was stored in it, or the reduction.
        self.definitions: dict[str, Tensor] = {}
        self.reductions: dict[str, Reduction] = {}
        self._sizes: dict[Expr, Counter[Atom]] = {}

    def extent(self, name: str) -> Expr:
        """A dynamic dimension of an argument."""
        return self.findings.sizes.get(name) or self.dimension(name, _LEAST_LIMIT)

    def expect(self, condition: Cond, *, retry: bool = True) -> bool:
        return all(
            (part.kind == "ge" and self.interval(part.expr)[0] >= 0) or self.facts.proves(part)
            for part in condition.conjuncts
        )

    def require(self, condition: Cond, error: str, message: str, *values: ExprLike) -> None:
        if condition is FALSE:
            raise Raises(error, message, *values)
        for part in condition.conjuncts:
            if len(self.scopes) > 1 or not part.symbols <= self.samples.keys():
                continue
            if self.facts.proves(~part):
                raise Raises(error, message, *values)
            if not self.expect(part):
                self._check_on_entry(part)
        if not self.expect(condition):
            self.guard(condition, error, message, *values)

    def check(self, condition: Cond, error: str, message: str, *values: ExprLike) -> None:
        """Like `require`, where a certain failure in code that may never run is no refusal."""
        method = self.guard if len(self.scopes) > 1 else self.require
        method(condition, error, message, *values)

    def exists(self, size: Expr) -> None:
        """Note the number of elements of a tensor. A product of some of its factors is small."""
        if len(self.scopes) == len(size.terms) == 1 and not size.constant:
            self._sizes[size] = Counter(size.terms[0][0])

    def fits(self, value: Expr, limits: Interval = INT64) -> bool:
        low = high = value.constant
        limits = limits[0], min(limits[1], INT64[1])
        for atoms, scale in value.terms:
            ends = self.interval(Expr(((atoms, 1),), 0))
            if len(atoms) > 1 and any(Counter(atoms) <= each for each in self._sizes.values()):
                ends = max(ends[0], -LARGEST_EXTENT), min(ends[1], LARGEST_EXTENT)
            low, high = low + min(n * scale for n in ends), high + max(n * scale for n in ends)
        if limits[0] == 0 and INT64[0] <= low < 0 and self.facts.proves(value >= 0):
            low = 0
        return (limits[0] <= low and high <= limits[1]) or super().fits(value, limits)

    def exact(self, value: Scalar) -> Expr | Cond | None:
        """An integer or a bool as a symbolic value, if it follows from sizes and indices."""
        with suppress(Unknown):
            return self._symbolic(value)
        return None

    def folded(self, value: Scalar) -> Scalar:
        """The same scalar, as a constant or a symbolic value if it is one."""
        found = None if isinstance(value, Const) else self.exact(value)
        if found is None:
            return value
        if isinstance(found, Expr):
            found = self.facts.simplify(found)
            if found.is_constant:
                return const(found.constant, value.dtype)
        return value if len(str(found)) > _LONGEST_SYMBOLIC else cast(symbolic(found), value.dtype)

    def probe(self, value: Tensor) -> Probe:
        names = [f"place{axis}'" for axis in range(value.ndim)]
        self.births.update(dict.fromkeys(names, 1 << 62))
        self._ranges.update((name, (ZERO, n)) for name, n in zip(names, value.shape, strict=True))
        pairs = list(zip(map(symbol, names), value.shape, strict=True))
        index = tuple(ZERO if n is ONE else i for i, n in pairs)
        with self.scope(*((i >= 0) & (i < n) for i, n in pairs)) as scope:
            element = value.element(index)
        return Probe(index, scope.nodes, element)

    def direct(self, value: Tensor) -> Tensor:
        """A tensor that only repeats one scalar or picks elements of an array, as just that."""
        probe = self.probe(value)
        element, names = probe.element, [each.name for each in probe.index]
        if probe.nodes:
            return value
        if isinstance(element, Const):
            return evolve(value, element=lambda _: element, cheap=True)
        if not (isinstance(element, Memlet) and element.subscripts):
            return value
        steps = [each.coefficient(name) for each in element.subscripts for name in names if name]
        if any(step is None or not step.symbols.isdisjoint(names) for step in steps):
            return value

        def at(index: Index) -> Scalar:
            given = {name: each for name, each in zip(names, index, strict=True) if name}
            return evolve(element, subscripts=tuple(s.subs(given) for s in element.subscripts))

        return evolve(value, element=at, container=self.containers[element.container], cheap=True)

    def stored(
        self, value: Tensor, name: str = "tmp", order: Sequence[int] | None = None
    ) -> Tensor:
        lazy = None if value.container else evolve(value)
        result = super().stored(value, name, order)
        if lazy and result.container and result.container.shape == lazy.shape:
            self.definitions[result.container.name] = lazy
        return result

    def _symbolic(self, value: Scalar) -> Expr | Cond:
        def check(part: Scalar, _: list[None]) -> None:
            if isinstance(part, Const) and isinstance(part.value, int) and part.value > INT64[1]:
                raise Unknown

        found = super()._symbolic(value)
        fold(value, check)
        return found

    def _check_on_entry(self, condition: Cond) -> None:
        findings = self.findings
        sides = condition.sides() if condition.kind == "eq" else ()
        if sides and all(side.name or side.is_constant for side in sides):
            old, new = sorted(sides, key=lambda side: -self.births.get(str(side), -1))
            change = {str(old): new}
            findings.sizes = {key: n.subs(change) for key, n in findings.sizes.items()} | change
            findings.conditions = [each.subs(change) for each in findings.conditions]
            raise Again
        self.assume(condition)
        findings.conditions.append(condition)
        if any(side.name for side in sides):  # Such as n == min(n, 512), which shortens shapes.
            raise Again


def same_extent(b: FunctionBuilder, first: ExprLike, second: ExprLike) -> Expr:
    """The simpler of two extents that must be equal."""
    b.require(equal(first, second), "ValueError", "the sizes {} and {} differ", first, second)
    return min(expr(first), expr(second), key=lambda n: (not n.is_constant, len(str(n))))


def check_index(b: FunctionBuilder, index: Sequence[Expr], shape: Shape) -> bool:
    """False if the check is sure to fail."""
    for axis, (position, extent) in enumerate(zip(index, shape, strict=True)):
        inside = (position >= 0) & (position < extent)
        message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
        b.check(inside, "IndexError", message, position, extent)
        if inside is FALSE:
            return False
    return True
