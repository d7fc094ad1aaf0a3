"""Scalar expressions as flat lists of typed terms, so that depth costs no nesting in JSON.

An operator names its operands by their positions, which come before its own. The last term is the
root. Equal subtrees are written once.
"""

from __future__ import annotations

import contextlib
import math
import re
import reprlib
import struct
from typing import Any

from attrs import field, frozen

from docc.ir import Const, DType, Memlet, Op, Scalar, Symbolic
from docc.ir.dataflow import Connector
from docc.ir.scalars import Number, fold
from docc.symbolic import Expr
from docc.symbolic.parsing import parse_cond, parse_expr

#: Programs that hold all numbers as doubles would damage integers beyond this.
_EXACT = 2**53
_QUIET_NAN = "7ff8000000000000"


@frozen
class Term:
    dtype: DType


@frozen
class ConstantTerm(Term):
    value: Any = field(eq=repr)


@frozen
class ConnectorTerm(Term):
    name: str


@frozen
class MemletTerm(Term):
    container: str
    subscripts: tuple[Expr, ...]


@frozen
class SymbolicTerm(Term):
    value: str


@frozen
class OperatorTerm(Term):
    name: str
    args: tuple[int, ...]


def whole(value: Any) -> Any:
    """``2.0`` as ``2``, since JSON has one type of number. Any other value is unchanged."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
    return int(value) if is_whole else value


def flatten(value: Scalar) -> list[Term]:
    positions: dict[Term, int] = {}

    def place(part: Scalar, args: list[int]) -> int:
        return positions.setdefault(_term(part, args), len(positions))

    fold(value, place)
    return list(positions)


def assemble(terms: tuple[Term, ...]) -> Scalar:
    """The expression that terms stand for, or ValueError."""
    if not terms:
        raise ValueError("an expression needs at least one term")
    parts: list[Scalar] = []
    for position, term in enumerate(terms):
        try:
            parts.append(_scalar(term, parts))
        except ValueError as error:
            raise ValueError(f"term {position}: {error}") from None
    used = {arg for term in terms if isinstance(term, OperatorTerm) for arg in term.args}
    if unused := set(range(len(terms) - 1)) - used:
        raise ValueError(f"term {min(unused)} is not used, and only the last term is the result")
    return parts[-1]


def _term(part: Scalar, args: list[int]) -> Term:
    if isinstance(part, Op):
        return OperatorTerm(part.dtype, part.name, tuple(args))
    if isinstance(part, Const):
        return ConstantTerm(part.dtype, _write_number(part.value))
    if isinstance(part, Memlet):
        return MemletTerm(part.dtype, part.container, part.subscripts)
    if isinstance(part, Symbolic):
        return SymbolicTerm(part.dtype, str(part.value))
    assert isinstance(part, Connector)
    return ConnectorTerm(part.dtype, part.name)


def _scalar(term: Term, earlier: list[Scalar]) -> Scalar:
    if isinstance(term, OperatorTerm):
        if not all(0 <= arg < len(earlier) for arg in term.args):
            raise ValueError(f"the operands {list(term.args)} must be earlier terms")
        return Op(term.name, tuple(earlier[arg] for arg in term.args), term.dtype)
    if isinstance(term, ConstantTerm):
        return Const(_read_number(term.value, term.dtype), term.dtype)
    if isinstance(term, MemletTerm):
        return Memlet(term.container, term.subscripts, term.dtype)
    if isinstance(term, SymbolicTerm):
        value = parse_cond(term.value) if term.dtype is DType.BOOL else parse_expr(term.value)
        return Symbolic(value, term.dtype)
    assert isinstance(term, ConnectorTerm)
    return Connector(term.name, term.dtype)


def _write_number(value: Number) -> object:
    if isinstance(value, complex):
        return [_write_number(value.real), _write_number(value.imag)]
    if isinstance(value, int):
        return value if abs(value) <= _EXACT else str(value)
    if math.isnan(value):
        bits = struct.pack(">d", value).hex()
        return "nan" if bits == _QUIET_NAN else f"nan:{bits}"
    text = repr(float(value))
    return text if text in ("inf", "-inf", "-0.0") else float(value)


def _read_number(value: object, dtype: DType) -> Number:
    match dtype.kind, whole(value) if dtype.is_integer else value:
        case "b", bool(flag):
            return flag
        case "i" | "u", int(number) if not isinstance(number, bool):
            return number
        case "i" | "u", str(digits) if re.fullmatch("-?[0-9]{1,20}", digits):
            return int(digits)
        case "f", int(real) | float(real) if not isinstance(real, bool):
            return float(real)
        case "f", "inf" | "-inf" | "-0.0" as text:
            return float(text)
        case "f", str(text) if re.fullmatch("nan(:[0-9a-f]{16})?", text):
            nan: float = struct.unpack(">d", bytes.fromhex(text[4:] or _QUIET_NAN))[0]
            if math.isnan(nan):
                return nan
        case "c", [first, second]:
            with contextlib.suppress(ValueError):
                return complex(*(_read_number(part, dtype.real).real for part in (first, second)))
    raise ValueError(f"{reprlib.repr(value)} is not a constant of {dtype}")
