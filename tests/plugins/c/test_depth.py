"""C that is deeper than Python's stack, docc's limit or libclang's stack, and foreign names."""

import inspect
import sys

import numpy as np
import pytest

import docc
from docc.limits import LimitError
from docc_c.driver.source import read_source
from docc_c.syntax.reading import read_functions
from docc_c.translation import translate


def source(folder, value):
    path = folder / "deep.c"
    path.write_text(f"void f(int n, double *a) {{\nwhile (n-- > 0)\na[n] = {value};\n}}\n")
    return path


def test_a_statement_beyond_the_limit_is_refused_or_left_as_written(tmp_path):
    path = source(tmp_path, " + ".join(["n"] * 1600))
    with pytest.raises(LimitError, match="deep.c:3: a statement is beyond .* 1,500 nested"):
        docc.load(path)
    text, settings = read_source(path, [])
    result = translate(text, settings)
    assert (result.program, result.failures) == (text.data, ())
    assert "1,500 nested" in result.verdicts[0].message


def test_a_statement_that_crashes_libclang_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "gcc")  # clang itself would fail first.
    with pytest.raises(LimitError, match="deep.c.*: a statement is beyond .* 1,500 nested"):
        docc.load(source(tmp_path, "~" * 20_000 + "n"))


@pytest.mark.filterwarnings("error")
def test_a_tree_is_whole_or_refused_wherever_pythons_stack_ends(tmp_path):
    text, settings = read_source(source(tmp_path, "a[0] * (n + a[1])"), [])
    whole = len(list(read_functions(text, settings)[0].body.walk()))
    usual, sizes = sys.getrecursionlimit(), set()
    for spare in range(20, 120, 3):
        (function,) = read_functions(text, settings)
        sys.setrecursionlimit(len(inspect.stack(0)) + spare)
        try:
            sizes.add(len(list(function.body.walk())))
        except RecursionError:
            sizes.add(None)
        finally:
            sys.setrecursionlimit(usual)
    assert sizes == {None, whole}


def test_a_long_sum_with_foreign_names_runs(tmp_path):
    terms = " + ".join(["α[í] * µ", "μ"] * 200)
    path = tmp_path / 'the "fïrst" one.c'
    loop = f"for (int í = 0; í < größe; í++)\n\tα[í] = {terms};"
    path.write_text(f"void échelle(int größe, double *α, double µ, double μ) {{\n{loop}\n}}\n")
    a = np.arange(3.0)
    docc.compile(docc.load(path), "none")(3, a, 2.0, 1.0)
    assert a.tolist() == [200, 600, 1000]
