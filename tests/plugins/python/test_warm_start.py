"""What a second process takes from the cache, and what it must not."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest

HEAVY = ("attr", "cattrs", "pluggy", "islpy", "jinja2", "docc.ir", "importlib.metadata")

MAIN = """
import sys
import numpy as np
import docc
from helpers import bump

def other():
    return 0

SCALE = 2.0

@docc.native
def step(a, i):
    return bump(a, i) * SCALE
"""
REPORT = f"""
value = step(np.arange(4.0), 1)
print(value, "cold" if set({HEAVY}) & set(sys.modules) else "warm")
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.settings = {"DOCC_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        self.main = MAIN
        self.helpers = "def bump(a, i):\n    return a[i] + 1\n"

    def start(self, tail=REPORT):
        files = {"main.py": self.main + textwrap.dedent(tail), "helpers.py": self.helpers}
        for name, text in files.items():
            file = self.folder / name
            if not file.exists() or file.read_text() != text:
                file.write_text(text)
        return subprocess.Popen(
            [sys.executable, self.folder / "main.py"],
            env={**os.environ, **self.settings},
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, tail=REPORT):
        process = self.start(tail)
        output, _ = process.communicate()
        assert process.returncode == 0
        return output.strip()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first"))
    assert project.run() == "4.0 cold"
    return project.folder / "cache"


@pytest.fixture
def project(tmp_path, first_run):
    """The same program in another folder, with the cache that its first run left."""
    shutil.copytree(first_run, tmp_path / "cache")
    return Project(tmp_path)


def test_a_second_process_imports_no_optimizer(project):
    assert project.run() == "4.0 warm"


def test_the_sdfg_and_the_report_are_there_after_a_warm_start(project):
    tail = """
        compiled = step.compile(np.arange(4.0), 1)
        print(bool(compiled.source), "docc.ir" in sys.modules)
        print(docc.compile(step.last_sdfg, "none")(np.ones(2), 0), bool(compiled.report.timings))
    """
    assert project.run(tail).split() == ["True", "False", "4.0", "True"]


def test_moved_functions_compile_nothing_and_errors_follow_them(project):
    project.main = MAIN.replace("return 0", "x = 5\n    return x")
    project.helpers = "import math\n\n\n" + project.helpers
    tail = """
try:
    step(np.arange(4.0), 9)
except IndexError as error:
    print(error, *getattr(error, "__notes__", ()))
"""
    output = project.run(REPORT + tail)
    assert output.startswith("4.0 warm") and f"{project.folder / 'helpers.py'}:5" in output


def test_an_edited_helper_in_another_file(project):
    project.helpers = project.helpers.replace("+ 1", "+ 2")
    assert project.run() == "6.0 cold"


def test_a_changed_global_and_the_way_back(project):
    project.main = MAIN.replace("2.0", "3.0")
    assert [project.run(), project.run()] == ["6.0 cold", "6.0 warm"]
    project.main = MAIN
    assert project.run() == "4.0 warm"


def test_other_options(project):
    project.main = MAIN.replace("@docc.native", "@docc.native(strict=True)")
    assert project.run() == "4.0 cold"


def test_a_compiler_that_is_replaced_in_place(project):
    wrapper = project.folder / "my-cc"
    project.settings["CC"] = str(wrapper)
    for version in ("old", "newer"):
        wrapper.write_text(f'#!/bin/sh\n# {version}\nexec cc "$@"\n')
        wrapper.chmod(0o700)
        assert [project.run(), project.run()] == ["4.0 cold", "4.0 warm"]


def test_an_edited_plugin(project):
    info = project.folder / "extra-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[docc]\nextra = extra_plugin\n")
    for text in ("DOCC_API = 1\n", "DOCC_API = 1  # Edited.\n"):
        (project.folder / "extra_plugin.py").write_text(text)
        assert [project.run(), project.run()] == ["4.0 cold", "4.0 warm"]


@pytest.mark.parametrize(
    "pattern, mark",
    [("*.so", b""), ("record", b"loader"), ("record", b"SDFG")],
    ids=["library", "variants", "sdfg"],
)
def test_a_damaged_cache_is_rebuilt(project, pattern, mark):
    files = [f for f in (project.folder / "cache").rglob(pattern) if mark in f.read_bytes()]
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert [project.run(), project.run()] == ["4.0 cold", "4.0 warm"]


def test_processes_that_start_together(tmp_path):
    project = Project(tmp_path)
    for process in [project.start() for _ in range(3)]:
        assert process.communicate()[0].startswith("4.0 ")
    assert project.run() == "4.0 warm"


def test_ctrl_c_stops_a_long_kernel(project):
    process = project.start("""
        import threading

        @docc.native
        def spin(state):
            x = 0.5
            while x < 2.0:
                x = 3.7 * x * (1.0 - x)
                state[0] = x
            return x

        state = np.zeros(1)
        spin.compile(state)
        threading.Timer(0.3, lambda: print("running", flush=True)).start()
        try:
            spin(state)
        except KeyboardInterrupt:
            print("stopped", step(np.arange(4.0), 1))
    """)
    try:
        assert process.stdout.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "stopped 4.0\n"
    finally:
        process.kill()
