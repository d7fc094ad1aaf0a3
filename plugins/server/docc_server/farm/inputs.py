"""Arguments for a submitted nest, which comes with its sizes but with no data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.ir import SDFG, Container
from docc.symbolic import FALSE


def symbol_values(sdfg: SDFG, sizes: Mapping[str, int]) -> dict[str, int]:
    """An integer that is no size gets a small value that the assumptions allow."""
    values = dict(sizes)
    for name in (each for each in sdfg.symbols if each not in sizes):
        tries = ({**values, name: each} for each in (1, 0, 2, -1, *(2**n for n in range(2, 31))))
        values = next((each for each in tries if _is_allowed(sdfg, each)), {**values, name: 1})
    if not _is_allowed(sdfg, values):
        raise CompileError("the sizes break the nest's own assumptions")
    return values


def arguments(sdfg: SDFG, values: Mapping[str, int], most_bytes: int) -> tuple[Any, ...]:
    """Floats are from 0.5 to 1. Integers may be indices, so they stay below every extent."""
    arrays = [c for name in sdfg.parameters if (c := sdfg.containers.get(name)) and c.shape]
    layouts = {each.name: _layout(each, values) for each in arrays}
    if sum(layouts[each.name][3] * each.dtype.itemsize for each in arrays) > most_bytes:
        raise CompileError(f"its arrays take over {most_bytes >> 20} MiB")
    below = min([100, *(n for shape, *_ in layouts.values() for n in shape if n > 0)])
    random = np.random.default_rng(0)

    def made(name: str) -> Any:
        if (container := sdfg.containers.get(name)) is None:
            return values[name]
        shape, strides, before, count = layouts.get(name, ((), (), 0, 1))
        try:
            dtype = np.dtype(container.dtype.value)
        except TypeError:
            raise CompileError(f"NumPy has no {container.dtype}") from None
        top = 2 if dtype.kind == "b" else below
        low, high = (0.5, 1) if container.dtype.is_inexact else (0, top)
        data = random.uniform(low, high, count)
        data = (data if container.dtype.is_inexact else np.floor(data)).astype(dtype)
        if container.kind == "scalar":
            return data[0]
        steps = [each * dtype.itemsize for each in strides]
        return np.ndarray(shape, dtype, data.data, before * dtype.itemsize, steps)

    return tuple(map(made, sdfg.parameters))


def _layout(array: Container, values: Mapping[str, int]) -> tuple[list[int], list[int], int, int]:
    """The shape, the strides, how many elements lie before the first, and how many there are."""
    shape = [each.evaluate(values) for each in array.shape]
    strides = [each.evaluate(values) for each in array.strides]
    if min(shape) < 0 or max(map(abs, shape + strides)) > 2**40 or math.prod(shape) > 2**40:
        raise CompileError(f"`{array.name}` has an impossible shape or stride")
    reaches = [max(n - 1, 0) * stride for n, stride in zip(shape, strides, strict=True)]
    return shape, strides, -sum(min(each, 0) for each in reaches), sum(map(abs, reaches)) + 1


def _is_allowed(sdfg: SDFG, values: Mapping[str, int]) -> bool:
    return all(each.subs(values) is not FALSE for each in sdfg.assumptions)
