"""Each cell of the table in docs/targets.md: one small program, from a front end to a target."""

import re
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.compiler import default_compiler
from docc.errors import DeviceError
from support.models import assert_close, floats
from support.shares import IS_ALL

X, Y = floats(40, 50), floats(40, 50, seed=1)
#: What shows that the arithmetic has gone to the target's own hardware.
MARKS = {
    "highway": "docc_v::",
    "riscv": "__riscv_vf",
    "cuda": "__global__",
    "tenstorrent": "@ttl.compute",
}


def blend(x, y):
    return x * y + x


def from_python(target, folder):
    return docc.native(blend, target=target)(X, Y)


def from_c(target, folder):
    (path := folder / "blend.c").write_text("""
    void blend(int n, int m, const float x[n][m], const float y[n][m], float z[restrict n][m]) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++) z[i][j] = x[i][j] * y[i][j] + x[i][j];
    }""")
    docc.compile(docc.load(path), target)(*X.shape, X, Y, result := np.zeros_like(X))
    return result


def from_onnx(target, folder):
    from docc_onnx import InferenceSession
    from support.onnx_models import parsed

    model = parsed("""
    blend (float[40, 50] x, float[40, 50] y) => (float[40, 50] z) {
        product = Mul(x, y)
        z = Add(product, x)
    }""")
    return InferenceSession(model, target=target).run(None, {"x": X, "y": Y})[0]


def from_pytorch(target, folder):
    import torch

    torch.compiler.reset()
    compiled = torch.compile(blend, backend="docc", fullgraph=True, options={"target": target})
    return compiled(torch.from_numpy(X), torch.from_numpy(Y)).numpy()


def from_mlir(target, folder):
    (path := folder / "blend.mlir").write_text("""
    func.func @blend(%x: tensor<40x50xf32>, %y: tensor<40x50xf32>) -> tensor<40x50xf32> {
      %product = arith.mulf %x, %y : tensor<40x50xf32>
      %z = arith.addf %product, %x : tensor<40x50xf32>
      return %z : tensor<40x50xf32>
    }""")
    return docc.compile(docc.load(path), target)(X, Y)[0]


FRONT_ENDS = {
    "Python": from_python,
    "C": from_c,
    "ONNX": from_onnx,
    "PyTorch": from_pytorch,
    "MLIR": from_mlir,
}


def table():
    """The cells by target and front end."""
    page = (Path(__file__).parents[1] / "docs" / "targets.md").read_text(encoding="utf-8")
    lines = re.search(r"^\| target \| Python .*?\n\n", page, re.DOTALL | re.MULTILINE)[0]
    head, _, *rows = (re.findall(r"\| ([^|]+) ", line) for line in lines.strip().splitlines())
    return {re.search(r"`(.+?)`", row[0])[1]: dict(zip(head[1:], row[1:])) for row in rows}


TABLE = table()
#: The usual run takes one cell of each row.
CELLS = [
    (target, front_end)
    for row, target in enumerate(TABLE)
    for front_end in FRONT_ENDS
    if IS_ALL or front_end == list(FRONT_ENDS)[row % len(FRONT_ENDS)]
]


def test_the_table_is_complete():
    installed = {each.name for each in default_compiler().provided("docc_targets")}
    assert set(TABLE) == installed - {"sequential", "scratchpad"}
    assert all(list(cells) == list(FRONT_ENDS) for cells in TABLE.values())


@pytest.mark.parametrize("target, front_end", CELLS)
def test_cell(target, front_end, tmp_path, monkeypatch):
    kernels, compile = [], docc.Compiler.compile

    def spy(self, sdfg, chosen, **options):
        assert chosen == target
        kernels.append(compile(self, sdfg, chosen, **options))
        return kernels[-1]

    monkeypatch.setattr(docc.Compiler, "compile", spy)
    claim = TABLE[target][front_end]
    assert claim in ("ran", "simulated", "compiled")
    try:
        assert_close(FRONT_ENDS[front_end](target, tmp_path), blend(X, Y))
    except DeviceError:
        if claim != "compiled":
            raise
    (kernel,) = kernels
    assert MARKS.get(target.removesuffix("-sim"), "") in "".join(kernel.files.values())
