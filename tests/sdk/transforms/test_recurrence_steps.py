"""The steps for loops whose iterations depend on each other."""

import random
from contextlib import nullcontext

import pytest

from docc.nest import Nest
from docc_sdk.transforms import Carry, Skew, UnrollAndJam
from support.shares import examples
from support.steps import Sketch


def test_carry():
    s = Sketch()
    with s.loop("i", 1, s.n) as i:
        s.assign(s.x[i], s.x[i - 1] * s.y[i])
    text = str(s.after(Carry((0,))))
    assert "x_last = x[0]" in text and "x_last = x_before * y[i]" in text and "x[i - 1]" not in text


@pytest.mark.parametrize("other", [lambda i: i - 1, lambda i: i * 0 + 1, lambda i: 2 * i - 2])
def test_carry_is_refused_if_another_write_may_come_between(other):
    s = Sketch()
    with s.loop("i", 1, s.n // 2) as i:
        s.assign(s.x[other(i)], s.y[i])
        s.assign(s.x[i], s.x[i - 1] + 1.0)
    assert "no iteration is sure" in s.refusal(Carry((0,)))


def test_carry_loads_nothing_that_the_loop_might_not_read():
    s = Sketch()
    with s.loop("i", 0, s.n) as i:
        with s.when(i > 0):
            s.assign(s.y[i], s.x[i - 1])
        s.assign(s.x[i], s.y[i] + 1.0)
    assert "no iteration is sure" in s.refusal(Carry((0,)))


def test_rows_that_lean_on_each_other_are_jammed_only_after_a_skew():
    s = Sketch()
    with s.loop("i", 1, s.n) as i, s.loop("j", 1, s.n - 1) as j:
        s.assign(s.a[i, j], s.a[i, j - 1] - s.a[i - 1, j + 1])
    assert "a[i - 1, j + 1]" in s.refusal(UnrollAndJam((0,), 2))
    assert "a_last_2" in str(s.after(Skew((0, 0), 2), UnrollAndJam((0,), 2), Carry((0, 1))))


def test_dependent_rows_keep_the_order_of_their_statements():
    s = Sketch()
    with s.loop("i", 0, s.n - 1) as i, s.loop("j", 0, s.n) as j:
        s.assign(s.b[i, j], s.a[i, j])
        s.assign(s.a[i + 1, j], s.b[i, j] + 1.0)
    assert "i_block" in str(s.after(UnrollAndJam((0,), 2)))


def test_random_recurrences_are_refused_or_keep_their_results():
    carried = 0
    for seed in range(examples(25, 600)):
        rng, s = random.Random(seed), Sketch()
        with s.loop("i", 1, s.n - 1) as i, s.loop("j", 1, rng.choice([s.n - 1, i + 1])) as j:

            def near(rng=rng, s=s, i=i, j=j):
                return rng.choice([s.a, s.a, s.b])[i + rng.randint(-1, 1), j + rng.randint(-1, 1)]

            statements = [(s.a[i, j], s.a[i, j - 1] - near())]
            statements += [(near(), near() + 1.0)] * rng.randint(0, 1)
            for target, value in rng.sample(statements, len(statements)):
                with s.when(j > 1) if rng.random() < 0.2 else nullcontext():
                    s.assign(target, value)
        nest = Nest(s.finish())
        jam = Skew((0, 0), rng.randint(0, 2)), UnrollAndJam((0,), rng.randint(2, 3))
        for step in (*jam, *(Carry((0, number)) for number in range(3))):
            if not step.check(nest):
                s.same((nest := step.apply(nest)).sdfg)
                carried += isinstance(step, Carry)
    assert carried > 10
