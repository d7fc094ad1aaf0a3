"""Every benchmark kernel, at its small size, against NumPy."""

import runpy
from pathlib import Path

import pytest

import docc
from docc_sdk.compare import Comparison, Effects
from support.shares import share

BENCHMARKS = Path(__file__).parents[2] / "contrib" / "benchmarks"
KERNELS = sorted(BENCHMARKS.glob("*/*.py"))


def call(function, arguments):
    return Effects(function(*arguments), arguments)


@pytest.mark.parametrize("path", share(KERNELS, 4), ids=lambda path: path.stem)
def test_kernel_matches_numpy(path):
    names = runpy.run_path(str(path))
    function, inputs = names[path.stem], names[f"{path.stem}_inputs"]
    expected = call(function, inputs(small=True))
    actual = call(docc.native(function), inputs(small=True))
    assert Comparison().difference(expected, actual) is None


def test_the_two_styles_are_equally_many():
    styles = [path.parent.name for path in KERNELS]
    assert styles.count("arrays") == styles.count("loops") >= 12


def test_the_startup_program_runs():
    startup = runpy.run_path(str(BENCHMARKS / "startup.py"))
    figures = startup["measure"](*startup["CONTENDERS"]["docc"])
    assert set(figures) == {key for key, _, _ in startup["FIGURES"]}
    assert figures["cold_with_numpy"] > figures["cold"] > 0


@pytest.mark.parametrize("order", [None, "kji"])
def test_the_products_program_runs(order):
    assert runpy.run_path(str(BENCHMARKS / "products.py"))["measure"](order, "float32", 70) > 0
