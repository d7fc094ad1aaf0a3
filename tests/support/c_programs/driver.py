"""The calls of the kernels, the memory that they get, and the text of the whole program."""

import math

from .kernels import mixed
from .safety import FLOATS, UNTRACKED, State, Unsafe, require

GUARD = 24  # elements before and after each group of arrays
MOST_ELEMENTS = 250_000

PRELUDE = """\
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define AT(a, i, j, ld) (a)[(i) * (ld) + (j)]
#define WIDTH 8
enum { STEP = 3, MOST = 301 };

int limit;
unsigned events;
volatile unsigned ticks;
static uint64_t checksum, noise;

__attribute__((noinline)) static uint64_t mix(uint64_t hash, uint64_t bits) {
#define BYTE(k) hash = (hash ^ (bits >> 8 * k & 255)) * 1099511628211u
BYTE(0); BYTE(1); BYTE(2); BYTE(3); BYTE(4); BYTE(5); BYTE(6); BYTE(7);
return hash;
}

__attribute__((noinline)) static uint64_t mix_real(uint64_t hash, double x) {
uint64_t bits = x != x;
if (x < 0 || x > 0) memcpy(&bits, &x, sizeof bits);
return mix(hash, bits);
}

__attribute__((noinline)) static uint64_t draw(void) {
noise = noise * 6364136223846793005u + 1442695040888963407u;
return noise ^ (noise >> 33);
}

static inline int truncated(double x) {
return x > -100 && x < 100 ? (int)x : 0;
}

static void record(long x) {
checksum = checksum * 33 + x;
}
void (*observe)(long) = record;
"""


def random_groups(rng, kernel, sharing):
    """Map each array to the first of those that it may overlap."""
    groups, shared = {}, {}
    for array in kernel.all_arrays:
        if array.twin in groups:
            groups[array] = groups[array.twin]
        elif array.home not in ("restrict", "global") and (
            rng.random() < (0.7 if array.pool == "limits" else sharing)
        ):
            groups[array] = shared.setdefault(array.pool, array)
        else:
            groups[array] = array
    return groups


def try_call(rng, kernel, sizes, sharing):
    """The State after a call with these sizes, or with smaller ones if they are unsafe."""
    groups = random_groups(rng, kernel, sharing)
    sizes = dict(zip("nmq", sizes), steps=rng.choice([1, 2, 2, 3]))
    while True:
        state = State(kernel.dialect, dict(sizes), groups)
        try:
            state.run(kernel.body)
            for array, ranges in state.touched.items():
                extents = [high - min(low, 0) + 1 for low, high in ranges]
                # A size that serves as a stride may be larger than the subscript after it.
                for axis, stride in enumerate(array.strides, 1):
                    extents[axis] = max(extents[axis], sizes.get(stride, 0))
                require(math.prod(extents) < MOST_ELEMENTS)
            return state
        except Unsafe:
            if not any(sizes[name] for name in "nmq"):
                return None
            largest = max("nmq", key=lambda name: sizes[name] * rng.uniform(0.3, 1))
            sizes[largest] //= 2
            sizes["steps"] = min(sizes["steps"], rng.randint(1, 4))


def plan_calls(rng, kernel):
    """The States of some safe calls, or None if the kernel is safe only when it does little."""

    def sizes(low, high):
        return [rng.randint(low, high) for _ in "nmq"]

    top = 300 if kernel.depth < 3 else 90
    first = try_call(rng, kernel, sizes(70, top), 0)
    if not first or min(first.sizes[name] for name in "nmq") < 16:
        return None
    empty = sizes(0, 9)
    empty[rng.randrange(3)] = 0
    plans = [([0, 0, 0], 0), (empty, 0.5), ([1, 1, 1], 0.5), (sizes(2, 7), 1), (sizes(2, 19), 0.7)]
    plans += [([rng.randrange(9, 41, 2)] * 3, 0), (sizes(8, 40), 1), (sizes(70, top), 0.7)]
    calls = [first, *filter(None, (try_call(rng, kernel, *plan) for plan in plans))]
    rng.shuffle(calls)
    return calls


def fixed_extents(kernel, calls):
    """The values of the macros that fixed arrays are declared with."""
    extents = {}
    for array in kernel.arrays:
        if array.layout == "fixed":
            for axis in range(array.rank):
                ends = [call.touched[array][axis][1] for call in calls if array in call.touched]
                extents[f"{array.name.upper()}_{axis}"] = max(ends, default=0) + 1
    return extents


class Call:
    """Lays out the arrays of one call in a pool for each type, and writes the call."""

    def __init__(self, rng, kernel, state, extents):
        self.rng, self.kernel, self.state = rng, kernel, state
        self.values = state.sizes | extents
        self.lengths, self.types, self.pointers = {}, {}, {}
        self.rows, self.setup = {}, []
        for array in kernel.all_arrays:
            self.choose_strides(array)
        for leader in dict.fromkeys(state.groups.values()):
            if leader.home != "global":
                self.lay_out([a for a in kernel.all_arrays if state.groups[a] is leader])
        self.pun()

    def ranges(self, array):
        return self.state.touched.get(array, [(0, 0)] * array.rank)

    def choose_strides(self, array):
        for stride, (_, high) in zip(array.strides, self.ranges(array)[1:]):
            choices = [high + 1] * 4 + [high + 2, high + 6]
            if array.layout == "flat":
                choices += [high, self.rng.choice([high // 2, 1, 0])]
            self.values.setdefault(stride, self.rng.choice(choices))
        if array.layout == "rows":
            count, width = (high + 1 for _, high in self.ranges(array))
            pitch = self.rng.choice([width] * 4 + [width + 3, width - 1, width // 2])
            last = count - 1
            orders = ["i"] * 3 + [
                f"{last} - i",
                f"i * 1009 % {count}",
                "i / 2",
                f"i % MAX({last}, 1)",
            ]
            self.rows[array] = count, width, pitch, self.rng.choice(orders)

    def span(self, array):
        """The first and the last element that may be accessed, counted from the pointer."""
        if array.layout == "rows":
            count, width, pitch, _ = self.rows[array]
            return 0, (count - 1) * pitch + width - 1
        low, high = self.ranges(array)[0] if array.rank else (0, 0)
        if array.layout in ("vla", "fixed"):
            return 0, (high + 1) * math.prod(self.values[s] for s in array.strides) - 1
        for stride, (first, last) in zip(array.strides, self.ranges(array)[1:]):
            low, high = low * self.values[stride] + first, high * self.values[stride] + last
        return low, high

    def lay_out(self, arrays):
        rng, offsets, previous = self.rng, {}, None
        for array in arrays:
            low, high = self.span(array)
            if previous is None:
                offsets[array] = 0
            else:
                at, (first, last) = offsets[previous], self.span(previous)
                after, before = at + last + 1 - low, at + first - 1 - high
                near = [at + rng.choice([-1, 1]) * rng.choice([1, 1, 2, 3, 7, 16]) for _ in "abc"]
                choices = [at, at, *near, after, before, after - 1, before + 1]
                choices.append(rng.randint(before, after))
                if array.twin is previous:
                    choices += [after + GUARD] * 15
                if "fixed" in (array.layout, previous.layout):
                    choices = [at, after, before]
                offsets[array] = rng.choice(choices)
            previous = array
        pool = arrays[0].pool
        low = min(offsets[a] + min(self.span(a)[0], 0) for a in arrays)
        high = max(offsets[a] + max(self.span(a)[1], 0) for a in arrays)
        origin = self.lengths.get(pool, GUARD) + rng.randint(0, 3) - low
        self.lengths[pool], self.types[pool] = origin + high + 1 + GUARD, arrays[0]
        for array in arrays:
            self.pointers[array] = self.pointer(array, f"{pool}_pool + {origin + offsets[array]}")

    def pointer(self, array, address):
        unused = array not in self.state.touched
        if (unused or array.optional) and self.rng.random() < (0.7 if unused else 0.4):
            return "NULL"
        if array.layout == "rows":
            count, _, pitch, order = self.rows[array]
            table = f"{array.name}_rows"
            self.setup.append(f"{array.type} *{table}[{count}];")
            self.setup.append(f"ROWS({table}, {address} + ({order}) * {pitch});")
            return table
        limit = self.kernel.limit_place
        if array.name == "cut" and self.span(array) == (0, 0) and "len" not in limit.text:
            return self.rng.choice([address, f"&{limit.text.replace('c->', 'context.')}"])
        return f"(void *)({address})" if array.layout in ("vla", "fixed") else address

    def pun(self):
        """Point a narrow array into a wider one. Any bits are safe in both."""
        narrow = ["uint8_t", "char"] + ["uint16_t", "short"] * self.kernel.dialect.puns
        plain = [
            array
            for array in self.state.touched
            if array.layout == "flat"
            and array.home != "restrict"
            and self.pointers[array] != "NULL"
        ]
        for a in plain:
            for b in plain:
                fits = 0 <= self.span(a)[0] and self.span(a)[1] <= self.span(b)[1]
                if a.type in narrow and b.type in ("unsigned", "size_t") and fits:
                    if self.span(b)[0] == 0 and self.rng.random() < 0.5:
                        self.pointers[a] = f"({a.type} *)({self.pointers[b]})"

    def datum(self, pool, type):
        if pool in ("limits", "orders"):
            n = self.values["n"]
            return n if pool == "limits" else f"draw() % {n + 1}"
        if type in UNTRACKED:
            return self.rng.choice(["draw()", "draw()", "draw() % 9"])
        if type in FLOATS and self.kernel.dialect.strict:
            return "((int)(draw() % 2001) - 1000) / 700.0"
        return "(int)(draw() % 9) - 4"

    def lines(self, label):
        kernel, values = self.kernel, self.values
        lines, elements = [f"limit = {values['n']};"], []
        lines += [f"struct {kernel.name}_context context;"] * kernel.has_struct
        for pool, length in self.lengths.items():
            array = self.types[pool]
            lines.append(f"{array.type} *{pool}_pool = malloc({length} * sizeof({array.type}));")
            for field, type in array.fields or [("", array.type)]:
                elements.append((f"{pool}_pool[i]{'.' * bool(field)}{field}", length, pool, type))
        for array in kernel.arrays:
            if array.home == "global":
                shape = [values[f"{array.name.upper()}_{axis}"] for axis in range(array.rank)]
                subscripts = "".join(
                    f"[i / {math.prod(shape[axis + 1 :])} % {extent}]"
                    for axis, extent in enumerate(shape)
                )
                elements.append((array.name + subscripts, math.prod(shape), "", array.type))
        for text, length, pool, type in elements:
            lines.append(f"EACH({length}, {text} = {self.datum(pool, type)});")
        lines += [f"{name} = 1;" for name in kernel.globals] + self.setup
        lines += [f"{a.name} = {self.pointers[a]};" for a in kernel.arrays if a.home == "pointer"]
        arguments = [values[name] for name in [*"nmq", "steps", *kernel.extents()]]
        arguments.append(self.rng.choice([2, 3, -1, -2, 1, 0]))
        arguments += [self.pointers[array] for array in kernel.parameters()]
        results = {"limit": "int", "events": "int", "ticks": "int"} | kernel.globals
        if kernel.has_struct:
            members = [values[name] for name in "nmqn"]
            members += [self.pointers[a] for a in kernel.arrays if a.home == "member"]
            lines.append(f"context = (struct {kernel.name}_context){{{listed(members)}}};")
            arguments.append("&context")
            results["context.limit"] = "int"
        lines.append(f"uint64_t result = {kernel.name}({listed(arguments)});")
        for text, length, _, type in elements:
            lines.append(f"EACH({length}, checksum = {mixed('checksum', text, type)});")
        lines += [f"checksum = {mixed('checksum', *item)};" for item in results.items()]
        lines += [f"free({pool}_pool);" for pool in self.lengths]
        return [*lines, f'report("{label}", result);']


def listed(items):
    return ", ".join(map(str, items))


# The harness loops with goto, so that the only loop statements are those of the kernels.
HARNESS = """\
#define JOIN(a, b) a##b
#define LABEL(line) JOIN(again, line)
#define EACH(n, what) { long i = 0; LABEL(__LINE__): what; if (++i < (n)) goto LABEL(__LINE__); }
#define ROWS(table, row) EACH((long)(sizeof table / sizeof *table), table[i] = row)

static void report(const char *label, uint64_t result) {
printf("%s: %016llx %016llx\\n", label, (unsigned long long)checksum, (unsigned long long)result);
fflush(stdout);
checksum = 14695981039346656037u;
events = ticks = 0;
}
"""


def indented(lines):
    depth = 0
    for line in lines:
        depth -= line.startswith("}")
        yield "    " * depth * bool(line) + line
        depth += line.endswith("{")


def source(rng, dialect, planned):
    lines = [f"// flags: {' '.join(flags)}"] if (flags := dialect.flags()) else []
    lines += [*PRELUDE.splitlines(), ""]
    harness, main = HARNESS.splitlines(), [f"noise = {rng.getrandbits(31)};"]
    for kernel, calls in planned:
        extents = fixed_extents(kernel, calls)
        lines += kernel.source(extents)
        for number, state in enumerate(calls):
            name = f"call_{kernel.name}_{number}"
            label = f"{name} " + " ".join(f"{size}={state.sizes[size]}" for size in "nmq")
            body = Call(rng, kernel, state, extents).lines(label)
            harness += ["", f"static void {name}(void) {{", *body, "}"]
            main.append(f"{name}();")
    lines += [*harness, "", "int main(void) {", *main, "return 0;", "}"]
    return "\n".join(indented(lines)) + "\n"
