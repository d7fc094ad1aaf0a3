"""Compiled functions behave like CPython with NumPy, with and without optimization."""

import pytest

from support.numpy_semantics import CASES
from support.oracle import check_case
from support.shares import in_turn


@pytest.mark.parametrize(("name", "target"), in_turn(CASES, ["openmp", "none", "host"]))
def test_case(name, target):
    check_case(*CASES[name], target=target)
