"""Small networks: training steps, inference on the default target, and exported programs."""

import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.nn import functional as F

import docc
from docc_torch import compile_exported
from support.shares import IS_ALL
from support.torch_checks import assert_same, check, check_training, floats, integers

TARGET = "auto" if IS_ALL else "none"


class Classifier(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x, labels):
        return F.cross_entropy(self.layers(x).flatten(0, -2), labels.flatten())


class Residual(nn.Sequential):
    def forward(self, x):
        return (x + super().forward(x)).relu()


def cnn():
    return [
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(Residual(nn.Conv2d(8, 8, 3, padding=1)), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        nn.Linear(8, 4),
    ]


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 24, 0.0, "gelu", batch_first=True)
    return [nn.Embedding(11, 16), layer, nn.Linear(16, 11)]


def test_training_an_mlp():
    model = Classifier(nn.Linear(6, 20), nn.Tanh(), nn.Linear(20, 4))
    batches = [(floats(n, 6), integers(4, n)) for n in (5, 9)]
    check_training(model, batches, target="auto", dynamic=True)


def test_training_a_cnn():
    batches = [(floats(4, 3, 8, 6, seed=k), integers(4, 4, seed=k)) for k in range(2)]
    check_training(Classifier(*cnn()), batches, target=TARGET)


def test_training_a_transformer():
    batches = [(integers(11, 3, 5, seed=k), integers(11, 3, 5, seed=k + 5)) for k in range(2)]
    check_training(Classifier(*transformer()), batches, target=TARGET)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.parts = nn.LayerNorm(16), nn.ModuleList(nn.Linear(16, 16) for _ in "qkv")

    def forward(self, x):
        x = self.norm(x)
        q, k, v = (part(x).unflatten(-1, (2, 8)).transpose(1, 2) for part in self.parts)
        return (q @ k.mT / 3).softmax(-1) @ v


def test_attention_that_is_written_out_is_fused_without_copies(builds):
    with torch.no_grad():
        check(Attention(), floats(2, 5, 16), target="auto")
    text = str(builds[0])
    assert text.count("inverse_deviation[") == 2  # It is written once, and read by one nest.
    assert "view(" not in text
    remarks = docc.Compiler().optimize(builds[0]).remarks
    assert any("attention" in remark.message for remark in remarks)


def test_the_fast_path_of_an_encoder_layer():
    layer, hidden = transformer()[1].eval(), torch.arange(5) > torch.tensor([[2], [4]])
    with torch.no_grad():
        check(lambda x: layer(x, src_key_padding_mask=hidden), floats(2, 5, 16))


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 3)
        self.register_buffer("seen", torch.zeros(3))

    def forward(self, x, *, shift):
        y = self.linear(x) + shift[1:]
        self.seen += y.sum(0)
        return {"y": y, "seen": self.seen * 1}


def test_an_exported_program(builds):
    model, reference, n = Counting(), Counting(), Dim("n")
    reference.load_state_dict(model.state_dict())
    shapes = {"x": {0: n}, "shift": {0: n + 1}}
    program = export(model, (floats(5, 4),), {"shift": floats(6, 1)}, dynamic_shapes=shapes)
    run = compile_exported(program, target="none")
    with torch.no_grad():
        for rows in 5, 1, 8:
            x, shift = floats(rows, 4), floats(rows + 1, 1)
            assert_same(run(x, shift=shift), reference(x, shift=shift))
    assert len(builds) == 1
    for x, shift in (floats(2, 5), floats(3, 1)), (floats(2, 4).double(), floats(3, 1)):
        with pytest.raises(docc.ArgumentError, match="x"):
            run(x, shift=shift)
    with pytest.raises(docc.ArgumentError):
        run(floats(2, 4))


def test_an_archive_loads_with_its_weights_as_constants(tmp_path):
    model, path = nn.Sequential(*cnn()).eval(), tmp_path / "cnn.pt2"
    program = export(model, (floats(2, 3, 8, 6),), dynamic_shapes=[{0: Dim("batch")}])
    torch.export.save(program, path)
    sdfg, x = docc.load(path), floats(3, 3, 8, 6)
    assert len(sdfg.parameters) == 1
    (result,) = docc.compile(sdfg)(x.numpy())
    assert_same(torch.from_numpy(result), model(x))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(docc.CompileError, match="cnn.pt2: not a program from torch.export.save"):
        docc.load(path)
