"""Calls leave no memory behind, whether they return or raise. tests/sweeps/leaks.py makes more."""

import ctypes

import numpy as np
import pytest

import docc
from support.leaks import CASES, measure
from support.shares import in_turn


@pytest.mark.parametrize(("function", "target"), in_turn(CASES, ["none", "openmp"]))
def test_calls_leak_nothing(function, target):
    growth = measure(docc.native(function, target=target), CASES[function](), 3000)
    assert not growth.leaks, growth


def test_the_measure_notices_leaks():
    calls, kept, libc = [((np.zeros(3),), None)], [], ctypes.CDLL(None)
    assert not measure(lambda a: a + 1, calls, 3000).leaks
    assert measure(lambda a: libc.malloc(1), calls, 3000).leaks
    assert measure(lambda a: kept.append(object()), calls, 3000).python_blocks >= 3000
    assert measure(kept.append, calls, 3000).references == 3000
