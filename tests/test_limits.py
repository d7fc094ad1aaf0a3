"""What is within the limits of docs/limits.md works, and what is beyond them is refused cheaply."""

import json
import os
import re
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import docc
from docc import ir, limits
from docc.errors import Location
from docc.symbolic import symbol, unequal
from support import oversized

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    command = [sys.executable, "-P", oversized.__file__]
    return json.loads(subprocess.check_output(command, cwd=tmp_path_factory.mktemp("limits")))


@pytest.mark.parametrize("name", oversized.CASES)
def test_an_input_beyond_a_limit_is_refused_under_a_cap_on_memory_and_time(refusals, name):
    for words in oversized.CASES[name][1]:
        assert words in refusals[name]
    assert len(refusals[name]) < 500


def test_the_manual_states_each_limit():
    def shown(limit):
        if limit.units != "bytes":
            return f"{limit.most:,} {limit.units}"
        return f"{limit.most >> 30} GiB" if limit.most >> 30 else f"{limit.most >> 20} MiB"

    text = PAGE.read_text().partition("## How a file may be saved")[0]
    stated = re.findall(r"^\| [^|]+ \| (\d[^|]+) \|", text, re.MULTILINE)
    defined = [each for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert sorted(stated) == sorted(map(shown, defined))


def test_a_file_at_the_limits_of_nesting_and_rank_loads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for sdfg in oversized.nested(400), oversized.of_rank(128):
        assert docc.dumps(docc.loads(docc.dumps(sdfg))) == docc.dumps(sdfg)


def test_a_program_at_the_limit_of_nesting_runs():
    n, body = symbol("n"), (ir.Return((ir.ScalarResult(ir.const(1, docc.DType.INT64)),), "0"),)
    for number in range(400):
        body = (ir.If(unequal(n, number), body),)
    kernel = docc.compile(ir.SDFG("f", ("n",), ("n",), {}, body), "none")
    assert [kernel(value) for value in (-1, 0, 399, 400)] == [1, None, None, 1]


def function_of(folder, body):
    (folder / "long.py").write_text(f"def f(a):\n{body}\n")
    return runpy.run_path(str(folder / "long.py"))["f"]


def test_a_python_expression_of_a_thousand_terms_runs(tmp_path):
    f = function_of(tmp_path, "    return " + " + ".join(f"a[{k % 3}]" for k in range(1000)))
    a = np.array([1.0, 2.0, 4.0])
    assert docc.native(f, target="none")(a) == f(a)


def test_a_chain_of_branches_beyond_the_limit_is_refused_with_its_line(tmp_path):
    branches = "el".join(f"if a < {k}: y = {k}.5\n    " for k in range(410))
    f = function_of(tmp_path, f"    y = 0.0\n    {branches}return y")
    with pytest.raises(limits.LimitError, match=r"long.py:403:\d+: .* 400 levels of nesting"):
        docc.native(f, target="none")(7.5)


def test_the_recursion_limit_comes_back_when_the_last_thread_leaves():
    before, entered, done = sys.getrecursionlimit(), threading.Event(), threading.Event()

    @limits.deep_stack("it")
    def other():
        entered.set()
        done.wait()

    thread = threading.Thread(target=other)
    with limits.deep_stack("it"):
        thread.start()
        entered.wait()
    during = sys.getrecursionlimit()
    done.set()
    thread.join()
    assert during >= 10_000 and sys.getrecursionlimit() == before


def test_an_error_quotes_only_a_part_of_a_long_line(tmp_path):
    (file := tmp_path / "one line.json").write_text("a" * 5000 + "fault" + "b" * 5000)
    line, carets = Location(str(file), 1, 5001, 5006).excerpt().splitlines()
    assert re.fullmatch(r" +1 \| \.\.\.a+faultb+\.\.\.", line) and len(line) < 200
    assert line[carets.index("^") : len(carets)] == "fault"
    for column in -5, 2**62:
        assert 0 < len(Location(str(file), 1, column, 2**63).excerpt()) < 400


def test_an_error_does_not_wait_for_a_pipe_or_fail_on_a_name(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in str(tmp_path / "pipe"), "a\0b", "n" * 5000:
        assert Location(name, 1).excerpt() == ""
