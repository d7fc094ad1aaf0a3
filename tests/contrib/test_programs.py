"""Programs in the styles of many sciences give NumPy's answer when compiled unchanged."""

import runpy
from pathlib import Path

import pytest

from support.oracle import check
from support.shares import share

PROGRAMS = sorted((Path(__file__).parents[2] / "contrib" / "programs").glob("*.py"))


def test_programs_are_found():
    assert len(PROGRAMS) >= 20


@pytest.mark.parametrize("path", share(PROGRAMS, 4), ids=lambda path: path.stem)
def test_program(path):
    names = runpy.run_path(str(path))
    fn, args = names[path.stem], names[f"{path.stem}_inputs"](small=True)
    check(fn, *args)
