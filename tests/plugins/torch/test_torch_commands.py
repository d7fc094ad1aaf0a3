"""The commands of `docc` on archives from `torch.export.save`."""

import json
import shlex

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from torch import nn
from torch.export import Dim, export

import docc
from docc_cli.benchmark import model_worker
from docc_cli.main import command_line
from support.shares import IS_ALL
from support.torch_checks import assert_same, floats


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 3)

    def forward(self, x, power, *, scale):
        y = self.dense(x) ** power
        return y * scale, {"peak": y.amax(1)}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def cli(line, status=0):
        program = command_line(docc.Compiler())
        result = CliRunner().invoke(program, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return cli


@pytest.fixture
def gate(tmp_path):
    model, x, scale = Gate(), floats(2, 4), floats(3).bfloat16()
    sizes = {"x": {0: Dim("batch", max=8)}, "power": None, "scale": None}
    program = export(model, (x, 2), {"scale": scale}, dynamic_shapes=sizes)
    torch.export.save(program, tmp_path / "gate.pt2")
    return lambda x=x: model(x, 2, scale=scale)


def test_an_archive_runs_on_its_examples_or_on_given_inputs(cli, gate, tmp_path):
    np.save("x.npy", (x := floats(5, 4)).numpy())
    for words, (y, rest) in (("", gate()), ("x=x.npy --profile", gate(x))):
        cli(f"run gate.pt2 {words} -t none -o out.npz")
        with np.load("out.npz") as saved:
            assert list(saved) == ["result_1", "result_2"]
            assert_same([*map(torch.from_numpy, saved.values())], [y, rest["peak"]])

    path = tmp_path / "gate.pt2"
    (frontend,) = (f for f in docc.Compiler().provided("docc_frontends") if f.claims(path))
    reference = model_worker._torch(path, "")(frontend.inputs(path, [x.numpy()], {}))
    assert_same(
        [torch.from_numpy(reference[n]) for n in ("result_1", "result_2")], [y, rest["peak"]]
    )


def test_explain_lists_the_layers(cli, gate):
    assert "| dense addmm (test_torch_commands.py:" in cli("explain gate.pt2 -t host")


def test_wrong_inputs_are_named(cli, gate, tmp_path):
    for words, message in {
        "'float32[9,4]'": "gate.pt2: Expected input at 'x'.shape[0] to be <= 8",
        "'float64[2,4]'": "gate.pt2: `x` must be of torch.float32",
        "power=3": "to be equal to 2",
        "batch=3": "gate.pt2 has no input 'batch'; its inputs are x, power, scale",
        "1 2 3 4": "4 inputs are given",
    }.items():
        assert message in cli(f"run gate.pt2 {words}", status=1)
    (tmp_path / "notes.pt2").write_text("not an archive")
    assert cli("run notes.pt2", status=1).startswith("notes.pt2: not a program")


@pytest.mark.skipif(not IS_ALL, reason="two more processes import PyTorch")
def test_bench_checks_against_eager_mode(cli, gate, tmp_path):
    cli("bench gate.pt2 'x=float32[3,4]' -t none --repeat 2 --json times.json")
    measured = json.loads((tmp_path / "times.json").read_text())["cases"][0]["contenders"]
    assert {name: each["status"] for name, each in measured.items()} == {
        "torch": "ok",
        "docc": "ok",
    }
