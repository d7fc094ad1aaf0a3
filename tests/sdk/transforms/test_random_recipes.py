"""Each step of a random recipe is refused, or the nest still computes the same."""

import random

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import docc
from docc.ir import Map
from docc.ir.traversal import rewrite
from docc.nest import Refusal
from docc_sdk.pipeline.simplify import Tidy
from docc_sdk.transforms import Parallelize, Vectorize
from support.backend import THREADS, build
from support.nests import random_case, random_step, transformations
from support.shares import examples

#: The steps that are tried on one nest, and the roles that are tried for one step.
STEPS, ROLES = 14, 4
#: Steps that copy code stop at this many lines.
LONGEST = 150


def try_recipe(seed, compiled=False):
    """The names of the steps that applied. Compiled maps use threads however short they are."""
    rng = random.Random(seed)
    case = random_case(rng)
    nest, taken = case.nest, []
    for number in range(STEPS):
        kind = Tidy if number == 0 and seed % 2 else rng.choice(transformations())
        roles = [role for role, _ in nest.loops()] or [(0,)]
        if kind.name.endswith(("parallelize", "vectorize")) and number < STEPS - 3:
            continue  # Little else applies to a nest that is mapped.
        if compiled and number >= STEPS - 3:
            kind = rng.choice([Parallelize, Vectorize])
        for role in rng.sample(roles, min(len(roles), ROLES)):
            step, before = random_step(rng, kind, nest, role), str(nest.sdfg)
            result = step.attempt(nest)
            assert str(nest.sdfg) == before
            if isinstance(result, Refusal):
                assert result.reason
                continue
            if len(str(result.sdfg).splitlines()) <= LONGEST:
                taken.append(step.step)
                case.check(result.sdfg, "\n".join([*map(str, taken), f"the last on\n{before}"]))
                nest = result
            break
    if compiled:
        b = docc.SDFGBuilder.extending(nest.sdfg)
        b.extend(rewrite(nest.sdfg.body, lambda node: [with_threads(node)]))
        case.check_kernel(build(b, target="openmp", strict=nest.strict))
    return [step.transformation for step in taken]


def with_threads(node):
    if not isinstance(node, Map):
        return node
    forced = (THREADS if each.kind == THREADS.kind else each for each in node.schedules)
    return evolve(node, schedules=tuple(forced))


@pytest.mark.parametrize("seed", range(6))
def test_the_compiled_result_is_the_same_too(seed):
    try_recipe(seed, compiled=True)


@settings(max_examples=examples(25, 80))
@given(st.integers(0, 2**32))
def test_a_step_is_refused_or_keeps_the_result(seed):
    try_recipe(seed)
