"""The arith and math dialects, on scalars and element by element on tensors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from docc.errors import CompileError
from docc.ir import Const, DType, Scalar, cast, const, op, symbolic
from docc.symbolic import Cond, Expr, all_of, equal, exact_quotient
from docc_mlir.builder import FunctionBuilder, same_extent
from docc_mlir.frames import Frame, Result, translates
from docc_mlir.syntax import Operation
from docc_mlir.values import Array, Item
from docc_sdk.model.activations import power
from docc_sdk.model.branching import choose
from docc_sdk.model.precision import working_type
from docc_sdk.tensor import elementwise, splat

Function: TypeAlias = Callable[..., Scalar]
#: Takes the builder, the operation and scalars.
Rule: TypeAlias = Callable[..., Scalar]


def signed(x: Scalar) -> Scalar:
    """A signless integer as a signed number. A true i1 is -1."""
    return -cast(x, DType.INT8) if x.dtype is DType.BOOL else x


def unsigned(x: Scalar) -> Scalar:
    return wrapped(x, DType(f"uint{x.dtype.bits}"))


def wrapped(x: Scalar, dtype: DType) -> Scalar:
    """The low bits of an integer."""
    if isinstance(x, Const) and isinstance(x.value, int):
        low, high = dtype.limits
        return const((x.value - low) % (high - low + 1) + low, dtype)
    return op("ne", x & 1, 0) if dtype is DType.BOOL and x.dtype.is_integer else cast(x, dtype)


def _on(kind: Function, function: Function | str) -> Function:
    """A function of signless integers, each of which it takes to be of one kind."""
    apply = partial(op, function) if isinstance(function, str) else function
    return lambda *xs: wrapped(apply(*map(kind, xs)), xs[0].dtype)


def _bitwise(name: str) -> Function:
    def apply(x: Scalar, y: Scalar) -> Scalar:
        x, y = (y, x) if isinstance(x, Const) else (x, y)
        if name == "xor" and y.dtype is DType.BOOL and isinstance(y, Const):
            return ~x if y.value else x
        return op(name, x, y)

    return apply


def _ceiling_quotient(x: Scalar, y: Scalar) -> Scalar:
    return op("floordiv", x, y) + cast(op("ne", op("mod", x, y), 0), x.dtype)


def _integer_power(x: Scalar, y: Scalar) -> Scalar:
    return op("pow", x, op("select", op("eq", op("abs", x), 1), y & 1, y))


def _float_power(x: Scalar, n: Scalar) -> Scalar:
    if isinstance(n, Const) and abs(n.value) <= 256:
        return power(x, const(n.value, x.dtype))
    return cast(op("pow", cast(x, DType.FLOAT64), cast(signed(n), DType.FLOAT64)), x.dtype)


def _round(x: Scalar) -> Scalar:
    whole = op("trunc", x)
    away = whole + op("copysign", const(1, x.dtype), x)
    return op("select", op("ge", op("abs", x - whole), 0.5), away, whole)


def _multiply_add(*operands: Scalar) -> Scalar:
    """The product of two floats of up to 32 bits is exact in 64."""
    x, y, z = (cast(each, DType.FLOAT64) for each in operands)
    return cast(x * y + z, operands[0].dtype)


def _inverse_root(x: Scalar) -> Scalar:
    return cast(1 / op("sqrt", cast(x, working_type(x.dtype))), x.dtype)


_AS_NAMED = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 "
    "floor isfinite isinf isnan log log10 log1p log2 sin sinh sqrt tan tanh trunc"
)
FUNCTIONS: dict[str, Function] = {
    **{f"math.{name}": partial(op, name) for name in _AS_NAMED.split()},
    **{f"arith.{name}f": partial(op, name) for name in ("add", "sub", "mul", "div", "neg")},
    **{f"arith.{name}i": _on(signed, name) for name in ("add", "sub", "mul")},
    **{f"arith.{name}i": _bitwise(name) for name in ("and", "or", "xor")},
    **{f"arith.{name}imumf": partial(op, name) for name in ("min", "max")},
    **{f"arith.{name}numf": partial(op, f"f{name}") for name in ("min", "max")},
    **{f"arith.{name}imumnumf": partial(op, f"f{name}") for name in ("min", "max")},
    **{
        f"arith.{name}{letter}i": _on(kind, function)
        for letter, kind in (("s", signed), ("u", unsigned))
        for name, function in (("min", "min"), ("max", "max"), ("rem", "truncmod"), ("shr", "shr"))
    },
    "arith.remf": partial(op, "truncmod"),
    "arith.shli": _on(unsigned, "shl"),
    "math.absf": partial(op, "abs"),
    "math.absi": _on(signed, "abs"),
    "math.clampf": lambda x, low, high: op("max", op("min", x, high), low),
    "math.ctpop": _on(unsigned, "popcount"),
    "math.fma": _multiply_add,
    "math.fpowi": _float_power,
    "math.ipowi": _on(signed, _integer_power),
    "math.powf": power,
    "math.round": _round,
    "math.roundeven": partial(op, "rint"),
    "math.rsqrt": _inverse_root,
}
_QUOTIENTS: dict[str, Function] = {
    "arith.divsi": _on(signed, "truncdiv"),
    "arith.divui": _on(unsigned, "floordiv"),
    "arith.floordivsi": _on(signed, "floordiv"),
    "arith.ceildivsi": _on(signed, _ceiling_quotient),
    "arith.ceildivui": _on(unsigned, _ceiling_quotient),
}
_CONVERSIONS: dict[str, Callable[[Scalar, DType], Scalar]] = {
    **dict.fromkeys(["arith.extf", "arith.truncf", "arith.convertf"], cast),
    **dict.fromkeys(["arith.extsi", "arith.index_cast"], lambda x, to: wrapped(signed(x), to)),
    **dict.fromkeys(["arith.extui", "arith.index_castui"], lambda x, to: wrapped(unsigned(x), to)),
    "arith.trunci": wrapped,
    "arith.sitofp": lambda x, to: cast(signed(x), to),
    "arith.uitofp": lambda x, to: cast(unsigned(x), to),
    "arith.fptosi": lambda x, to: wrapped(cast(x, DType(f"int{to.bits}")), to),
    "arith.fptoui": lambda x, to: wrapped(cast(x, DType(f"uint{to.bits}")), to),
}
#: By the number of the predicate.
_FLOAT_TESTS: list[Function] = [
    lambda x, y: const(False, DType.BOOL),
    *(partial(op, name) for name in ("eq", "gt", "ge", "lt", "le")),
    lambda x, y: op("lt", x, y) | op("gt", x, y),
    lambda x, y: op("eq", x, x) & op("eq", y, y),
    lambda x, y: ~(op("lt", x, y) | op("gt", x, y)),
    *(partial(lambda name, x, y: ~op(name, x, y), name) for name in ("le", "lt", "ge", "gt")),
    partial(op, "ne"),
    lambda x, y: op("ne", x, x) | op("ne", y, y),
    lambda x, y: const(True, DType.BOOL),
]
#: une and uno, with which a number is compared to itself to find NaN.
_UNORDERED = (13, 14)
_INTEGER_TESTS = [
    *((name, signed) for name in ("eq", "ne", "lt", "le", "gt", "ge")),
    *((name, unsigned) for name in ("lt", "le", "gt", "ge")),
]


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        translates(*names)(partial(_apply, rule))
        return rule

    return register


def _apply(rule: Rule, f: Frame, operation: Operation, *items: Item) -> Result:
    b = f.b
    if "roundingmode" in operation.attributes:
        raise CompileError(f"`{operation.name}` with a rounding mode is not supported", b.location)
    rule = partial(rule, b, operation)
    arrays = [item for item in items if isinstance(item, Array)]
    if not arrays:
        return rule(*items)
    for other in arrays[1:]:
        for extents in zip(arrays[0].shape, other.shape, strict=True):
            same_extent(b, *extents)
    operands = (item.tensor(b) if isinstance(item, Array) else splat(item) for item in items)
    return elementwise(b, rule, operation.results[0].type.dtype, *operands)


@_rule(*FUNCTIONS)
def _function(b: FunctionBuilder, operation: Operation, *operands: Scalar) -> Scalar:
    return FUNCTIONS[operation.name](*operands)


@_rule(*_QUOTIENTS)
def _quotient(b: FunctionBuilder, operation: Operation, x: Scalar, y: Scalar) -> Scalar:
    """A size that a reshape works out is a quotient of products, in which the factors cancel."""
    top, bottom = b.exact(x), b.exact(y)
    if isinstance(top, Expr) and isinstance(bottom, Expr) and b.expect((top >= 0) & (bottom >= 0)):
        found = exact_quotient(top, bottom)
        if found is None:
            found = (top + bottom - 1 if "ceil" in operation.name else top) // bottom
        if b.fits(found, x.dtype.limits):
            return cast(symbolic(found), x.dtype)
    return _QUOTIENTS[operation.name](x, y)


@_rule(*_CONVERSIONS)
def _conversion(b: FunctionBuilder, operation: Operation, x: Scalar) -> Scalar:
    return _CONVERSIONS[operation.name](x, operation.results[0].type.dtype)


@_rule("arith.bitcast", "tensor.bitcast")
def _bitcast(b: FunctionBuilder, operation: Operation, x: Scalar) -> Scalar:
    goal = operation.results[0].type.dtype
    if goal is not x.dtype and (goal.is_float or x.dtype.is_float):
        raise CompileError(f"a bitcast from {x.dtype} to {goal} is not supported", b.location)
    return x if goal is x.dtype else wrapped(x, goal)


@_rule("arith.cmpf")
def _compare_floats(b: FunctionBuilder, operation: Operation, x: Scalar, y: Scalar) -> Scalar:
    number: int = operation.attributes["predicate"]
    return op("isnan", x) if number in _UNORDERED and x == y else _FLOAT_TESTS[number](x, y)


@_rule("arith.cmpi")
def _compare_integers(b: FunctionBuilder, operation: Operation, x: Scalar, y: Scalar) -> Scalar:
    name, kind = _INTEGER_TESTS[operation.attributes["predicate"]]
    return op(name, kind(x), kind(y))


@translates("arith.select")
def _choice(f: Frame, operation: Operation, test: Item, x: Item, y: Item) -> Result:
    """One bool chooses between whole tensors, whose sizes may differ."""
    b = f.b
    if isinstance(test, Scalar) and isinstance(x, Array) and isinstance(y, Array):
        if (known := b.decide(holds := b.condition(test))) is not None:
            return x if known else y
        if not b.expect(all_of(map(equal, x.shape, y.shape))):
            return choose(b, holds, lambda: [x.tensor(b)], lambda: [y.tensor(b)])[0]
    return _apply(_select, f, operation, test, x, y)


def _select(b: FunctionBuilder, _: Operation, test: Scalar, x: Scalar, y: Scalar) -> Scalar:
    if isinstance(test, Const) or x.dtype.is_float:
        return op("select", test, x, y)
    holds, ours, theirs = b.exact(test), b.exact(x), b.exact(y)
    if isinstance(holds, Cond) and isinstance(ours, Cond) and isinstance(theirs, Cond):
        return symbolic((holds & ours) | (~holds & theirs))
    if isinstance(holds, Cond) and isinstance(ours, Expr) and isinstance(theirs, Expr):
        # A dynamic broadcast reads at `0 if n == 1 else i`, which is i when i < n.
        if b.facts.given(holds).proves(equal(ours, theirs)):
            return y
    return op("select", test, x, y)
