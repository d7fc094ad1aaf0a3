"""Statements and nests of loops."""

from collections.abc import Callable
from typing import NamedTuple

from .arrays import Index, constant, shifted, variable
from .expressions import arithmetic, limited, literal, load
from .safety import FLOATS, UNTRACKED, common


class Statement(NamedTuple):
    lines: list
    effect: Callable = lambda state: None  # on a State


def lines_of(statements):
    return [line for statement in statements for line in statement.lines]


def block(opening, statements, closing=("}",), test=None):
    def effect(state):
        if test:
            test.bound(state)
        state.run(statements)

    return Statement([*opening, *lines_of(statements), *closing], effect)


def assignment(place, value, text=None):
    def effect(state):
        state.assign(place.cell(state), place.type, value.bound(state))

    return Statement([text or f"{place.text} = {value.text};"], effect)


def accumulation(place, term, text, source=None):
    """`place = source + term`, where the source is the place itself or in the same array."""
    total = arithmetic(load(source or place), "+", term)

    def effect(state):
        state.add(place.cell(state), place.type, effect, term.bound(state), place.depth)
        state.convert(place.type, total.bound(state))

    return Statement([text], effect)


def loop(header, statements, before=()):
    def effect(state):
        low, high, trips = header.span(state)
        state.ranges[header.counter.text] = low, high
        state.repeat(max(trips, 0), statements)

    return Statement([*before, *header.opening, *lines_of(statements), *header.closing], effect)


class Statements:
    """The part of a kernel's generator that makes statements."""

    def within(self, header, make_body):
        """The loop of `header`, around the statements that `make_body` gives in its scope."""
        outside = self.locals
        self.locals = [*outside, *[header.element] * (2 * bool(header.element))]
        self.counters.append(header.counter)
        self.open_loops.append((header, before := []))
        body = make_body()
        self.open_loops.pop()
        self.counters.pop()
        self.locals = outside
        return loop(header, body, before)

    def nest(self, depth):
        def body():
            if depth == 1:
                return [self.statement() for _ in range(self.rng.choice([1, 1, 1, 2, 2, 3]))]
            match self.pick(perfect=10, reduce=5, imperfect=3, siblings=2, scratch=1.5):
                case "reduce":
                    return self.reduction(depth - 1)
                case "imperfect":
                    parts = [self.statement(), self.nest(depth - 1)]
                    return parts + [self.statement() for _ in range(self.rng.randint(0, 1))]
                case "siblings":
                    return [self.nest(depth - 1), self.nest(depth - 1)]
                case "scratch":
                    return self.scratch()
            return [self.nest(depth - 1)]

        return self.within(self.header(self.size()), body)

    def size(self):
        return "nmq"[len(self.counters) % 3] if self.chance(0.8) else self.rng.choice("nmq")

    def output(self):
        element = self.open_loops[-1][0].element if self.open_loops else None
        if element and self.chance(0.5):
            return element
        return self.place(self.suitable(self.outputs), writing=True)

    def declare(self, type, value):
        name = self.fresh("t")
        if self.chance(0.25):
            self.outlive(name, type)
            text = f"{name} = {value.text};"
        else:
            text = f"{self.spelled(type)} {name} = {value.text};"
        place = variable(name, type, len(self.counters))
        return place, assignment(place, value, text)

    def reduction(self, depth):
        type = self.type if self.chance(0.8) else self.element_type()
        total, first = self.declare(type, self.value(type, 0) if self.chance(0.3) else literal("0"))

        def inner(depth):
            return self.within(
                self.header(self.size()),
                lambda: [inner(depth - 1) if depth > 1 else self.update(total)],
            )

        middle = inner(depth)
        self.locals = [*self.locals, total]
        target = self.output()
        value = self.fit(load(total), target.type)
        if self.chance(0.4):
            value = arithmetic(value, "+", self.value(target.type, 1))
        return [first, middle, assignment(target, value)]

    def scratch(self):
        """A local array that one loop fills and the next reads."""
        name, n, j = self.fresh("row"), self.size(), self.fresh("j")
        declaration = f"{self.spelled(self.type)} {name}[{self.rng.choice([f'{n} + 1', 'MOST'])}];"
        cell = variable(name, self.type)

        def fill():
            return [assignment(cell._replace(text=f"{name}[{j}]"), self.value(self.type))]

        def use():
            index = self.rng.choice([j, j, f"{n} - 1 - {j}", f"{j} / 2"])
            target = self.output()
            value = self.fit(load(cell._replace(text=f"{name}[{index}]")), target.type)
            return [assignment(target, arithmetic(value, "+", self.value(target.type, 1)))]

        header = self.plain_header(j, n)
        return [Statement([declaration]), self.within(header, fill), self.within(header, use)]

    def update(self, place):
        rng, type, x = self.rng, place.type, place.text
        value = self.value(type, rng.randint(0, 2))
        match self.pick(add=6, product=5, extreme=2, bits=1.5, call=0.6, scale=1, count=0.7):
            case "product":
                a, b = (self.small(self.fit(load(self.place(self.input())), type)) for _ in "ab")
                value = arithmetic(a, "*", b)
            case "extreme":
                v, symbol = value.text, rng.choice("<>")
                texts = [f"if ({v} {symbol} {x}) {x} = {v};", f"{x} = MAX({x}, {v});"]
                texts.append(f"{x} = {x} {symbol} {v} ? {x} : {v};")
                if common(type, value.type) == common(type):
                    return assignment(place, value, rng.choice(texts))
            case "bits" if type in UNTRACKED:
                value = self.value("unsigned", 1)
                texts = ["{0} ^= {1};", "{0} |= {1};", "{0} &= {1};", "{0} = {0} * 31u + {1};"]
                if common(value.type, "unsigned") != "long":
                    return assignment(place, value, rng.choice(texts).format(x, value.text))
            case "call" if common(type) == type:
                text = f"{self.helper('add_to', type)}(&{x}, {value.text});"
                return accumulation(place, value, text)
            case "scale":
                value = self.small(self.value(type, 0))
                return assignment(
                    place, arithmetic(load(place), "*", value), f"{x} *= {value.text};"
                )
            case "count":
                test = self.condition()
                return accumulation(place, limited("", "int", 1, test), f"if ({test.text}) {x}++;")
        text = rng.choice(["{0} += {1};"] * 3 + ["{0} -= {1};", "{0} = {0} + {1};"])
        return accumulation(place, value, text.format(x, value.text))

    def branch(self):
        outside, test = self.locals, self.condition()
        arms = []
        for opening in [f"if ({test.text}) {{", "} else {"][: self.rng.randint(1, 2)]:
            arms.append(block([opening], [self.statement(nested=True)], (), test))
            self.locals = outside
        return block([], arms)

    def cursor(self):
        """An access through a second counter or pointer, which starts before an enclosing loop."""
        vectors = [array for array in self.arrays if array.is_vector and not array.twin]
        if not vectors:
            return None
        rng, k = self.rng, self.fresh("w")
        array, depth = rng.choice(vectors), rng.randrange(len(self.open_loops))
        step, before = rng.choice([1, 1, 1, 2, 3]), self.open_loops[depth][1]
        whole = array.at([Index(k, lambda state: (0, step * state.count(depth) - 1))])
        if self.chance(0.5):
            # Unless the loops run, the array may be NULL, so the pointer is only copied.
            array.written = True
            before.append(f"{self.spelled(array.type)} *{k} = {array.text};")
            place = whole._replace(text=f"*{k}++" if step == 1 else f"*{k}")
        else:
            self.outlive(k, rng.choice(["int", "int", "long", "unsigned", "uint8_t"]))
            before.append(f"{k} = 0;")
            place = whole._replace(text=f"{array.text}[{k}{'++' * (step == 1)}]")
        if array in self.outputs:
            array.written = True
            access = assignment(place, self.value(array.type))
        else:
            target = self.output()
            value = load(place._replace(text=f"({place.text})"))
            copy, first = self.declare(array.type, value)
            access = block([], [first, assignment(target, self.fit(load(copy), target.type))], ())
        return block([], [access], [f"{k} += {step};"] * (step > 1))

    def recurrence(self):
        array = self.suitable(self.outputs)
        if not array.rank or array.fields:
            return None
        indices = self.subscripts(array, True)
        axis = self.rng.randrange(array.rank)
        moved = [*indices]
        moved[axis] = shifted(
            indices[axis]._replace(text=f"({indices[axis].text})"), self.rng.choice([1, 1, 2, 5, 8])
        )
        if self.chance(0.7):
            indices, moved = moved, indices
        target, source = self.place(array, True, indices), array.at(moved)
        term = self.value(array.type, 1)
        return accumulation(target, term, f"{target.text} = {source.text} + {term.text};", source)

    def stencil(self):
        array, target = self.input(), self.output()
        if not array.rank or len(self.counters) < array.rank:
            return None
        centre, total = self.counters[-array.rank :], None
        for _ in range(self.rng.randint(2, 5)):
            indices = [shifted(i, self.rng.randint(-min(i.least, 2), 1)) for i in centre]
            term = self.fit(load(self.place(array, indices=indices)), target.type)
            total = arithmetic(total, "+", term) if total else term
        return assignment(target, arithmetic(self.number(target.type), "*", total))

    def record_copy(self):
        records = [array for array in self.arrays if array.fields]
        if not records:
            return None
        target, source = self.rng.choice(records), self.rng.choice(records)
        target.written = True
        to, origin = self.subscripts(target, True), self.subscripts(source, False)
        copies = [assignment(target.at(to, f), load(source.at(origin, f))) for f in target.fields]
        t = self.fresh("r")
        lines = [
            f"{target.type} {t} = {source.element(origin)};",
            f"{target.element(to)} = {t};",
        ]
        if self.chance(0.6):
            lines = [f"{target.element(to)} = {source.element(origin)};"]
        return Statement(lines, lambda state: state.run(copies))

    def limit_store(self):
        """Store a number from 0 to n where a loop's bound is, or may be."""
        i = self.counters[-1]
        value = self.rng.choice(["n / 2", "n - n / 4", f"MIN((int){i.text} + 2, (int)n)", "n"])
        if self.chance(0.3):
            place = self.limit()
        else:
            cut = self.special("cut", 1, "limits", written=True)
            place = cut.at([self.rng.choice([i, i, constant(0)])])
        return Statement([f"{place.text} = {value};"], place.cell)

    def pointer_store(self):
        if rows := [array for array in self.arrays if array.layout == "rows"]:
            array, i = self.rng.choice(rows), self.rng.choice(self.counters)
            both = array.at([Index("", lambda state: (0, i.range(state)[1])), constant(0)])
            text = f"{array.text}[{i.text}] = {array.text}[{i.text} / 2];"
            return Statement([text], both.cell)
        return self.swap()

    def swap(self):
        if a := next((array for array in self.arrays if array.twin), None):
            t, b = self.fresh("s"), a.twin
            lines = [f"{self.spelled(a.type)} *{t} = {a.text};", f"{a.text} = {b.text};"]
            return Statement([*lines, f"{b.text} = {t};"])
        return None

    def jump(self):
        words = ["break;"] * 3 + ["continue;"] * 4 * self.open_loops[-1][0].can_continue
        word, test = self.rng.choice([*words, "goto done;"]), self.condition()
        self.has_label |= "goto" in word
        return Statement([f"if ({test.text}) {word}"], test.bound)

    def oddity(self):
        i = self.counters[-1].text
        match self.pick(switch=1, volatile=1, call=1):
            case "switch":
                arms = [
                    block([label], [self.update(self.output())], ["break;"] * self.chance(0.7))
                    for label in ["case 0:", "case 2:", "default:"]
                ]
                return block([f"switch ({i} % 4) {{"], arms)
            case "volatile":
                return Statement([f"ticks += {i};"])
        return Statement([f"observe({i});"])

    def statement(self, nested=False):
        kind = self.pick(
            store=24, update=16, stencil=7, total=7, temporary=0 if nested else 7, branch=6,
            recurrence=4, cursor=5, record_copy=6, jump=2, oddity=1, pointer_store=1.5,
            limit_store=12 if self.limit_place else 0, count=1,
        )  # fmt: skip
        match kind:
            case "update":
                return self.update(self.output())
            case "total":
                return self.update(self.total())
            case "count":
                return Statement([self.rng.choice(["events++;", "events += 3;"])])
            case "temporary":
                type = self.type if self.chance(0.7) else self.element_type()
                place, first = self.declare(type, self.value(type))
                self.locals = [*self.locals, place]
                target = self.output()
                value = self.fit(load(place), target.type)
                if target.type in FLOATS or self.chance(0.5):
                    value = arithmetic(value, "-", self.value(target.type, 1))
                return block([], [first, assignment(target, value)], ())
            case _ if kind != "store" and (statement := getattr(self, kind)()):
                return statement
        target = self.output()
        return assignment(target, self.value(target.type, self.rng.randint(1, 3)))
