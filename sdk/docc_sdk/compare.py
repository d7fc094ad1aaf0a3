"""Decide whether a call had the same effects as the same call under NumPy."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from docc.errors import CompileError, Location, VerificationError
from docc.settings import TOLERANCE

__all__ = ["Comparison", "Effects", "disagreement"]

# By the bits of a float: room for reordered sums, and far below the error of a wrong formula.
_TOLERANCES = {16: 1e-2, 32: 1e-4, 64: 1e-9}
_NUMBERS = (np.generic, int, float, complex)
_NUMERIC = (np.ndarray, *_NUMBERS)


@dataclass(frozen=True)
class Effects:
    """What a call returned, and its arguments afterwards."""

    result: Any
    arguments: Sequence[Any]


@dataclass(frozen=True)
class Comparison:
    """Rules for comparing effects.

    Integers must be equal. A float may be off by `tolerance` times the sum of its own magnitude
    and the median magnitude of its array; the second term allows for cancellation near zero.
    """

    tolerance: float | None = None
    same_dtypes: bool = True
    #: Whether a number may have another type, as that of a variable which mixes types has.
    widens: bool = False

    @classmethod
    def for_verifying(cls, tolerance: float | None = None) -> "Comparison":
        """The rules of ``DOCC_VERIFY``."""
        if not (text := os.environ.get(TOLERANCE, "").strip()):
            return cls(tolerance, widens=True)
        with suppress(ValueError):
            if 0 <= float(text) < math.inf:
                return cls(float(text), widens=True)
        raise CompileError(f"{TOLERANCE} is {text!r}, and not a number such as 1e-6")

    def difference(self, expected: Effects, actual: Effects) -> str | None:
        """The first difference in words, or None if there is none."""
        found = self.values("result", expected.result, actual.result)
        pairs = zip(expected.arguments, actual.arguments, strict=True)
        for position, (want, got) in enumerate(pairs, start=1):
            found = found or self.values(f"argument {position}", want, got)
        return found

    def values(self, what: str, want: Any, got: Any) -> str | None:
        """The first difference between two values, which it calls `what`."""
        if self.widens and isinstance(want, _NUMBERS) and isinstance(got, _NUMBERS):
            if isinstance(got, np.inexact) and type(want) in (bool, int, float):
                want = np.asarray(want, got.dtype)
            return replace(self, same_dtypes=False)._arrays(what, np.asarray(want), np.asarray(got))
        if isinstance(want, _NUMERIC) and isinstance(got, _NUMERIC):
            return self._arrays(what, np.asarray(want), np.asarray(got))
        if isinstance(want, tuple | list) and isinstance(got, tuple | list):
            if len(want) != len(got):
                return f"{what} has {len(got)} items, expected {len(want)}"
            return self.values(what, dict(enumerate(want)), dict(enumerate(got)))
        if isinstance(want, Mapping) and isinstance(got, Mapping):
            if set(want) != set(got):
                return f"{what} has keys {list(got)}, expected {list(want)}"
            found = (self.values(f"{what}[{key!r}]", want[key], got[key]) for key in want)
            return next(filter(None, found), None)
        if type(want) is not type(got):
            return f"{what} is {type(got).__name__}, expected {type(want).__name__}"
        if callable(want):
            return None
        if is_dataclass(want):
            names = [each.name for each in fields(want)]
            return self.values(
                what, *({n: getattr(each, n) for n in names} for each in (want, got))
            )
        if hasattr(want, "__dict__"):
            return self.values(what, vars(want), vars(got))
        return None if want == got else f"{what} is {got!r}, expected {want!r}"

    def _arrays(self, what: str, want: NDArray[Any], got: NDArray[Any]) -> str | None:
        if want.shape != got.shape:
            return f"{what} has shape {got.shape}, expected {want.shape}"
        if self.same_dtypes and want.dtype != got.dtype:
            return f"{what} has dtype {got.dtype}, expected {want.dtype}"
        agree = self._close(want, got) if want.dtype.kind in "fc" else want == got
        if np.all(agree):
            return None
        if want.ndim == 0:
            return f"{what} is {got}, expected {want}"
        first = tuple(int(i) for i in np.unravel_index(np.argmin(agree), want.shape))
        return (
            f"{what} differs in {want.size - np.count_nonzero(agree)} of {want.size} elements: "
            f"{list(first)} is {got[first]}, expected {want[first]}"
        )

    def _close(self, want: NDArray[Any], got: NDArray[Any]) -> Any:
        tolerance = self.tolerance
        if tolerance is None:
            tolerance = _TOLERANCES[min(np.finfo(want.dtype).bits, 64)]
        magnitudes = np.abs(want[np.isfinite(want) & (want != 0)])
        typical = float(np.median(magnitudes)) if magnitudes.size else 0.0
        return np.isclose(got, want, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


def disagreement(name: str, reference: str, found: str, place: Location | None) -> Exception:
    """The error of ``DOCC_VERIFY`` for a difference that was found."""
    return VerificationError(
        f"{f'{place}: ' if place else ''}compiled `{name}` differs from {reference}:\n  {found}\n"
        f"For rounding, try strict=True or {TOLERANCE}. If it is neither that nor uninitialized "
        "memory nor a documented difference, it is a fault of docc; please report it."
    )
