"""The Python side of a call: a generated function that passes arguments and wraps results.

    def attempt(p0=MISMATCH, p1=MISMATCH, /, *extra):
        if extra or type(p1) not in TYPES_f: return MISMATCH
        try: code = enter(HOST, id(p0), p1)
        except OverflowError: return MISMATCH
        if code: return failed(code)

Of the user's text, its source holds only the literals of a result's layout. A warm start imports
this, so it stays light.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from docc.runtime import MISMATCH
from docc_sdk.native.process import BYTES, HEADER, WORDS, ffi, free

__all__ = ["array_fields", "make_caller", "scalar_types"]

Array = np.ndarray[Any, Any]

_BLOCK = ffi.new_array_type(BYTES, None)
_BOOLS = frozenset([bool, np.bool_])
_INTEGERS = _BOOLS | {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_REALS = _INTEGERS | {float, np.float16, np.float32, np.float64}
_NUMBERS = _REALS | {complex, np.complex64, np.complex128}
_TYPES = {"b": _BOOLS, "i": _INTEGERS, "u": _INTEGERS, "f": _REALS, "c": _NUMBERS}


def scalar_types(dtype: str) -> frozenset[type]:
    """The types of the values that a scalar parameter takes."""
    return _TYPES[_kind(dtype)]


def make_caller(
    manifest: Mapping[str, Any],
    enter: Any,
    host: Any,
    failed: Callable[[int], Any],
    identify: Callable[[Any], Any] = id,
) -> Callable[..., Any]:
    """A function that calls the entry of a library. `failed` takes each code other than 0.

    `identify` gives what the entry takes for an array.
    """
    namespace: dict[str, Any] = {
        "MISMATCH": MISMATCH,
        "HOST": host,
        "BLOCK": _BLOCK,
        "enter": enter,
        "id": identify,
        "failed": failed,
        "new": ffi.newp,
        "buffer": ffi.buffer,
        "wrap": _wrap,
        "ndarray": np.ndarray,
        "own": ffi.gcp,
        "cast": ffi.cast,
        "free": free,
        "BYTES": BYTES,
    }
    parameters, tests, passed = [], ["extra"], ["HOST"]
    for index, (_, kind, dtype) in enumerate(manifest["arguments"]):
        parameters.append(name := f"p{index}")
        if kind == "array":
            passed.append(f"id({name})")
            continue
        namespace[f"TYPES_{_kind(dtype)}"] = scalar_types(dtype)
        tests.append(f"type({name}) not in TYPES_{_kind(dtype)}")
        passed += [f"{name}.real", f"{name}.imag"] if _kind(dtype) == "c" else [name]

    sites, endings, size = manifest["sites"], [], 0
    for number, site in enumerate(sites):
        layout, lines = _results(site["results"], parameters, namespace)
        namespace[f"unpack{number}"] = layout.unpack_from
        size = max(size, layout.size + 8)  # C may pad the end of the structure.
        lines.append(f"return {site['expression']}")
        endings += [f"f = unpack{number}(buffer(out))", f"if f[0] == {number}:"]
        endings += (f" {line}" for line in lines)
    head = [*(f"{name}=MISMATCH" for name in parameters), *["/"] * bool(parameters), "*extra"]
    body = [
        f"if {' or '.join(tests)}: return MISMATCH",
        *[f"out = new(BLOCK, {size})"] * bool(sites),
        f"try: code = enter({', '.join(passed + ['out'] * bool(sites))})",
        "except OverflowError: return MISMATCH",
        "if code: return failed(code)",
        *endings,
    ]
    source = "\n ".join([f"def attempt({', '.join(head)}):", *body])
    exec(compile(source, "<docc call>", "exec", dont_inherit=True), namespace)
    caller: Callable[..., Any] = namespace.pop("attempt")
    return caller


def array_fields(results: Sequence[Sequence[Any]]) -> list[int]:
    """At which bytes of one return's record each array has its data, block, size and argument."""
    codes, offsets = "q", []
    for result in results:
        offsets += [struct.calcsize(codes + "0q")] * (result[0] == "array")
        codes += _codes(*result)
    return offsets


def _codes(kind: str, name: str, rank: int = 0, first: int = 0) -> str:
    dtype = np.dtype(name)
    if kind == "array":
        return "q" * (4 + 2 * rank)
    return dtype.char.lower() * 2 if dtype.kind == "c" else dtype.char


def _kind(dtype: str) -> str:
    return "f" if dtype == "bfloat16" else dtype[0]


def _results(
    results: Sequence[Sequence[Any]], parameters: Sequence[str], namespace: dict[str, Any]
) -> tuple[struct.Struct, list[str]]:
    """The layout of one return's record, and lines that make r0, r1... of its fields ``f``."""
    codes, lines = "q", []
    given = f"({''.join(f'{name}, ' for name in parameters)})"
    arrays = sum(kind == "array" for kind, *_ in results)
    lines += ["blocks = {}"] * (arrays > 1)
    for index, (kind, name, *details) in enumerate(results):
        dtype, at = np.dtype(name), len(codes)
        codes += _codes(kind, name, *details)
        namespace[name + "_dtype"], namespace[name + "_type"] = dtype, dtype.type
        if kind == "array":
            rank, first = details
            shape = f"f[{at + 4}:{at + 4 + rank}]"
            steps = (f"f[{at + 4 + rank + axis}] * {dtype.itemsize}, " for axis in range(rank))
            memory = ", ".join(f"f[{at + field}]" for field in range(4))
            strides, blocks = f"({''.join(steps)})", "blocks" if arrays > 1 else "{}"
            value = f"wrap({memory}, {shape}, {strides}, {name}_dtype, {blocks}, {given})"
            if arrays == 1:  # The usual case of `_wrap`, without the call.
                owner = f"buffer(own(cast(BYTES, f[{at + 1}]), free), f[{at + 2}])"
                usual = f"ndarray(shape, {name}_dtype, {owner}, f[{at}] - f[{at + 1}], {strides})"
                value = f"{usual} if f[{at + 1}] and 0 not in (shape := {shape}) else {value}"
            value = value if first == index else f"r{first}"
        else:
            is_complex = dtype.kind == "c"
            value = f"complex(f[{at}], f[{at + 1}])" if is_complex else f"f[{at}]"
            value = value if kind == "builtin" else f"{name}_type({value})"
        lines.append(f"r{index} = {value}")
    return struct.Struct(codes), lines


def _wrap(
    data: int,
    block: int,
    size: int,
    argument: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: np.dtype[Any],
    blocks: dict[int, Any],
    given: Sequence[Any],
) -> Array:
    """A returned array. Each block gets one owner, which frees it."""
    if block:
        owner = blocks.get(block)
        if owner is None:
            owner = blocks[block] = ffi.buffer(ffi.gcp(ffi.cast(BYTES, block), free), size)
        if 0 not in shape:
            return np.ndarray(shape, dtype, owner, data - block, strides)
    elif argument >= 0:
        return _view(given[argument], data, shape, strides)
    return np.empty(shape, dtype)


def _view(base: Array, data: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    offset = data - ffi.cast(WORDS, id(base) + HEADER)[0]
    if not offset and shape == base.shape:
        steps = zip(shape, strides, base.strides, strict=True)
        if 0 in shape or all(extent == 1 or ours == theirs for extent, ours, theirs in steps):
            return base
    if 0 in shape:
        return np.empty(shape, base.dtype)
    if base.flags.c_contiguous:
        return np.ndarray(shape, base.dtype, base, offset, strides)
    interface = {
        "version": 3,
        "data": (data, not base.flags.writeable),
        "shape": shape,
        "strides": strides,
        "typestr": base.dtype.str,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, base=base))
