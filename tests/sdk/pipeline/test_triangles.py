"""Triangular products, factorizations and recurrences get their schedules, and stay right."""

import numpy as np
import pytest

from support.oracle import check, compare

pytestmark = pytest.mark.usefixtures("small_machine")


def lower_product(a, b):
    n = len(a)
    for i in range(n):
        for j in range(i + 1):
            for k in range(n):
                a[i, j] += b[i, k] * b[j, k]


def factor(a, b):
    n = len(a)
    for i in range(n):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] *= b[j, j]
        for k in range(i):
            a[i, i] -= a[i, k] * a[i, k]


def backward(a, b):
    for j in range(len(a)):
        for k in range(j):
            a[0, j] -= b[k, j] * a[0, k]
        a[0, j] *= 3


def shortest(a, b):
    n = len(a)
    for k in range(n):
        for i in range(n):
            for j in range(n):
                a[i, j] = min(a[i, j], a[i, k] + a[k, j])


def relax(a, b):
    n = len(a)
    for i in range(1, n - 1):
        for j in range(1, n - 1):
            a[i, j] = (a[i, j - 1] + a[i - 1, j + 1] + a[i + 1, j] + b[i, j]) / 3


@pytest.mark.parametrize(
    ("program", "dtype", "step"),
    [
        (lower_product, np.int64, "pack"),
        (factor, np.int64, "block_triangular"),
        (backward, np.int64, "push_updates"),
        (shortest, np.int32, "isolate"),
        (relax, np.float64, "skew"),
    ],
    ids=lambda each: getattr(each, "__name__", None),
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_the_schedule_keeps_the_result(program, dtype, step):
    def arguments(n):
        return tuple(np.random.default_rng(n).integers(0, 9, (2, n, n)).astype(dtype))

    compiled = check(program, *arguments(71))
    for n in (0, 1, 17):
        compare(program, compiled, arguments(n))
    steps = compiled.compile(*arguments(71)).report.recipe.steps
    assert step in {each.transformation for each in steps}
