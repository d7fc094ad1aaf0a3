"""The process that times one model under one contender, which is all that it imports."""

import importlib
import pickle
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from docc_cli.benchmark.memory import greatest_size
from docc_cli.benchmark.records import Job, Measurement

#: Results may differ by this share of the largest value of an output.
TOLERANCE = 1e-3

Runner = Callable[[Mapping[str, Any]], dict[str, Any]]


def _docc(path: Path, target: str) -> Runner:
    import docc

    frontends = docc.Compiler().provided("docc_frontends")
    frontend = next(each for each in frontends if each.claims(path))
    runner: Runner = frontend.runner(path, target, strict=False, recipe=None)
    return runner


def _onnxruntime(path: Path, target: str) -> Runner:
    from docc_sdk.native.places import thread_count

    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def _torch(path: Path, target: str) -> Runner:
    """Eager mode. As for docc, float32 stands for bfloat16."""
    torch, trees = map(importlib.import_module, ("torch", "torch.utils._pytree"))
    program = torch.export.load(path)
    module = program.module()
    traced = {node.name: node.meta.get("val") for node in program.graph.nodes}

    def run(inputs: Mapping[str, Any]) -> dict[str, Any]:
        leaves = [
            torch.as_tensor(value, dtype=like.dtype)
            if torch.is_tensor(like := traced[name])
            else value
            for name, value in inputs.items()
        ]
        args, kwargs = trees.tree_unflatten(leaves, program.call_spec.in_spec)
        with torch.inference_mode():
            results = map(torch.as_tensor, trees.tree_leaves(module(*args, **kwargs)))
        arrays = [
            (x.float() if x.dtype is torch.bfloat16 else x).numpy(force=True) for x in results
        ]
        names = (f"result_{n + 1}" if len(arrays) > 1 else "result" for n in range(len(arrays)))
        return dict(zip(names, arrays, strict=True))

    return run


_RUNNERS = {"docc": _docc, "onnxruntime": _onnxruntime, "torch": _torch}


def measure(job: Job) -> Measurement:
    """The inputs lie beside the reference, which the first contender that runs writes."""
    settings, reference = job.settings, Path(job.reference)
    inputs = pickle.loads(reference.with_name("inputs").read_bytes())
    start = time.perf_counter()
    run = _RUNNERS[job.contender](Path(job.path), settings.target)
    first = run(inputs)
    first_call, times = time.perf_counter() - start, list[float]()
    deadline = time.perf_counter() + settings.budget
    while not times or (len(times) < settings.repeat and time.perf_counter() < deadline):
        start = time.perf_counter()
        last = run(inputs)
        times.append(time.perf_counter() - start)
    peak = greatest_size()
    if not reference.exists():
        reference.write_bytes(pickle.dumps(first))
    expected = pickle.loads(reference.read_bytes())
    tolerance = TOLERANCE if settings.tolerance is None else settings.tolerance
    differences = (
        _difference(name, value, results[name], tolerance)
        for results in (first, last)
        for name, value in expected.items()
    )
    difference = next(filter(None, differences), "")
    version = str(importlib.import_module(job.contender).__version__)
    return Measurement(
        "wrong" if difference else "ok", difference, version, first_call, times, peak
    )


def _difference(name: str, expected: Any, actual: Any, tolerance: float) -> str:
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        found = (_difference(name, *pair, tolerance) for pair in zip(expected, actual, strict=True))
        return next(filter(None, found), "")
    if not (isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray)):
        return "" if expected is actual else f"{name} holds another number of arrays"
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        ours, theirs = (f"{each.dtype}{list(each.shape)}" for each in (actual, expected))
        return f"{name} is {ours}, not {theirs}"
    if expected.dtype.kind in "biu":
        return "" if np.array_equal(expected, actual) else f"{name} has other values"
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    if np.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True):
        return ""
    return f"{name} differs by more than {tolerance:g} of its largest value"


def main() -> None:
    job: Job = pickle.loads(sys.stdin.buffer.read())
    try:
        measurement = measure(job)
    except Exception as error:
        measurement = Measurement("error", f"{type(error).__name__}: {error}")
    Path(job.report).write_bytes(pickle.dumps(measurement))


if __name__ == "__main__":
    main()
