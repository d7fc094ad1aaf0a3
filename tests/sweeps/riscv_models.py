"""ONNX models on the target `riscv` at two vector lengths, against ONNX Runtime.

Inputs are random, and their free dimensions are 1. Without a file, two small models run.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import onnx

from docc_onnx import InferenceSession
from support import onnx_models
from support.models import floats
from support.riscv import each_length

#: Of the largest value of an output.
TOLERANCE = 1e-4


def example(value):
    kind = value.type.tensor_type
    shape = [each.dim_value or 1 for each in kind.shape.dim]
    return np.abs(floats(*shape)).astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))


def errors(model):
    weights = {each.name for each in model.graph.initializer}
    feed = {each.name: example(each) for each in model.graph.input if each.name not in weights}
    session, expected = InferenceSession(model, target="riscv"), onnx_models.expected(model, feed)
    for length in each_length():
        pairs = zip(session.run(None, feed), expected, strict=True)
        yield length, np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    models = {each.name: onnx.load(each) for each in parser.parse_args().files}
    small = {"convolutional": onnx_models.convolutional(), "transformer": onnx_models.transformer()}
    is_right = True
    for name, model in (models or small).items():
        for length, error in errors(model):
            print(f"{name} at {length} bits: off by {error:.1e} of the largest value", flush=True)
            is_right &= bool(error <= TOLERANCE)
    return not is_right


if __name__ == "__main__":
    sys.exit(main())
