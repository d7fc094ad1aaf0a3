"""Operators, casts, reductions and math functions in Highway's vectors."""

from itertools import groupby

import numpy as np
import pytest

from docc import DType, SDFGBuilder
from docc.ir import cast, const, op
from docc.ir.operators import OPERATORS, REDUCTIONS
from support.backend import CLANG, build, mapped
from support.highway import HIGHWAY, ONE_VECTOR, is_all_highway, needs_highway
from support.shares import IS_ALL

pytestmark = needs_highway

DTYPES = [d for d in DType if not d.is_complex and not (d.is_float and d.bits == 16)]
MATH = "exp expm1 log log2 log10 sin cos tanh sinh atan asin acos".split()
SOME_DTYPES = [DType.BOOL, DType.UINT16, DType.INT64, DType.FLOAT64]
CASES = [(dtype, "gcc") for dtype in (DTYPES if IS_ALL else SOME_DTYPES)]
CASES += [(dtype, CLANG) for dtype in (DType.INT8, DType.FLOAT32) if CLANG]


def values(dtype):
    if dtype is DType.BOOL:
        return np.array([False, True] * 5 + [True])
    if dtype.is_integer:
        low, high = dtype.limits
        some = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, dtype.bits, high // 3, high - 1, high]
        return np.array([x for x in some if x >= low] + [5], dtype.value)
    some = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 300.0, 6e4, 3e9, 2.0**52 + 1, 1e19, 1e-40, np.inf]
    return np.array([*some, *(-x for x in some), np.nan], dtype.value)


def expressions(a, b):
    dtype = a.dtype
    for name, operator in OPERATORS.items():
        if dtype.kind in operator.kinds and name not in ("select", "cast", "complex"):
            yield op(name, *[a, b][: operator.arity])
    yield op("select", op("lt", a, b), a, b)
    for name in ("shl", "shr", "floordiv", "mod") if dtype.is_integer else ():
        yield from (op(name, a, const(number, dtype)) for number in (3, 4))
    yield from (cast(a, target) for target in DTYPES)


@pytest.mark.parametrize("dtype, cc", CASES, ids=str)
def test_operators_and_casts_equal_those_of_scalar_code(dtype, cc):
    x, y = (each.ravel() for each in np.meshgrid(values(dtype), values(dtype)))
    b = SDFGBuilder("operators")
    n = b.symbol("n")
    left, right = b.argument("x", dtype, [n]), b.argument("y", dtype, [n])

    def width(case):
        return max(case[1].dtype.itemsize, dtype.itemsize)

    samples = list(expressions(left[0], right[0]))
    cases = sorted(enumerate(samples), key=width)
    outputs = [b.temporary("out", value.dtype, [2, n]) for value in samples]
    for _, group in groupby(cases, width):
        numbers = [number for number, _ in group]
        for row, schedules in enumerate([(), (ONE_VECTOR,)]):
            with mapped(b, "i", 0, n, *schedules) as i:
                computed = list(expressions(left[i], right[i]))
                for number in numbers:
                    b.assign(outputs[number][row, i], computed[number])
    b.returns(*outputs)
    kernel = build(b, cc)
    assert is_all_highway(kernel)
    for value, (expected, actual) in zip(samples, kernel(x, y)):
        name = f"{getattr(value, 'name', '')} to {value.dtype}"
        if value.dtype.is_float and OPERATORS[getattr(value, "name", "cast")].cost >= 20:
            limits = np.finfo(actual.dtype)
            np.testing.assert_allclose(actual, expected, 8 * limits.eps, limits.tiny, True, name)
        else:
            np.testing.assert_array_equal(actual, expected, name)
        is_number = expected == expected
        assert np.array_equal(np.signbit(actual[is_number]), np.signbit(expected[is_number])), name


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT64], ids=str)
def test_math_is_right_on_the_whole_range(dtype):
    b = SDFGBuilder("functions")
    n = b.symbol("n")
    x = b.argument("x", dtype, [n])
    out = b.temporary("out", dtype, [len(MATH), n])
    with mapped(b, "i", 0, n, ONE_VECTOR) as i:
        for row, name in enumerate(MATH):
            b.assign(out[row, i], op(name, x[i]))
    b.returns(out)

    random, limits = np.random.default_rng(0), np.finfo(dtype.value)
    with np.errstate(all="ignore"):
        samples = [
            np.frombuffer(random.bytes(dtype.itemsize * 50_000), dtype.value),
            *(random.uniform(0, top, 20_000) for top in (1, 4, 110, 800, 50_000)),
            np.arange(30_000) * (np.pi / 2),
            1 + np.arange(-500, 500) * limits.eps,
            [0, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal],
        ]
        data = np.concatenate(samples).astype(dtype.value)
        data = np.concatenate([data, -data, data[:1]])
        for name, actual in zip(MATH, build(b)(data)):
            exact = getattr(np, name)(data.astype(np.longdouble if dtype.bits == 64 else float))
            rounded = exact.astype(dtype.value)
            is_close = abs(actual - exact) <= 4 * np.spacing(abs(rounded))
            is_right = (is_close | (actual == rounded)) & (np.signbit(actual) == np.signbit(exact))
            is_right |= np.isnan(actual) & np.isnan(rounded)
            assert is_right.all(), (name, data[~is_right], actual[~is_right])


@pytest.mark.parametrize("name", ["bool", "int8", "uint32", "float32", "float64"])
def test_every_reduction(name):
    dtype = DType(name)
    operators = sorted(each for each in REDUCTIONS if dtype.kind in OPERATORS[each].kinds)
    b = SDFGBuilder("reductions")
    n = b.symbol("n")
    x = b.argument("x", dtype, [n])
    totals = [b.temporary(operator, dtype) for operator in operators]
    for total in totals:
        b.assign(total[()], const(1, dtype))
    with mapped(b, "i", 0, n, HIGHWAY, reductions=list(zip(totals, operators))) as i:
        for operator, total in zip(operators, totals):
            b.assign(total[()], op(operator, total[()], x[i]))
    b.returns(*totals)
    kernel = build(b)
    assert is_all_highway(kernel)

    ufuncs = {"mul": "multiply", "min": "minimum", "max": "maximum"}
    ufuncs |= {"keep_min": "fmin", "keep_max": "fmax"}
    ufuncs |= {each: f"bitwise_{each}" for each in ("and", "or", "xor")}
    random = np.random.default_rng(0)
    for length in [0, 1, 7, 15, 16, 17, 33, 100, 257]:
        # Sums and products of these are exact in any order.
        data = random.choice([-2, -1, 1, 1, 1, 1, 1, 2], length).astype(name)
        samples = [data]
        for at in {0, length // 2, length - 1} if length else ():
            odd = np.nan if dtype.is_float else 0
            samples.append(np.where(np.arange(length) == at, odd, data).astype(name))
        for sample in samples:
            for operator, actual in zip(operators, kernel(sample)):
                ufunc = getattr(np, ufuncs.get(operator, operator))
                expected = ufunc.reduce(sample, initial=1, dtype=name)
                np.testing.assert_array_equal(actual, expected, f"{operator} of {length}")
