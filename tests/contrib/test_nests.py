"""The generated nests of the seed: one of each family against Python, and none a stranger's."""

import copy
import runpy
from pathlib import Path

import pytest

import docc
from docc_sdk.compare import Comparison, Effects
from docc_tune.learning.transfer import seed_nests
from support.shares import share

CONTRIB = Path(__file__).parents[2] / "contrib"
NESTS = runpy.run_path(str(CONTRIB / "tuning" / "nests.py"))
SMALL = 3


@pytest.mark.parametrize("family", share(NESTS["FAMILIES"], 4))
def test_a_nest_of_each_family_matches_python(family, tmp_path):
    function, arguments = NESTS["generate"](family, SMALL, tmp_path)
    own = copy.deepcopy(arguments)
    expected = Effects(function(*arguments), arguments)
    assert Comparison().difference(expected, Effects(docc.native(function)(*own), own)) is None


def test_the_seed_has_only_generated_nests_and_our_benchmarks():
    benchmarks = {path.stem for path in CONTRIB.glob("benchmarks/*/*.py")}
    for each in seed_nests():
        family = each.name.rpartition("_")[0].replace("_", " ")
        assert each.name in benchmarks or family in NESTS["FAMILIES"]
