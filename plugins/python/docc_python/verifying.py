"""``DOCC_VERIFY=1``: a kernel and plain Python each make a call on copies, and must agree."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from inspect import BoundArguments, signature
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from docc.errors import Location
from docc.runtime import MISMATCH
from docc_python.conditions import Call, describe, inputs
from docc_python.sources import Observation
from docc_sdk.compare import Comparison, disagreement

__all__ = ["verify"]

Array: TypeAlias = np.ndarray[Any, Any]

#: A copy keeps its place within so many bytes, since vector code may depend on that.
_ALIGNMENT = 64


class _Outcome(NamedTuple):
    result: Any = None
    error: Exception | None = None


def verify(call: Call, seen: Sequence[Observation], attempt: Callable[..., Any]) -> bool:
    """Raise VerificationError if the two differ. False if the kernel does not take the call."""
    arrays = [each for each in seen if each.role == "input" and isinstance(each.value, np.ndarray)]
    groups = _overlapping([each.value for each in arrays])
    ours = _copies(groups)
    actual = _outcome(attempt, *(ours.get(id(value), value) for value in inputs(seen)))
    if actual.result is MISMATCH:
        return False
    with _copied(call, seen, arrays, groups) as (arguments, theirs):
        bound = BoundArguments(signature(call.function, follow_wrapped=False), arguments)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            expected = _outcome(call.function, *bound.args, **bound.kwargs)
        named = {f"`{describe(each.source)}`": id(each.value) for each in arrays}
        written = {name: (theirs[key], ours[key]) for name, key in named.items()}
        found = _difference(expected, actual, written)
    if found:
        code = call.function.__code__
        place = Location(code.co_filename, code.co_firstlineno)
        raise disagreement(code.co_name, "Python", found, place) from actual.error or expected.error
    return True


def _outcome(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> _Outcome:
    try:
        return _Outcome(function(*args, **kwargs))
    except Exception as error:
        return _Outcome(error=error)


def _difference(
    expected: _Outcome, actual: _Outcome, arrays: Mapping[str, tuple[Array, Array]]
) -> str | None:
    if expected.error is not None or actual.error is not None:
        # Which writes come before an error is open. NumPy raises private subclasses.
        kinds = type(expected.error).__mro__
        public = next(each for each in kinds if not each.__module__.startswith("numpy._"))
        if isinstance(actual.error, public):
            return None
        ours, theirs = (
            "returns" if each.error is None else f"raises {type(each.error).__name__}({each.error})"
            for each in (actual, expected)
        )
        return f"it {ours}, where Python {theirs}"
    rules = Comparison.for_verifying()
    pairs = {"the result": (expected.result, actual.result), **arrays}
    found = "\n  ".join(filter(None, (rules.values(name, *pair) for name, pair in pairs.items())))
    return found or _other_sharing(expected.result, actual.result, arrays)


def _other_sharing(want: Any, got: Any, arrays: Mapping[str, tuple[Array, Array]]) -> str | None:
    """Whether a returned array is a view of an argument on one side only."""
    if isinstance(want, tuple | list):
        items = (_other_sharing(*pair, arrays) for pair in zip(want, got, strict=True))
        return next(filter(None, items), None)
    for name, (theirs, ours) in arrays.items() if isinstance(want, np.ndarray) else ():
        is_view = np.may_share_memory(want, theirs)
        # The real and imaginary parts of an array are returned as copies.
        if is_view != np.may_share_memory(got, ours) and want.dtype == theirs.dtype:
            return f"a result is {'not ' * is_view}a view of {name}, unlike Python's"
    return None


@contextmanager
def _copied(
    call: Call,
    seen: Sequence[Observation],
    arrays: Sequence[Observation],
    groups: list[list[Array]],
) -> Iterator[tuple[dict[str, Any], dict[int, Array]]]:
    """Arguments for Python, and the array that stands for each original, by its id.

    Python finds a global array by itself, so that is used as it is, and then set back.
    """
    twins = _copies(groups)
    other = Call(call.function, _with_twins(call, seen, twins))
    missed = {id(e.value) for e in arrays if other.read(e.source) is not twins[id(e.value)]}
    shared = [each for group in groups if missed & set(map(id, group)) for each in group]
    saved = [(each, twins[id(each)]) for each in shared]
    twins |= {id(each): each for each in shared}
    try:
        yield _with_twins(call, seen, twins), twins
    finally:
        for original, before in saved:
            if original.flags.writeable and original.tobytes() != before.tobytes():
                original[...] = before


def _with_twins(
    call: Call, seen: Sequence[Observation], twins: Mapping[int, Array]
) -> dict[str, Any]:
    """The arguments, in which just the objects that lead to an array are new."""
    paths = (e.source for e in seen if id(e.value) in twins and e.source[0][0] == "argument")
    holders = [call.read(path[:end]) for path in paths for end in range(1, len(path))]
    neighbours = (part for each in holders for part in getattr(each, "__dict__", {}).values())
    known = {id(each): each for each in (*(each.value for each in seen), *neighbours)}
    for each in holders:
        known.pop(id(each), None)
    with suppress(Exception):  # An object that cannot be copied keeps its own arrays.
        return copy.deepcopy(call.arguments, {**known, **twins})
    return {name: twins.get(id(value), value) for name, value in call.arguments.items()}


def _overlapping(arrays: Sequence[Array]) -> list[list[Array]]:
    groups: list[list[Array]] = []
    end = 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if low >= end or not array.size:
            groups.insert(len(groups) if array.size else 0, [array])
        else:
            groups[-1].append(array)
        end = max(end, high) if array.size else end
    return groups


def _copies(groups: Sequence[Sequence[Array]]) -> dict[int, Array]:
    """By the id of each array, one with the same elements, strides, overlaps and flags."""
    twins: dict[int, Array] = {}
    for group in groups:
        low = min(byte_bounds(each)[0] for each in group)
        high = max(byte_bounds(each)[1] for each in group)
        memory = np.zeros(max(high - low, 0) + _ALIGNMENT, np.uint8)
        start = (low - memory.ctypes.data) % _ALIGNMENT
        for each in group:
            offset = start + each.ctypes.data - low if each.size else 0
            twin = twins[id(each)] = np.ndarray(
                each.shape, each.dtype, memory, offset, each.strides
            )
            twin[...] = each
            twin.flags.writeable = each.flags.writeable
    return twins
