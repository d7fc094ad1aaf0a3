"""The many ways to write a loop."""

from collections.abc import Callable
from typing import NamedTuple

from .arrays import Index, Place
from .safety import UNSIGNED, require

COUNTERS = ["int"] * 12 + ["long", "size_t", "unsigned"] * 2 + ["short", "uint8_t", "uint16_t"]


class Header(NamedTuple):
    opening: list
    counter: Index
    span: Callable  # from a State to the counter's least and greatest value, and the most trips
    closing: tuple = ("}",)
    can_continue: bool = True
    element: Place | None = None  # what a walking pointer points to


class Loops:
    """The part of a kernel's generator that makes the headers of loops."""

    def header(self, n):
        """A loop over about `n` values."""
        rng, i = self.rng, self.fresh("ijkl"[min(len(self.counters), 3)])
        type = rng.choice(COUNTERS) if self.chance(0.25) else self.counter_type
        signed = type not in UNSIGNED and self.size_type not in UNSIGNED
        up = rng.choice([f"{i}++", f"{i}++", f"++{i}", f"{i} += 1"])

        def start(value):
            if self.chance(0.15):
                self.outlive(i, type)
                return f"{i} = {value}"
            return f"{type} {i} = {value}"

        def header(opening, least=0, short=0, span=None, size=n, text=i, **rest):
            def usual(state):
                require(type != "uint8_t" or state.sizes[n] < 250)
                return least, state.sizes[n] - 1 - short, state.sizes[n] - least - short

            counter = Index(text, lambda state: state.ranges[text], type, least, size)
            lines = [opening] if isinstance(opening, str) else opening
            return Header(lines, counter, span or usual, **rest)

        form = self.pick(
            plain=30, inner=9, down=5, strided=3, triangle=5, block=1.5, whiles=3, fixed=2,
            walk=2.5, wrapping=2, mixed=0.7, changing=2.5, inclusive=1.5,
        )  # fmt: skip
        outer = self.counters[-1] if self.counters and self.counters[-1].size else None
        match form:
            case "inner":
                least, short = rng.randint(1, 2), rng.randint(1, 2)
                test = f"{i} < {n} - {short}" if signed else f"{i} + {short} < {n}"
                return header(f"for ({start(least)}; {test}; {up}) {{", least, short)
            case "inclusive":
                opening = f"for ({start(1)}; {i} <= {n}; {up}) {{"
                return header(opening, 1, -1, size="")
            case "down":
                if type in ("int", "long", "short") and self.chance(0.7):
                    return header(f"for ({start(f'(int){n} - 1')}; {i} >= 0; {i}--) {{")
                if type in UNSIGNED and self.chance(0.4):
                    return header(f"for ({start(f'({type}){n} - 1')}; {i} < {n}; {i}--) {{")
                if self.chance(0.5):
                    return header(f"for ({start(n)}; {i} > 0; --{i}) {{", 1, -1, size="")
                return header(f"for ({start(n)}; {i}-- > 0;) {{")
            case "strided":
                least, step = rng.randint(0, 1), rng.choice(["2", "3", "4", "STEP", "m % 3 + 1"])
                return header(f"for ({start(least)}; {i} < {n}; {i} += {step}) {{", least)
            case "triangle" if outer:
                o, n = outer.text, outer.size
                first, test = rng.choice(
                    [(0, f"< {o}"), (0, f"<= {o}"), (o, f"< {n}"), (f"{o} + 1", f"< {n}")]
                )
                return header(f"for ({start(first)}; {i} {test}; {up}) {{", size=n)
            case "block":
                b, step = self.fresh("b"), rng.choice([4, 7, 32])
                opening = [
                    f"for (int {b} = 0; {b} < {n}; {b} += {step})",
                    f"for ({start(b)}; {i} < MIN({b} + {step}, {n}); {up}) {{",
                ]
                return header(opening)
            case "whiles" if self.chance(0.35):
                return header([f"{start(n)};", f"while ({i}--) {{"])
            case "whiles":
                opening, closing = rng.choice(
                    [
                        (f"while ({i} < {n}) {{", (f"{up};", "}")),
                        (f"if ({n} > 0) do {{", (f"}} while (++{i} < {n});",)),
                    ]
                )
                opening = [f"{start(0)};", opening]
                return header(opening, closing=closing, can_continue=len(closing) == 1)
            case "fixed":
                text, count = rng.choice([("3", 3), ("STEP", 3), ("WIDTH", 8), ("17", 17)])
                opening = f"for ({start(0)}; {i} < {text}; {up}) {{"
                return header(opening, span=lambda state: (0, count - 1, count), size="")
            case "walk" if vectors := [a for a in self.arrays if a.is_vector and not a.twin]:
                array, p, type = rng.choice(vectors), self.fresh("p"), "long"
                array.written = True
                whole = array.at([Index("", lambda state: (0, max(state.sizes[n] - 1, 0)))])

                def span(state):
                    whole.cell(state)
                    return 0, state.sizes[n] - 1, state.sizes[n]

                first = f"{self.spelled(array.type)} *{p} = {array.text}, *{p}_end = {p} + {n}"
                opening = f"for ({first}; {p} {rng.choice(['!=', '<'])} {p}_end; {p}++) {{"
                element = whole._replace(text=f"(*{p})")
                return header(opening, span=span, text=f"({p} - {array.text})", element=element)
            case "wrapping" if self.chance(0.5):
                type = "uint8_t"
                opening = f"for ({start(250)}; {i} != (uint8_t)({n} + 250); {up}) {{"
                return header(opening, span=lambda state: (0, 255, state.sizes[n] % 256), size="")
            case "wrapping":
                type = "unsigned"
                opening = f"for ({start('-4u')}; {i} != (unsigned){n} - 4; {up}) {{"
                return header(opening, text=f"({i} + 4)")
            case "mixed":
                # -2 is compared as an unsigned number, so the loop is skipped.
                type = "int"
                first = start("(m & 1) ? -2 : 0")
                return header(f"for ({first}; {i} < (unsigned){n}; {up}) {{")
            case "changing":
                limit = self.limit()

                def span(state):
                    limit.cell(state)
                    require(type != "uint8_t" or state.sizes["n"] < 250)
                    return 0, state.sizes["n"] - 1, state.sizes["n"]

                opening = f"for ({start(0)}; {i} < {limit.text}; {up}) {{"
                return header(opening, span=span, size="n")
        bound = f"c->{n}" if self.has_struct and self.chance(0.7) else n
        tests = [f"{i} < {bound}"] * 8 + [f"{i} != {bound}", f"{bound} > {i}"]
        return header(f"for ({start(0)}; {rng.choice(tests)}; {up}) {{")

    def plain_header(self, i, n):
        return Header(
            [f"for (int {i} = 0; {i} < {n}; {i}++) {{"],
            Index(i, lambda state: state.ranges[i], size=n),
            lambda state: (0, state.sizes[n] - 1, state.sizes[n]),
        )
