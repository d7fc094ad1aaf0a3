"""The kit as a vendor meets it: pytest in another process, and another folder."""

import re
import subprocess
import sys

import pytest

NO_SLOW_PLUGINS = ["-p", "no:hypothesispytest", "-p", "no:schemathesis", "-p", "no:anyio"]
VENDOR = """
from types import SimpleNamespace

import docc
from docc.errors import InvalidSDFGError, ToolchainError
from docc.extensions import Target
from docc_sdk.testing import CASES, conformance, interpret


class Toy(Target):
    def __init__(self, name, error=None, refuses="gather"):
        self.name, self.error, self.refuses = name, error, refuses

    def passes(self, session):
        return []

    def emit(self, sdfg, session):
        if self.error and self.refuses in sdfg.name:
            raise self.error("not on this machine")
        return {}

    def build(self, sdfg, files, session):
        def kernel(*arguments):
            interpret(sdfg, *arguments)
            if self.name == "wrong":
                arguments[-1][-1:] += 1

        return kernel


TOYS = [
    Toy("wrong"),
    Toy("modest", docc.CompileError),
    Toy("strict", docc.CompileError),
    Toy("idle", docc.CompileError, "elementwise"),
    Toy("broken", ToolchainError),
    Toy("invalid", InvalidSDFGError),
]
plugin = SimpleNamespace(DOCC_API=1, docc_targets=docc.hookimpl(lambda: TOYS))
options = {
    "compiler": docc.Compiler({"toys": plugin}),
    "cases": [case for case in CASES if case.feature in ("elementwise", "gather")],
}
test_conformance = conformance("wrong", "modest", "idle", "broken", "invalid", "absent", **options)
test_complete = conformance("strict", complete=True, **options)
"""


def run(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-rs", *NO_SLOW_PLUGINS, *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)


def table(done):
    """The cells, by line."""
    text = re.search(r"= docc conformance =+\n(.*? supported .*?)\n", done.stdout, re.DOTALL)
    assert text, done.stdout + done.stderr
    return [re.split(r" {2,}", line.strip()) for line in text[1].splitlines()]


def test_wrong_answers_fail_and_refusals_are_unsupported(tmp_path):
    (tmp_path / "test_vendor.py").write_text(VENDOR)
    done = run(tmp_path, "-n", "1")
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert table(done) == [
        "level feature absent broken idle invalid modest strict wrong".split(),
        "basic elementwise FAILED yes FAILED yes yes yes FAILED".split(),
        "indexing gather FAILED FAILED yes FAILED unsupported FAILED FAILED".split(),
        ["supported", "0 of 2", *["1 of 2"] * 5, "0 of 2"],
    ]
    assert "wrong is wrong on gather, in call 2 of 5" in done.stdout
    assert "argument `z` differs in 1 of 64 elements: [63]" in done.stdout
    assert "modest does not support gather: not on this machine" in done.stdout


def test_the_option_collects_the_kit_in_an_empty_folder(tmp_path):
    done = run(
        tmp_path, "--docc-target", "none", "--docc-target", "host", "-k", "elementwise", "-n", "1"
    )
    assert done.returncode == 0
    assert table(done)[:2] == [
        ["level", "feature", "host", "none"],
        ["basic", "elementwise", "yes", "yes"],
    ]


def test_the_option_collects_the_kit_beside_other_tests(tmp_path):
    (tmp_path / "test_other.py").write_text("def test_other(): pass")
    done = run(tmp_path, "--docc-target", "none", "-k", "other or elementwise")
    assert "2 passed" in done.stdout
    assert table(done)[-1] == ["supported", "1 of 1"]


def test_an_unknown_target_is_an_error(tmp_path):
    done = run(tmp_path, "--docc-target", "absent")
    assert done.returncode != 0
    assert "no installed plugin provides the target 'absent'" in done.stdout


def test_unasked_the_plugin_imports_and_prints_nothing(tmp_path):
    test = "import sys\ndef test(): assert not {'docc', 'islpy'} & set(sys.modules)"
    (tmp_path / "test_other.py").write_text(test)
    done = run(tmp_path)
    assert done.returncode == 0
    assert "conformance" not in done.stdout
