"""Tuning from end to end. A rigged target sleeps, so that the winner is beyond any noise."""

import os
import signal
import threading

import numpy as np
import pytest
from attrs import evolve

import docc
import docc_tune
from docc.tuning import find_tuner
from docc_tune.learning.transfer import Experience
from docc_tune.search.bayes import BayesianSearch
from docc_tune.store.database import Store
from support.tuning import blur, blur_inputs, check, has, rigged, sleep, tiled

ADVICE = [{"jam": 2}, {"jam": 3}, {"jam": 4}]


def fast_if_tiled(steps):
    return sleep(1000 if has(steps, "tile", size=7) else 6000)


def fast_if_jammed(steps):
    """By 2 it is wrong, and by 3 the fastest."""
    if has(steps, "unroll_and_jam", factor=2):
        return "b[0] = 7;"
    return sleep(1000 if has(steps, "unroll_and_jam", factor=3) else 12000)


def slow_if_jammed(steps):
    return sleep(20000 if has(steps, "unroll_and_jam") else 1000)


def native(statement, proposals=(), **options):
    return docc.native(blur, "rigged", compiler=rigged(statement, proposals), **options)


def steps_of(function):
    return function.compile(*blur_inputs()).report.recipe.steps


def stored():
    with Store.open() as store:
        return store.contents()


@pytest.fixture
def advised(monkeypatch):
    monkeypatch.setattr(Experience, "advise", lambda *_: list(ADVICE))


def test_a_winner_is_reported_kept_and_used_for_its_sizes_and_machine(monkeypatch, capsys):
    function, (a, b) = native(fast_if_tiled, [tiled(7)]), blur_inputs()
    monkeypatch.setattr(BayesianSearch, "ask", lambda *_: [])  # It ends by itself, under any load.
    monkeypatch.setattr("docc_tune.progress._PAUSE", 0)
    report = docc.tune(function, a, b, budget=250)
    assert "/250 s blur" in capsys.readouterr().err
    assert not b.any() and report.speedup > 1.5 and "tile" in str(report)
    later = native(fast_if_tiled)
    for each in (function, later, native(fast_if_tiled, recipe=report.recipe)):
        assert has(steps_of(each), "when_sized") and has(steps_of(each), "tile", size=7)
    for size in (60, 70, 2, 200):
        check(later, size)
    assert len(stored().nests[0].trials) == len(report.trials)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert not has(steps_of(native(fast_if_tiled)), "tile", size=7)


def test_a_captured_region_takes_a_winner(tmp_path):
    (file,) = docc_tune.capture(blur, *blur_inputs(), folder=tmp_path)
    sdfg, compiler = docc_tune.replay(file).sdfg, rigged(fast_if_tiled, [tiled(7)])
    workload = evolve(docc_tune.replay(file).workload(), compiler=compiler, target="rigged")
    report = find_tuner(compiler).transfer(workload)
    assert report.speedup > 1.5
    kernel = compiler.compile(sdfg, "rigged")
    assert has(kernel.report.recipe.steps, "tile", size=7)
    check(kernel)


def test_ctrl_c_keeps_what_was_found():
    measured, done = [], threading.Event()

    def interrupt():
        while not done.wait(0.05) and len(measured) < 2:
            pass
        if not done.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    function = docc.native(blur, "rigged", compiler=rigged(fast_if_tiled, [tiled(7)], measured))
    threading.Thread(target=interrupt).start()
    try:
        report = docc.tune(function, *blur_inputs(), budget=250)
    finally:
        done.set()
    assert report.is_interrupted and report.speedup > 1.5
    assert stored().verdicts[0].recipe == report.steps


def test_a_budget_that_is_too_short_leaves_the_default():
    report = docc.tune(blur, *blur_inputs(), budget=0.01)
    assert report.speedup == 1 and not report.steps.steps and "budget" in str(report)


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf"), "3", True])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(docc.CompileError, match="budget"):
        docc.tune(blur, *blur_inputs(), budget=budget)


def test_a_call_that_raises_is_not_tuned():
    def pick(a, at):
        for i in range(len(a)):
            a[i] = a[at[i]]

    with pytest.raises(docc.CompileError, match="cannot be tuned.*IndexError"):
        docc.tune(pick, np.ones(9), np.full(9, 12))


@pytest.mark.parametrize("mode", ["transfer", "online"])
def test_the_guard_keeps_a_neighbours_recipe_that_is_right_and_faster(mode, advised):
    function = native(fast_if_jammed, tune=mode)
    for _ in range(45 if mode == "online" else 2):
        check(function)
    assert has(steps_of(native(fast_if_jammed)), "unroll_and_jam", factor=3)
    trials = {each.choices["jam"]: each for each in stored().nests[0].trials}
    assert trials[2].status == "wrong" and trials[3].speedup > 1.5


@pytest.mark.parametrize("mode", ["transfer", "online"])
def test_the_guard_drops_slower_recipes_and_does_not_try_them_again(mode, advised, monkeypatch):
    function = native(slow_if_jammed, tune=mode)
    for _ in range(45):
        check(function)
    assert [each.speedup for each in stored().verdicts] == [1]
    assert not has(steps_of(native(slow_if_jammed)), "unroll_and_jam")
    monkeypatch.delattr(Experience, "advise")
    check(native(slow_if_jammed, tune=mode))


def test_a_stored_recipe_is_proved_again(advised):
    check(native(fast_if_jammed, tune="transfer"))
    verdict = stored().verdicts[0]
    illegal = docc.Recipe(verdict.recipe.steps[:2]).then("unroll", loop=[0])
    with Store.changing() as store:
        store.settle(evolve(verdict, recipe=illegal), [verdict])
    with pytest.warns(RuntimeWarning, match="is not used"):
        check(native(fast_if_jammed))
