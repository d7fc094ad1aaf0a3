"""Many processes compile into one cache, and some are killed on the way."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import docc
from docc_sdk.native.cache import Cache
from support import crowd
from support.shares import IS_ALL, examples


def run_crowd(seed):
    done = subprocess.run(
        [sys.executable, crowd.__file__, str(seed)], capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stderr) == (0, "")
    *answers, last = done.stdout.splitlines()
    codes = list(map(int, last.split()[1:]))
    assert len(codes) == 16 and not any(codes[::2]) and set(codes) == {0, -signal.SIGKILL}
    for number, code in enumerate(codes):
        assert code or answers.count(f"right {number}") == 2


@pytest.mark.parametrize("seed", range(examples(1, 5)))
def test_all_get_right_answers_or_none_and_the_cache_stays_usable(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path))
    run_crowd(seed)
    for function in crowd.scaled, crowd.total:
        native = docc.native(function, "none")
        assert np.array_equal(native(np.arange(9.0), 3), function(np.arange(9.0), 3))
    assert len(list(tmp_path.glob("*.docc-entry/kernel.so"))) == 3
    for folder in (left := list(tmp_path.glob("*.docc-scratch"))):
        os.utime(folder, (0, 0))
    Cache().prune()
    assert left and not any(folder.exists() for folder in left)


def test_an_entry_that_is_removed_before_it_is_loaded_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path))
    store, removed = Cache.store, []

    def store_and_lose(cache, key, fill, **options):
        folder = store(cache, key, fill, **options)
        if not removed and (folder / "kernel.so").exists():
            removed.append(cache.clear())
        return folder

    monkeypatch.setattr(Cache, "store", store_and_lose)
    assert docc.native(crowd.total, "none")(np.arange(4.0), 2) == 12 and removed


@pytest.mark.skipif(not IS_ALL, reason="needs DOCC_TEST_ALL")
@pytest.mark.parametrize("seed", range(3))
def test_a_cache_that_is_too_small_for_them_costs_only_time(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("DOCC_CACHE_SIZE", "1K")
    run_crowd(seed)
