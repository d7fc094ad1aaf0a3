"""Inputs of the declared shapes, for when the user gives none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from docc_onnx.interface import Array, Feed, InputError, Interface, Port, listed, numpy_dtype

__all__ = ["completed", "likely_feed"]

#: What an open extent is taken to be, apart from that of the first axis.
_LIKELY_EXTENT = 64


def likely_feed(interface: Interface) -> Feed | None:
    """Inputs without data, for which code is general. None if too little is declared."""
    ports = [port for port in interface.inputs if not port.has_default]
    if any(port.shape is None or port.is_sequence or port.is_optional for port in ports):
        return None
    extents: dict[str, int] = {}
    return {port.name: _zeros(port, extents, batch=2) for port in ports}


def completed(
    interface: Interface, first: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    """Floats are drawn from 0 to 1. Integers are 0 or 1, which suits indices and masks."""
    ports = {port.name: port for port in interface.inputs}
    required = [name for name, port in ports.items() if not port.has_default]
    if len(first) > len(required):
        raise InputError(f"{len(first)} inputs are given, but the model has {listed(required)}")
    given = dict(zip(required, first, strict=False))
    dimensions = {p.dimension(a): None for p in ports.values() for a in range(len(p.shape or ()))}
    extents: dict[str, int] = {}
    for name, value in named.items():
        if name in given:
            raise InputError(f"the input {name!r} is given twice")
        if name in ports:
            given[name] = value
        elif name not in dimensions:
            raise InputError(
                f"there is no input or dimension {name!r}; the inputs are {listed(ports)}, and "
                f"the dimensions are {listed(filter(None, dimensions))}"
            )
        elif type(value) is not int or value < 0:
            raise InputError(f"the dimension {name!r} must be a whole number")
        else:
            extents[name] = value
    for name, value in given.items():
        for axis, extent in enumerate(np.shape(value)[: len(ports[name].shape or ())]):
            if (each := ports[name].dimension(axis)) and extents.setdefault(each, extent) != extent:
                raise InputError(f"the dimension {each!r} is both {extents[each]} and {extent}")
    random = np.random.default_rng(0)
    for name in required:
        if name not in given and not (port := ports[name]).is_optional:
            if port.shape is None or port.is_sequence:
                raise InputError(f"the input {name!r} has no declared shape, so it must be given")
            like = _zeros(port, extents, batch=1)
            try:
                values = np.asarray(random.random(like.shape))
            except (MemoryError, ValueError):
                raise InputError(f"the input {name!r} is too large: {like.shape}") from None
            given[name] = np.asarray(
                values < 0.5 if like.dtype.kind in "biu" else values, like.dtype
            )
    return given


def _zeros(port: Port, extents: dict[str, int], batch: int) -> Array:
    shape = []
    for axis, declared in enumerate(port.shape or ()):
        extent = declared if isinstance(declared, int) else _LIKELY_EXTENT if axis else batch
        shape.append(extents.setdefault(name, extent) if (name := port.dimension(axis)) else extent)
    try:
        return np.broadcast_to(np.zeros((), numpy_dtype(port.dtype)), shape)
    except ValueError:
        raise InputError(f"the input {port.name!r} is too large: {shape}") from None
