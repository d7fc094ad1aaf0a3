"""The sizes of a call, and the class of sizes for which a measurement stands."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from docc.analysis import combined
from docc.ir import SDFG, Define, For, Library
from docc.ir.traversal import values_read, walk
from docc_sdk.transforms.when_sized import Sizes

#: A class reaches this factor to each side of the sizes that were measured.
_REACH = math.sqrt(2)
_LARGEST = 2**62


def symbol_values(sdfg: SDFG, arguments: Sequence[Any]) -> dict[str, int]:
    """The entry symbols, as far as these arguments give them."""
    values: dict[str, int] = {}
    for name, given in zip(sdfg.parameters, arguments, strict=False):
        if name in sdfg.symbols and isinstance(given, int | np.integer | np.bool_):
            values[name] = int(given)
        elif isinstance(given, np.ndarray) and name in sdfg.containers:
            array = sdfg.containers[name]
            steps = (stride // given.itemsize for stride in given.strides)
            for formal, actual in zip(array.shape + array.strides, (*given.shape, *steps)):  # noqa: B905
                if formal.name:
                    values.setdefault(formal.name, actual)
    return values


def size_symbols(sdfg: SDFG) -> list[str]:
    """The entry symbols on which the lengths of loops depend."""
    used: set[str] = set()
    for node in reversed(list(walk(sdfg.body))):
        if isinstance(node, For):
            used |= (node.stop - node.start).symbols
        elif isinstance(node, Library):
            used.update(*(extent.symbols for _, extent in node.indices))
        elif isinstance(node, Define) and node.symbol in used and values_read(node):
            used |= combined([node]).symbols
    return [name for name in sdfg.symbols if name in used]


def size_class(sdfg: SDFG, values: Mapping[str, int], *, exact: bool = False) -> Sizes:
    def around(value: int) -> tuple[int, int]:
        value = max(min(value, _LARGEST), -_LARGEST)
        if exact:
            return value, value
        ends = [round(value / _REACH), round(value * _REACH), value - 1, value + 1]
        return min(ends), max(ends)

    names = (name for name in size_symbols(sdfg) if name in values)
    return tuple((sdfg.symbols.index(name), *around(values[name])) for name in names)


def covers(sizes: Sizes, sdfg: SDFG, values: Mapping[str, int]) -> bool:
    named = ((sdfg.symbols[position], low, high) for position, low, high in sizes)
    return all(name in values and low <= values[name] <= high for name, low, high in named)


def describe(sizes: Sizes, sdfg: SDFG) -> str:
    parts = (
        f"{sdfg.symbols[position]} = {low}" + f" to {high}" * (low != high)
        for position, low, high in sizes
    )
    return ", ".join(parts) or "all sizes"
