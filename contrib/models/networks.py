"""The networks of the benchmark: four with their published weights, and two that are generated."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.torch import load_file
from torch import Tensor, nn


class Block(nn.Module):
    """A residual block, whose parts have the names that the published weights use."""

    def __init__(self, inputs: int, width: int, stride: int, *, is_bottleneck: bool) -> None:
        super().__init__()
        self.outputs = width * 4 if is_bottleneck else width
        layers = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if is_bottleneck:
            layers = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        self.depth = len(layers)
        for number, (before, after, size, step) in enumerate(layers, 1):
            self.add_module(
                f"conv{number}", nn.Conv2d(before, after, size, step, size // 2, bias=False)
            )
            self.add_module(f"bn{number}", nn.BatchNorm2d(after))
        self.downsample: nn.Module = nn.Identity()
        if stride > 1 or inputs != self.outputs:
            projection = nn.Conv2d(inputs, self.outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(self.outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(y))
            y = y.relu_() if number < self.depth else y
        return y.add_(self.downsample(x)).relu_()


class ResNet(nn.Module):
    def __init__(self, counts: list[int], *, is_bottleneck: bool) -> None:
        super().__init__()
        self.conv1, self.bn1, channels = (
            nn.Conv2d(3, 64, 7, 2, 3, bias=False),
            nn.BatchNorm2d(64),
            64,
        )
        for stage, count in enumerate(counts):
            blocks = nn.Sequential()
            for number in range(count):
                stride = 2 if stage and not number else 1
                blocks.append(
                    block := Block(channels, 64 << stage, stride, is_bottleneck=is_bottleneck)
                )
                channels = block.outputs
            self.add_module(f"layer{stage + 1}", blocks)
        self.fc = nn.Linear(channels, 1000)

    def forward(self, x: Tensor) -> Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)
        for stage in range(1, 5):
            x = getattr(self, f"layer{stage}")(x)
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        name = "sentence-transformers/all-MiniLM-L6-v2"
        self.model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        return self.model(input_ids, attention_mask, token_type_ids).last_hidden_state


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


class Gate(nn.Module):
    """A layer for which no library has a kernel: elementwise work and reductions along rows."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.linspace(0.5, 1.5, 768))

    def forward(self, x: Tensor) -> Tensor:
        y = x * torch.sigmoid(1.702 * x)
        centred = y - y.mean(-1, keepdim=True)
        spread = (
            centred.abs().amax(-1, keepdim=True) + (centred * centred).mean(-1, keepdim=True).sqrt()
        )
        return x + self.gain * centred / (spread + 1e-5)


def module(name: str) -> nn.Module:
    if not name.startswith("resnet"):
        return {"minilm": Encoder, "distilgpt2": Decoder, "custom": Gate}[name]().eval()
    is_large = name == "resnet50"
    network = ResNet([3, 4, 6, 3] if is_large else [2] * 4, is_bottleneck=is_large)
    network.load_state_dict(load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")))
    return network.eval()


def export(name: str, sample: dict[str, Any], path: Path) -> None:
    """Write an ONNX file with a free batch and length. MiniLM's is the one that is published."""
    if name == "minilm":
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
        return
    free = {0: torch.export.Dim("batch")}
    if name == "distilgpt2":
        free[1] = torch.export.Dim("length", max=1024)
    inputs, shapes = tuple(map(torch.from_numpy, sample.values())), [free] * len(sample)
    torch.onnx.export(
        module(name), inputs, path, input_names=[*sample], dynamic_shapes=shapes, verbose=False
    )


def stack(layers: int, path: Path, width: int = 128, heads: int = 4) -> None:
    """Write a transformer with random weights, which takes `x` of [batch, length, width]."""
    random, nodes, weights = np.random.default_rng(0), [], []

    def node(kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else constant(each) for each in inputs]
        nodes.append(helper.make_node(kind, names, [f"v{len(nodes)}"], **attributes))
        return f"v{len(nodes) - 1}"

    def constant(array: Any) -> str:
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return f"w{len(weights) - 1}"

    def drawn(*shape: int) -> Any:
        return random.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5)

    def linear(x: str, inputs: int = width, outputs: int = width) -> str:
        return node("Add", node("MatMul", x, drawn(inputs, outputs)), drawn(outputs))

    x = "x"
    for _ in range(layers):
        normed = node("LayerNormalization", x, drawn(width), drawn(width))
        q, k, v = (
            node(
                "Transpose", node("Reshape", linear(normed), np.array([0, 0, heads, -1])), perm=axes
            )
            for axes in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        mixed = node(
            "Transpose", node("MatMul", node("Softmax", node("MatMul", q, k)), v), perm=[0, 2, 1, 3]
        )
        x = node("Add", x, linear(node("Reshape", mixed, np.array([0, 0, width]))))
        normed = node("LayerNormalization", x, drawn(width), drawn(width))
        x = node("Add", x, linear(node("Gelu", linear(normed, width, 4 * width)), 4 * width))
    shape = ["batch", "length", width]
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name in ("x", x)
    )
    graph = helper.make_graph(nodes, "stack", *ends, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), path
    )
