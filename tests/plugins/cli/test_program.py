"""The program as a whole, and the commands that look at the installation."""

import json
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest

import docc
from docc_sdk.native.cache import Cache

COMMANDS = [
    "bench",
    "cache",
    "compile",
    "demo",
    "doctor",
    "explain",
    "heat-map",
    "new-plugin",
    "plugins",
    "run",
    "tune",
    "view",
]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(cli, name):
    assert name in cli("--help").stdout
    assert f"docc {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_a_plugin_adds_a_command(cli):
    @click.command("count")
    @click.pass_obj
    def count(compiler):
        click.echo(len(compiler.plugins))

    class Plugin:
        DOCC_API = 1

        @docc.hookimpl
        def docc_commands(self):
            return [count]

    compiler = docc.Compiler({"extra": Plugin()})
    assert cli("count", compiler=compiler).stdout == f"{len(compiler.plugins)}\n"


def test_plugins_lists_what_each_provides(cli):
    records = {record["name"]: record for record in json.loads(cli("plugins", "--json").stdout)}
    assert records["cli"]["provides"]["commands"] == COMMANDS
    assert records["python"]["provides"]["front ends"] == ["python"]
    assert "openmp" in records["openmp"]["provides"]["targets"]
    assert "docc-host 0.1.0" in cli("plugins").stdout


def test_an_outdated_plugin_is_named(cli):
    with pytest.warns(UserWarning, match="old"):
        compiler = docc.Compiler({"old": SimpleNamespace(DOCC_API=0)})
    assert "not used: it sets DOCC_API = 0" in cli("plugins", compiler=compiler).stdout
    assert "PROBLEM  plugin old" in cli("doctor", compiler=compiler, status=1).stdout


def test_doctor_runs_a_kernel(cli):
    assert "gave the right answer" in cli("doctor").stdout


def test_doctor_names_a_missing_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    command = [sys.executable, "-m", "docc_cli", "doctor"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "no-such-compiler" in done.stdout
    assert "Traceback" not in done.stderr


def test_cache_is_shown_pruned_and_cleared(cli, write, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path / "cache"))
    for key in "abc":
        Cache().store(key, lambda folder: (folder / "data").write_bytes(bytes(10_000)))
    bystander = write("cache/notes.txt", "mine")
    assert "entries: 3" in cli("cache").stdout
    monkeypatch.setenv("DOCC_CACHE_SIZE", "25K")
    assert "removed 1 entry" in cli("cache", "prune").stdout
    assert "removed 2 entries" in cli("cache", "clear").stdout
    assert "entries: 0" in cli("cache", "info").stdout
    assert bystander.read_text() == "mine"
    monkeypatch.setenv("DOCC_CACHE_SIZE", "lots")
    assert "not a size" in cli("cache", status=1).stderr


def test_demo_checks_every_kernel(cli):
    assert cli("demo", "--small").stdout.count("matches NumPy") == 4
