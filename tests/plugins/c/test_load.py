"""C functions as SDFGs, and C files under ``docc compile`` and ``docc explain``."""

import re
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.printing import format_body
from support.backend import each_compiler
from support.c_driver import Project
from support.shares import IS_ALL

PROGRAMS = Path(__file__).with_name("programs")
LIBRARY = PROGRAMS / "library.c"


def values(*shape):
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(float)


def product(c, a, b):
    c[:] = a @ b


def transpose(a, b):
    b[:] = a.T


def axpy(alpha, x, y):
    y += alpha * x


def apply(a, x, y):
    y[:] = a @ x


def outer(a, x, y):
    a += np.outer(x, y)


def jacobi(steps, a, b):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = b[1:-1, 1:-1]


#: The arguments in NumPy for the sizes n, m and q.
ALGORITHMS = {
    product: lambda n, m, q: (values(n, m), values(n, q), values(q, m)),
    transpose: lambda n, m, q: (values(n, m), values(m, n)),
    axpy: lambda n, m, q: (2.0, values(n), values(n) + 1),
    apply: lambda n, m, q: (values(n, m), values(m), values(n)),
    outer: lambda n, m, q: (values(n, m), values(n), values(m)),
    jacobi: lambda n, m, q: (3, values(n, m), values(n, m) + 1),
}
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda f: f.__name__)


def normal_form(sdfg, sizes):
    """The text, with the value of each size in place of its name."""
    sdfg = docc.Compiler().optimize(sdfg, "host", recipe=docc.Recipe().then("normalize")).sdfg
    text = format_body(sdfg.body, sdfg.containers).removesuffix("\nreturn")
    return re.sub(r"\w+", lambda word: str(sizes.get(word[0], word[0])), text)


@each_algorithm
def test_c_and_numpy_have_one_normal_form(algorithm):
    arguments = ALGORITHMS[algorithm](17, 19, 23)
    sdfg = docc.native(algorithm, target="none").compile(*arguments).sdfg
    extents = {
        f"{name}_n{axis}": extent
        for name, value in zip(algorithm.__code__.co_varnames, arguments)
        for axis, extent in enumerate(np.shape(value))
    }
    loaded = docc.load(LIBRARY, function=algorithm.__name__)
    expected = normal_form(sdfg, extents)
    assert "for i0 in" in expected
    assert normal_form(loaded, {"n": 17, "m": 19, "q": 23}) == expected


@each_algorithm
def test_a_loaded_function_computes_what_numpy_does(algorithm):
    sdfg = docc.loads(docc.dumps(docc.load(LIBRARY, function=algorithm.__name__)))
    kernel = docc.compile(sdfg)
    for n, m, q in (37, 19, 23), (1, 2, 0), (0, 3, 3):
        expected, actual = (ALGORITHMS[algorithm](n, m, q) for _ in range(2))
        algorithm(*expected)
        named = {"n": n, "m": m, "q": q, **dict(zip(algorithm.__code__.co_varnames, actual))}
        kernel(*(named[name] for name in sdfg.arguments))
        np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("target", ["none", "host", "openmp", "highway"])
def test_flat_arrays_get_rows_on_any_target(target):
    kernel = docc.compile(docc.load(LIBRARY, function="flat"), target)
    a, b, c = values(37, 23), values(23, 19), np.zeros((37, 19))
    kernel(37, 19, 23, c.ravel(), a.ravel(), b.ravel())
    np.testing.assert_equal(c, a @ b)
    with pytest.raises(docc.ArgumentError, match="`n` is 38"):
        kernel(38, 19, 23, c.ravel(), a.ravel(), b.ravel())


def test_the_members_of_a_struct_are_arguments():
    sdfg = docc.load(LIBRARY, function="energy")
    assert sdfg.arguments == ("s_length", "s_samples")
    assert docc.compile(sdfg)(2, np.float32([3, 4, 9])) == 5


def test_only_small_constant_tables_are_built_in(tmp_path):
    text = """
    static const double taps[2][2] = {{1, -0.0}, {3}}, large[1000] = {1};
    double gain[2] = {1, 2};
    void f(double *y) {
        static const int order[] = {3, 2, 1, 0};
        for (int i = 0; i < 4; i++) y[order[i]] = taps[i / 2][i % 2] * large[i] * gain[1];
    }
    """
    sdfg, y = docc.load(Project(tmp_path).write("tables.c", text)), np.ones(4)
    assert sdfg.arguments == ("y", "large", "gain")
    docc.compile(sdfg)(y, np.full(1000, 5.0), np.array([1.0, 2]))
    assert str(y.tolist()) == "[0.0, 30.0, -0.0, 10.0]"


def test_a_subscript_from_data_is_checked():
    kernel, y = docc.compile(docc.load(LIBRARY, function="gather")), np.zeros(2)
    kernel(2, np.int32([2, 0]), np.array([5.0, 6, 7]), y)
    assert y.tolist() == [7, 5]
    with pytest.raises(IndexError, match="`x`"):
        kernel(2, np.int32([3, 0]), np.ones(3), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": "first_negative"}, r"library.c:\d+: cannot lift `first_negative`: .*goto"),
        ({"function": "nothing"}, r"no function `nothing`\nThe choices are: product, "),
        ({}, "name a function"),
        ({"define": "N"}, "no option 'define'"),
        ({"flags": "-DA='b"}, "cannot be read: No closing quotation"),
        ({"flags": [3]}, "cannot be read"),
        ({"flags": ["-I", PROGRAMS, "-D"]}, "the flag -D needs a value"),
    ],
)
def test_a_refusal_says_why(options, message):
    with pytest.raises(docc.CompileError, match=message):
        docc.load(LIBRARY, **options)


def test_a_file_as_editors_save_it(tmp_path):
    text = "/* caf\xe9 */\r\nvoid f(double *x) {\r\n for (int i = 0; i < N; i++) x[i] = i;\r\n}\r\n"
    path = Project(tmp_path).write("my files/é.c", b"\xef\xbb\xbf" + text.encode("latin-1"))
    x = np.zeros(3)
    docc.compile(docc.load(path, flags="-DN=3"))(x)
    assert x.tolist() == [0, 1, 2]
    with pytest.raises(docc.CompileError, match=r"\.c:3:\d+: error: .*N"):
        docc.load(path)


@each_compiler
def test_the_written_file_builds_with_the_flags_that_it_names(cc, tmp_path):
    project, source = Project(tmp_path), PROGRAMS / ("algebra.c" if IS_ALL else "entry.c")
    project.run("docc", "compile", source, "-o", "fast.c", DOCC_CC=cc)
    flags = re.search(r"with: (.*) \*/", project.read("fast.c").decode())[1].split()
    project.run(cc, "fast.c", *flags, "-o", "fast")
    project.run(cc, source, "-lm", "-o", "plain")
    assert project.has_kernels("fast")
    assert project.run("./fast").stdout == project.run("./plain").stdout


@pytest.mark.parametrize("other", ["", "-O2", "-O2 -fopenmp"])
def test_the_written_file_keeps_the_meaning_of_the_users_flags(other, tmp_path):
    project = Project(tmp_path)
    text = """#include <errno.h>
    #include <math.h>
    #include "scale.c"
    double a[99999];
    int main(int count, char **words) {
        scale(99999, a);
        a[0] = sqrt(-a[count]);
        return errno != EDOM || a[99998] != 99998 || (char)(count * 200) != 200;
    }
    """
    path = project.write("both.c", text)
    project.run("docc", "compile", path, "--cflags=-funsigned-char", "-o", "fast.c")
    named = re.search(r"with: (.*) \*/", project.read("fast.c").decode())[1]
    project.run("cc", "fast.c", *(f"{other} -funsigned-char -lm" if other else named).split())
    assert project.has_kernels("a.out")
    project.run("./a.out")


def test_bench_says_that_it_takes_no_c(tmp_path):
    done = Project(tmp_path).run("docc", "bench", f"{LIBRARY}:axpy", status=2)
    assert "only Python functions" in done.stderr


def test_explain_gives_each_verdict(tmp_path):
    printed = Project(tmp_path).run("docc", "explain", LIBRARY).stdout
    assert "is a matrix product" in printed
    assert "not lifted: it has a goto" in printed
