"""Translation units: functions in C++ beside the C file, and the halves of a large C file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

__all__ = ["HIDDEN", "CxxUnit", "halve"]

#: How a function starts that other units of the library may call.
HIDDEN = '__attribute__((noinline, visibility("hidden")))'

#: A second run of the compiler pays if it takes over this much weight.
_LEAST_HALF = 6000
#: The weight of a function is its length, and this for each loop in it.
_LOOP_WEIGHT = 400
_CALL = re.compile(r"\b(docc_\w+_(?:loop|part)\d+)\(")


@frozen
class CxxUnit:
    """A C++ file for outlined functions, which may not need the C++ library at run time."""

    #: The end of the file's name, without the extension.
    name: str
    #: What the file includes first. It is copied beside the file, and precompiled once.
    header: Path
    flags: tuple[str, ...] = ()


def halve(functions: Sequence[str], heads: Mapping[int, str], rest: int) -> list[str] | None:
    """The functions, shared out between the bits of ``DOCC_HALVES``; None if that gains little.

    `heads` has the head of each static function that is never inlined, by its index. The last
    function is the kernel, which stays in the first half with the weight `rest`.
    """
    inlined: dict[str, int] = {}
    weights = []
    for text in functions:
        own, *called = _CALL.findall(text) or [""]
        lines = (line.strip() for line in text.splitlines() if not line.startswith("#line"))
        weight = sum(map(len, lines)) + _LOOP_WEIGHT * text.count("for (")
        weights.append(weight + sum(inlined.get(name, 0) for name in [own, *called]))
        if text.startswith("static inline"):
            inlined[own] = weights[-1]
    loads = [weights[-1] + rest, 0]
    shared = list(functions)
    for index in sorted(heads, key=lambda index: -weights[index]):
        half = loads.index(min(loads))
        loads[half] += weights[index]
        head = HIDDEN + heads[index].removeprefix("static __attribute__((noinline))")
        text = head + functions[index].removeprefix(heads[index])
        shared[index] = f"{head};\n#if DOCC_HALVES & {half + 1}\n{text}#endif\n"
    return shared if min(loads) >= _LEAST_HALF else None
