"""Operators, casts, reductions and functions in RVV, against scalar code and wider arithmetic."""

import math
from itertools import groupby

import numpy as np
import pytest

from docc import DType, SDFGBuilder
from docc.ir import cast, const, op
from docc.ir.operators import OPERATORS, REDUCTIONS
from docc_riscv.vector.functions import FUNCTIONS
from support.backend import mapped
from support.riscv import RVV, build, each_length, is_all_vectors
from support.shares import IS_ALL, examples

DTYPES = [d for d in DType if not d.is_complex and not (d.is_float and d.bits == 16)]
FLOATS = [DType.FLOAT32, DType.FLOAT64]
SOME = DTYPES if IS_ALL else [DType.BOOL, DType.INT8, DType.FLOAT32]


def values(dtype):
    if dtype is DType.BOOL:
        return np.array([False, True] * 5 + [True])
    if dtype.is_integer:
        low, high = dtype.limits
        some = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, dtype.bits, high // 3, high - 1, high]
        return np.array([x for x in some if x >= low] + [5], dtype.value)
    some = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 300.0, 6e4, 3e9, 2.0**52 + 1, 1e19, 1e-40, np.inf]
    return np.array([*some, *(-x for x in some), np.nan], dtype.value)


def expressions(a, b, same):
    """`same` has one value in all lanes."""
    dtype = a.dtype
    for name, operator in OPERATORS.items():
        if dtype.kind in operator.kinds and name not in ("select", "cast", "complex"):
            yield op(name, *[a, b][: operator.arity])
            if operator.arity == 2 and (IS_ALL or operator.cost < 16):
                yield from (op(name, same, b), op(name, a, same))
    yield op("select", op("lt", a, b), a, same)
    yield op("select", op("lt", same, same), same, b)
    for name in ("shl", "shr", "floordiv", "mod", "pow") if dtype.is_integer else ():
        yield from (op(name, a, const(number, dtype)) for number in (3, 4))
    yield from (cast(a, target) for target in DTYPES)


@pytest.mark.parametrize("dtype", SOME, ids=str)
def test_operators_and_casts_equal_those_of_scalar_code(dtype):
    x, y = (each.ravel() for each in np.meshgrid(values(dtype), values(dtype)))
    b = SDFGBuilder("operators")
    n = b.symbol("n")
    left, right = b.argument("x", dtype, [n]), b.argument("y", dtype, [n])
    samples = list(expressions(left[0], right[0], left[4]))
    outputs = {d: b.argument("out", d, [2, len(samples), n]) for d in DTYPES}

    def width(number):
        return max(samples[number].dtype.itemsize, dtype.itemsize)

    for _, group in groupby(sorted(range(len(samples)), key=width), width):
        numbers = list(group)
        for row, schedules in enumerate([(), (RVV,)]):
            with mapped(b, "i", 0, n, *schedules) as i:
                inside = list(expressions(left[i], right[i], left[4]))
                for k in numbers:
                    b.assign(outputs[inside[k].dtype][row, k, i], inside[k])
    kernel = build(b, strict=True)
    assert is_all_vectors(kernel)
    for _ in each_length():
        results = {d: np.zeros((2, len(samples), len(x)), d.value) for d in DTYPES}
        kernel(x, y, *results.values())
        for number, sample in enumerate(samples):
            scalar, vector = results[sample.dtype][:, number]
            np.testing.assert_array_equal(vector, scalar, err_msg=str(sample))
            known = scalar == scalar
            assert (np.signbit(vector) == np.signbit(scalar))[known].all(), sample


@pytest.mark.parametrize("dtype", SOME, ids=str)
def test_reductions_equal_those_of_scalar_code(dtype):
    names = sorted(name for name in REDUCTIONS if dtype.kind in OPERATORS[name].kinds)
    b = SDFGBuilder("reductions")
    n = b.symbol("n")
    x, out = b.argument("x", dtype, [n]), b.argument("out", dtype, [2, len(names)])
    for row, schedules in enumerate([(), (RVV,)]):
        totals = [b.temporary("total", dtype) for _ in names]
        for total in totals:
            b.assign(total[()], const(1, dtype))
        with mapped(b, "i", 0, n, *schedules, reductions=list(zip(totals, names))) as i:
            with b.when(i % 7 < 6):
                for total, name in zip(totals, names):
                    b.assign(total[()], op(name, total[()], x[i]))
        for number, total in enumerate(totals):
            b.assign(out[row, number], total[()])
    kernel, random = build(b), np.random.default_rng(0)
    assert is_all_vectors(kernel)
    pool = np.array([1, -1, 2, 0.5], dtype.value) if dtype.is_float else values(dtype)
    inputs = [random.choice(pool, size) for size in (0, 1, 5, 17, 33, 70)]
    inputs += [np.append(inputs[3], pool.dtype.type(np.nan))] if dtype.is_float else []
    for _ in each_length((128, 256, 1024)):
        for each in inputs:
            kernel(each, result := np.zeros((2, len(names)), dtype.value))
            np.testing.assert_array_equal(result[1], result[0])


def arguments(dtype, count):
    """All magnitudes, the usual range, the ends of exp's, and the floats next to turning points."""
    random, kind = np.random.default_rng(1), np.dtype(dtype.value)
    info, turns = np.finfo(kind), 2.0 ** random.uniform(0, 34, count) // 1
    with np.errstate(all="ignore"):
        ends = np.log([info.max, info.tiny, info.smallest_subnormal], dtype=float)
        parts = [
            np.frombuffer(random.bytes(count * kind.itemsize), kind),
            random.uniform(-7, 7, count),
            random.uniform(-1, 1, count) * 2.0 ** random.uniform(-30, 11, count),
            1 + random.normal(size=count) * 2.0 ** random.uniform(-20, -1, count),
            random.choice([*ends, *ends / math.log(2)], count) + random.uniform(-2, 2, count),
            turns * (np.pi / 2),
            values(dtype),
            [info.max, -info.max, info.tiny, info.smallest_subnormal],
        ]
        return np.concatenate([np.asarray(each).astype(kind) for each in parts])


def exponents(x):
    """Those that keep a power finite, whole ones, and then any."""
    random, limit = np.random.default_rng(2), np.log(np.finfo(x.dtype).max)
    with np.errstate(all="ignore"):
        finite = random.uniform(-1.1, 1.1, len(x)) * limit / np.log(np.abs(x))
        choices = [finite, finite, random.integers(-9, 10, len(x)), random.permutation(x)]
        return np.choose(random.integers(0, 4, len(x)), choices).astype(x.dtype)


def errors(actual, exact):
    """In units of the last place. NaN, infinities and zeros must be just those of `exact`."""
    rounded = exact.astype(actual.dtype)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(rounded))
    np.testing.assert_array_equal(actual[np.isinf(rounded)], rounded[np.isinf(rounded)])
    assert (np.signbit(actual) == np.signbit(rounded))[~np.isnan(rounded)].all()
    unit = np.spacing(np.minimum(np.abs(rounded), np.finfo(actual.dtype).max / 2))
    return np.abs((actual - exact) / unit)[np.isfinite(rounded)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_functions_are_right_over_the_whole_range(dtype):
    b = SDFGBuilder("functions")
    n = b.symbol("n")
    left, right = b.argument("x", dtype, [n]), b.argument("y", dtype, [n])
    out = b.argument("out", dtype, [len(FUNCTIONS), n])
    for row, name in enumerate(FUNCTIONS):
        with mapped(b, "i", 0, n, RVV) as i:
            b.assign(out[row, i], op(name, *[left[i], right[i]][: OPERATORS[name].arity]))
    kernel = build(b)
    assert all(f"docc_rvv_{name}_f{dtype.bits}m2(" in kernel.source for name in FUNCTIONS)

    def run(x, y):
        kernel(x, y, results := np.empty((len(FUNCTIONS), len(x)), x.dtype))
        return dict(zip(FUNCTIONS, results))

    x = arguments(dtype, examples(1000, 50_000))
    corners = [each.ravel() for each in np.meshgrid(values(dtype), values(dtype))]
    x, y = np.append(x, corners[0]), np.append(exponents(x), corners[1])
    with np.errstate(all="ignore"):
        wide = x.astype(np.longdouble)
        exact = {name: getattr(np, name)(wide) for name in FUNCTIONS.keys() - {"erf", "pow"}}
        exact["pow"] = np.power(wide, y.astype(np.longdouble))
        exact["erf"] = np.array([math.erf(each) for each in x.tolist()])
        worst = {name: errors(each, exact[name]).max() for name, each in run(x, y).items()}
    print({name: round(float(each), 2) for name, each in worst.items()})
    assert max(worst.values()) <= 4, worst

    bases, powers = (each.ravel() for each in np.mgrid[-10:11, 0:8].astype(dtype.value))
    np.testing.assert_array_equal(
        run(bases, powers)["pow"], bases.astype(int) ** powers.astype(int)
    )


def test_float16_converts_as_in_numpy():
    b = SDFGBuilder("halves")
    n = b.symbol("n")
    half, wide = b.argument("half", DType.FLOAT16, [n]), b.argument("wide", DType.FLOAT64, [n])
    with b.loop("i", 0, n) as i:
        widened = b.temporary("widened", DType.FLOAT64)[()]
        b.assign(widened, cast(half[i], DType.FLOAT64))
        b.assign(half[i], cast(wide[i], DType.FLOAT16))
        b.assign(wide[i], widened)
    kernel, every = build(b), np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = every + np.spacing(every).astype(float) / 2
        for given in (ties, ties * (1 + 2**-40), ties * (1 - 2**-40), every.astype(float) * 3):
            kernel(narrowed := every.copy(), widened := given.copy())
            np.testing.assert_array_equal(widened, every.astype(float))
            np.testing.assert_array_equal(narrowed, given.astype(np.float16))
