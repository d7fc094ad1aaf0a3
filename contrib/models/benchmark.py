"""Models in docc, ONNX Runtime, eager PyTorch and Inductor. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import networks
import numpy as np
from contender import inputs

MODELS = ["resnet18", "resnet50", "minilm", "distilgpt2"]
CONTENDERS = ["onnxruntime", "docc-onnx", "eager", "inductor", "docc-torch", "docc-frozen"]
BATCHES = ["1", "8"]
TOLERANCE = 1e-3


def measured(contender: str, model: str, options: argparse.Namespace, **settings: str) -> Any:
    """One process's report, once its results are found to match those of the first contender."""
    folder, script = options.folder, Path(__file__).with_name("contender.py")
    command = [sys.executable, script, contender, model, folder, str(options.seconds), *BATCHES]
    environment = {**os.environ, "OMP_NUM_THREADS": str(options.threads), **settings}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{contender} failed on {model}:\n{done.stderr}")
    report = json.loads(done.stdout.splitlines()[-1]) | {"error": 0.0}
    for batch in BATCHES:
        result, reference = folder / f"result-{batch}.npy", folder / f"{model}-{batch}.npy"
        if contender == CONTENDERS[0]:
            result.replace(reference)
            continue
        error = float(np.abs(np.load(result) - np.load(reference)).max())
        if not error <= TOLERANCE:
            sys.exit(f"{contender} is off by {error} on {model} at batch {batch}")
        report["error"] = max(report["error"], error)
    return report


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def speed(options: argparse.Namespace) -> None:
    contenders, times, errors = options.contenders, {}, {}
    row("model", "batch", *contenders)
    for model in options.models:
        rounds = [[measured(c, model, options) for c in contenders] for _ in range(options.rounds)]
        for contender, reports in zip(contenders, zip(*rounds, strict=True), strict=True):
            errors[contender] = max(errors.get(contender, 0), *(each["error"] for each in reports))
            for batch in BATCHES:
                times[model, batch, contender] = min(each["times"][batch] for each in reports)
        for batch in BATCHES:
            row(model, batch, *(f"{times[model, batch, each] * 1e3:.3g}" for each in contenders))
    print("largest errors:", {name: f"{error:.1e}" for name, error in errors.items()})
    cases = [(model, batch) for model in options.models if model in MODELS for batch in BATCHES]
    for ours in (each for each in contenders if each.startswith("docc") and cases):
        for peer in (each for each in contenders if not each.startswith("docc")):
            ratios = [times[*case, peer] / times[*case, ours] for case in cases]
            mean = statistics.geometric_mean(ratios)
            print(
                f"{ours} against {peer}: {mean:.2f}x, from {min(ratios):.2f} to {max(ratios):.2f}"
            )


def costs(options: argparse.Namespace) -> None:
    row(
        "model",
        "compile, s",
        "load from the cache, s",
        "peak MB at batch 1 and 8: cold",
        "warm",
        "ONNX Runtime",
    )
    for model in [*(each for each in options.models if each in MODELS), "stack12", "stack120"]:
        peer = measured("onnxruntime", model, options)
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (measured("docc-onnx", model, options, DOCC_CACHE_DIR=cache) for _ in "cw")
        peaks = (
            ", ".join(f"{n:.0f}" for n in each["peaks"].values()) for each in (cold, warm, peer)
        )
        row(model, f"{cold['load']:.1f}", f"{warm['load']:.2f}", *peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported models are kept")
    parser.add_argument("--models", nargs="+", default=[*MODELS, "custom"])
    parser.add_argument("--against", nargs="+", default=CONTENDERS[1:], choices=CONTENDERS[1:])
    parser.add_argument("--only", choices=["speed", "costs"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="of calls, for each figure")
    options = parser.parse_args()
    options.contenders = [CONTENDERS[0], *options.against]
    options.folder.mkdir(parents=True, exist_ok=True)
    for model in options.models:
        if not (path := options.folder / f"{model}.onnx").exists():
            networks.export(model, inputs(model, 2), path)
    for layers in (12, 120):
        if not (path := options.folder / f"stack{layers}.onnx").exists():
            networks.stack(layers, path)
    for part in (speed, costs):
        if options.only in (None, part.__name__):
            part(options)


if __name__ == "__main__":
    main()
