"""The targets for this CPU pass the conformance kit, and refuse nothing."""

import os

import pytest

from docc_sdk.testing import CASES, conformance
from support.highway import needs_highway
from support.programs import EAGER_THREADS
from support.shares import share


@pytest.fixture(autouse=True)
def threads_for_any_work(target, monkeypatch):
    """Most cases are too small for threads to pay."""
    if target == "openmp":
        monkeypatch.setenv("DOCC_CFLAGS", f"{os.environ.get('DOCC_CFLAGS', '')} {EAGER_THREADS}")


test_none = conformance("none", complete=True, cases=share(CASES, 3))
test_openmp = conformance("openmp", complete=True, cases=share(CASES, 3, 1))
test_host = conformance("host", complete=True, cases=share(CASES, 12, 1))
test_auto = conformance("auto", complete=True, cases=share(CASES, 12, 6))
test_highway = needs_highway(conformance("highway", complete=True, cases=share(CASES, 40, 1)))
