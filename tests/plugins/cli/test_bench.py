"""`docc bench`. Times are not asserted, only what is done with them."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from docc_cli.benchmark.contenders import CONTENDERS
from docc_cli.benchmark.records import Measurement, Row
from docc_cli.benchmark.summary import means
from docc_cli.benchmark.table import print_report
from docc_cli.cases import find_cases
from docc_cli.commands.bench import _interpreters
from docc_cli.output import new_console

QUICK = ("--repeat", "2")


def measurements(result):
    return {case["name"]: case["contenders"] for case in json.loads(result.stdout)["cases"]}


def test_a_function_with_a_helper_runs_under_docc_and_numba(cli, write):
    write(
        "bump.py",
        """
        import numpy as np

        def square(x):
            return x * x

        def bump(a):
            for i in range(len(a)):
                a[i] = square(a[i]) + 1

        def bump_inputs():
            return (np.random.rand(10),)
        """,
    )
    result = cli("bench", "bump.py", "-c", "docc", "-c", "numba", "--json", "out.json", *QUICK)
    assert "docc over the faster of NumPy and Numba" in result.stdout
    assert "[1/1] bump" in result.stderr
    (case,) = json.loads(Path("out.json").read_text())["cases"]
    assert list(case["contenders"]) == ["numpy", "docc", "numba"]
    for measured in case["contenders"].values():
        assert (measured["status"], len(measured["times"])) == ("ok", 2)
        assert measured["best"] == min(measured["times"])


@pytest.fixture
def peer(write, tmp_path, monkeypatch):
    """Options that run a stand-in for DaCe, whose `program` has the given body."""

    def peer(body):
        write(
            "peer/dace.py",
            f"import os, time\ndef program(**options):\n    return lambda f: lambda *a: {body}\n",
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "peer"))
        return "-c", f"dace={sys.executable}", "--json", "-", *QUICK

    return peer


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("f(*a) + 1", "wrong", "result is 19.0, expected 18.0"),
        ("f(a[0].copy(), a[1])", "wrong", "argument 1 differs in 3 of 4 elements"),
        (
            "f(*a) + len(os.__dict__.setdefault('n', [])) + (os.n.append(1) or 0)",
            "wrong",
            "expected 18.0",
        ),
        ("1 / 0", "error", "ZeroDivisionError"),
        ("os._exit(3)", "error", "exited with status 3"),
        ("os.kill(os.getpid(), 9)", "error", "was killed"),
    ],
)
def test_a_failing_peer_gets_no_speedup(cli, peer, body, status, message):
    measured = measurements(cli("bench", "kernels.py", *peer(body)))["scale"]["dace"]
    assert (measured["status"], measured["speedup"]) == (status, None)
    assert message in measured["message"]


def test_an_endless_case_is_stopped(cli, write):
    write("slow.py", "import time\nCASES = {'nap': (time.sleep, lambda: (600,))}\n")
    result = cli("bench", "slow.py", "-c", "docc", "--timeout", "0.5", "--json", "-", status=1)
    statuses = [each["status"] for each in measurements(result)["nap"].values()]
    assert statuses == ["timeout", "skipped"]


def test_a_refusal_by_docc_fails_the_run(cli, write):
    write("k.py", "def f(x):\n    return len(dir(x))\ndef f_inputs():\n    return (1.0,)\n")
    assert "k.py:2:" in cli("bench", "k.py", "-c", "docc", *QUICK, status=1).stdout


@pytest.mark.parametrize(
    ("inputs", "message"),
    [("(np.random.default_rng().random(3),)", "Seed the inputs"), ("np.ones(3)", "be a tuple")],
)
def test_unusable_inputs_are_explained(cli, write, inputs, message):
    write("k.py", f"import numpy as np\nCASES = {{'sum': (np.sum, lambda: {inputs})}}\n")
    assert message in cli("bench", "k.py", "-c", "docc", status=1).stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("empty.py", 1, "no cases in empty.py"),
        ("table.py", 1, "CASES['a'] must be a pair"),
        ("kernels.py -k zzz", 2, "matches none of scale"),
        ("kernels.py -c cython", 2, "not one of numpy, docc, numba, numba-parallel, dace"),
        ("kernels.py -c dace=./no-python", 2, "./no-python is not a program"),
        ("kernels.py:scale", 2, "kernels.py -k scale"),
        (sys.executable, 2, "is no Python file"),
        ("kernels.py --json kernels.py/out.json", 2, "cannot make the folder"),
        ("kernels.py --heat-map kernels.py/map.svg", 2, "cannot make the folder"),
        ("kernels.py --heat-map map.png", 2, "must end in .svg"),
        ("kernels.py -c numpy --heat-map map.svg", 2, "needs a contender beside NumPy"),
    ],
)
def test_bad_input_is_explained(cli, write, words, status, message):
    write("empty.py", "")
    write("table.py", "CASES = {'a': len}")
    assert message in cli("bench", *words.split(), status=status).stderr


def test_a_folder_is_searched_without_running_scripts(write):
    write(
        "suite/a.py", "def f(n): return n\ndef f_inputs(small=False): return (1 if small else 9,)"
    )
    write("suite/deeper/a.py", "CASES = {'g': (abs, lambda: (-2,))}")
    write("suite/script.py", "raise SystemExit('not a benchmark')")
    write("suite/.venv/b.py", "CASES = None")
    cases = find_cases([Path("suite"), Path("suite/a.py")])
    found = [(case.name, case.arguments(), case.arguments(small=True)) for case in cases]
    assert found == [("f", (9,), (1,)), ("g", (-2,), (-2,))]


def test_means_take_the_faster_peer_case_by_case():
    def row(**times):
        made = {k: Measurement("ok" if t else "wrong", times=[t or 1e-9]) for k, t in times.items()}
        return Row("k.py", "k", made)

    rows = [
        row(numpy=8.0, docc=1.0, numba=2.0),
        row(numpy=4.0, docc=1.0, numba=16.0),
        row(numpy=1.0, docc=1.0, numba=None),
        row(numpy=1.0, docc=None, numba=1.0),
    ]
    found = [(m.speedup, m.cases) for m in means(rows, ["numpy", "docc", "numba"])]
    assert found == [(pytest.approx(mean), 3) for mean in (32 ** (1 / 3), 1.0, 2.0)]


def test_the_report_names_the_fastest_of_all_peers_and_shortens_their_errors(capsys):
    def ok(time):
        return Measurement("ok", times=[time])

    error = "/a/k.py: TypingError: Failed in nopython mode pipeline (step: nopython frontend)\n"
    failed = Measurement("error", error + "No implementation\n" * 50)
    names = ["numpy", "docc", "numba", "numba-parallel", "dace"]
    rows = [
        Row("/a/k.py", "f", dict(zip(names, [ok(9), ok(1), ok(7), ok(2), ok(5)], strict=True))),
        Row("/a/k.py", "g", dict(zip(names, [ok(9), ok(1), failed, ok(9), ok(8)], strict=True))),
    ]
    print_report(new_console(), rows, names)
    *_, mean, _, failure = capsys.readouterr().out.splitlines()
    assert "docc over the fastest of NumPy, Numba, Numba parallel and DaCe: 4.00x (2 of 2" in mean
    assert failure.startswith("g, Numba: error: k.py: TypingError: No implementation No")
    assert len(failure) < 120


def test_parallel_numba_is_parallel_and_runs_only_when_asked_for():
    def double(a):
        return a * 2

    function = CONTENDERS["numba-parallel"].prepare(double, "auto")
    assert function.targetoptions["parallel"]
    assert function.py_func(np.ones(1)) == 2
    assert "numba-parallel" not in _interpreters(())
    assert list(_interpreters(("numba-parallel",))) == ["numpy", "numba-parallel"]


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="needs Linux")
def test_peak_memory_is_that_of_the_call_alone(cli, write):
    write(
        "k.py",
        """
        import numpy as np

        def inputs():
            np.ones(8_000_000)
            return (np.ones(2_000_000),)

        CASES = {"copy": (lambda a: a.copy().sum(), inputs), "sum": (np.sum, inputs)}
        """,
    )
    result = cli("bench", "k.py", "-c", "numpy", "--memory", "--json", "out.json", *QUICK)
    cases = json.loads(Path("out.json").read_text())["cases"]
    peaks = [case["contenders"]["numpy"]["peak_memory"] for case in cases]
    assert peaks == pytest.approx([16e6, 0], abs=4e6)
    assert f"{peaks[0] / 1e6:.1f} MB" in result.stdout


@pytest.mark.parametrize("target", ["riscv", "cuda-sim", "tenstorrent-sim", "host"])
def test_times_on_a_stand_in_come_with_a_warning(cli, target):
    said = cli("bench", "kernels.py", "-k", "none", "-t", target, status=2).stderr
    assert said.startswith("Warning: ") == (target != "host")
