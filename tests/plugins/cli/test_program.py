"""The program as a whole, and the commands that look at the installation."""

import io
import json
import re
import shlex
import subprocess
import sys
import threading
from contextlib import redirect_stderr
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

import docc
from docc_cli import progress
from docc_cli.main import command_line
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


def commands(command, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


def test_every_command_has_help_with_an_example_that_parses(cli):
    compiler = docc.Compiler()
    found = dict(commands(command_line(compiler)))
    assert {*COMMANDS, "cc", "db"} <= found[()].commands.keys()
    del found["cc",]  # Its words are the C compiler's.
    for path, command in found.items():
        text = cli(*path, "--help", compiler=compiler).stdout
        assert cli(*path, "-h", compiler=compiler).stdout == text
        assert "No such option" in cli(*path, "--no-such-flag", status=2, compiler=compiler).stderr
        assert all(each.help for each in command.params if isinstance(each, click.Option)), path
        examples = re.findall(r"\bdocc (.*)", text[text.index("Example") :].split("\n\n")[0])
        assert any(each.startswith(" ".join(path)) for each in examples), path
        for words in map(shlex.split, examples):
            named = found[max((p for p in found if p == tuple(words[: len(p)])), key=len)]
            flags = {flag for each in named.params for flag in each.opts}
            assert {w for w in words if re.fullmatch(r"--?[a-z][a-z-]*", w)} <= flags, words


@pytest.mark.parametrize("words", [["docc", "cc", "--help"], ["docc-cc", "-h"]])
def test_the_c_driver_has_help_with_an_example(words):
    script = Path(sys.executable).with_name(words[0])
    done = subprocess.run([script, *words[1:]], capture_output=True, text=True, check=True)
    assert 'Example:\n  make CC="docc cc"' in done.stdout


def test_ctrl_c_has_its_own_status(cli, write):
    write("waits.py", "raise KeyboardInterrupt")
    assert "Interrupted" in cli("run", "waits.py", status=130).stderr


def test_long_work_says_what_it_is_busy_with(monkeypatch):
    class Stream(io.StringIO):
        def flush(self):
            written.set()

    monkeypatch.setattr(progress, "TICK", 0.001)
    monkeypatch.setattr(progress, "PATIENCE", 0.001)
    for is_terminal, pattern in (
        (False, r"compiling f\.\.\.\n"),
        (True, r"(compiling f\.\.\. \d+ s\x1b\[K\r)+\x1b\[K"),
    ):
        stream, written = Stream(), threading.Event()
        stream.isatty = lambda answer=is_terminal: answer
        with redirect_stderr(stream), progress.working("compiling f"):
            assert written.wait(60)
        assert re.fullmatch(pattern, stream.getvalue())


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
