"""The node tests that the onnx package generates, and what docc makes of each."""

import importlib
import multiprocessing
import os
import pickle
import re
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import docc
from docc.errors import InvalidSDFGError, ToolchainError

KINDS = ("passed", "refused", "wrong", "crashed")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "docc-tests"


class Case(NamedTuple):
    name: str
    domain: str
    #: The operator under test. A case named "..._expanded" holds that operator's function body.
    operator: str
    #: The pickled model, data sets, rtol and atol.
    data: bytes


class Outcome(NamedTuple):
    kind: str
    reason: str = ""


def all_cases():
    """Generating them is slow, so they are kept on disk."""
    path = CACHE / f"onnx-{onnx.__version__}-cases.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps([tuple(case) for case in generated()]))
        partial.replace(path)
    return [Case(*each) for each in pickle.loads(path.read_bytes())]


def generated(*modules):
    """The cases of all modules of `onnx.backend.test.case.node`, or at least of these."""
    package = importlib.import_module("onnx.backend.test.case.node")
    with warnings.catch_warnings(action="ignore"):
        for name in modules:
            importlib.import_module(f"{package.__name__}.{name}")
        found = package._NodeTestCases if modules else package.collect_testcases()
    nodes = {each.name: each.model.graph.node[-1] for each in found}
    cases = []
    for each in found:
        node = nodes.get(unexpanded(each.name), nodes[each.name])
        data = pickle.dumps((each.model, each.data_sets, each.rtol, each.atol))
        cases.append(Case(each.name, node.domain, node.op_type, data))
    return cases


def unexpanded(name):
    return re.sub(r"_expanded(_ver\d+)?$", "", name)


def in_double(case, whole):
    """A case that expects what the reference gives in float64 for `whole`, its unexpanded form."""
    model, data_sets, *tolerances = pickle.loads(case.data)
    evaluator, exact = ReferenceEvaluator(pickle.loads(whole.data)[0]), []
    for inputs, outputs in data_sets:
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in _arrays(list(inputs))]
        results = evaluator.run(None, dict(zip(evaluator.input_names, wide, strict=True)))
        exact.append((inputs, [x.astype(y.dtype) for x, y in zip(results, outputs, strict=True)]))
    return case._replace(data=pickle.dumps((model, exact, *tolerances)))


def check(case, target):
    from docc_onnx import backend

    model, data_sets, rtol, atol = pickle.loads(case.data)
    try:
        prepared = backend.prepare(model, target=target)
        results = [list(prepared.run(_arrays(list(inputs)))) for inputs, _ in data_sets]
    except Exception as error:
        is_fault = isinstance(error, InvalidSDFGError | ToolchainError)
        if isinstance(error, docc.CompileError) and not is_fault:
            return Outcome("refused", str(error))
        return Outcome("crashed", traceback.format_exc(limit=-6))
    try:
        for actual, (_, expected) in zip(results, data_sets, strict=True):
            _compare(actual, _arrays(list(expected)), rtol, atol)
    except AssertionError as error:
        return Outcome("wrong", str(error).strip())
    return Outcome("passed")


def _arrays(value):
    if isinstance(value, list):
        return [_arrays(each) for each in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value if value is None or isinstance(value, dict) else np.asarray(value)


def _compare(actual, expected, rtol, atol):
    assert type(actual) is type(expected), f"a {type(actual)}, not a {type(expected)}"
    if isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} values, not {len(expected)}"
        for pair in zip(actual, expected, strict=True):
            _compare(*pair, rtol, atol)
    elif expected is not None:
        assert actual.dtype == expected.dtype, f"dtype {actual.dtype}, not {expected.dtype}"
        assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
        if expected.dtype.name == "bfloat16":
            # ONNX's own runner allows this type two units in the last place.
            rtol = max(rtol, 2**-6)
        if expected.dtype.kind in "biuOU":
            np.testing.assert_array_equal(actual, expected)
        elif expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, rtol, atol)
        else:
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol)


class Worker:
    """Checks cases in a process of its own, which is replaced if it dies or hangs."""

    def __init__(self, target, timeout=600):
        self._target, self._timeout = target, timeout
        self._process = self._pipe = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def check(self, case):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, other = context.Pipe()
            self._process = context.Process(target=_serve, args=(other, self._target), daemon=True)
            self._process.start()
            other.close()
        try:
            self._pipe.send(case)
            if self._pipe.poll(self._timeout):
                return self._pipe.recv()
            reason = f"no answer in {self._timeout} s"
        except (EOFError, OSError):
            self._process.join()
            reason = f"the process ended with status {self._process.exitcode}"
        self._stop()
        return Outcome("crashed", reason)

    def _stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None


def _serve(pipe, target):
    while True:
        pipe.send(check(pipe.recv(), target))
