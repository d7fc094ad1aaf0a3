"""The arith and math dialects against NumPy and Python's integers."""

import math
import operator

import ml_dtypes
import numpy as np
import pytest

from docc_mlir.frames import OPERATIONS
from docc_mlir.operations import arithmetic
from support.mlir_text import check, function, kernel, load
from support.shares import share

NUMBERS = [0.0, 0.3, -0.49999997, 0.5, -1.5, 2.5, 1.0, -7.25, 20.0, np.inf, -np.inf, np.nan]
UNARY = {
    **{
        f"math.{name}": getattr(np, name)
        for name in (
            "acos acosh asin asinh atan atanh cbrt ceil cos cosh exp exp2 expm1 floor log log10 "
            "log1p log2 sin sinh sqrt tan tanh trunc isnan isinf isfinite"
        ).split()
    },
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.erf": np.vectorize(math.erf),
    "math.erfc": np.vectorize(math.erfc),
    "math.round": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
}
BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    **dict.fromkeys(["arith.maxnumf", "arith.maximumnumf"], np.fmax),
    **dict.fromkeys(["arith.minnumf", "arith.minimumnumf"], np.fmin),
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
    "math.powf": np.power,
}
ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


#: Whether the operands are signed, and the result before it wraps around.
INTEGERS = {
    **{f"arith.{n}i": (True, getattr(operator, n)) for n in ("add", "sub", "mul", "xor")},
    "arith.andi": (True, operator.and_),
    "arith.ori": (True, operator.or_),
    "arith.floordivsi": (True, operator.floordiv),
    **{
        f"arith.{name}{letter}i": (letter == "s", oracle)
        for letter in "su"
        for name, oracle in {
            "min": min,
            "max": max,
            "div": quotient,
            "ceildiv": lambda x, y: -(-x // y),
            "rem": lambda x, y: x - quotient(x, y) * y,
        }.items()
    },
}
SHIFTS = {
    "arith.shli": (True, operator.lshift),
    "arith.shrsi": (True, operator.rshift),
    "arith.shrui": (False, operator.rshift),
    "math.ipowi": (True, operator.pow),
}


def results_of(arguments, lines, *arrays, target="none"):
    """Each line is the text of an operation and the type of its result."""
    body = "\n".join(f"%r{n} = {text}" for n, (text, _) in enumerate(lines))
    results = {f"r{n}": kind for n, (_, kind) in enumerate(lines)}
    return kernel(arguments, body, results, target=target)(*arrays)


@pytest.mark.parametrize(
    ("kind", "dtype", "tolerance"),
    share([("f32", np.float32, 2e-6), ("f64", np.float64, 1e-14), ("f16", np.float16, 2e-3)], 3),
)
def test_floats(kind, dtype, tolerance):
    x, y = (each.ravel().astype(dtype) for each in np.meshgrid(NUMBERS, NUMBERS))
    t, a, b = f"<?x{kind}>", x.astype(float), y.astype(float)
    is_nan = np.isnan(a) | np.isnan(b)
    with np.errstate(all="ignore"):
        cases = {
            **{f"{name} %x": oracle(a) for name, oracle in UNARY.items()},
            **{f"{name} %x, %y": oracle(a, b) for name, oracle in BINARY.items()},
            **{f"arith.cmpf o{name}, %x, %y": f(a, b) & ~is_nan for name, f in ORDERS.items()},
            **{f"arith.cmpf u{name}, %x, %y": f(a, b) | is_nan for name, f in ORDERS.items()},
            "arith.cmpf ord, %x, %y": ~is_nan,
            "arith.cmpf uno, %x, %y": is_nan,
            "arith.cmpf une, %x, %x": np.isnan(a),
            "math.fma %x, %y, %x": a * b + a,
        }
        lines = [(f"{text} : {t}", "<?xi1>" if r.dtype == bool else t) for text, r in cases.items()]
        results = results_of(f"%x: {t}, %y: {t}", lines, x, y)
        for (text, expected), actual in zip(cases.items(), results, strict=True):
            rounded = expected.astype(actual.dtype)
            np.testing.assert_allclose(actual, rounded, tolerance, 1e-7, err_msg=text)


@pytest.mark.parametrize("bits", share([8, 16, 1, 32, 64], 2))
def test_each_integer_operation_has_its_own_signedness(bits):
    half, dtype = 1 << bits - 1, bool if bits == 1 else np.dtype(f"int{bits}")
    values = sorted(
        {n for n in (-half, -half + 1, -7, -1, 0, 1, 2, 5, half - 1) if -half <= n < half}
    )
    pairs = [(x, y) for x in values for y in values if y and (bits == 1 or (x, y) != (-half, -1))]
    columns = [*zip(*pairs), [n % min(bits, 7) for n in range(len(pairs))]]

    def expected(is_signed, oracle, other=1):
        first, second = (
            [n if is_signed else n % (2 * half) for n in columns[k]] for k in (0, other)
        )
        return np.array([(oracle(*each) + half) % (2 * half) - half for each in zip(first, second)])

    cases = {f"{name} %x, %y": expected(*each) for name, each in INTEGERS.items()}
    cases |= {f"{name} %x, %n": expected(*each, 2) for name, each in SHIFTS.items()}
    cases["math.absi %x"] = expected(True, lambda x, _: abs(x))
    cases["math.ctpop %x"] = expected(False, lambda x, _: x.bit_count())
    for name, test in ORDERS.items():
        for letter in [""] if name in ("eq", "ne") else "su":
            cases[f"arith.cmpi {letter}{name}, %x, %y"] = expected(letter == "s", test) != 0
    t = f"<?xi{bits}>"
    lines = [(f"{text} : {t}", "<?xi1>" if "cmpi" in text else t) for text in cases]
    arrays = (np.array(each).astype(dtype) for each in columns)
    results = results_of(f"%x: {t}, %y: {t}, %n: {t}", lines, *arrays)
    for (text, wanted), actual in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(actual, wanted.astype(actual.dtype), err_msg=text)


def test_conversions():
    n, x = np.array([-128, -1, 0, 2, 127], np.int8), np.array([0.0, 0.9, 1.003, 77.7, 200.5], "f")
    u, flag, half = n.view(np.uint8), n < 0, x.astype(ml_dtypes.bfloat16)
    cases = {
        ("arith.extsi %n : <5xi8> to", "i32"): n,
        ("arith.extui %n : <5xi8> to", "i32"): u,
        ("arith.extsi %p : <5xi1> to", "i32"): -flag.astype(int),
        ("arith.extui %p : <5xi1> to", "i64"): flag,
        ("arith.index_cast %n : <5xi8> to", "index"): n,
        ("arith.index_castui %n : <5xi8> to", "index"): u,
        ("arith.trunci %n : <5xi8> to", "i1"): n & 1,
        ("arith.sitofp %n : <5xi8> to", "f32"): n,
        ("arith.uitofp %n : <5xi8> to", "f64"): u,
        ("arith.sitofp %p : <5xi1> to", "f32"): -flag.astype(int),
        ("arith.uitofp %p : <5xi1> to", "f32"): flag,
        ("arith.fptosi %x : <5xf32> to", "i16"): x.astype(int),
        ("arith.fptoui %x : <5xf32> to", "i8"): x.astype(np.uint8).view(np.int8),
        ("arith.truncf %x : <5xf32> to", "f16"): x.astype(np.float16),
        ("arith.truncf %x : <5xf32> to", "bf16"): half,
        ("arith.extf %h : <5xbf16> to", "f64"): half,
        ("arith.convertf %h : <5xbf16> to", "f16"): half.astype("f").astype(np.float16),
        ("arith.bitcast %n : <5xi8> to", "i8"): n,
        ("tensor.bitcast %n : <5xi8> to", "ui8"): u,
    }
    lines = [(f"{text} <5x{kind}>", f"<5x{kind}>") for text, kind in cases]
    lines += [
        ("arith.select %p, %x, %r7 : <5xi1>, <5xf32>", "<5xf32>"),
        ("math.fpowi %x, %r3 : <5xf32>, <5xi64>", "<5xf32>"),
        ("math.clampf %r7 to [%r9, %x] : <5xf32>", "<5xf32>"),
    ]
    rest = np.where(flag, x, n), x**flag, np.clip(n, -flag.astype(int), x)
    arguments = "%n: <5xi8>, %p: <5xi1>, %x: <5xf32>, %h: <5xbf16>"
    check(
        results_of(arguments, lines, n, flag, x, half.view(np.uint16)), [*cases.values(), *rest], 0
    )


def test_arithmetic_on_sizes_and_scalars_wraps_around():
    body = """
    %n = tensor.dim %x, %c0 : <?xf32>
    %least = arith.constant -9223372036854775808 : index
    %large = arith.constant 4611686018427387904 : index
    %all = arith.constant -1 : index
    %a = arith.muli %n, %large : index
    %b = arith.cmpi sgt, %a, %c0 : index
    %c = arith.minui %n, %all : index
    %d = arith.cmpi sgt, %k, %least : index
    %m = arith.subi %n, %c4 : index
    %e = arith.cmpi slt, %m, %k : index
    %f = arith.index_cast %k : index to i8
    %g = arith.divsi %m, %c2 : index
    %h = arith.cmpi ult, %m, %n : index
    %i = affine.apply affine_map<(d)[s] -> (d floordiv 2 + s mod 3 - d ceildiv 4)>(%m)[%n]
    %j = affine.min affine_map<(d) -> (d, 2)>(%n)
    %l = affine.max affine_map<(d) -> (d, -1)>(%m)
    """
    types = dict.fromkeys("abcdefghijl", "index") | dict.fromkeys("bdeh", "i1") | {"f": "i8"}
    run = kernel("%x: <?xf32>, %k: index", body, types, target="auto")
    for n, k in (1, 2**63 - 1), (3, -(2**63)), (6, 300), (2, -2):
        a, m = (n * 2**62 + 2**63) % 2**64 - 2**63, n - 4
        mapped = m // 2 + n % 3 + -m // 4
        first = a, a > 0, n, k > -(2**63), m < k, (k + 128) % 256 - 128, quotient(m, 2), m >= 0
        check(run(np.zeros(n, "f"), k), [*first, mapped, min(n, 2), max(m, -1)])


def test_constants_of_every_form():
    long = np.arange(120).astype(ml_dtypes.bfloat16)
    constants = {
        "dense<[true, false, true]> : <3xi1>": [True, False, True],
        "dense<[[1.5, -0.3], [0x7FC0, 3.0e38]]> : <2x2xbf16>": np.array(
            [[1.5, -0.3], [np.nan, 3e38]], ml_dtypes.bfloat16
        ),
        f'dense<"0x{long.tobytes().hex()}"> : <120xbf16>': long,
        "dense<0.1> : <2xbf16>": np.full(2, 0.1, ml_dtypes.bfloat16),
        "dense<[0.1, 2.0]> : <2xf16>": np.array([0.1, 2], np.float16),
        "dense<255> : <2x3xi8>": np.full((2, 3), -1),
        "dense<[4, -5]> : <2xindex>": [4, -5],
        "dense<> : <0x2xf32>": np.zeros((0, 2)),
        "dense<0xFF800000> : <f32>": -np.inf,
        'dense_resource<"a b"> : <2xf32>': [1.0, 2.0],
        "dense_resource<flags> : <3xi1>": [True, False, True],
        "200 : i8": -56,
    }
    body = "\n".join(f"%r{n} = arith.constant {text}" for n, text in enumerate(constants))
    body += """
    %g = util.global.load @g : <2xi32>
    %h = ml_program.global_load_const @h : <2xi32>
    %i = ml_program.global_load @i : <i64>
    %j = util.unfoldable_constant dense<[1, 2]> : <2xi32>
    %k = flow.tensor.constant dense<[7, 8]> : <2xi32>
    %l = util.optimization_barrier %k : <2xi32>
    %m = util.assume.int %c3<umin = 1> : index
    %n = flow.tensor.tie_shape %k : <2xi32>
    """
    before = """
    util.global private @g = dense<[1, 2]> : <2xi32>
    ml_program.global private @h(dense<[3, 4]> : <2xi32>) : <2xi32>
    ml_program.global private mutable @i(dense<5> : <i64>) : <i64>
    {-# dialect_resources: { builtin: {
      "a b": "0x040000000000803F00000040", flags: "0x01000000010001" } } #-}
    """
    types = {f"r{n}": text.rpartition(" : ")[2] for n, text in enumerate(constants)}
    types |= dict.fromkeys("ghjln", "<2xi32>") | {"i": "<i64>", "m": "index"}
    rest = [1, 2], [3, 4], [1, 2], [7, 8], [7, 8], 5, 3
    check(kernel("", body, types, before=before)(), [*constants.values(), *rest], 0)


def test_a_long_chain_of_lazy_values_is_cut():
    steps = (f"%x{n + 1} = arith.negf %x{n} : <?xf32>" for n in range(601))
    x = np.arange(3, dtype="f")
    check(kernel("%x0: <?xf32>", "\n".join(steps), {"x601": "<?xf32>"})(x), [-x])


def test_a_value_that_is_squared_many_times_is_not_spelled_out():
    steps = (f"%x{n + 1} = arith.mulf %x{n}, %x{n} : f32" for n in range(60))
    assert len(str(load(function("%x0: f32", "\n".join(steps), {"x60": "f32"})))) < 20_000


def test_all_the_functions_are_tested():
    others = {"math.fma", "math.fpowi", "math.clampf", "math.absi", "math.ctpop"}
    assert (
        {*arithmetic.FUNCTIONS} <= {*UNARY, *BINARY, *INTEGERS, *SHIFTS, *others} <= {*OPERATIONS}
    )
