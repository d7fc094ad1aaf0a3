"""Seeded random programs give NumPy's answer. tests/sweeps/random_programs.py runs many more."""

import pytest

from support.programs import EAGER_THREADS, check_file, generate, target_for
from support.shares import IS_ALL


@pytest.mark.parametrize("seed", range(200), ids=lambda seed: f"{seed}-{target_for(seed)}")
def test_random_program(seed, tmp_path, monkeypatch):
    # The lower levels build faster, and all of docc's own transformations still run.
    level = "" if IS_ALL else ("", " -O1", " -O0", " -O0", " -O0")[seed % 5]
    monkeypatch.setenv("DOCC_CFLAGS", EAGER_THREADS + level)
    source = generate(seed).source()
    print(source)  # shown on failure
    path = tmp_path / f"program_{seed}.py"
    path.write_text(source)
    check_file(path, target_for(seed))
