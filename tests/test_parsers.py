"""Each kind of fault that a parser has had, and a short run of the fuzzers' checks."""

import json
from random import Random

import pytest

import docc
from docc import ir
from docc.ir.text import format_scalar
from docc.nest import Nest
from docc.symbolic import symbol
from docc.symbolic.parsing import parse_cond, parse_expr
from docc_c.driver.arguments import CommandLine
from docc_c.driver.flags import optimization_level
from docc_c.driver.messages import UsageError
from docc_sdk.tensor import Raises
from docc_sdk.tensor.einstein import parse_equation
from docc_sdk.transforms import Unroll, UnrollAndJam
from support import parsers
from support.shares import examples


@pytest.mark.parametrize("name", parsers.CHECKS)
def test_random_input_is_read_or_refused(name):
    check, random = parsers.CHECKS[name], Random(0)
    assert all(map(check, parsers.seeds(name)))
    inputs = [random.randbytes(random.randrange(30)) for _ in range(examples(120, 20_000))]
    assert set(map(check, inputs)) == {True, False}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    ["n # - 1", "n \\\n- 1", "1if n < 2 else 3", "0x10", "1_0", r"'\d'", "\ud800", "9" * 5000],
    ids=range(8),
)
def test_an_expression_has_none_of_pythons_other_syntax(text):
    with pytest.raises(ValueError, match="cannot read") as caught:
        parse_expr(text)
    assert len(str(caught.value)) < 400


def test_a_condition_that_doubles_at_each_level_is_refused():
    text = "n"
    for number in range(60):
        text = f"(1 if a{number} < {text} < b else c)"
    with pytest.raises(ValueError, match="too much work"):
        parse_cond(f"{text} > 0")


def test_a_shared_operand_is_printed_once():
    value = ir.symbolic(symbol("n"))
    for _ in range(200):
        value = value * value
    text = format_scalar(value)
    assert " where $1 = " in text and len(text) < 100_000


def test_a_shape_too_large_to_multiply_out_is_printed():
    shape = tuple(symbol(f"n{k}") + 1 for k in range(60))
    array = ir.Container("a", docc.DType.INT8, "array", shape, shape)
    assert " strides(n0 + 1, " in str(ir.SDFG("f", ("a",), (), {"a": array}, ()))


@pytest.mark.parametrize("step", [Unroll((0,)), UnrollAndJam((0,), 64)], ids=["unroll", "jam"])
def test_unrolling_what_is_long_already_is_refused(step):
    b = docc.SDFGBuilder("f")
    a = b.argument("a", docc.DType.INT64, [64, 200])
    with b.loop("i", 0, 64) as i:
        for column in range(200):
            b.assign(a[i, column], column)
    assert "beyond docc's limit of 10,000 nodes" in step.attempt(Nest(b.finish())).reason


def test_a_bad_file_does_not_quote_another_file(tmp_path):
    (other := tmp_path / "other.txt").write_text("some words\n")
    document = json.loads(docc.dumps(docc.SDFGBuilder("f").finish()))
    document["body"] = [{"type": "break", "location": {"file": str(other), "line": 1}}]
    with pytest.raises(docc.CompileError, match="outside any loop") as caught:
        docc.loads(json.dumps(document))
    assert "some words" not in str(caught.value)


@pytest.mark.parametrize(
    ("equation", "ranks", "terms", "result"),
    [
        ("bA, A", [2, 1], ["bA", "A"], "b"),
        ("bA", [2], ["bA"], "Ab"),
        ("i...,...->...i", [3, 1], [["i", -2, -1], [-1]], [-2, -1, "i"]),
        (",->", [0, 0], ["", ""], ""),
    ],
)
def test_an_equation_is_read(equation, ranks, terms, result):
    assert parse_equation(equation, ranks) == (list(map(list, terms)), list(result))


@pytest.mark.parametrize(
    "equation",
    ["ij->ii", "ij->k", "i", "ijk", "i,j", "...->", "i. ..", "......", "é1", "{}", "->->"],
)
def test_a_bad_equation_raises_what_numpy_does(equation):
    with pytest.raises(Raises) as caught:
        parse_equation(equation, [2])
    assert caught.value.error == "ValueError" and "{}" not in caught.value.message


def test_a_flag_may_hold_thousands_of_digits():
    assert optimization_level(CommandLine(["-O" + "0" * 5000 + "2"])) == 2
    assert optimization_level(CommandLine(["-O" + "9" * 5000])) >= 3
    with pytest.raises(UsageError, match="up to 18 digits"):
        CommandLine(["-fdocc-min-work=" + "9" * 5000])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_response_file_as_windows_saves_it(tmp_path, encoding):
    (file := tmp_path / "the flägs").write_bytes('-O2\r\n"é b.c"\r\n'.encode(encoding))
    assert CommandLine([f"@{file}"]).words == ["-O2", "é b.c"]
    file.write_bytes("-O2 -DX=\0".encode(encoding))
    with pytest.raises(UsageError, match="the flägs holds a null character"):
        CommandLine([f"@{file}"])
