"""contrib/docc-scratchpad: a whole back end, as a third party would write it."""

import ast
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import docc
from docc_scratchpad.target import Scratchpad
from docc_sdk.offload import HostEmitter, OffloadTarget, counting, to_device
from docc_sdk.offload.nodes import is_transfer
from docc_sdk.testing import CASES, conformance
from support.shares import share

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "contrib" / "docc-scratchpad"
SOURCES = sorted(path for path in PACKAGE.glob("*/*") if path.suffix in (".py", ".c"))
PAGE = (ROOT / "docs" / "writing-a-backend.md").read_text(encoding="utf-8")

# Each case costs a build, so all of them run only on request.
test_conformance = conformance("scratchpad", complete=True, cases=share(CASES, 7))


class WithGroups(Scratchpad):
    """The page says that the maps of a group may run in order."""

    DOCC_API = 1
    name, block = "grouped", "grouped.block"

    @docc.hookimpl
    def docc_targets(self):
        return [self]


test_groups = conformance(
    "grouped",
    complete=True,
    cases=[case for case in CASES if case.feature in ("row-sums", "three-loop-product")],
    compiler=docc.Compiler({"grouped": WithGroups()}),
)


def test_it_has_under_300_lines():
    files = [*SOURCES, PACKAGE / "pyproject.toml"]
    assert sum(len(path.read_text().splitlines()) for path in files) < 300


def test_it_uses_only_public_names():
    for path in (path for path in SOURCES if path.suffix == ".py"):
        for node in ast.walk(ast.parse(path.read_text())):
            assert not isinstance(node, ast.Import), path
            if isinstance(node, ast.Attribute):
                assert not node.attr.startswith("_"), path
            if isinstance(node, ast.ImportFrom) and node.module.startswith("docc"):
                assert node.module.partition(".")[0] in ("docc", "docc_sdk", "docc_scratchpad")
                public = importlib.import_module(node.module).__all__
                assert {alias.name for alias in node.names} <= set(public), path


def test_the_page_shows_the_files_as_they_are():
    """A block that is marked with the name of a file is the next part of that file."""
    shown = {}
    for name, text in re.findall(r"^```\w+ (\S+\.\w+)\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE):
        shown.setdefault(PACKAGE / name, []).extend(filter(None, text.splitlines()))
    code = (path for path in SOURCES if path.name != "__init__.py")
    assert shown.keys() == {*code, PACKAGE / "pyproject.toml"}
    for path, lines in shown.items():
        assert lines == list(filter(None, path.read_text().splitlines())), path


def test_the_page_names_all_that_a_target_can_override():
    names = {*vars(OffloadTarget), *OffloadTarget.__annotations__}
    public = {name for name in names if not name.startswith("_")}
    assert public <= set(re.findall(r"^\| `(\w+)", PAGE, re.MULTILINE))


def add_one():
    b = docc.SDFGBuilder("add_one")
    a = b.argument("a", docc.DType.FLOAT64, [n := b.symbol("n")])
    out = b.argument("out", docc.DType.FLOAT64, [n])
    with b.loop("i", 0, n) as i:
        b.assign(out[i], a[i] + 1.0)
    return b.finish()


@pytest.mark.parametrize("size", [0, 1, 3, 4, 5, 1001])
def test_the_cores_run_each_iteration_once(size):
    @docc.native(target="scratchpad")
    def count(a):
        for i in range(2, len(a)):
            a[i] += 1

    count(a := np.zeros(size))
    assert a.tolist() == [i >= 2 for i in range(size)]


def test_a_missing_upload_shows(monkeypatch):
    library = HostEmitter.library

    def forget_uploads(host, node):
        library(host, node)
        if is_transfer(node):
            lines = host.function.lines
            lines[-1] = re.sub(r"(docc_to_device\(.*), 1, (\d\))", r"\1, 0, \2", lines[-1])

    monkeypatch.setattr(HostEmitter, "library", forget_uploads)
    with counting() as counts:
        docc.compile(add_one(), "scratchpad")(np.zeros(9), out := np.zeros(9))
    assert (counts.uploads, counts.launches) == (0, 1)
    assert np.isnan(out).all()


def test_a_full_device_is_a_memory_error():
    kernel = docc.compile(add_one(), "scratchpad")
    with pytest.raises(MemoryError, match="the scratchpad has no room"):
        kernel(np.empty(2**27 + 1), np.empty(2**27 + 1))
    kernel(np.zeros(2), out := np.zeros(2))
    assert out.tolist() == [1, 1]


def test_memory_is_shared_between_libraries():
    a, out = (to_device(np.ones(5), "scratchpad") for _ in range(2))
    docc.compile(add_one(), "scratchpad")(a, out)
    assert out.numpy().tolist() == [2] * 5
