"""A builder that turns what it would like to be true into assumptions, checked on entry.

The values that the entry symbols have in one sample call decide what may be assumed. So the common
case (indices in range, slices not clamped, no overflow) compiles to code without any checks.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from attrs import evolve, frozen

from docc.analysis.elimination import sufficient
from docc.builder import SDFGBuilder
from docc.errors import Location
from docc.ir import SDFG, Body, DType
from docc.symbolic import FALSE, Atom, Cond, Expr, ExprLike, equal, expr, symbol

Interval = tuple[int, int]

INT64: Interval = DType.INT64.limits
#: No array has more elements along an axis, or a longer stride: memory is not that large.
LARGEST_EXTENT = 2**47
#: Bounds on entry symbols that are tried in turn to keep a polynomial within 64 bits.
_CAPS = (LARGEST_EXTENT, 2**30, 2**26, 2**20, 2**15, 2**10)
_CANDIDATES = 8


@frozen
class Checkpoint:
    names: frozenset[str]
    assumptions: int
    nodes: int
    conditions: int


class SpeculatingBuilder(SDFGBuilder):
    """With `general`, the SDFG also serves calls that a more specialized one would serve better."""

    def __init__(self, name: str, location: Location | None = None, general: bool = False) -> None:
        super().__init__(name, location)
        self.general = general
        self.samples: dict[str, int] = {}
        #: When each name was made: a larger number is later.
        self.births: dict[str, int] = {}
        self.clock = 0
        self._ranges: dict[str, Interval | tuple[Expr, Expr]] = {}
        self._caps: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        name = super().fresh(hint)
        self.births[name] = self.clock
        self.clock += 1
        self._ranges.pop(name, None)
        return name

    def sampled(self, name: str, sample: int, *, argument: bool = False) -> Expr:
        """An entry symbol, with its value in the sample call."""
        value = self.symbol(name, argument=argument)
        self.samples[str(value)] = sample
        if not argument:
            self._ranges[str(value)] = (-LARGEST_EXTENT, LARGEST_EXTENT)
        return value

    def predates(self, name: str, time: int) -> bool:
        """Whether a name is known on entry, or was made before `clock` showed this time."""
        return self.births[name] < time or name in self.samples or name in self.arguments

    def expect(self, condition: Cond, *, retry: bool = True) -> bool:
        """Whether a condition can be relied on here, if need be through a new assumption.

        With `retry`, a condition that only fails for the sample call is assumed to fail, so that a
        call for which it holds gets a better SDFG of its own.
        """
        if condition is FALSE:
            return False
        needed = []
        for part in condition.conjuncts:
            if self.facts.proves(part):
                continue
            depths = self.births.copy()
            for name in self.samples:
                del depths[name]
            found = list(islice(sufficient(part, self.facts, depths), _CANDIDATES))
            holding = next((each for each in found if each.evaluate(self.samples)), None)
            if holding is None:
                if retry and found and not self.general:
                    self.assume(~found[0])
                return False
            needed.append(holding)
        for part in needed:
            self.assume(part)
        return True

    def decide(self, condition: Cond) -> bool | None:
        """The truth of a condition, if it follows from facts or from the sample call."""
        if self.expect(condition, retry=False):
            return True
        return False if self.expect(~condition, retry=False) else None

    def specialize(self, value: Expr) -> int | None:
        """The constant that an expression over entry symbols is assumed to be from now on."""
        if not value.symbols <= self.samples.keys():
            return None
        sample = value.evaluate(self.samples)
        self.assume(equal(value, sample))
        return sample

    @contextmanager
    def loop(self, name: str, start: ExprLike, stop: ExprLike) -> Iterator[Expr]:
        with super().loop(name, start, stop) as index:
            self._ranges[str(index)] = (expr(start), expr(stop))
            yield index

    def bound(self, value: Expr, interval: Interval) -> None:
        """Note the range of a symbol that was just defined."""
        self._ranges[str(value)] = low, high = interval
        if abs(low) < 2**32:
            self.learn(value >= low)
        if abs(high) < 2**32:
            self.learn(value <= high)

    def interval(self, value: Expr, cap: int | None = None) -> Interval:
        """Bounds on a value. With `cap`, entry symbols are taken to be within it if they can be."""
        low = high = value.constant
        for monomial, coefficient in value.terms:
            term = (coefficient, coefficient)
            for atom in monomial:
                corners = [a * b for a in term for b in self._atom_interval(atom, cap)]
                term = (min(corners), max(corners))
            low, high = low + term[0], high + term[1]
        return low, high

    def fits(self, value: Expr, limits: Interval = INT64) -> bool:
        """Whether a value is within limits, if need be by assuming that entry symbols are small."""
        for cap in (None, *_CAPS):
            low, high = self.interval(value, cap)
            if limits[0] <= low and high <= limits[1]:
                for name in sorted(self._roots(value)) if cap else ():
                    if cap and abs(self.samples[name]) <= cap < self._limit(name):
                        self._caps[name] = cap
                return True
        return False

    def checkpoint(self) -> Checkpoint:
        scope = self.scopes[-1]
        counts = len(self.assumptions), len(scope.nodes), len(scope.conditions)
        return Checkpoint(frozenset(self.names), *counts)

    def rollback(self, checkpoint: Checkpoint) -> None:
        """Forget all that was built since, in the same scope, apart from new arguments."""
        self.names = {*checkpoint.names, *self.arguments, *self.symbols}
        self.containers = {
            name: item
            if item.overlaps <= self.names
            else evolve(item, overlaps=item.overlaps & self.names)
            for name, item in self.containers.items()
            if name in self.names
        }
        del self.assumptions[checkpoint.assumptions :]
        del self.scopes[-1].nodes[checkpoint.nodes :]
        del self.scopes[-1].conditions[checkpoint.conditions :]
        self.scopes[0].conditions += (
            extent >= 0
            for name in self.arguments
            if name in self.containers and name not in checkpoint.names
            for extent in self.containers[name].shape
        )
        self.forget_facts()

    def finish(self, body: Body | None = None) -> SDFG:
        for name, cap in self._caps.items():
            if not self.facts.proves(symbol(name) >= 0):
                self.assume(symbol(name) >= -cap)
            self.assume(symbol(name) <= cap)
        return super().finish(body)

    def _limit(self, name: str) -> int:
        return self._caps.get(name, LARGEST_EXTENT if name in self._ranges else 2**63)

    def _roots(self, value: Expr) -> set[str]:
        """The entry symbols that the bounds of a value depend on."""
        roots = set(value.symbols & self.samples.keys())
        for name in value.symbols:
            for end in self._ranges.get(name, ()):
                if isinstance(end, Expr):
                    roots |= self._roots(end)
        return roots

    def _atom_interval(self, atom: Atom, cap: int | None) -> Interval:
        if atom.kind == "symbol":
            if atom.text in self.samples:
                limit = self._limit(atom.text)
                if cap and abs(self.samples[atom.text]) <= cap:
                    limit = min(limit, cap)
                low = 0 if (atom.expr >= 0) in self.facts.conditions else -limit
                return low, min(limit, INT64[1])
            start, stop = self._ranges.get(atom.text, INT64)
            if isinstance(start, int) and isinstance(stop, int):
                return start, stop
            low = self.interval(expr(start), cap)[0]
            return low, max(low, self.interval(expr(stop), cap)[1] - 1)
        lows, highs = zip(*(self.interval(arg, cap) for arg in atom.args), strict=True)
        if atom.kind in ("min", "max"):
            pick = min if atom.kind == "min" else max
            return pick(lows), pick(highs)
        if atom.kind == "select":
            return min(lows), max(highs)
        if atom.kind == "mod":
            return min(lows[1] + 1, 0), max(highs[1] - 1, 0)
        if lows[1] > 0:
            corners = [a // b for a in (lows[0], highs[0]) for b in (lows[1], highs[1])]
            return min(corners), max(corners)
        largest = max(-lows[0], highs[0])
        return (0 if min(lows) >= 0 else -largest), largest
