"""docc-cc as a stand-in for cc, on commands in which nothing is lifted."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import docc
from docc_c.driver import responses
from docc_c.driver.arguments import CommandLine, Input
from docc_c.driver.source import read_source
from docc_sdk.native.toolchain import find_toolchain
from support.c_driver import ANSWER, SCRIPTS, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "--version",
        "-dumpmachine",
        "",
        "-O2 -E scale.c",
        "-O2 -MM scale.c main.c",
        "-O2 -Wall -c warns.c",
        "-O2 -Wall -Werror -c warns.c",
        "-O2 -c invalid.c",
        "-O2 -c missing.c",
        "-O2 -c scale.c --no-such-flag",
        "-O2 -c scale.c -o",
        "-O2 -c scale.c main.c -o both.o",
        "-O2 -S main.c -o -",
        "-O2 -x c -c -",
        "-O2 @missing",
    ],
)
def test_the_status_and_the_messages_are_the_compilers(project, line):
    project.write("warns.c", "int f(void) { int unused; return 0; }\n")
    project.write("invalid.c", "void f(int *a) { for (;;) a[j] = 0; }\n")
    # In this locale Python sets LC_CTYPE, which would change gcc's quotation marks.
    options = {"status": None, "text": "int x;", "LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}
    theirs = project.run("cc", *line.split(), **options)
    ours = project.run("docc", "cc", *line.split(), **options)
    assert vars(ours) | {"args": None} == vars(theirs) | {"args": None}


def test_a_file_without_loops_imports_nothing_heavy(project):
    done = project.run("docc", "cc", "-O2", "-c", "main.c", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "docc_c.driver.main" in imported
    assert not imported & {"click", "attrs", "clang", "islpy", "pluggy", "docc.compiler"}
    project.run("cc", "-O2", "-c", "main.c", "-o", "theirs.o")
    assert project.read("main.o") == project.read("theirs.o")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "needs -O1"),
        ("-O2 -Os", "needs -O1"),
        ("-O2 -fsanitize=undefined", "-fsanitize=undefined observes"),
        ("-O2 --coverage", "--coverage observes"),
        ("-O2 -ftrapv", "-ftrapv changes"),
        ("-O2 -ffreestanding", "leaves out the C library"),
        *[("-O2 -m32", "not 64-bit Linux"), ("-O2 -mfpmath=387", "their own precision")]
        * (os.uname().machine == "x86_64"),
    ],
)
def test_the_report_says_why_a_command_is_left_alone(project, flags, reason):
    report = project.cc(*flags.split(), "-fdocc-report", "-c", "scale.c").stderr
    assert report.startswith("scale.c: compiled as written: ")
    assert reason in report
    assert not project.has_kernels("scale.o")


def test_other_languages_pass_through(project):
    project.write("data.S", "#define VALUE 42\n.data\n.long VALUE\n")
    assert not project.cc("-O2", "-fdocc-report", "-c", "data.S").stderr
    assert project.read("data.o").startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        (["-fdocc-fast"], {}, "unknown option -fdocc-fast; docc's options are -fdocc-report"),
        (["-fdocc-min-work=-1"], {}, "needs a whole number"),
        (["@loop"], {}, "includes itself"),
        ([], {"DOCC_CC": "docc cc"}, "DOCC_CC names docc itself"),
        ([], {"CC": "no-such-cc"}, "`no-such-cc`, which CC names, was not found"),
        ([], {"CC": "'gcc"}, "CC cannot be split"),
        ([], {"PATH": str(SCRIPTS)}, "no C compiler other than docc"),
    ],
)
def test_mistakes_get_one_clear_line(project, words, variables, message):
    project.write("loop", "@loop")
    errors = project.cc(*words, "-c", "main.c", status=1, **variables).stderr
    assert errors.startswith("docc: error: ")
    assert message in errors
    assert errors.count("\n") == 1


@pytest.mark.parametrize("cc", ["docc cc", "docc-cc", "env docc-cc", "cc", "./wrapper", ""])
def test_it_never_calls_itself(project, cc):
    links = project.folder / "links"
    links.mkdir()
    (links / "cc").symlink_to(SCRIPTS / "docc-cc")
    project.write("wrapper", '#!/bin/sh\nexec docc-cc "$@"\n', mode=0o755)
    project.environment["PATH"] = f"{links}:{project.environment['PATH']}"
    project.run("cc", "-fdocc-strict", "main.c", "scale.c", CC=cc)
    assert project.run("./a.out").stdout == ANSWER


def test_docc_cc_comes_before_cc_and_may_hold_flags(project):
    variables = {"DOCC_CC": "gcc -DNAME=chosen", "CC": "gcc -DNAME=other"}
    assert project.cc("-E", "-P", "-", text="NAME", **variables).stdout.strip() == "chosen"
    assert project.cc("-E", "-P", "-", text="NAME", CC=variables["CC"]).stdout.strip() == "other"


@pytest.mark.parametrize("cc", ["docc cc", str(SCRIPTS / "docc-cc")])
def test_kernels_of_python_are_not_built_with_docc(monkeypatch, cc):
    monkeypatch.setenv("CC", cc)
    assert find_toolchain().command == (shutil.which("cc"),)


def test_the_command_is_listed_and_runs_without_the_script(project):
    assert "Stand in for the C compiler" in project.run("docc", "--help").stdout
    assert "-fdocc-report" in project.run("docc", "cc", "--help").stdout
    done = project.run(sys.executable, "-m", "docc_cli", "cc", "--version")
    assert done.stdout == project.run("cc", "--version").stdout


def test_response_files_are_read_as_gcc_reads_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("outer").write_bytes(b"""-DA='1 2' "a b.c"\r\n@inner c\\ d.c -DB=\\"x\\" """)
    Path("inner").write_text("-fdocc-strict -o out")
    line = CommandLine(["@outer"])
    assert line.words == ["-DA=1 2", "a b.c", "-o", "out", "c d.c", '-DB="x"']
    assert (line.output, line.settings.strict) == ("out", True)
    awkward = ["", "a b", "\\", "'\"", "\n", os.fsdecode(b"\xe9")]
    Path("written").write_bytes(responses.contents(awkward))
    assert list(responses.expand(["@written"])) == awkward


def test_a_line_too_long_for_the_system_goes_through_a_response_file(project):
    project.write("flags", "".join(f"-Wl,--defsym=n{'x' * 200}{i}=0\n" for i in range(600)))
    project.cc("@flags", "-fdocc-strict", "main.c", "scale.c")
    assert project.run("./a.out").stdout == ANSWER


def test_values_of_options_are_not_taken_for_inputs():
    line = CommandLine("-include a.c -MF b.c -xc c.txt -x none d.c e.o -ox.c -l m".split())
    assert line.sources == [Input("c.txt", "c"), Input("d.c")]
    assert line.output == "x.c"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"signed_wraps": False, "strict_aliasing": True, "is_interposable": False}),
        ("-O1 -fwrapv", {"signed_wraps": True, "strict_aliasing": False}),
        ("-fwrapv -fno-wrapv -fno-builtin-sin", {"signed_wraps": False, "has_builtins": False}),
        ("-fno-strict-overflow", {"signed_wraps": True}),
        ("-fno-strict-aliasing -fPIC", {"strict_aliasing": False, "is_interposable": True}),
        ("-fPIC -fvisibility=hidden", {"is_interposable": False}),
        ("-fdocc-strict -fdocc-min-work=7", {"strict": True, "min_work": 7}),
        *[
            ("-march=haswell", {"vector_bytes": 32, "vector_registers": 16}),
            ("-march=skylake-avx512", {"vector_bytes": 64, "vector_registers": 32}),
        ]
        * (os.uname().machine == "x86_64"),
    ],
)
def test_flags_become_settings(project, flags, expected):
    _, settings = read_source(project.folder / "scale.c", flags.split())
    assert {name: getattr(settings, name) for name in expected} == expected


def test_a_source_is_read_in_the_users_dialect(project):
    flags = ["-std=c99", "-funsigned-char", "-fshort-enums"]
    text, settings = read_source(project.folder / "scale.c", flags)
    assert set(flags) <= set(settings.parser_flags)
    assert b"2 * a[i]" in text.data
    assert [text.location(place).line for place in text.loops] == [4]


def test_an_invalid_source_raises_the_compilers_message(project):
    with pytest.raises(docc.CompileError, match=r"bad\.c:1:\d+: error: .*undeclared"):
        read_source(project.write("bad.c", "int f(void) { return missing; }"), [])
