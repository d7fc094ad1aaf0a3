"""Grids, blocks and multicast: as steps, by the traffic model, and in the tuner."""

import numpy as np
import pytest

import docc
from docc.recipe import RecipeError
from docc_tenstorrent import chip, traffic
from docc_tenstorrent.runtime.descriptions import restored
from support.models import floats
from support.shares import IS_ALL, share
from support.tenstorrent import SIM, check_on_device, on_device


def product(a, b):
    return a @ b


def recipe(grid=None, blocks=None, multicast=None):
    steps = docc.Recipe().then("tenstorrent.offload_tiles", loop=[0], nests=2)
    if grid:
        steps = steps.then("tenstorrent.core_grid", loop=[0], rows=grid[0], columns=grid[1])
    if blocks:
        steps = steps.then(
            "tenstorrent.tile_blocks", loop=[0], **dict(zip(("rows", "columns", "depth"), blocks))
        )
    return (
        steps
        if multicast is None
        else steps.then("tenstorrent.multicast", loop=[0], enabled=multicast)
    )


def compiled(*args):
    function = docc.native(product, target=SIM)
    return docc.compile(function.workload(*args).sdfg, SIM)


def test_multicast_cuts_the_reads_of_a_large_product():
    """`check_on_device` requires the model's counts to be the simulator's."""
    a, b = floats(1024, 1024), floats(1024, 1024, seed=1)
    (alone,) = check_on_device(product, a, b, recipe=recipe((8, 8), multicast=False)).runs
    (shared,) = check_on_device(product, a, b).runs
    assert (shared.plan.grid, shared.plan.multicast) == ((8, 8), (True, True))
    assert shared.counted.dram_reads == 2 * 32 * 32
    assert alone.counted.dram_reads == 8 * shared.counted.dram_reads


PLANS = [
    ((3, 2), (2, 3, 2), True),
    ((2, 3), (1, 1, 1), False),
    ((1, 4), (4, 1, 4), True),
    ((8, 1), (1, 8, 3), True),
    ((8, 8), (3, 2, 1), True),
    ((1, 1), (6, 6, 2), True),
]


@pytest.mark.parametrize(("grid", "blocks", "multicast"), share(PLANS, 6))
def test_a_plan_that_divides_nothing(grid, blocks, multicast):
    steps = recipe(grid, blocks, multicast)
    (run,) = check_on_device(product, floats(210, 100), floats(130, 100).T, recipe=steps).runs
    assert run.plan.grid == (min(grid[0], 7), min(grid[1], 5))
    assert run.plan.block[:2] == (min(blocks[0], 7), min(blocks[1], 5))
    assert run.plan.multicast == (multicast and grid[1] > 1, multicast and grid[0] > 1)


@pytest.mark.parametrize("rows", share([3, 2], 2))
def test_cores_share_an_operand_only_within_one_matrix_of_a_batch(rows):
    steps = (
        docc.Recipe()
        .then("tenstorrent.offload_tiles", loop=[0])
        .then("tenstorrent.multicast", loop=[0])
    )
    steps = steps.then("tenstorrent.core_grid", loop=[0], rows=rows, columns=2)
    steps = steps.then("tenstorrent.tile_blocks", loop=[0], rows=1)
    (run,) = check_on_device(product, floats(3, 60, 40), floats(3, 40, 50), recipe=steps).runs
    assert run.plan.multicast == (True, rows == 2)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (recipe(blocks=(16, 16, 2)), r"need \d+ KiB of L1, and a core has 1336 KiB"),
        (recipe(blocks=(17, 1, 1)), "from 1 to 16 tiles"),
        (recipe(grid=(9, 1)), "from 1 to 8 rows and columns"),
        (docc.Recipe().then("tenstorrent.multicast", loop=[0]), "is not a kernel"),
        (docc.Recipe().then("tenstorrent.offload_tiles", loop=[0], nests=3), "from 1 to 2"),
    ],
)
def test_a_step_that_the_chip_cannot_follow_is_refused(steps, message):
    with pytest.raises(RecipeError, match=message):
        docc.native(product, target=SIM, recipe=steps).compile(floats(40, 40), floats(40, 40))


def test_the_default_is_a_recipe_whose_plans_fit_in_l1():
    args = floats(40, 40), floats(40, 40)
    kernel = compiled(*args)
    assert docc.native(product, target=SIM, recipe=recipe()).compile(*args).source == kernel.source
    (operation,) = restored(kernel._manifest["kernels"][0]).operations
    for sizes in np.random.default_rng(0).integers(1, 600, (20, 3)).tolist():
        plan = traffic.choose(operation.demands, traffic.Work(1, *sizes, True), traffic.Settings())
        assert traffic.l1_bytes(operation.demands, plan.block) <= chip.L1_BYTES


def test_the_cost_of_a_call_is_the_simulators_count():
    kernel = compiled(*(args := (floats(70, 40), floats(40, 40))))
    with on_device() as record:
        kernel(*args)
    assert kernel.cost == pytest.approx(record.runs[0].counted.cost * 4096 / 288e9)


if IS_ALL:

    def test_the_tuner_measures_traffic(tmp_path, monkeypatch):
        monkeypatch.setenv("DOCC_STORE", str(tmp_path / "store.sqlite"))
        monkeypatch.delenv("DOCC_TENSTORRENT_CHECK", raising=False)
        function, args = docc.native(product, target=SIM), (floats(128, 128), floats(128, 128))
        (kernel := compiled(*args))(*args)
        report = docc.tune(function, *args, budget=100, progress=False)
        assert "Calls run on a simulator" in str(report)
        trials = report.regions[0].trials
        assert report.default_seconds == kernel.cost
        assert {trial.status for trial in trials} == {"ok"}
        assert len({trial.speedup for trial in trials}) > 1
