"""Straight-line code on blocks of tiles, and the tasklets' operators in its terms.

Only operators that both the simulator and the vendor's compiler have are used, and only where they
give NumPy's answer for NaN and infinity too. Neither comparison nor selection is among them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from docc.ir import Const, DType, Memlet, Op, Scalar
from docc.ir.scalars import fold
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent.lowering.statements import TILE_TYPES
from docc_tenstorrent.traffic import Sides

_SAME = frozenset(
    """add sub mul div max min neg abs exp exp2 expm1 log sqrt tanh sin cos tan asin acos atan floor
    ceil trunc""".split()  # noqa: SIM905
)
#: erf(x) is tanh(x * p(x * x)) up to |x| = 4, within 3 units in the last place. A minimax fit.
_ERF = (
    1.4198316e-07,
    -5.6701506e-06,
    8.7644476e-05,
    -0.0006197966,
    -0.00019182406,
    0.102769054,
    1.1283792,
)


class Instruction(NamedTuple):
    name: str
    #: The positions of earlier instructions.
    args: tuple[int, ...]
    sides: Sides
    dtype: str = "float32"
    #: The buffer of ``load``, the number of ``fill``, or the `dims` of a broadcast or a reduction.
    detail: str = ""


class Code:
    """Equal instructions are added once."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._known: dict[Instruction, int] = {}

    def add(self, instruction: Instruction) -> int:
        if instruction not in self._known:
            self._known[instruction] = len(self.instructions)
            self.instructions.append(instruction)
        return self._known[instruction]

    def apply(self, name: str, *args: int | float) -> int:
        """An elementwise operator. An int is an instruction, and a float is a constant."""
        sides = next(self.instructions[each].sides for each in args if isinstance(each, int))
        operands = (each if isinstance(each, int) else self.fill(each, sides) for each in args)
        return self.add(Instruction(name, tuple(operands), sides))

    def fill(self, number: float, sides: Sides) -> int:
        with np.errstate(over="ignore"):
            text = repr(float(np.float32(number))).replace("inf", "1e999")
        return self.add(Instruction("fill", (), sides, detail=text))

    def typecast(self, value: int, dtype: str) -> int:
        source = self.instructions[value]
        if source.dtype == dtype:
            return value
        if source.name == "typecast" and dtype == "bfloat16":
            return source.args[0]
        return self.add(Instruction("typecast", (value,), source.sides, dtype))

    def tasklet(
        self,
        value: Scalar,
        sides: Sides,
        operand: Callable[[Scalar], int],
        is_uniform: Callable[[Scalar], bool],
    ) -> int:
        """A value as float32. Parts made of uniform leaves are left to the host, as `operand`s."""
        found: dict[int, int | None] = {}

        def of(part: Scalar) -> int:
            if (known := found[id(part)]) is not None:
                return known
            if part.dtype not in TILE_TYPES:
                raise Refused(_wrong_type(part))
            number = _number(part) if part.dtype is DType.FLOAT32 else None
            return operand(part) if number is None else self.fill(number, sides)

        def visit(part: Scalar, args: list[bool]) -> bool:
            """Whether the part is uniform. A comparison is left to the selection that has it."""
            found[id(part)] = None
            if all(args) if isinstance(part, Op) else is_uniform(part):
                return True
            if isinstance(part, Memlet) and part.dtype in TILE_TYPES:
                found[id(part)] = operand(part)
            elif isinstance(part, Op) and part.dtype in TILE_TYPES:
                result = self._operator(part, of)
                if part.dtype is DType.BFLOAT16:
                    result = self.typecast(self.typecast(result, "bfloat16"), "float32")
                found[id(part)] = result
            elif not isinstance(part, Op) or part.dtype is not DType.BOOL:
                raise Refused(_wrong_type(part))
            return False

        fold(value, visit)
        return of(value)

    def _operator(self, part: Op, of: Callable[[Scalar], int]) -> int:
        name, apply = part.name, self.apply
        if name in _SAME:
            return apply(name, *map(of, part.args))
        if name == "select":
            return self._select(part, of)
        x = of(part.args[0])
        if name == "cast":
            return x
        if name == "sign":  # The device's own gives 0 for NaN.
            return apply("add", apply("sign", x), apply("min", apply("abs", x), 0.0))
        if name in ("log2", "log10"):
            return apply("div", apply("log", x), math.log(int(name[3:])))
        if name == "erf":
            x = apply("min", apply("max", x, -4.0), 4.0)
            square = apply("mul", x, x)
            series = apply("mul", square, _ERF[0])
            for coefficient in _ERF[1:-1]:
                series = apply("mul", apply("add", series, coefficient), square)
            return apply("tanh", apply("mul", apply("add", series, _ERF[-1]), x))
        if name == "pow" and (exponent := _number(part.args[1])) in (-1, 1, 2, 3):
            if exponent < 2:
                return x if exponent == 1 else apply("div", 1.0, x)
            return apply("mul", x, x if exponent == 2 else apply("mul", x, x))
        raise Refused(f"the device has no `{name}` that gives NumPy's answers")

    def _select(self, part: Op, of: Callable[[Scalar], int]) -> int:
        """The selections that are clamps or leaky rectifiers, and that keep a NaN."""
        test, then, otherwise = part.args
        if isinstance(test, Op) and test.name in ("lt", "le", "gt", "ge"):
            (x, limit), is_below = test.args, test.name[0] == "l"
            if _number(x) is not None:
                x, limit, is_below = limit, x, not is_below
            bound = _number(limit)
            if bound is not None and otherwise == x and _number(then) == bound:
                if is_below and bound == 0:
                    return self.apply("relu", of(x))
                return self.apply("max" if is_below else "min", of(x), of(then))
            low, high = (then, otherwise) if is_below else (otherwise, then)
            if bound == 0 and high == x and isinstance(low, Op) and low.name == "mul":
                slope = _number(low.args[low.args[0] == x]) if x in low.args else None
                if slope and 0 < slope < math.inf:
                    return self.apply("max" if slope <= 1 else "min", of(x), of(low))
        raise Refused("the device cannot compare or select")


def _number(part: Scalar) -> float | None:
    """The value of a real constant other than NaN."""
    if isinstance(part, Const) and isinstance(part.value, float) and not math.isnan(part.value):
        return part.value
    return None


def _wrong_type(part: Scalar) -> str:
    what = f"`{part.container}` is" if isinstance(part, Memlet) else "it computes in"
    return f"{what} {part.dtype}, and tiles hold only float32 and bfloat16"
