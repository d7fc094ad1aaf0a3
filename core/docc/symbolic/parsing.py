"""Reading the printed form of expressions and conditions. The text is parsed, never run.

A short text cannot ask for much work, and what has been read can be printed and read again.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from docc import limits
from docc.symbolic.terms import (
    FALSE,
    TRUE,
    Cond,
    Expr,
    all_of,
    any_of,
    equal,
    expr,
    maximum,
    minimum,
    select,
    symbol,
    total,
    unequal,
)

__all__ = ["parse_cond", "parse_expr"]

T = TypeVar("T", Expr, Cond)

_COMPARISONS: dict[type[ast.cmpop], Callable[[Expr, Expr], Cond]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: equal,
    ast.NotEq: unequal,
}
#: What Python's parser would skip or warn about: strings, comments, line joins, and ``1if``.
_FOREIGN = re.compile(r"""["'#\\\0]|(?<![\w\x80-\U0010ffff])[0-9]+(?:\.|[^\W0-9])\w*|\.[0-9]""")
#: The terms and characters that reading may copy: so many, and so many for each in the text.
_COPIES, _COPIES_PER_CHARACTER = 2_000, 16
#: Texts up to this length are remembered: an SDFG has the same few subscripts many times.
_SHORT = 80


def parse_expr(text: str) -> Expr:
    """The expression that prints as `text`, or ValueError."""
    return _short_expr(text) if len(text) <= _SHORT else _parse(text, _Reader.integer)


def parse_cond(text: str) -> Cond:
    """The condition that prints as `text`, or ValueError."""
    return _parse(text, _Reader.condition)


@lru_cache(maxsize=1 << 10)
def _short_expr(text: str) -> Expr:
    return _parse(text, _Reader.integer)


def _parse(text: str, read: Callable[[_Reader, ast.expr, int], T]) -> T:
    def once(source: str) -> T:
        limits.EXPRESSION_LENGTH.check(len(source), "it")
        if foreign := _FOREIGN.search(source):
            raise ValueError(f"{_brief(foreign[0])!r} is neither a name, a sign nor an integer")
        source = " ".join(source.split())
        return read(_Reader(source), ast.parse(source, mode="eval").body, 1)

    try:
        with limits.deep_stack("it"):
            value = once(text)
            if str(value) != text:
                once(str(value))  # The normal form may be longer or deeper than the text.
            return value
    except SyntaxError as error:
        cause = error.msg
    except MemoryError:  # Python's parser raises this when its own stack is full.
        cause = "it is nested too deeply"
    except limits.LimitError as error:
        cause = error.message
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot read {_brief(text)!r}: {cause}")


def _brief(text: str) -> str:
    return text if len(text) <= _SHORT else f"{text[: _SHORT - 3]}..."


class _Reader:
    """Of one line. A `depth` counts the operators around a node, a whole sum as one."""

    def __init__(self, source: str) -> None:
        self._source = source.encode()
        self._spare = _COPIES + _COPIES_PER_CHARACTER * len(source)

    def integer(self, node: ast.expr, depth: int) -> Expr:
        limits.NESTING.check(depth, "it")
        value = self._integer(node, depth + 1)
        self._charge(len(value.terms))
        largest = max([abs(value.constant), *(abs(factor) for _, factor in value.terms)])
        limits.INTEGER_BITS.check(largest.bit_length(), "a number in it")
        return value

    def condition(self, node: ast.expr, depth: int) -> Cond:
        limits.NESTING.check(depth, "it")
        match node:
            case ast.Constant(value=bool(value)):
                return TRUE if value else FALSE
            case ast.UnaryOp(op=ast.Not()):
                operand = self.condition(node.operand, depth + 1)
                self._charge(len(str(operand)))
                return ~operand
            case ast.BoolOp():
                connect = all_of if isinstance(node.op, ast.And) else any_of
                return connect([self.condition(part, depth + 1) for part in node.values])
            case ast.Compare() if all(type(sign) in _COMPARISONS for sign in node.ops):
                sides = [self.integer(side, depth + 1) for side in (node.left, *node.comparators)]
                self._charge(sum(len(str(side)) for side in sides[1:-1]))
                links = zip(node.ops, sides, sides[1:], strict=False)
                return all_of(_COMPARISONS[type(sign)](a, b) for sign, a, b in links)
        raise ValueError(f"`{_brief(self._text(node))}` is not a symbolic condition")

    def _integer(self, node: ast.expr, depth: int) -> Expr:
        match node:
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                return expr(value)
            case ast.Name():
                # The parser folds some letters together, such as the micro sign and mu.
                return symbol(self._text(node))
            case ast.UnaryOp(op=ast.USub()):
                return -self.integer(node.operand, depth)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node, depth)
            case ast.BinOp(op=ast.Mult()):
                return self._product(*(self.integer(n, depth) for n in (node.left, node.right)))
            case ast.BinOp(op=ast.FloorDiv() | ast.Mod()):
                left, right = self.integer(node.left, depth), self.integer(node.right, depth)
                return left % right if isinstance(node.op, ast.Mod) else left // right
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_], keywords=[]):
                values = [self.integer(arg, depth) for arg in node.args]
                return (minimum if name == "min" else maximum)(*values)
            case ast.IfExp():
                then, otherwise = self.integer(node.body, depth), self.integer(node.orelse, depth)
                return select(self.condition(node.test, depth), then, otherwise)
        raise ValueError(f"`{_brief(self._text(node))}` is not a symbolic integer")

    def _sum(self, node: ast.expr, depth: int) -> Expr:
        found = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self.integer(node.right, depth)
            found.append(term if isinstance(node.op, ast.Add) else -term)
            node = node.left
        return total([self.integer(node, depth), *found])

    def _product(self, left: Expr, right: Expr) -> Expr:
        for repeated, other in (left, right), (right, left):
            if (copies := len(other.terms) + bool(other.constant)) > 1:
                self._charge((copies - 1) * (len(str(repeated)) + 1))
        return left * right

    def _charge(self, amount: int) -> None:
        self._spare -= amount
        if self._spare < 0:
            raise ValueError("its normal form takes too much work; multiply it out")

    def _text(self, node: ast.expr) -> str:
        return self._source[node.col_offset : node.end_col_offset].decode()
