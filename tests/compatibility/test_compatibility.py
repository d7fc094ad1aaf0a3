"""The public interface is the one in api.txt, and what earlier versions have stored still loads."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import docc
from compatibility import surface
from compatibility.definitions import describe
from docc_cli.benchmark.heat_map import draw
from docc_tune.store import database

SAMPLES = Path(__file__).with_name("samples")
REWRITE = "`tox -e api` rewrites the list"


@pytest.fixture(scope="module")
def listed():
    return set(surface.LIST.read_text("utf-8").splitlines())


@pytest.fixture(scope="module")
def current():
    return set(surface.lines())


def test_nothing_public_is_removed_or_changed(listed, current):
    if lost := sorted(listed - current):
        pytest.fail("\n".join([f"Users may rely on these. If they must go, {REWRITE}:", *lost]))


def test_all_that_is_public_is_listed(listed, current):
    if new := sorted(current - listed):
        pytest.fail("\n".join([f"If these are meant to be public, {REWRITE}:", *new]))


def test_the_page_names_the_public_modules():
    page = (surface.ROOT / "docs" / "compatibility.md").read_text("utf-8")
    table = page[page.index("| for | modules |") : page.index("A public class")]
    assert sorted(re.findall("`(.*?)`", table)) == surface.MODULES


def test_each_kind_of_change_shows_in_the_lines(tmp_path, monkeypatch):
    source = """
from attrs import frozen

class _Base:
    def run(self, count=1): ...

@frozen
class Job(_Base):
    name: str
    size: int = 8
    def _help(self): ...

def start(job, *, wait=False) -> int: ...
"""
    changes = {
        "": "",
        "_help(self)": "_aid(self, more)",
        "count=1": "count=2",
        "def run": "def walk",
        "size: int = 8": "size: int = 9",
        "name: str\n    size: int = 8": "size: int\n    name: str",
        "*, wait": "wait",
        "-> int": "-> str",
        "def _help": "def help",
    }
    monkeypatch.syspath_prepend(tmp_path)
    for number, (old, new) in enumerate(changes.items()):
        (tmp_path / f"docc_change{number}.py").write_text(source.replace(old, new))
    modules = [__import__(f"docc_change{number}") for number in range(len(changes))]
    first, private, *others = ({*describe({"Job": m.Job, "start": m.start})} for m in modules)
    assert {"Job(name, size=...)", "Job.run(count=1)", "start(job, *, wait=False) -> int"} < first
    assert first == private and first not in others


def declared(file):
    """The format and the version that a sample says it has."""
    if file.suffix == ".sqlite":
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
            return "the store", connection.execute("PRAGMA user_version").fetchone()[0]
    if file.suffix == ".npz":
        with np.load(file) as arrays:
            data = arrays["heading"].tobytes()
    else:
        data = file.read_bytes()
    found = re.search(rb'"format": ?"([^"]+)",\s*"version": ?(\d+)', data)
    return found and (found[1].decode(), int(found[2]))


def test_each_version_of_each_format_has_a_sample():
    formats = {**surface.formats(), "the store": database.VERSION}
    wanted = {(name, n + 1) for name, newest in formats.items() for n in range(newest)}
    assert ("docc-sdfg", 2) in wanted
    assert wanted <= set(map(declared, surface.samples()))


def test_an_sdfg_with_its_weights_in_a_file_runs():
    kernel = docc.compile(docc.load(SAMPLES / "sdfg-v2-with-weights.json"), "none")
    assert np.array_equal(kernel(np.full(1100, 2, np.float32)), 2 * np.arange(1100))


def test_a_saved_benchmark_is_drawn():
    picture = draw(json.loads((SAMPLES / "bench.json").read_bytes()))
    assert all(f">{text}<" in picture for text in ("blur", "8.00x", "0.50x", "wrong answer"))
