"""Expressions, which have no side effects, and the bounds of their values."""

from collections.abc import Callable
from typing import NamedTuple

from .arrays import Index, constant, mapped, varied
from .safety import (
    FLOATS,
    NARROW,
    SIGNED,
    UNSIGNED,
    UNTRACKED,
    common,
    either,
    plus,
    require,
    times,
)


class Value(NamedTuple):
    text: str
    type: str
    bound: Callable  # from a State
    large: bool = False  # likely to overflow in a product or to round in a float


def literal(text, type="int", bound=None):
    return Value(text, type, lambda state: bound or (abs(int(text.strip("()"))), 0))


def load(place):
    large = UNTRACKED.get(place.type, 0) > 255
    return Value(place.text, place.type, lambda s: s.load(place.cell(s), place.type), large)


def counter_value(index):
    def bound(state):
        return state.convert(index.type, (max(map(abs, index.range(state))), 0))

    return Value(index.text, index.type, bound, index.type in UNTRACKED)


def operation(text, type, rule, *operands):
    def bound(state):
        return state.result(type, rule(*(state.convert(type, x.bound(state)) for x in operands)))

    return Value(text, type, bound, type in UNSIGNED or any(x.large for x in operands))


def limited(text, type, magnitude, *operands):
    """A value whose bound does not depend on those of its operands."""

    def bound(state):
        for operand in operands:
            operand.bound(state)
        return state.convert(type, (magnitude, 0))

    return Value(text, type, bound, type in UNSIGNED or magnitude > 255)


def arithmetic(a, symbol, b):
    rule = times if symbol == "*" else plus
    return operation(f"({a.text} {symbol} {b.text})", common(a.type, b.type), rule, a, b)


def choice(test, a, b):
    value = operation(f"({test.text} ? {a.text} : {b.text})", common(a.type, b.type), either, a, b)
    return value._replace(bound=lambda state: test.bound(state) and value.bound(state))


def cast(value, type):
    def bound(state):
        return state.convert(type, value.bound(state))

    large = UNTRACKED[type] > 255 if type in UNTRACKED else value.large
    return Value(f"({type}){value.text}", type, bound, large)


class Expressions:
    """The part of a kernel's generator that makes values from what is in scope."""

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def subscripts(self, array, writing):
        rng, counters = self.rng, self.counters or [constant(0), constant(1)]
        if len(counters) < array.rank:
            counters = [rng.choice([*counters, constant(0)]) for _ in range(array.rank)]
        if self.chance(0.75 if writing else 0.45):
            start = 0 if writing and self.chance(0.6) else len(counters) - array.rank
            indices = counters[start : start + array.rank]
        else:
            indices = rng.sample(counters, array.rank)
        if array.rank == 1 and self.chance(0.06):
            return [self.indirect(indices[0])]
        if array.rank and self.chance(0.02):
            indices[-1] = constant(rng.randint(0, 3))
        return [
            varied(rng, index, counters, array.is_vector)
            if self.chance(0.1 if writing else 0.3)
            else index
            for index in indices
        ]

    def indirect(self, index):
        keys = [a for a in self.arrays if a.is_vector and a.type not in FLOATS]
        if keys and self.chance(0.6):
            key = self.rng.choice(keys).at([index])
            if key.type == "uint8_t":
                return Index(key.text, lambda state: key.cell(state) and (0, 255))
            return Index(f"{key.text} & 15", lambda state: key.cell(state) and (0, 15))
        key = self.special("order", 1, "orders").at([index])
        return Index(key.text, lambda state: key.cell(state) and (0, state.sizes["n"]))

    def place(self, array, writing=False, indices=None):
        array.written |= writing
        field = self.rng.choice(array.fields) if array.fields else None
        return array.at(indices or self.subscripts(array, writing), field)

    def suitable(self, arrays):
        depth = max(len(self.counters), 1)
        weights = [0.1 if a.rank > depth else 0.4 + a.rank**2 for a in arrays]
        return self.rng.choices(arrays, weights)[0]

    def input(self):
        others = [array for array in self.arrays if array not in self.outputs]
        return self.suitable(others if others and self.chance(0.93) else self.arrays)

    def number(self, type):
        if type not in FLOATS:
            return literal(self.rng.choice(["1", "2", "3", "(-1)", "(-3)", "5"]))
        suffix = "f" if type == "float" and self.chance(0.8) else ""
        texts = {"2.0": (2, 0), "3.0": (3, 0), "0.5": (1, 1), "0.25": (1, 2), "1.5": (2, 1)}
        if self.dialect.strict:
            texts |= dict.fromkeys(["0.1", "0.33333", "1e-3", "1.7"], (2, 0))
        text = self.rng.choice(list(texts))
        return literal(text + suffix, "float" if suffix else "double", texts[text])

    def leaf(self, type):
        match self.pick(array=12, local=4, number=2, counter=1, factor=1, guarded=0.8, null=0.2):
            case "local" if self.locals:
                return load(self.rng.choice(self.locals))
            case "number":
                return self.number(type)
            case "counter" if self.counters:
                return counter_value(self.rng.choice(self.counters))
            case "factor":
                return load(self.factor) if self.chance(0.7) else literal("STEP", bound=(3, 0))
            case "guarded" if guarded := self.neighbour():
                return choice(*guarded, literal("0"))
            case "null" if self.counters:
                array = self.special("bias", 1, "", type=self.type, optional=True)
                element = load(array.at([self.counters[-1]]))
                return choice(limited(array.text, "int", 1), element, literal("0"))
        return load(self.place(self.input()))

    def neighbour(self):
        """A test, and an element that exists only if it holds."""
        array = self.input()
        if not array.rank or not self.counters or not (i := self.counters[-1]).size:
            return None
        if self.chance(0.5):
            test, index = f"{i.text} > 0", mapped(i, f"{i.text} - 1", lambda v, _: max(v - 1, 0))
        else:
            test = f"{i.text} + 1 < {i.size}"
            index = mapped(i, f"{i.text} + 1", lambda v, sizes: min(v + 1, sizes[i.size] - 1))
        indices = [*self.subscripts(array, False)[:-1], index]
        return limited(test, "int", 1), load(self.place(array, indices=indices))

    def small(self, value):
        if not value.large or value.type in FLOATS:
            return value
        text = self.rng.choice(["(int)({} % 13)", "(int)({} & 15)", "(int8_t){}"])
        return limited(text.format(value.text), "int", 128 if "int8" in text else 15, value)

    def fit(self, value, type):
        """Make a value fit to be converted to `type`."""
        if type in FLOATS:
            return value if self.dialect.strict else self.small(value)
        if value.type not in FLOATS:
            keep = type in UNTRACKED or self.dialect.wraps or value.type in NARROW
            return value if keep else self.small(value)
        if self.dialect.strict:
            return limited(f"truncated({value.text})", "int", 100, value)

        def bound(state):
            magnitude = value.bound(state)[0]
            require(magnitude < SIGNED["int"])
            return magnitude, 0

        return Value(f"(int){value.text}", "int", bound)

    def condition(self, depth=1):
        rng = self.rng
        match self.pick(data=6, counter=3, both=1.5 * depth, guarded=1):
            case "counter" if self.counters:
                i, j = rng.choice(self.counters).text, rng.choice(self.counters).text
                tests = [f"{i} % 2 == 0", f"({i} & 3)", f"{i} != {j} / 2", f"{i} < m", f"{i} > 2"]
                tests += [f"{i} - 3 < n", f"{i} - 2u < 5", f"({i} - 4) % 3 == -1", f"{i} >= {j}"]
                return limited(f"({rng.choice(tests)})", "int", 3)
            case "both":
                a, b = self.condition(0), self.condition(0)
                return limited(f"({a.text} {rng.choice(['&&', '||'])} {b.text})", "int", 1, a, b)
            case "guarded" if guarded := self.neighbour():
                test, element = guarded
                text = rng.choice(["({} && {} > 1)", "(!({}) || {} < 0)"])
                return limited(text.format(test.text, element.text), "int", 1, element)
        a = self.leaf(self.type)
        b = self.value(a.type, 0) if self.chance(0.5) else literal(rng.choice("012"))
        symbol = rng.choice(["<", ">", "<=", ">=", "<", ">", "==", "!="])
        return limited(f"({a.text} {symbol} {b.text})", "int", 1, a, b)

    def value(self, type, depth=2):
        """A value that can be converted to `type`."""
        if depth <= 0 or self.chance(0.15):
            return self.fit(self.leaf(type), type)
        rng, a = self.rng, self.value(type, depth - 1)
        match self.pick(sum=8, product=5, choice=1.2, extreme=1.2, call=0.6, sign=0.6, other=4):
            case "sum":
                value = arithmetic(a, rng.choice("++-"), self.value(type, depth - 1))
            case "product":
                b = self.value(type, depth - 2)
                if common(a.type, b.type) in SIGNED and not self.dialect.wraps:
                    a, b = self.small(a), self.small(b)
                value = arithmetic(a, "*", b)
            case "choice":
                value = choice(self.condition(), a, self.value(type, depth - 1))
            case "extreme":
                b = self.value(type, 0)
                text = f"{rng.choice(['MIN', 'MAX'])}({a.text}, {b.text})"
                value = operation(text, common(a.type, b.type), either, a, b)
            case "call":
                wide = common(a.type)
                name = self.helper(rng.choice(["clamp", "distance"]), wide)
                value = operation(f"{name}({a.text}, 3)", wide, lambda x: plus(x, (3, 0)), a)
            case "sign":
                text = rng.choice(["(-{0})", "({0} < 0 ? -{0} : {0})"]).format(a.text)
                value = operation(text, common(a.type), lambda x: x, a)
            case _:
                value = self.real(a, depth) if a.type in FLOATS else self.integer(a)
        return self.fit(value, type)

    def real(self, a, depth):
        rng, f = self.rng, "f" * (a.type == "float")
        if self.chance(0.15):
            return cast(a, rng.choice(list(FLOATS)))
        texts = ["fabs{f}({a})", "floor{f}({a})", "ceil{f}({a})", "({a} / 2)"]
        texts += ["fmin{f}({a}, {b})", "fmax{f}({a}, {b})"]
        if self.dialect.strict:
            # Nothing divides by zero, so the sign of a zero never matters.
            texts += ["sqrt{f}(fabs{f}({a}))", "({a} / (fabs{f}({b}) + 1))", "({a} / 3)"] * 2
        text = rng.choice(texts)
        b = cast(self.value(a.type, depth - 2), a.type) if "{b}" in text else a
        halved = "/" in text

        def rule(x, y):
            return max(x[0], y[0]), max(x[1], y[1]) + halved

        return operation(text.format(f=f, a=a.text, b=b.text), a.type, rule, a, b)

    def integer(self, a):
        rng, type = self.rng, common(a.type)
        b = self.fit(self.leaf("int"), "unsigned")
        both = common(type, b.type)
        match self.pick(divide=3, remainder=3, by=1, right=2, left=1.5, bits=3, cast=3, test=1):
            case "divide":
                text = f"({a.text} / {rng.choice(['2', '3', '4', '8', '-2', '-5'])})"
                return operation(text, type, lambda x: x, a)
            case "remainder":
                divisor = rng.choice([2, 3, 4, 7, 16, -3, 101])
                return limited(f"({a.text} % {divisor})", type, abs(divisor), a)
            case "by":
                test = rng.choice([f"{b.text} > 0", f"{b.text} && {b.text} != -1"])
                text = f"({test} ? {a.text} {rng.choice('/%')} {b.text} : 0)"
                return operation(text, both, lambda x, y: x, a, b)
            case "right":
                count = rng.choice(["1", "3", "7", f"({b.text} & 7)"])
                return operation(f"({a.text} >> {count})", type, lambda x, y: x, a, b)
            case "left":
                count = rng.choice(["1", "5", "31", f"({b.text} & 31)"])
                return limited(f"((unsigned){a.text} << {count})", "unsigned", 0, a, b)
            case "bits":
                text = f"({a.text} {rng.choice('&|^')} {b.text})"
                return operation(
                    text, both, lambda x, y: (1 << max(x[0], y[0]).bit_length(), 0), a, b
                )
            case "cast":
                return cast(a, rng.choice([*UNTRACKED, "long"]))
        return arithmetic(a, "+", limited(f"!!{(c := self.condition(0)).text}", "int", 1, c))
