"""The default scheduler's large-scale recipes, run at sizes that fill several tiles."""

import numpy as np
import pytest

import docc
from support.oracle import check, compare

pytestmark = pytest.mark.usefixtures("small_machine")


def values(*shape, dtype=np.float64):
    return (np.random.default_rng(0).random(shape) * 9).astype(dtype)


def steps(compiled, *args):
    return {step.transformation for step in compiled.compile(*args).report.recipe.steps}


def chains(a, b, c, x, y):
    return a @ b @ c, a @ (b @ c), a @ b @ c @ x, y @ (a @ b), (a @ b).T @ y


def test_chains_of_products_in_either_order():
    def arguments(m, k, n, p):
        return values(m, k), values(k, n), values(n, p), values(p), values(m)

    compiled = check(chains, *arguments(30, 5, 40, 6))
    for sizes in ((5, 30, 6, 40), (7, 0, 6, 5), (7, 5, 0, 6)):
        compare(chains, compiled, arguments(*sizes))
    assert "reassociate" in steps(compiled, *arguments(30, 5, 40, 6))
    assert str(compiled.compile(*arguments(30, 5, 40, 6)).report.sdfg).count("matmul") == 8


def product_kji(a, b, c):
    for k in range(a.shape[1]):
        for j in range(b.shape[1]):
            for i in range(a.shape[0]):
                c[i, j] += a[i, k] * b[k, j]


def product_with_epilogue(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = c[i, j]
            for k in range(a.shape[1]):
                total -= a[i, k] * b[k, j]
            c[i, j] = max(total, -700)


def product_added(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = 2 * c[i, j] + total


@pytest.mark.parametrize(
    ("program", "dtype"),
    [(product_kji, np.int32), (product_with_epilogue, np.float64), (product_added, np.float32)],
)
def test_a_product_in_loops_is_generated(program, dtype):
    def arguments(m, k, n):
        return values(m, k, dtype=dtype), values(k, n, dtype=dtype), values(m, n, dtype=dtype)

    compiled = check(program, *arguments(47, 37, 41))
    for sizes in ((5, 16, 16), (6, 0, 7), (7, 5, 6)):
        compare(program, compiled, arguments(*sizes))
    assert {"pack", "unroll_and_jam"} <= steps(compiled, *arguments(47, 37, 41))
    assert "blas" not in compiled.compile(*arguments(47, 37, 41)).source


def two_sweeps(a, b, count):
    for _ in range(count):
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a[1:-1, 1:-1] = 0.5 * (b[2:, 1:-1] - b[:-2, 1:-1]) + a[1:-1, 1:-1]


def test_a_large_stencil_is_tiled_over_time():
    compiled = check(two_sweeps, values(101, 13), values(101, 13), 29)
    for rows, count in ((40, 16), (200, 17), (9, 30)):
        compare(two_sweeps, compiled, (values(rows, 11), values(rows, 11), count))
    assert {"when_large", "wavefront"} <= steps(compiled, values(9, 9), values(9, 9), 3)


def leaning_recurrence(a):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = (a[i - 1, j + 1] + a[i, j - 1] + a[i, j]) % 1009


def test_a_recurrence_runs_as_a_wavefront():
    table = values(70, 300, dtype=np.int64)
    assert "wavefront" in steps(check(leaning_recurrence, table), table)


def relaxation(a):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            mean = (a[i - 1, j + 1] + a[i, j - 1] + a[i + 1, j] + a[i, j + 1]) / 4
            a[i, j] += 1.5 * (mean - a[i, j])


def alignment(a):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] = min(a[i - 1, j] + 1, a[i, j - 1] + 1, a[i - 1, j - 1] + a[i, j])
            if a[i, j] > 40:
                a[i, j] = 0


@pytest.mark.parametrize("function, dtype", [(relaxation, np.float64), (alignment, np.int32)])
def test_the_rows_of_a_recurrence_run_side_by_side(function, dtype):
    table = values(110, 300, dtype=dtype)
    compiled = check(function, table)
    assert {"wavefront", "unroll_and_jam", "carry"} <= steps(compiled, table)
    for shape in ((7, 5), (20, 9), (9, 14), (5, 131), (0, 7), (37, 0)):
        compare(function, compiled, [values(*shape, dtype=dtype)])


def forward_substitution(a, b):
    for i in range(len(b)):
        for j in range(b.shape[1]):
            for k in range(i):
                b[i, j] -= a[i, k] * b[k, j]
            b[i, j] /= a[i, i]


def test_a_solve_with_many_right_sides_is_mostly_a_packed_product():
    def arguments(n, m):
        return values(n, n) / (9 * n + 1) + np.eye(n), values(n, m) + 20

    compiled = check(forward_substitution, *arguments(150, 37))
    assert "pack" in steps(compiled, *arguments(150, 37))
    for sizes in ((128, 5), (65, 33), (3, 40), (0, 2)):
        compare(forward_substitution, compiled, arguments(*sizes))


def far_reads(a, b, c):
    b += a.T
    for j in range(c.shape[1]):
        for i in range(1, c.shape[0]):
            c[i, j] += 0.5 * c[i - 1, j]
        for i in range(c.shape[0] - 2, -1, -1):
            c[i, j] -= 0.25 * c[i + 1, j]


def test_rows_share_the_cache_lines_of_a_column():
    arguments = values(45, 70), values(70, 45), values(33, 70)
    recipe = check(far_reads, *arguments).compile(*arguments).report.recipe
    assert [step.transformation for step in recipe.steps].count("unroll_and_jam") == 2


def fused_chain(a, b):
    c = np.exp(a - a.max(axis=1, keepdims=True))
    d = c * b + 1
    return (d * d / d.sum(axis=1, keepdims=True)).sum(axis=1)


def test_a_fused_chain_allocates_no_matrix():
    args = values(9, 33), values(9, 33)
    sdfg = check(fused_chain, *args).compile(*args).report.sdfg
    made = [each for each in sdfg.containers.values() if each.name not in sdfg.arguments]
    assert max(len(each.shape) for each in made) == 1


def grid(low, high, n):
    return np.linspace(low, high, n), np.arange(low, high, 0.0137)


def test_grid_points_are_rounded_as_in_numpy():
    for ours, theirs in zip(docc.native(grid)(-1.3, 2.7, 1000), grid(-1.3, 2.7, 1000)):
        assert np.array_equal(ours, theirs)
