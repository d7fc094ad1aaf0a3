"""How much memory a call takes at its peak."""

import numpy as np
import pytest

import docc
from docc_cli.benchmark.memory import MemoryWatch
from support.oracle import check


def peak_in_results(function, *arguments):
    compiled = docc.native(function)
    compiled(*arguments)
    watch = MemoryWatch()
    result = compiled(*arguments)
    peak = watch.peak()
    np.testing.assert_allclose(result, function(*arguments))
    return peak / result.nbytes


def test_a_fused_chain_allocates_only_its_result():
    def chain(x, y):
        distance = np.sqrt(x * x + y * y)
        return np.where(distance > 1, np.exp(-distance), x / (1 + distance))

    assert 0.8 < peak_in_results(chain, *np.random.default_rng(0).random((2, 5_000_000))) < 1.2


def test_an_array_is_freed_inside_the_branch_that_uses_it_last():
    def chain(a, b, c, d):
        return a @ b @ c @ d

    generator = np.random.default_rng(0)
    shapes = [(300_000, 16), (16, 16), (16, 7), (7, 16)]
    assert peak_in_results(chain, *map(generator.random, shapes)) < 1.8


def test_an_array_that_a_loop_replaces_is_freed_before_the_next_one_is_made():
    def sieve(x, steps):
        a, b, c, d = x + 1, x + 2, x + 3, x + 4
        for step in range(steps):
            kept = a > 1.01 + 0.01 * step
            a, b, c, d = a[kept], b[kept], c[kept], d[kept]
        a += b * c * d
        return a

    assert peak_in_results(sieve, np.random.default_rng(0).random(5_000_000), 3) < 6


@pytest.mark.parametrize("stop", [0, 2, 9])
def test_an_array_outlives_a_jump_past_its_replacement(stop):
    def rounds(x, stop):
        a, b = x + 1, x + 2
        for step in range(5):
            new = a[::-1] * 2
            filler = np.sort(b) + step  # This would take the buffer of an array that was freed.
            if step == stop:
                break
            if step == 1:
                b = filler
                continue
            a, b = new, filler + new
        return a, b

    check(rounds, np.arange(5000.0), stop)


def test_large_zeros_take_memory_only_where_they_are_written():
    def marks(n):
        found = np.zeros(n)
        found[n // 2] = 1
        return found

    assert peak_in_results(marks, 10_000_000) < 0.2


@pytest.mark.parametrize("least", [1, 10**9])
def test_an_array_is_cleared_whoever_does_it(least, monkeypatch):
    def arrays(x):
        total = np.sort(x).sum()  # This leaves a used buffer of the same size.
        zeros, negative = np.zeros(len(x)), np.full(len(x), -0.0)
        used = np.empty(len(x))
        used[::-1][3] = total
        kept = used[-4]
        used[:] = 0
        return zeros, np.signbit(negative), used, kept, np.zeros((3, len(x)), complex)

    monkeypatch.setenv("DOCC_CFLAGS", f"-DDOCC_CLEARED_BYTES={least}")
    check(arrays, np.arange(1.0, 5001.0))
