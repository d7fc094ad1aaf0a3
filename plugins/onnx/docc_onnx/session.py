from __future__ import annotations
import numpy as np
import docc
from docc.runtime import MISMATCH
from docc_onnx.files import ModelFiles
from docc_onnx.interface import TENSOR, arguments, numpy_dtype, tensors


class InferenceSession:
    def __init__(self, model, target="auto"):
        from docc_onnx.importer import Importer

        self._importer, self._target = Importer(ModelFiles(model)), target
        self._interface = self._importer.interface

    def get_inputs(self):
        return [p.described() for p in self._interface.inputs if not p.has_default]

    def get_outputs(self):
        return [p.described() for p in self._interface.outputs]

    def run(self, output_names, input_feed, run_options=None):
        feed = self._interface.checked(input_feed)
        program = self._importer.program(feed)
        flat = docc.compile(program.sdfg, self._target)(*arguments(feed, program.fixed))
        for n in program.halves:
            flat[n] = flat[n].view(numpy_dtype("bfloat16"))
        rest = iter(flat)
        results = [None if n is None else next(rest) if n == TENSOR else [next(rest) for _ in range(n)] for n in program.counts]
        names = [p.name for p in self._interface.outputs]
        return [results[names.index(n)] for n in output_names] if output_names else results

    def get_overridable_initializers(self):
        return [p.described() for p in self._interface.inputs if p.has_default]
