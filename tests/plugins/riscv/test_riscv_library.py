"""`docc compile --target riscv`: a static library, linked into a C program that QEMU runs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import docc
from docc_cli.main import command_line
from docc_riscv.settings import launcher
from support import onnx_models
from support.riscv import disassembly, each_length

X = np.linspace(-1, 1, 24, dtype=np.float32)
MAIN = """
#include <stdio.h>
#include "NAME.h"

int main(void) {
    float x[24] = {VALUES};
    NAME_outputs out;
    BODY
    NAME_release(&out);
    return 0;
}
"""
SHOW = 'for (int i = 0; i < {}; ++i) printf("%.9g\\n", {}[i]);'


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Compile a program, and give what a main with some body prints at each vector length."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(words, name, body):
        words = ["compile", "--target", "riscv", *words]
        result = CliRunner().invoke(command_line(docc.Compiler()), words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        (library,) = Path("out").glob("*.a")
        assert any(name == "vsetvli" for _, name, _ in disassembly(library))
        main = MAIN.replace("BODY", body).replace("VALUES", ", ".join(map(repr, X.tolist())))
        Path("out/main.c").write_text(main.replace("NAME", name))
        (command,) = re.findall(
            r"^ +(clang.* main\.c .*)$", Path(f"out/{name}.h").read_text(), re.M
        )
        subprocess.run([*shlex.split(command), "-Wall", "-Werror"], cwd="out", check=True)
        texts = [subprocess.check_output([*launcher(), "a.out"], cwd="out") for _ in each_length()]
        return [np.array(text.split(), np.float32) for text in texts]

    return run


def test_from_python(board):
    Path("soft.py").write_text("import numpy as np\ndef soft(x):\n    return np.log1p(np.exp(x))\n")
    body = "if (soft_run(NULL, &(soft_inputs){.x = x, .x_n0 = 24}, &out)) return 1;"
    body += SHOW.format("out.result0.shape[0]", "out.result0.data")
    for printed in board(["soft.py:soft", "float32[100]", "-o", "out/libsoft.a"], "soft", body):
        np.testing.assert_allclose(printed, np.log1p(np.exp(X)), rtol=1e-6)
    assert not Path("out/soft.c").exists()


def test_from_c(board):
    Path("scale.c").write_text(
        "void scale(int n, float a, float x[n]) { for (int i = 0; i < n; i++) x[i] *= a; }"
    )
    body = (
        "if (scale_run(NULL, &(scale_inputs){.n = 24, .a = 3, .x = x, .x_n0 = 24}, &out)) return 1;"
    )
    for printed in board(["scale.c:scale", "-o", "out"], "scale", body + SHOW.format(24, "x")):
        np.testing.assert_array_equal(printed, X * 3)


def test_from_onnx(board):
    onnx_models.saved(model := onnx_models.dense(), Path("dense.onnx"))
    body = """dense_model *model = dense_load("dense.weights");
    if (dense_run(model, &(dense_inputs){.x = x, .batch = 3}, &out)) return 1;
    dense_unload(model);"""
    expected = onnx_models.expected(model, {"x": X.reshape(3, 8)})[0]
    for printed in board(
        ["dense.onnx", "-o", "out/"], "dense", body + SHOW.format(12, "out.y.data")
    ):
        np.testing.assert_allclose(printed, expected.ravel(), atol=1e-6)
