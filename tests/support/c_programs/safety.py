"""Bounds on what one call of a kernel computes and touches.

The bound of a value is `(magnitude, bits after the binary point)`. That of a sum adds the
magnitudes of its terms, so it holds in whatever order they are added.
"""

import math
from typing import NamedTuple

FLOATS = {"float": 2**24, "double": 2**53}
SIGNED = {"int": 2**31, "long": 2**63}
UNSIGNED = {"unsigned": 2**32, "size_t": 2**64}
NARROW = {"char": 255, "int8_t": 128, "uint8_t": 255, "short": 2**15, "uint16_t": 2**16 - 1}
# A value of one of these types is taken to be anywhere in its range.
UNTRACKED = UNSIGNED | NARROW
RANKS = ["int", "unsigned", "long", "size_t", "float", "double"]

INITIAL = (4, 0)  # of the data that `main` fills in
MOST_WORK = 1_500_000  # statements that one call executes
MOST_STEPS = 600  # statements that are looked at before giving up


class Unsafe(Exception):
    """The call might overflow, round, leave an array or take too long."""


class Dialect(NamedTuple):
    strict: bool
    wraps: bool
    unsigned_char: bool
    puns: bool

    def flags(self):
        names = ["-fdocc-strict", "-fwrapv", "-funsigned-char", "-fno-strict-aliasing"]
        return [name for name, on in zip(names, self) if on]


def common(*types):
    """The type that the usual arithmetic conversions give."""
    return max(("int" if t in NARROW else t for t in types), key=RANKS.index)


def plus(a, b):
    return a[0] + b[0], max(a[1], b[1])


def times(a, b):
    return max(a[0], 1) * max(b[0], 1), a[1] + b[1]


def either(a, b):
    return max(a[0], b[0]), max(a[1], b[1])


def require(condition):
    if not condition:
        raise Unsafe


class State:
    """Memory is known by cells: a variable, or all the arrays that may overlap one another."""

    def __init__(self, dialect, sizes, groups):
        self.dialect, self.sizes, self.groups = dialect, sizes, groups
        self.ranges = {name: (size, size) for name, size in sizes.items()}
        self.trips = []
        self.assigned, self.added, self.touched = {}, {}, {}
        self.work = {}
        self.steps = self.changes = 0

    def result(self, type, bound):
        """The bound of an operation that is done in `type`."""
        if type in UNTRACKED:
            return UNTRACKED[type], 0
        if type in FLOATS:
            if self.dialect.strict:
                return INITIAL
            require(bound[0] * 2 ** bound[1] < FLOATS[type])
            return bound
        require(self.dialect.wraps or bound[0] < SIGNED[type])
        return min(bound[0], SIGNED[type]), 0

    def convert(self, type, bound):
        if type in SIGNED:
            return min(bound[0], SIGNED[type]), 0
        return self.result(type, bound)

    def load(self, cell, type):
        bound = self.assigned.get(cell, INITIAL)
        for term in self.added.get(cell, {}).values():
            bound = plus(bound, term)
        return self.convert(type, bound)

    def assign(self, cell, type, bound):
        self._raise(self.assigned, cell, self.convert(type, bound), type)

    def add(self, cell, type, statement, term, depth):
        """Allow for all that `statement` adds to a cell that is declared `depth` loops deep."""
        total = self.convert(type, (term[0] * self.count(depth), term[1]))
        self._raise(self.added.setdefault(cell, {}), statement, total, type)
        self.result(type, self.load(cell, type))

    def settle(self):
        """Count what has been added as assigned, before the same statements run once more."""
        for cell, terms in self.added.items():
            for term in terms.values():
                self.assigned[cell] = plus(self.assigned.get(cell, INITIAL), term)
        self.added.clear()

    def _raise(self, table, key, bound, type):
        old = table.get(key, INITIAL)
        table[key] = either(old, bound)
        self.changes += type not in UNTRACKED and table[key] != old

    def touch(self, array, ranges):
        old = self.touched.get(array, ranges)
        self.touched[array] = [(min(a, c), max(b, d)) for (a, b), (c, d) in zip(old, ranges)]

    def count(self, depth=0):
        return math.prod(self.trips[depth:])

    def run(self, statements):
        for statement in statements:
            self.steps += 1
            self.work[id(statement)] = self.count()
            require(self.steps < MOST_STEPS and sum(self.work.values()) < MOST_WORK)
            statement.effect(self)

    def repeat(self, trips, statements):
        self.trips.append(trips)
        for _ in range(trips):
            before = self.changes
            self.run(statements)
            if self.changes == before:
                break
        self.trips.pop()
