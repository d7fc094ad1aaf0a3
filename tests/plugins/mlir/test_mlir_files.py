"""Reading files: functions, bytecode, refusals, the command line and the table in the docs."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from iree.compiler import ir

import docc
from docc_cli.main import command_line
from docc_mlir.operations import OPERATIONS
from support.mlir_text import check, function, load

TWO = """
func.func @"a {b}"(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.negf %x : tensor<?xf32>
  return %r : tensor<?xf32>
}
func.func @scale(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<w> : tensor<2xf32>
  %r = arith.mulf %x, %w : tensor<2xf32>
  return %r : tensor<2xf32>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}
"""
X = np.array([3, 4], "f")


def bytecode(path):
    with path.open("wb") as stream:
        ir.Module.parse(TWO, ir.Context()).operation.write_bytecode(stream)
    return path


def test_a_function_is_chosen_by_name_from_text_or_bytecode(tmp_path):
    check(docc.compile(load(TWO, function="a {b}"), "none")(X), [-X])
    sdfg = docc.load(bytecode(tmp_path / "m.mlirbc"), function="scale")
    check(docc.compile(docc.loads(docc.dumps(sdfg)), "none")(X), [[3, 8]])
    assert load(TWO.replace("func @scale", "func private @scale")).name == "a__b_"


def test_damaged_bytecode(tmp_path):
    path = bytecode(tmp_path / "m.mlirbc")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(docc.CompileError, match=r"m\.mlirbc.*the bytecode is damaged"):
        docc.load(path)
    path.write_bytes(bytes(range(128, 256)))
    with pytest.raises(docc.CompileError, match=r"m\.mlirbc"):
        docc.load(path)


def main_of(arguments, body, before=""):
    return f"func.func @main({arguments}) {{\n{body}\nreturn\n}}\n{before}"


REFUSED = {
    "m.mlir: name a function\nThe choices are: a {b}, scale.": TWO,
    "m.mlir: there is no function\nThe file defines none.": "",
    "m.mlir:2:17: use of undeclared SSA value": main_of("", "%r = arith.negf %x : f32"),
    "m.mlir:1:1: `memref<4xf32>` is a memref": main_of("%x: memref<4xf32>", ""),
    "m.mlir:1:1: `tensor<*xf32>` is unranked": main_of("%x: tensor<*xf32>", ""),
    "m.mlir:1:1: the type `i4` is not supported": main_of("%x: <2xi4>", ""),
    'm.mlir:2:1: the function "main" calls itself': main_of("", "func.call @main() : () -> ()"),
    "m.mlir:2:1: the function @f has no body": main_of(
        "", "func.call @f() : () -> ()", "func.func private @f()"
    ),
    "m.mlir:2:6: the file has no data for `dense_resource<w>`": main_of(
        "", "%w = arith.constant dense_resource<w> : <2xf32>"
    ),
    "m.mlir:2:6: `dense_resource<w>` has 6 bytes, and its type needs 8": main_of(
        "",
        "%w = arith.constant dense_resource<w> : <2xf32>",
        '{-# dialect_resources: { builtin: { w: "0x040000000000803F0000" } } #-}',
    ),
    "is too large for any memory": main_of("%x: <4611686018427387904x4xf32>", ""),
    "m.mlir: `cf.assert` always fails: \ufffd": main_of(
        "", '%p = arith.constant false\ncf.assert %p, "\\FF" {"\\FF"} loc("\\FF":1:1)'
    ),
    "a call or region is beyond docc's limit of 400 levels": main_of(
        "", "scf.execute_region {" * 401 + "scf.yield }" * 401
    ),
    "m.mlir: a name in it is not in UTF-8": main_of("", 'func.call @"\\FF"() : () -> ()'),
    "m.mlir:11:": TWO[:-24],
    "m.mlir:2:6: weights in a parameter archive": main_of(
        "",
        "%w = util.global.load @w : <2xf32>",
        'util.global private @w = #stream.parameter.named<"model"::"w"> : <2xf32>',
    ),
    "m.mlir:2:6: a bitcast from float32 to int32": main_of(
        "%x: f32", "%r = arith.bitcast %x : f32 to i32"
    ),
    "m.mlir:2:6: `arith.truncf` with a rounding mode": main_of(
        "%x: f32", "%r = arith.truncf %x upward : f32 to f16"
    ),
    "m.mlir:3:6: `tensor.extract` always fails: index 2 is out of bounds": main_of(
        "%x: <2xf32>", "%i = arith.constant 2 : index\n%r = tensor.extract %x[%i] : <2xf32>"
    ),
    "the operation `cf.br` is not supported (from model.py:7:3)": main_of(
        "", 'cf.br ^next loc("layer"("model.py":7:3))\n^next:'
    ),
    "m.mlir:1:1: IREE cannot lower this to linalg": main_of(
        "%x: !torch.vtensor<[2],f32>",
        '%r = torch.operator "onnx.Unheard"(%x) : (!torch.vtensor<[2],f32>) -> !torch.int',
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(docc.CompileError, match=re.escape(message)):
        load(REFUSED[message])


def test_a_missing_function_and_an_unknown_option():
    with pytest.raises(docc.CompileError, match="there is no function `other`"):
        load(TWO, function="other")
    with pytest.raises(docc.CompileError, match="no option `flags`"):
        load(TWO, flags="-O2")


def test_all_that_is_unsupported_is_listed_at_once():
    body = f"""
    %a = math.ctlz %n : i32
    %b = math.ctlz %a : i32
    %w = vector.from_elements {", ".join(["%n"] * 200)} : vector<200xi32>
    scf.forall (%i) in (4) {{
      %c = math.cttz %n : i32
    }}
    """
    with pytest.raises(docc.CompileError) as caught:
        load(function("%n: i32", body, {"b": "i32"}))
    text = str(caught.value)
    listed = re.findall(r"m\.mlir:(\d+):\d+: the operation `(.*)`", text)
    wanted = ("9", "math.ctlz"), ("11", "vector.from_elements"), ("12", "scf.forall")
    assert {*wanted, ("13", "math.cttz")} <= set(listed)
    assert text.count("`math.ctlz`") == 1
    assert "%a = math.ctlz %n" in text
    assert "%n, %n" not in text


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(TWO)
    np.save("x.npy", X)

    def output(*words):
        result = CliRunner().invoke(
            command_line(docc.Compiler()), [*words, "-t", "host"], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.output

    assert "[3. 8.]" in output("run", "m.mlir:scale", "x.npy")
    assert "arith.negf" in output("explain", "m.mlir:a {b}")
    output("compile", "m.mlir:scale", "-o", "out")
    assert list(Path("out").glob("*.c"))


def test_the_docs_list_exactly_the_supported_operations():
    page = (Path(__file__).parents[3] / "docs" / "models.md").read_text(encoding="utf-8")
    table = page.partition("\n### MLIR operations\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.MULTILINE)
    listed = [f"{dialect}.{name}" for dialect, row in rows for name in re.findall("`(.*?)`", row)]
    assert listed == sorted(OPERATIONS)
