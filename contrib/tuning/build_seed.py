"""Measure the seed store of docc-tune again, and train its network.

    python contrib/tuning/build_seed.py [--each 12] [--trials 12] [--resume]

The nests are the hottest of each benchmark in contrib/benchmarks, and so many of each family in
nests.py. Each is searched with what the earlier ones have taught. It takes about 25 minutes on
2 cores, and needs the machine to itself. With --resume, another kind of machine adds its own.
"""

from __future__ import annotations

import argparse
import math
import os
import runpy
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from attrs import evolve
from nests import FAMILIES, generate

import docc
from docc.tuning import Workload
from docc_tune.campaign import Campaign
from docc_tune.lab import Lab
from docc_tune.learning.training import train
from docc_tune.learning.transfer import SEED_MODEL, SEED_NESTS, Experience
from docc_tune.machines import this_machine
from docc_tune.measuring.bench import Failure
from docc_tune.program import Program
from docc_tune.regions import Region
from docc_tune.search.exploring import explore
from docc_tune.store import files
from docc_tune.store.records import Contents, NestRecord

#: The families of the benchmarks, as far as they have one.
_KIN = {
    "products": ["matrix_product", "nearest_centroid", "feed_forward", "attention"],
    "stencils": ["diffusion_3d", "wave_2d", "gray_scott", "game_of_life"],
    "relaxations": ["red_black_sor"],
    "alignments": ["edit_distance", "knapsack"],
    "closures": ["viterbi"],
    "eliminations": ["gauss_solve"],
    "matrix and vectors": ["conjugate_gradient", "logistic_regression", "pagerank"],
    "windows": ["image_filter", "convolution_layer", "autocorrelation"],
    "pairs": ["lennard_jones", "pair_histogram", "periodogram"],
    "gathers": ["sparse_power"],
    "reductions": ["column_moments"],
    "elementwise": ["haversine", "black_scholes", "kepler", "julia_set"],
}


class NoLibraries(docc.Compiler):
    """Kernels of C programs call no BLAS, so the seed knows nests without it too."""

    def provided(self, hook: str) -> list[Any]:
        return [] if hook.startswith("docc_library") else super().provided(hook)


def generated(family: str, number: int, folder: Path, target: str = "auto") -> Workload:
    function, arguments = generate(family, number, folder)
    workload: Workload = docc.native(function, target).workload(*arguments)
    return evolve(workload, compiler=NoLibraries()) if number % 3 else workload


def whole_lab(workload: Workload) -> Lab | None:
    program = Program(workload, math.inf)
    return program.lab(Region(program.sized, 0, len(program.sized.body)), math.inf)


def hottest_lab(workload: Workload) -> Lab | None:
    campaign = Campaign(workload, math.inf)
    return next((campaign.program.lab(r, math.inf) for r, _ in campaign.survey()), None)


def _labs(each: int, folder: Path, done: set[str]) -> Iterator[tuple[str, str, Lab | None]]:
    for number in range(each):
        for place, family in enumerate(FAMILIES):
            if (name := f"{family.replace(' ', '_')}_{number}") not in done:
                target = "auto" if (number + place) % 6 else "host"
                yield name, family, whole_lab(generated(family, number, folder, target))
    for path in sorted(Path(__file__).parents[1].glob("benchmarks/*/*.py")):
        if (name := path.stem) not in done:
            names = runpy.run_path(str(path))
            workload = docc.native(names[name]).workload(*names[f"{name}_inputs"]())
            family = next((family for family, kin in _KIN.items() if name in kin), "")
            yield name, family, hottest_lab(workload)


def _lean(nest: NestRecord) -> NestRecord:
    """Only the winner keeps its recipe, and no trial the paths in its messages."""
    best = nest.winners[:1]
    trials = (evolve(t, recipe=t.recipe if t in best else None, detail="") for t in nest.trials)
    return evolve(nest, trials=tuple(trials))


def _save(nests: Sequence[NestRecord], folder: Path) -> Experience:
    model = train(nests)
    folder.mkdir(exist_ok=True)
    files.save(Contents(tuple(nests)), folder / SEED_NESTS.name)
    (folder / SEED_MODEL.name).write_bytes(model.dumps())
    return Experience(nests, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--each", type=int, default=12, help="nests of each family")
    parser.add_argument("--trials", type=int, default=12, help="candidates for each nest")
    parser.add_argument("--resume", action="store_true", help="keep the nests that are there")
    parser.add_argument("--into", type=Path, default=SEED_NESTS.parent, metavar="FOLDER")
    options = parser.parse_args()
    nests = [*files.load(options.into / SEED_NESTS.name).nests] if options.resume else []
    experience = _save(nests, options.into) if nests else None
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DOCC_STORE"] = f"{scratch}/absent.sqlite"
        here = this_machine()
        done = {n.name for n in nests if evolve(n.machine, threads=here.threads) == here}
        for name, family, lab in _labs(options.each, Path(scratch), done):
            if lab is None:
                continue
            with closing(lab):
                try:
                    explore(lab, lab.run, experience, len(nests), options.trials)
                except Failure as failure:
                    print(f"{name}: {failure.detail}", file=sys.stderr)
            trials = tuple(lab.trials)
            nests.append(_lean(evolve(lab.record, name=name, family=family, trials=trials)))
            print(f"{name}: {lab.bench.seconds:.2g} s, {len(trials)} trials, {lab.best:.2f}x")
            for trial in (each for each in trials if each.status != "ok"):
                print(f"  {trial.status}: {trial.choices}: {trial.detail}", file=sys.stderr)
            if len(nests) % len(FAMILIES) == 0:
                experience = _save(nests, options.into)
    _save(nests, options.into)


if __name__ == "__main__":
    main()
