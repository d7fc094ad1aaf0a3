"""One contender on one model, in a process of its own. It prints what it measured as JSON.

contender.py CONTENDER MODEL FOLDER SECONDS BATCH...
"""

from __future__ import annotations

import importlib
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

LENGTH = 128
#: By contender: the back end of torch.compile, and its options.
COMPILED: dict[str, tuple[str, dict[str, bool] | None]] = {
    "docc-torch": ("docc", None),
    "docc-frozen": ("docc", {"freeze": True}),
    "inductor": ("inductor", None),
}


def inputs(model: str, batch: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    if model not in ("minilm", "distilgpt2"):
        shape = {"resn": (3, 224, 224), "cust": (LENGTH, 768), "stac": (LENGTH, 128)}[model[:4]]
        return {"x": random.standard_normal((batch, *shape), np.float32)}
    mask = np.ones((batch, LENGTH), np.int64)
    mask[1:, -3:] = 0
    feed = {"input_ids": random.integers(1000, 20000, mask.shape), "attention_mask": mask}
    return feed | ({"token_type_ids": np.zeros_like(mask)} if model == "minilm" else {})


def prepared(contender: str, model: str, folder: Path) -> Callable[[dict[str, Any]], Any]:
    path = str(folder / f"{model}.onnx")
    if contender == "docc-onnx":
        session = importlib.import_module("docc_onnx").InferenceSession(path)
    elif contender == "onnxruntime":
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        session = runtime.InferenceSession(path, options)
    else:
        torch, network = (
            importlib.import_module("torch"),
            importlib.import_module("networks").module(model),
        )
        torch.set_grad_enabled(False)
        if contender in COMPILED:
            backend, settings = COMPILED[contender]
            network = torch.compile(network, backend=backend, options=settings, dynamic=False)
        return lambda feed: network(*map(torch.from_numpy, feed.values())).numpy()
    return lambda feed: session.run(None, feed)[0]


def main(contender: str, model: str, folder: Path, seconds: float, batches: list[int]) -> None:
    start = time.perf_counter()
    run = prepared(contender, model, folder)
    report: dict[str, Any] = {"load": time.perf_counter() - start, "times": {}, "peaks": {}}
    for batch in batches:
        feed, times = inputs(model, batch), []
        run(feed)
        while len(times) < 3 or sum(times) < seconds:
            start = time.perf_counter()
            run(feed)
            times.append(time.perf_counter() - start)
        report["times"][batch] = statistics.median(times)
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        report["peaks"][batch] = int(peak[1]) / 1024 if peak else float("nan")
    for batch in batches:
        np.save(folder / f"result-{batch}.npy", run(inputs(model, batch)))
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), float(sys.argv[4]), [*map(int, sys.argv[5:])])
