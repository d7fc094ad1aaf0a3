"""Whatever a tuner chooses, random nests keep their results."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docc
from docc.choices import Choice, Part
from docc.compiler import default_compiler
from docc.session import Options, Session
from docc_sdk.pipeline.scheduler import options
from support.nests import random_case
from support.shares import examples, share

CHOICES = [each for each in (*vars(options).values(), *options.TILES) if isinstance(each, Choice)]
ORDERS = {"order.2": [(1, 0)], "order.3": [(2, 1, 0), (0, 2, 1), (1, 2, 0)]}


def try_choices(seed, is_compiled=False, **fixed):
    draw, compiler = random.Random(seed), default_compiler()
    case = random_case(draw)
    sdfg, strict = case.nest.sdfg, case.nest.strict
    values = {each.name: each.values[:4] for each in CHOICES} | ORDERS
    choices = {name: draw.choice(each) for name, each in values.items() if draw.random() < 0.5}
    parts = (Part(0, choices | fixed),)
    session = Session(Options("openmp", strict, parts=parts), compiler.provided)
    case.check(session.run(compiler.target("openmp").passes(session), sdfg), str(choices))
    if is_compiled:
        recipe = docc.Recipe.loads(docc.Recipe(session.steps).dumps())
        case.check_kernel(docc.compile(sdfg, "openmp", strict=strict, recipe=recipe))


@settings(max_examples=examples(10, 50))
@given(st.integers(0, 2**32))
def test_the_schedule_keeps_the_result(seed):
    try_choices(seed)


@pytest.mark.parametrize("seed", share(range(8), 3))
def test_the_compiled_recipe_does_too(seed):
    try_choices(seed, True, **{"vector.edges": ("masked", "aligned")[seed % 2]})
