"""A kernel: its arrays, its variables and its nests."""

import dataclasses
import itertools

from .arrays import Array, variable
from .expressions import Expressions
from .loops import COUNTERS, Loops
from .safety import FLOATS, NARROW
from .statements import Statement, Statements, lines_of

TYPES = ["double"] * 7 + ["float"] * 4 + ["int"] * 4 + ["unsigned", "uint8_t"] * 2
TYPES += ["long", "size_t", *NARROW]

HELPERS = {
    "clamp": "static {T} {name}({T} x, {T} top) {{\n"
    "if (x > top) return top;\nif (x < 0) return 0;\nreturn x;\n}}",
    "distance": "static inline {T} {name}({T} x, {T} y) {{\n"
    "if (x < y) return y - x;\nreturn x - y;\n}}",
    "add_to": "static void {name}({T} *sum, {T} x) {{\n*sum += x;\n}}",
}


class Kernel(Expressions, Loops, Statements):
    def __init__(self, rng, dialect, name):
        self.rng, self.dialect, self.name = rng, dialect, name
        self.numbers = itertools.count()
        self.type = rng.choice(TYPES)
        self.size_type = rng.choice(["int"] * 7 + ["long", "size_t", "unsigned", "short"])
        self.counter_type = rng.choice(COUNTERS) if self.chance(0.3) else self.size_type
        self.has_typedef, self.has_struct = self.chance(0.3), self.chance(0.2)
        self.has_label = False
        self.factor = variable("alpha", self.type)
        self.fields = (("x", self.type), ("tag", self.element_type()), ("y", self.type))
        self.helpers, self.specials, self.survivors, self.globals = {}, {}, {}, {}
        self.totals, self.limit_place = [], None
        self.counters, self.locals, self.open_loops = [], [], []

        self.depth = rng.choice([1, 1, 1, 2, 2, 2, 2, 3, 3])
        self.layout = self.pick(flat=5, vla=2, fixed=2, rows=2)
        self.arrays = [self.array(letter) for letter in "abdef"[: rng.randint(2, 5)]]
        first = self.arrays[0]
        if first.layout == "flat" and first.home != "restrict" and self.chance(0.3):
            first.twin = dataclasses.replace(first, name=f"{first.name}_next", twin=first)
            self.arrays.append(first.twin)
        self.body = self.phases()

    @property
    def all_arrays(self):
        return [*self.arrays, *self.specials.values()]

    def fresh(self, stem):
        return f"{stem}{next(self.numbers)}"

    def spelled(self, type):
        return f"{self.name}_t" if self.has_typedef and type == self.type else type

    def element_type(self):
        return self.type if self.chance(0.6) else self.rng.choice(TYPES)

    def array(self, name):
        rng = self.rng
        type = self.type if name in "ab" else self.element_type()
        rank = min(self.depth, rng.choice([2, 2, 2, 3] if name in "ab" else [0, 1, 1, 1, 2, 2]))
        layout = self.layout if self.chance(0.8) else self.pick(flat=1, vla=1, fixed=1, rows=1)
        home = self.pick(parameter=12, restrict=1.5, member=20 * self.has_struct, pointer=0.7)
        if layout == "fixed" and rank and self.chance(0.4):
            home = "global"
        elif rank < 2 or (layout == "rows" and rank == 3):
            layout = "records" if rank == 1 and self.chance(0.15) else "flat"
        elif layout == "vla" and home != "restrict":
            home = "parameter"
        if home in ("global", "pointer") or layout == "fixed":
            name = f"{self.name}_{name}"
        if layout == "fixed":
            strides = tuple(f"{name.upper()}_{axis}" for axis in range(1, rank))
        elif layout == "flat" and self.chance(0.65):
            strides = tuple(rng.choice([*"mq"[axis] * 4, "n"]) for axis in range(rank - 1))
        else:
            strides = tuple(f"ld{name}{axis}" for axis in range(1, rank) if layout != "rows")
        array = Array(name, type, rank, layout, home, strides, type, macro=self.chance(0.3))
        if layout == "records":
            array.type = array.pool = f"{self.name}_record"
            array.fields = self.fields
        return array

    def special(self, name, rank, pool, type="int", **rest):
        """A parameter with a role of its own, which is added when it is first needed."""
        return self.specials.setdefault(name, Array(name, type, rank, pool=pool or type, **rest))

    def helper(self, kind, type):
        name = f"{self.name}_{kind}_{type}"
        self.helpers[name] = HELPERS[kind].format(T=type, name=name)
        return name

    def outlive(self, name, type):
        """Declare a variable at the top of the kernel, and return what it ends up as."""
        self.survivors[name] = type

    def total(self):
        if not self.totals or self.chance(0.4):
            type, name = self.element_type(), self.fresh("sum")
            if self.chance(0.3):
                name = f"{self.name}_{name}"
                self.globals[name] = type
            else:
                self.outlive(name, type)
            self.totals.append(variable(name, type))
        return self.rng.choice(self.totals)

    def limit(self):
        """A bound in memory, which starts as n and stays between 0 and n."""
        if self.limit_place is None:
            if self.chance(0.5):
                self.limit_place = self.special("len", 0, "limits", written=True).at([])
            else:
                self.limit_place = variable("c->limit" if self.has_struct else "limit", "int")
        return self.limit_place

    def phases(self):
        """Nests one after another, each of which tends to read what the last one wrote."""
        rng, nests = self.rng, []
        for number in range(rng.choice([1, 1, 2, 2, 3])):
            self.outputs = [self.arrays[number % len(self.arrays)]]
            if self.chance(0.4):
                self.outputs.append(rng.choice(self.arrays))
            depth = self.depth if self.chance(0.8) else rng.randint(1, self.depth)
            nests.append(self.nest(depth))
        swap = self.swap()
        if not swap and not self.chance(0.1):
            return nests
        nests += [swap] * bool(swap)
        lines = ["for (int step = 0; step < steps; step++) {", *lines_of(nests), "}"]

        def effect(state):
            for _ in range(state.sizes["steps"]):
                state.run(nests)
                state.settle()

        return [Statement(lines, effect)]

    def extents(self):
        """The names of the leading dimensions that are parameters."""
        names = [s for array in self.arrays for s in array.strides if s.startswith("ld")]
        return list(dict.fromkeys(names))

    def parameters(self):
        return [array for array in self.all_arrays if array.home in ("parameter", "restrict")]

    def source(self, extents):
        """`extents` has the values of the macros that fixed arrays are declared with."""

        def declared(*homes):
            arrays = [array for array in self.all_arrays if array.home in homes]
            return [array.declaration(self.spelled(array.type)) for array in arrays]

        lines = [f"#define {name} {value}" for name, value in extents.items()]
        if self.has_typedef:
            lines.append(f"typedef {self.type} {self.name}_t;")
        if any(array.fields for array in self.arrays):
            members = " ".join(f"{type} {name};" for name, type in self.fields)
            lines.append(f"typedef struct {{ {members} }} {self.name}_record;")
        lines += [f"{text};" for text in declared("global", "pointer")]
        lines += [f"{type} {name};" for name, type in self.globals.items()]
        parameters = [f"{self.size_type} {name}" for name in "nmq"] + ["int steps"]
        parameters += [f"int {name}" for name in self.extents()]
        parameters += [f"{self.spelled(self.type)} alpha", *declared("parameter", "restrict")]
        if self.has_struct:
            lines += [f"struct {self.name}_context {{", f"{self.size_type} n, m, q;", "int limit;"]
            lines += [*(f"{text};" for text in declared("member")), "};"]
            parameters.append(f"struct {self.name}_context *c")
        for helper in self.helpers.values():
            lines += helper.splitlines()
        lines += ["", "__attribute__((noinline))"]
        lines.append(f"uint64_t {self.name}({', '.join(parameters)}) {{")
        lines += [f"{self.spelled(type)} {name} = 1;" for name, type in self.survivors.items()]
        lines += lines_of(self.body) + ["done:;"] * self.has_label
        lines.append("uint64_t result = 0;")
        lines += [f"result = {mixed('result', *item)};" for item in self.survivors.items()]
        return [*lines, "return result;", "}", ""]


def mixed(checksum, text, type):
    return f"{'mix_real' if type in FLOATS else 'mix'}({checksum}, {text})"
