"""The default scheduler keeps the results of random nests, and its recipe replays."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docc
from docc.compiler import default_compiler
from support.nests import random_case
from support.shares import examples, share


def try_scheduler(seed):
    """The names of the steps that it took."""
    case = random_case(random.Random(seed))
    sdfg, strict = case.nest.sdfg, case.nest.strict
    report = default_compiler().optimize(sdfg, "openmp", strict=strict)
    case.check(report.sdfg, str(report.recipe))
    recipe = docc.Recipe.loads(report.recipe.dumps())
    again = default_compiler().optimize(sdfg, "openmp", strict=strict, recipe=recipe)
    assert (str(again.sdfg), again.recipe) == (str(report.sdfg), report.recipe)
    return [step.transformation for step in recipe.steps]


def try_compiled(seed):
    case = random_case(random.Random(seed))
    kernel = docc.compile(case.nest.sdfg, "openmp", strict=case.nest.strict)
    case.check_kernel(kernel)
    return [step.transformation for step in kernel.report.recipe.steps]


@settings(max_examples=examples(15, 80))
@given(st.integers(0, 2**32))
def test_the_schedule_keeps_the_result_and_replays(seed):
    try_scheduler(seed)


# In nest 5492, strided accesses of one iteration meet, which gcc reorders under `omp simd`.
@pytest.mark.parametrize("seed", [*share(range(6), 2), 5492])
def test_the_compiled_schedule_computes_what_the_interpreter_does(seed):
    try_compiled(seed)
