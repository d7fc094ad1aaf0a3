"""Working out, while a model is built, what does not depend on the data of its inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from docc.ir import Block, Const, Define, DType, Guard, Memlet, Node, Op, Scalar, Symbolic
from docc.ir.scalars import fold
from docc.symbolic import (
    FALSE,
    TRUE,
    Atom,
    Cond,
    Expr,
    equal,
    expr,
    maximum,
    minimum,
    select,
    unequal,
)

Array: TypeAlias = np.ndarray[Any, Any]

_UFUNCS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in (
            *("sqrt", "exp", "log", "sin", "cos", "tanh", "floor", "ceil", "trunc", "rint"),
            *("abs", "isnan", "isinf", "isfinite", "mod"),
        )
    },
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "div": np.divide,
    "floordiv": np.floor_divide,
    "truncmod": np.fmod,
    "truncdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "and": operator.and_,
    "or": operator.or_,
    "not": np.invert,
    "select": np.where,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "floordiv", "mod")},
    "eq": equal,
    "ne": unequal,
    "min": minimum,
    "max": maximum,
    "abs": lambda a: maximum(a, -a),
}
_ON_CONDITIONS: dict[str, Callable[..., Cond]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
}


class Unknown(Exception):
    """A value is left to run time."""


class Evaluator:
    """Computes an expression for all indices at once, with NumPy.

    A result has one axis for each index, of length 1 where it does not depend on that index.
    """

    def __init__(self, arrays: Mapping[str, Array], indices: Mapping[str, int]) -> None:
        self._arrays, self._extents = arrays, indices
        self._scalars: dict[str, Any] = {}
        grids = np.ix_(*map(np.arange, indices.values()))
        self._symbols: dict[str, Any] = dict(zip(indices, grids, strict=True))

    def run(self, nodes: Sequence[Node], value: Scalar) -> Array:
        """The value after some statements; Unknown if that cannot be told or a guard fails."""
        with np.errstate(all="ignore"):
            for node in nodes:
                if isinstance(node, Define):
                    self._symbols[node.symbol] = self._scalar(node.value).astype(np.int64)
                elif isinstance(node, Block) and not node.target.subscripts:
                    self._scalars[node.target.container] = self._scalar(node.value)
                elif not (isinstance(node, Guard) and np.all(self._condition(node.condition))):
                    raise Unknown
            result = self._scalar(value)
        return result.reshape((1,) * (len(self._extents) - result.ndim) + result.shape)

    def _scalar(self, value: Scalar) -> Array:
        return fold(value, self._part)

    def _part(self, part: Scalar, args: list[Array]) -> Array:
        if part.dtype is DType.BFLOAT16:
            raise Unknown
        if isinstance(part, Const):
            result: Any = part.value
        elif isinstance(part, Symbolic):
            inner = part.value
            result = self._integer(inner) if isinstance(inner, Expr) else self._condition(inner)
        elif isinstance(part, Memlet):
            result = self._read(part)
        else:
            assert isinstance(part, Op)
            if part.name == "cast" and args[0].dtype.kind != "c":
                result = args[0]
            elif part.name in _UFUNCS and (part.name != "pow" or part.dtype.is_float):
                result = _UFUNCS[part.name](*args)
            else:
                raise Unknown
        return np.asarray(result).astype(part.dtype.value, copy=False)

    def _read(self, memlet: Memlet) -> Any:
        if memlet.container in self._scalars:
            return self._scalars[memlet.container]
        array = self._arrays.get(memlet.container)
        if array is None or not array.size:
            raise Unknown
        place = expr(0)
        for subscript, extent in zip(memlet.subscripts, array.shape, strict=True):
            place = place * extent + subscript
        flat, steps = array.reshape(-1), [place.coefficient(name) for name in self._extents]
        fixed = [step.constant for step in steps if step is not None and step.is_constant]
        if len(fixed) == len(steps) and place.symbols <= self._extents.keys():
            shape = [n if s else 1 for n, s in zip(self._extents.values(), fixed, strict=True)]
            reaches = [(n - 1) * step for n, step in zip(shape, fixed, strict=True)]
            low = place.constant + sum(min(reach, 0) for reach in reaches)
            if low >= 0 and place.constant + sum(max(reach, 0) for reach in reaches) < flat.size:
                strides = [step * flat.itemsize for step in fixed]
                return np.lib.stride_tricks.as_strided(flat[place.constant :], shape, strides)
        return flat.take(self._integer(place), mode="clip")

    def _integer(self, value: Expr) -> Any:
        terms = (reduce(operator.mul, map(self._atom, atoms), c) for atoms, c in value.terms)
        return sum(terms, np.int64(value.constant))

    def _atom(self, atom: Atom) -> Any:
        if atom.kind == "symbol":
            if atom.text not in self._symbols:
                raise Unknown
            return self._symbols[atom.text]
        args = [self._integer(arg) for arg in atom.args]
        if atom.kind == "select":
            return np.where(self._condition(atom.condition), *args)
        return reduce(_UFUNCS[atom.kind], args)

    def _condition(self, value: Cond) -> Any:
        if value.kind in ("and", "or"):
            parts = map(self._condition, value.parts)
            return reduce(_UFUNCS[value.kind], parts, np.bool_(value.kind == "and"))
        return _UFUNCS[value.kind](self._integer(value.expr), 0)


def as_symbolic(
    value: Scalar,
    arrays: Mapping[str, Array],
    proves: Callable[[Cond], bool],
    fits: Callable[[Expr, tuple[int, int]], bool],
) -> Expr | Cond:
    """Integer and bool arithmetic on sizes and constants, as a symbolic value; or Unknown."""

    def leaf(part: Scalar) -> Expr | Cond:
        if isinstance(part, Symbolic):
            return part.value
        if isinstance(part, Memlet):
            if part.container not in arrays or not all(i.is_constant for i in part.subscripts):
                raise Unknown
            number = arrays[part.container][tuple(i.constant for i in part.subscripts)].item()
        else:
            assert isinstance(part, Const)
            number = part.value
        return (TRUE if number else FALSE) if part.dtype is DType.BOOL else expr(number)

    def operation(part: Op, args: list[Any]) -> Expr | Cond:
        name, is_logical = part.name, isinstance(args[-1], Cond)
        if name == "cast":
            number = select(args[0], 1, 0) if is_logical else args[0]
            return unequal(number, 0) if part.dtype is DType.BOOL else number
        if name == "select" and not is_logical:
            return select(*args)
        if name in ("truncdiv", "truncmod") and proves((args[0] >= 0) & (args[1] >= 0)):
            name = "floordiv" if name == "truncdiv" else "mod"
        function = (_ON_CONDITIONS if is_logical else _ON_INTEGERS).get(name)
        if function is None:
            raise Unknown
        result: Expr | Cond = function(*args)
        return result

    def combine(part: Scalar, args: list[Expr | Cond]) -> Expr | Cond:
        if part.dtype.is_inexact:
            raise Unknown
        if not isinstance(part, Op):
            return leaf(part)
        result = operation(part, args)
        if isinstance(result, Cond):
            return TRUE if proves(result) else FALSE if proves(~result) else result
        if not fits(result, part.dtype.limits):
            raise Unknown
        return result

    return fold(value, combine)
