"""Delinearization: ``a[i * n + j]`` as ``a[i, j]``, where ``0 <= j < n``."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from docc.analysis import Facts
from docc.symbolic import ONE, ZERO, Atom, Expr, expr, product, total
from docc_c.lifting.ranges import Ranges

#: Each index of an array, with the facts at the places that use it.
Uses: TypeAlias = Mapping[Expr, Sequence[Facts]]

#: A smaller constant is taken for the length of a row only if no index can reach it.
_SHORTEST_ROW = 16


@frozen
class Grid:
    """An index is `origin` plus its `subscripts` times the `strides`. Some indices have none."""

    origin: Expr
    strides: tuple[Expr, ...]
    subscripts: Mapping[Expr, tuple[Expr, ...]]


def delinearize(ranges: Ranges, uses: Uses, is_written: bool) -> Grid | None:
    """The rows of an array that is only read may overlap, so nothing is assumed of them."""
    for stride in _strides(ranges, uses):
        with ranges.tentatively() as attempt:
            grid = _rows(ranges, uses, stride, is_written)
            attempt.is_kept = is_written and grid is not None
        if grid is None:
            continue
        rows: dict[Expr, list[Facts]] = {}
        for index, (row, _) in grid.subscripts.items():
            rows.setdefault(row, []).extend(uses[index])
        outer = delinearize(ranges, rows, is_written)
        if outer is None or len(outer.subscripts) < len(rows):
            return grid
        return Grid(
            grid.origin + outer.origin * stride,
            (*(each * stride for each in outer.strides), ONE),
            {i: (*outer.subscripts[row], column) for i, (row, column) in grid.subscripts.items()},
        )
    return None


def _strides(ranges: Ranges, indices: Iterable[Expr]) -> list[Expr]:
    """What the varying parts of the indices are multiplied by, the likeliest row first."""
    found: set[Expr] = set()
    for index in indices:
        factors: dict[tuple[Atom, ...], Expr] = {}
        for monomial, scale in index.terms:
            if varying := tuple(atom for atom in monomial if not ranges.is_fixed(atom.expr)):
                fixed = product(atom.expr for atom in monomial if atom not in varying)
                factors[varying] = factors.get(varying, ZERO) + fixed * scale
        found.update(each if _leading(each)[1] > 0 else -each for each in factors.values())

    def rank(stride: Expr) -> tuple[object, ...]:
        monomial, scale = _leading(stride)
        size = len(stride.terms) + bool(stride.constant)
        return stride.is_constant, len(monomial), size, scale, str(stride)

    given = sorted(found - {ONE}, key=rank)
    symbolic = [each for each in given if each.terms]
    parts = (each // math.gcd(each.constant, *(c for _, c in each.terms)) for each in symbolic)
    monomials = (Expr(((each.terms[-1][0], 1),), 0) for each in symbolic)
    return list(dict.fromkeys([*symbolic, *parts, *monomials, *given]))[:6]


def _rows(ranges: Ranges, uses: Uses, stride: Expr, is_written: bool) -> Grid | None:
    split = {index: _divided(index, stride) for index in uses}
    moving = [index for index, (row, _) in split.items() if not ranges.is_fixed(row)]
    if not moving:
        return None
    if all(ranges.is_fixed(split[index][1]) for index in moving):
        if stride.is_constant or not is_written:
            return None
    common = set.intersection(*(set(split[index][1].terms) for index in moving))
    origin = total(part for term in common if ranges.is_fixed(part := Expr((term,), 0)))
    may_assume = not stride.is_constant or stride.constant >= _SHORTEST_ROW
    subscripts: dict[Expr, tuple[Expr, ...]] = {}
    for index in sorted(uses, key=lambda each: each not in moving):
        row, column = split[index]
        for carry in (0, -1, 1):
            place = row + carry, column - origin - stride * carry
            inside = (place[1] >= 0) & (place[1] < stride)
            with ranges.tentatively() as attempt:
                check = ranges.require if may_assume and index in moving else ranges.holds
                attempt.is_kept = all(check(inside, facts) for facts in uses[index])
            if attempt.is_kept:
                subscripts[index] = place
                break
        else:
            if index in moving:
                return None
    return Grid(origin, (stride, ONE), subscripts)


def _leading(value: Expr) -> tuple[tuple[Atom, ...], int]:
    return value.terms[0] if value.terms else ((), value.constant)


def _divided(index: Expr, stride: Expr) -> tuple[Expr, Expr]:
    """The quotient and the remainder, as polynomials."""
    factors, scale = _leading(stride)
    quotient = expr(0 if factors else round(index.constant / scale))
    for _ in range(64):
        rest = index - quotient * stride
        for monomial, factor in rest.terms:
            if not factor % scale and all(monomial.count(a) >= factors.count(a) for a in factors):
                others = list(monomial)
                for atom in factors:
                    others.remove(atom)
                quotient += product(atom.expr for atom in others) * (factor // scale)
                break
        else:
            break
    return quotient, index - quotient * stride
