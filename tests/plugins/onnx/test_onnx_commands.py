"""The commands of `docc` on models, the C that they write, and tuning."""

import json
import re
import shlex
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import docc
import docc.compiler
from docc.tuning import find_tuner
from docc_cli.main import command_line
from docc_onnx import InferenceSession
from support.models import assert_close, floats
from support.onnx_models import (
    assert_same,
    convolutional,
    dense,
    expected,
    parsed,
    saved,
    tokens,
    transformer,
)
from support.tuning import has, rigged, sleep, tiled

MAIN = r"""
#include <stdio.h>
#include "my_block.h"

int main(void) {
    const int64_t ids[] = {%s}, bad[] = {3, 77};
    if (my_block_load("absent") || my_block_load("main.c")) return 1;
    my_block_model *model = my_block_load("my_block.weights");
    my_block_inputs calls[] = {
        {.ids = ids, .batch = 2, .length = 5},
        {.ids = bad, .batch = 1, .length = 2},
        {.ids = ids, .batch = -1, .length = 2},
    };
    for (int n = 0; n < 3; n++) {
        my_block_outputs out;
        if (my_block_run(model, &calls[n], &out)) fputs(out.error, stdout);
        else for (int k = 0; k < out.y.shape[0] * out.y.shape[1] * out.y.shape[2]; k++)
            printf("%%.9g ", out.y.data[k]);
        puts("");
        my_block_release(&out);
    }
    my_block_unload(model);
    return 0;
}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DOCC_TARGET", raising=False)
    saved(dense(), tmp_path / "dense.onnx")

    def cli(line, status=0):
        program = command_line(docc.Compiler())
        result = CliRunner().invoke(program, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return cli


def test_run_takes_inputs_by_position_by_name_or_at_random(cli):
    x = floats(3, 8)
    np.save("x.npy", x)
    np.savez("inputs.npz", x=x)
    for words in ("x.npy", "x=x.npy", "inputs.npz", "x.npy --profile"):
        cli(f"run dense.onnx {words} -t none -o out.npz")
        with np.load("out.npz") as outputs:
            assert_same([outputs["y"], outputs["best"]], expected(dense(), {"x": x}))
    assert "y: float32[1, 4]" in cli("run dense.onnx -t none")
    assert "best: int64[5]" in cli("run dense.onnx batch=5 -t none")
    assert "best: int64[2]" in cli("run dense.onnx x=float32[2,8] -t none")
    for words, message in {
        "rows=5": "no input or dimension 'rows'",
        "batch=-1": "must be a whole number",
        "batch=2 x.npy": "'batch' is both 2 and 3",
        "x.npy x.npy": "2 inputs are given",
        "float64[2,8]": "must be of float32",
    }.items():
        assert message in cli(f"run dense.onnx {words} -t none", status=1)


def test_explain_lists_nodes_and_the_sdfg_is_a_program_of_its_own(cli):
    assert re.search(r"\d \| the \w+ node that gives '\w+'\n +\| \^ ", cli("explain dense.onnx"))
    cli("compile dense.onnx -o dense.json")
    np.save("x.npy", x := floats(3, 8))
    cli("run dense.json x.npy -t none -o out.npz")
    with np.load("out.npz") as outputs:
        assert_same(list(outputs.values()), expected(dense(), {"x": x}))


def test_a_folder_of_c_builds_with_the_command_in_its_header(cli, tmp_path):
    saved(transformer(), tmp_path / "my block.onnx")
    cli("compile 'my block.onnx' -o out")
    folder, feed = tmp_path / "out", tokens(2, 5)
    assert sorted(each.suffix for each in folder.iterdir()) == [".c", ".h", ".weights"]
    (folder / "main.c").write_text(MAIN % ", ".join(map(str, feed["ids"].flat)))
    command = re.search(
        r"^ +(\S+ .* main\.c .*)", (folder / "my_block.h").read_text(), re.MULTILINE
    )[1]
    assert "blas" not in command
    subprocess.run([*shlex.split(command), "-Wall", "-Werror"], cwd=folder, check=True)
    lines = subprocess.check_output("./a.out", cwd=folder, text=True, env={}).splitlines()
    assert_close(np.float32(lines[0].split()), expected(transformer(), feed)[0].reshape(-1))
    assert re.match("IndexError: .*77", lines[1])
    assert lines[2].startswith("the sizes must satisfy") and "batch" in lines[2]
    assert "does not write plain C" in cli("compile dense.onnx -o other -t cuda-sim", status=1)


def test_bench_checks_against_onnx_runtime(cli, tmp_path):
    assert "dense.onnx: docc..." in cli("bench dense.onnx batch=3 -t none --repeat 2 --json t.json")
    report = json.loads((tmp_path / "t.json").read_text())
    measured = report["cases"][0]["contenders"]
    assert [(name, each["status"]) for name, each in measured.items()] == [
        ("onnxruntime", "ok"),
        ("docc", "ok"),
    ]
    assert measured["docc"]["speedup"] == measured["onnxruntime"]["best"] / measured["docc"]["best"]


def test_bench_tells_a_wrong_result():
    from docc_cli.benchmark.model_worker import _difference

    x = floats(4)
    assert not _difference("y", [x], [x * np.float32(1 + 1e-4)], 1e-3)
    for other in (x * np.float32(1.01), x[:3], x.astype(float), x * np.nan, None):
        assert _difference("y", [x], [other], 1e-3)


def test_each_region_of_a_model_runs_alone(cli, tmp_path):
    saved(convolutional(), tmp_path / "cnn.onnx")
    np.save("x.npy", x := floats(2, 3, 12, 12))
    *_, last = re.findall(r"wrote (regions.*)", cli("run cnn.onnx x.npy -t host --capture regions"))
    cli(f"run {last} -t none -o out.npz")
    with np.load("out.npz") as outputs:
        assert_same(list(outputs.values()), expected(convolutional(), {"x": x}))


def test_later_sessions_use_a_tuned_recipe(tmp_path, monkeypatch):
    compiler = rigged(lambda steps: "" if has(steps, "tile", size=7) else sleep(30000), [tiled(7)])
    monkeypatch.setattr(docc.compiler, "default_compiler", lambda: compiler)
    monkeypatch.setenv("DOCC_STORE", str(tmp_path / "store.sqlite"))
    text = "g (float[n, 64] x) => (float[n, 8] y) { s = Softmax(x) y = MatMul(s, w) }"
    model, feed = parsed(text, weights={"w": floats(64, 8)}), {"x": floats(3000, 64)}
    session = InferenceSession(model, target="rigged")
    assert "nap(30000)" in session.source
    report = find_tuner(compiler).transfer(session.workload(feed))
    assert has(report.recipe.steps, "tile", size=7)
    for each in (session, InferenceSession(model, target="rigged")):
        assert "nap(30000)" not in each.source
        for inputs in (feed, {"x": floats(2, 64)}):
            assert_same(each.run(None, inputs), expected(model, inputs))
