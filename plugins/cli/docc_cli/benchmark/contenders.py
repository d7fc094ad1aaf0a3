"""The ways to run a function. Each imports its compiler only in the process that times it."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType
from typing import Any

Function = Callable[..., Any]

REFERENCE = "numpy"
#: For each kind of model file, the contender that docc is compared with.
MODEL_REFERENCES = {".onnx": "onnxruntime", ".pt2": "torch"}
#: The title of each contender for models, by its module.
MODEL_CONTENDERS = {"onnxruntime": "ONNX Runtime", "torch": "PyTorch", "docc": "docc"}


@dataclass(frozen=True)
class Contender:
    """`prepare` takes a function and a docc target, and returns what is to be timed."""

    title: str
    module: str
    prepare: Callable[[Function, str], Function]
    by_default: bool = True


def _numpy(function: Function, target: str) -> Function:
    return function


def _docc(function: Function, target: str) -> Function:
    compiled: Function = importlib.import_module("docc").native(function, target=target)
    return compiled


def _numba(function: Function, target: str, *, parallel: bool = False) -> Function:
    njit = importlib.import_module("numba").njit
    # Numba calls only jitted helpers. Give the function a copy of its module in which they are.
    namespace = dict(function.__globals__)
    jitted: dict[Function, Function] = {}

    def jit(plain: Function) -> Function:
        if plain not in jitted:
            code = plain.__code__
            copy = FunctionType(code, namespace, None, plain.__defaults__, plain.__closure__)
            copy.__kwdefaults__ = plain.__kwdefaults__
            jitted[plain] = njit(copy, parallel=parallel)
            for name in _names_in(code):
                helper = function.__globals__.get(name)
                if isinstance(helper, FunctionType) and helper.__globals__ is function.__globals__:
                    namespace[name] = jit(helper)
        return jitted[plain]

    return jit(function)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _dace(function: Function, target: str) -> Function:
    program: Function = importlib.import_module("dace").program(auto_optimize=True)(function)
    return program


CONTENDERS = {
    REFERENCE: Contender("NumPy", "numpy", _numpy),
    "docc": Contender("docc", "docc", _docc),
    "numba": Contender("Numba", "numba", _numba),
    "numba-parallel": Contender(
        "Numba parallel", "numba", partial(_numba, parallel=True), by_default=False
    ),
    "dace": Contender("DaCe", "dace", _dace),
}
