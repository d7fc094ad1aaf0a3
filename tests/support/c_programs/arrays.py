"""Arrays, the ways they are laid out, and subscripts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .safety import UNSIGNED, require


class Index(NamedTuple):
    text: str
    range: Callable  # from a State to the least and the greatest value
    type: str = "int"
    least: int = 0  # whatever the sizes are
    size: str = ""  # a size that it stays below, if there is one


class Place(NamedTuple):
    """An lvalue."""

    text: str
    type: str
    cell: Callable  # from a State, in which it notes the access
    depth: int = 0  # how many loops are around its declaration


def variable(name, type, depth=0):
    return Place(name, type, lambda state: name, depth)


def constant(value):
    return Index(str(value), lambda state: (value, value), least=value)


def mapped(index, text, function, least=0):
    """`function` is monotonic, and also gets the sizes."""

    def span(state):
        return tuple(sorted(function(end, state.sizes) for end in index.range(state)))

    return Index(text, span, index.type, least)


def shifted(index, by):
    text = f"{index.text} {'+' if by > 0 else '-'} {abs(by)}"
    return mapped(index, text, lambda i, _: i + by, index.least + by) if by else index


def varied(rng, index, others, negative):
    """Some function of a counter, below zero only if `negative` allows."""
    i, n = index.text, index.size
    match rng.choice(["shift"] * 9 + ["scale", "half", "flip", "wrap", "ring", "clamp", "sum"]):
        case "scale":
            k, c = rng.randint(2, 3), rng.randint(0, 1)
            return mapped(index, f"{k} * {i} + {c}", lambda v, _: k * v + c)
        case "half":
            return mapped(index, rng.choice([f"{i} / 2", f"{i} >> 1"]), lambda v, _: v // 2)
        case "flip" if n:
            return mapped(index, f"{n} - 1 - {i}", lambda v, sizes: sizes[n] - 1 - v)
        case "wrap" if not negative:
            return Index(f"({i} + 5) & 7", lambda state: (0, 7))
        case "wrap":
            text = rng.choice([f"(uint8_t)({i} + 200)", f"(uint8_t)({i} - 3)", f"(int8_t){i}"])
            return Index(text, lambda state: (-128, 127) if "(int8" in text else (0, 255))
        case "ring" if n:
            text = rng.choice([f"({i} + 1) % {n}", f"({i} + {n} - 1) % {n}"])
            return Index(text, lambda state: (0, state.sizes[n] - 1))
        case "clamp" if n:
            text = rng.choice([f"{i} > 0 ? {i} - 1 : 0", f"MIN({i} + 1, {n} - 1)"])
            return Index(text, lambda state: (0, state.sizes[n] - 1))
        case "sum":
            j = rng.choice(others)
            return Index(
                f"{i} + {j.text}",
                lambda state: tuple(a + b for a, b in zip(index.range(state), j.range(state))),
            )
    least = -2 if negative and index.type not in UNSIGNED else -min(index.least, 2)
    return shifted(index, rng.choice([*range(least, 0), *range(least, 0), 1, 1, 2, 4]))


def grouped(text):
    return text if text.isidentifier() or text.isdigit() else f"({text})"


@dataclass(eq=False)
class Array:
    """Layouts: flat, vla, fixed, rows (pointers to rows) and records (an array of structs).

    Homes: parameter, restrict, member (of the kernel's struct), pointer (a global one) and global.
    """

    name: str
    type: str
    rank: int
    layout: str = "flat"
    home: str = "parameter"
    strides: tuple = ()  # the names of the extents after the first
    pool: str = ""  # only arrays of one pool can overlap
    fields: tuple = ()  # names and types
    macro: bool = False
    optional: bool = False  # may be NULL even if the loops run
    written: bool = False
    twin: "Array | None" = None  # the kernel swaps the two pointers

    @property
    def text(self):
        return f"c->{self.name}" if self.home == "member" else self.name

    @property
    def is_vector(self):
        return self.rank == 1 and self.layout == "flat"

    def element(self, indices):
        texts = [index.text for index in indices]
        if self.rank == 0:
            return f"(*{self.text})"
        if self.layout != "flat" or self.rank == 1:
            return self.text + "".join(f"[{text}]" for text in texts)
        if self.macro and self.rank == 2:
            return f"AT({self.text}, {texts[0]}, {texts[1]}, {self.strides[0]})"
        offset = texts[0]
        for stride, text in zip(self.strides, texts[1:]):
            offset = f"{grouped(offset)} * {stride} + {grouped(text)}"
        return f"{self.text}[{offset}]"

    def at(self, indices, field=None):
        def cell(state):
            ranges = [index.range(state) for index in indices]
            require(self.is_vector or all(low >= 0 for low, _ in ranges))
            for array in filter(None, [self, self.twin]):
                state.touch(array, ranges)
            return state.groups[self], field and field[0]

        if field:
            return Place(f"{self.element(indices)}.{field[0]}", field[1], cell)
        return Place(self.element(indices), self.type, cell)

    def declaration(self, type):
        """`type` is how the type of an element is spelled."""
        if self.layout in ("vla", "fixed"):
            extents = "".join(f"[{stride}]" for stride in self.strides)
            if self.home == "global":
                return f"{type} {self.name}[{self.name.upper()}_0]{extents}"
            if self.home == "parameter" and self.macro:
                return f"{type} {self.name}[]{extents}"
            return f"{type} (*{'restrict ' * (self.home == 'restrict')}{self.name}){extents}"
        if self.layout == "rows":
            return f"{type} **{self.name}"
        const = "const " * (not self.written and not self.twin)
        return f"{const}{type} *{'restrict ' * (self.home == 'restrict')}{self.name}"
