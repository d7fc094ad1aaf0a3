"""Threaded kernels that are built without -fopenmp, inside a C program."""

import os
import subprocess
from pathlib import Path

import pytest

from docc import DType, SDFGBuilder
from support.backend import CLANG, THREADS, build, mapped


def source(name):
    b = SDFGBuilder(name)
    n = b.symbol("n")
    a = b.argument("a", DType.INT64, [n])
    with mapped(b, "i", 0, n, THREADS) as i:
        b.assign(a[i], a[i] + 1)
    return build(b).source


@pytest.fixture(scope="module", params=["gcc", "clang"])
def play(request, tmp_path_factory):
    """Run a scene of scenes.c, and give the threads that it had after its first kernels."""
    cc = "gcc" if request.param == "gcc" else CLANG or pytest.skip("no clang")
    folder = tmp_path_factory.mktemp("pthreads")
    for name in ("first", "second"):
        (folder / f"{name}.c").write_text(source(name))
    library = ["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "first.c", "second.c", "-o", "k.so"]
    program = [Path(__file__).with_name("scenes.c"), "-rdynamic", "-o", "scenes", "-ldl"]
    for words in (library, program):
        subprocess.run([cc, *words, "-pthread"], cwd=folder, check=True)

    def play(scene, threads="3"):
        environment = {**os.environ, "OMP_NUM_THREADS": threads}
        command = [folder / "scenes", folder / "k.so", scene]
        return int(subprocess.check_output(command, env=environment, timeout=60))

    return play


@pytest.mark.parametrize(
    "scene", ["callers", "signal", "fork", "dlclose", "rest", "atexit", "pthread_exit"]
)
def test_the_files_of_a_library_share_a_team_that_does_not_disturb_the_program(play, scene):
    assert play(scene) == 3


def test_the_size_of_the_team(play):
    assert play("plain", "1") == 1
    assert play("plain", "4,2") == 4
    assert play("plain", "nonsense") == min(len(os.sched_getaffinity(0)), 256)
    assert play("pinned", "") == 1


def test_kernels_run_alone_in_a_parallel_region_of_the_program(play):
    assert play("region") == 1
