"""Every operator and cast, for every type, against NumPy on the values where C differs."""

import math

import numpy as np

from docc import DType, SDFGBuilder
from docc.ir import cast, const, op, symbolic
from docc.ir.operators import OPERATORS, result_type
from docc.symbolic import maximum, minimum, select
from support.backend import SIMD, build, compilers_in_turn, each_compiler, mapped

DTYPES = [dtype for dtype in DType if dtype is not DType.BFLOAT16]
UFUNCS = {
    "sub": "subtract", "mul": "multiply", "div": "divide", "floordiv": "floor_divide",
    "truncmod": "fmod", "neg": "negative", "min": "minimum", "max": "maximum",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "not": "invert",
    "shl": "left_shift", "shr": "right_shift", "eq": "equal", "ne": "not_equal", "lt": "less",
    "le": "less_equal", "gt": "greater", "ge": "greater_equal", "popcount": "bitwise_count",
}  # fmt: skip


def by_python(function):
    def one(x):
        try:
            return function(x)
        except OverflowError:
            return math.copysign(math.inf, x)

    return lambda a: np.array([one(x) for x in a.tolist()])


def overflows(operation):
    return lambda a, b: operation(a.astype(object), b.astype(object)) != operation(a, b).tolist()


def power(a, b):
    return np.where(b < 0, 0, a ** np.maximum(b, 0)) if a.dtype.kind in "iu" else np.power(a, b)


OTHERS = {
    "pow": power,
    "truncdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "keep_min": lambda a, b: np.where(b < a, b, a),
    "keep_max": lambda a, b: np.where(b > a, b, a),
    "add_overflows": overflows(np.add),
    "sub_overflows": overflows(np.subtract),
    "mul_overflows": overflows(np.multiply),
    "ldexp": lambda a, b: np.ldexp(a, np.clip(np.nan_to_num(b), -9999, 9999).astype(int)),
    "complex": lambda a, b: np.array(list(map(complex, a, b))),
    "erf": by_python(math.erf),
    "erfc": by_python(math.erfc),
    "gamma": by_python(math.gamma),
    "lgamma": by_python(math.lgamma),
}
#: Where NumPy's own result depends on the processor, or Python's function refuses.
DOMAINS = {
    "gamma": lambda a, b: a > 0,
    "lgamma": lambda a, b: a > 0,
    "ldexp": lambda a, b: ~np.isnan(b),
    **dict.fromkeys(["min", "max", "fmin", "fmax", "nextafter"], lambda a, b: (a != 0) | (b != 0)),
}


def values(dtype):
    if dtype is DType.BOOL:
        return np.array([False, True] * 4)
    if dtype.is_integer:
        low, high = dtype.limits
        some = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, dtype.bits - 1, dtype.bits, high - 1, high]
        return np.array([x for x in some if x >= low], dtype.value)
    if dtype.is_complex:
        parts = [-2.0, -0.5, 0.0, 1.0, 3.0]
        return np.array([complex(x, y) for x in parts for y in parts], dtype.value)
    some = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 30.0, 60000.0, np.finfo(dtype.value).tiny, np.inf]
    return np.array([*some, *(-x for x in some), np.nan], dtype.value)


def applicable(dtype):
    for name, operator in OPERATORS.items():
        if name not in ("select", "cast"):
            try:
                yield name, result_type(name, [dtype] * operator.arity)
            except TypeError:
                pass


@compilers_in_turn("dtype", DTYPES)
def test_operators_and_casts_are_numpys(dtype, cc):
    x, y = (each.ravel() for each in np.meshgrid(values(dtype), values(dtype)))
    b = SDFGBuilder("operators")
    n = b.symbol("n")
    left, right = b.argument("x", dtype, [n]), b.argument("y", dtype, [n])
    cases = [*applicable(dtype), *(("cast", target) for target in DTYPES)]
    outputs = [b.temporary(name, result, [n]) for name, result in cases]
    for (name, result), output in zip(cases, outputs):
        with mapped(b, "i", 0, n, SIMD) as i:
            operands = [left[i], right[i]][: OPERATORS[name].arity]
            b.assign(output[i], cast(left[i], result) if name == "cast" else op(name, *operands))
    b.returns(*outputs)

    for (name, result), actual in zip(cases, build(b, cc)(x, y)):
        where = np.ones(len(x), bool)
        if dtype.is_float and name in DOMAINS:
            where = DOMAINS[name](x, y)
        if name == "cast" and dtype.is_inexact and result.is_integer:
            real = x.real.astype(float)
            where = (result.limits[0] <= real) & (real <= result.limits[1])
        operands = [x[where], y[where]][: OPERATORS[name].arity]
        with np.errstate(all="ignore"):
            if name == "cast":
                expected = operands[0] if result.kind in "bc" else operands[0].real
            else:
                expected = (OTHERS.get(name) or getattr(np, UFUNCS.get(name, name)))(*operands)
            expected = expected.astype(result.value)
        actual, label = actual[where], f"{name} to {result}"
        if not result.is_inexact:
            np.testing.assert_array_equal(actual, expected, label, strict=True)
            continue
        is_exact = dtype.is_float and (OPERATORS[name].cost < 20 or name == "nextafter")
        error = 0 if is_exact else 8 * np.finfo(result.value).eps
        floor = (
            error if dtype.is_complex else np.finfo(result.value).smallest_subnormal * bool(error)
        )
        np.testing.assert_allclose(actual, expected, error, floor, err_msg=label, strict=True)
        if result.is_float:
            zero = expected == 0
            assert (np.signbit(actual[zero]) == np.signbit(expected[zero])).all(), label


@compilers_in_turn("name", ["float32", "float64"])
def test_remainders_and_complex_exponentials_at_their_edges(name, cc):
    b = SDFGBuilder("edges")
    n = b.symbol("n")
    x, y = b.argument("x", DType(name), [n]), b.argument("y", DType(name), [n])
    pair = op("complex", x[0], y[0]).dtype
    rest, turned = b.temporary("rest", x.dtype, [n]), b.temporary("turned", pair, [n])
    with mapped(b, "i", 0, n, SIMD) as i:
        b.assign(rest[i], op("mod", x[i], y[i]))
    with mapped(b, "i", 0, n, SIMD) as i:
        b.assign(turned[i], op("exp", op("complex", x[i], y[i])))
    b.returns(rest, turned)
    kernel = build(b, cc)

    random = np.random.default_rng(0)
    divisors = random.normal(size=50_000).astype(name)
    multiples = divisors * np.rint(2 ** random.uniform(0, 56, len(divisors))).astype(name)
    for near in multiples, np.nextafter(multiples, 0), np.nextafter(multiples, np.inf):
        np.testing.assert_array_equal(kernel(near, divisors)[0], near % divisors)
    some = np.append(values(x.dtype), np.log(np.finfo(name).max) + np.dtype(name).type(0.1))
    real, imaginary = (each.ravel() for each in np.meshgrid(some, some))
    with np.errstate(all="ignore"):
        expected = np.exp(OTHERS["complex"](real, imaginary).astype(pair.value))
    info, actual = np.finfo(name), kernel(real, imaginary)[1]
    np.testing.assert_allclose(actual.view(name), expected.view(name), 16 * info.eps, info.tiny)


def test_bfloat16_rounds_to_even():
    b = SDFGBuilder("rounding")
    n = b.symbol("n")
    x = b.argument("x", DType.FLOAT32, [n])
    with b.loop("i", 0, n) as i:
        b.assign(x[i], cast(cast(x[i], DType.BFLOAT16) * 2, DType.FLOAT32))
    b.returns(cast(x[1], DType.BFLOAT16))
    data = np.array([1 + 2**-8, 1 + 3 * 2**-8, np.nan, -np.inf], np.float32)
    assert build(b)(data) == 2 + 2**-5
    np.testing.assert_array_equal(data, [2, 2 + 2**-5, np.nan, -np.inf])


@each_compiler
def test_symbolic_integers_are_pythons(cc):
    b = SDFGBuilder("integers")
    p, q = b.symbol("p", argument=True), b.symbol("q", argument=True)
    formulas = [p // q, p % q, p // 4, p % 8, (p - q) // 3, -(p // 5) * q, 1 - p % 3]
    formulas += [minimum(p, q, 2) - maximum(p, -q), select((p < q) | (q > 3), p * q, -1)]
    b.returns(*map(symbolic, formulas))
    kernel = build(b, cc)
    for x in range(-9, 10):
        for y in range(-5, 6):
            assert list(kernel(x, y)) == [each.evaluate({"p": x, "q": y}) for each in formulas]


@each_compiler
def test_deep_and_shared_expressions(cc):
    b = SDFGBuilder("deep")
    deep = shared = b.argument("x", DType.FLOAT64)[()]
    for _ in range(1500):
        deep = 1 - deep
    for _ in range(60):
        shared = shared + shared
    b.returns(deep, shared)
    assert build(b, cc)(0.25) == (0.25, 2.0**58)


@each_compiler
def test_strict_code_does_not_fuse_multiply_and_add(cc):
    b = SDFGBuilder("residue")
    x = b.argument("x", DType.FLOAT64)[()]
    b.returns(x * x - const(1 + 2**-29, DType.FLOAT64))
    assert build(b, cc, strict=True)(1 + 2**-30) == 0
