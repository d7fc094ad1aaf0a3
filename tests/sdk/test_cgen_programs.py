"""The generated files as a C programmer uses them, under AddressSanitizer and UBSan."""

import os
import re
import shlex
import subprocess

from docc import DType, SDFGBuilder
from docc.ir import Allocate, Bind, Break, Container, Continue, Library, View, symbolic
from docc.symbolic import equal, symbol
from support.backend import SIMD, THREADS, build, compilers_in_turn, mapped

F = DType.FLOAT64

DRIVER = r"""
#include <stdio.h>
#include "grow.h"

int main(void) {
    double x[40];
    for (int i = 0; i < 40; ++i) x[i] = i;
    const int64_t cases[][2] = {{0, 1}, {9, 1}, {9, 1000}, {30, 1}, {9, -1}, {9, 1LL << 54}};
    for (int each = 0; each < 6; ++each) {
        docc_status status = {0};
        grow_result result;
        const int code = grow(x, cases[each][0], cases[each][1], 40, &result, &status);
        if (code) {
            printf("code %d, value %d\n", code, code > 0 ? (int)status.values[0] : 0);
            continue;
        }
        const int64_t size = result.site0.value0.shape[0];
        printf("%g of %d, argument %d, sum %g\n", result.site0.value0.data[size - 1], (int)size,
               (int)result.site0.value0.memory.argument, result.site0.value1);
        grow_release(&result);
    }
}
"""


def growing():
    """u = x; each step but the third makes u longer by one, and adds 1; a product on the way."""
    b = SDFGBuilder("grow")
    n = b.symbol("n")
    x = b.argument("x", F, [n])
    steps, room = b.symbol("steps", argument=True), b.symbol("room", argument=True)
    length, total = b.temporary("length", DType.INT64), b.temporary("total", F)
    b.append(Allocate(b.register(Container(b.fresh("u"), F, "handle")).name))
    b.append(Bind("u", "x"))
    b.assign(length[()], symbolic(n))

    def current():
        view = b.container("now", F, [b.define("size", length[()])])
        b.append(View(view.name, "u"))
        return view

    with b.loop("t", 0, steps) as t:
        with b.when(equal(t, 2)):
            b.append(Continue())
        old = current()
        size = old.shape[0]
        new = b.temporary("new", F, [size + 1])
        with mapped(b, "i", 0, size + 1, THREADS) as i:
            private, small = b.temporary("private", F, [room * room]), b.temporary("small", F, [2])
            b.guard((room > 0) | (t < 4) | (i < 30), "ValueError", "no room at {}", i)
            b.assign(small[1], old[i % size])
            b.assign(private[0], small[1] + 1)
            b.assign(new[i], private[0])
        b.append(Bind("u", new.name))
        b.assign(length[()], symbolic(size + 1))
        outer = b.temporary("outer", F, [size, size])
        i, j, k = map(symbol, names := [b.fresh(name) for name in "ijk"])
        indices = tuple(zip(names, [size, size, size // 8]))
        b.append(Library("matmul", indices, (old[i], old[size - 1 - k]), (outer[i, j],)))
        with mapped(b, "i", 0, size, THREADS, SIMD, reductions=[(total, "add")]) as i:
            b.assign(total[()], total[()] + outer[i, i])
        with b.when(t >= 20):
            b.append(Break())
    b.returns(current(), total)
    return b


def expected(steps):
    u, total = list(range(40)), 0
    for _ in range(min(steps, 21) - (steps > 2)):
        total += sum(u) * sum(u[-(len(u) // 8) :])
        u = [value + 1 for value in u + u[:1]]
    return f"{u[-1]} of {len(u)}, argument {-1 if steps else 0}, sum {total:g}"


@compilers_in_turn("target", ["host", "openmp"])
def test_no_path_leaks_or_is_undefined(tmp_path, cc, target):
    kernel = build(growing(), cc, target)
    for name, text in {**kernel.files, "main.c": DRIVER}.items():
        (tmp_path / name).write_text(text)
    flags = shlex.split(re.search(r"Build it with: (.*) \*/", kernel.source)[1])
    checks = [
        "-O1",
        "-Wall",
        "-Werror",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    subprocess.run([cc, "main.c", "grow.c", *checks, *flags], cwd=tmp_path, check=True)
    environment = {**os.environ, "OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"}
    lines = subprocess.check_output([tmp_path / "a.out"], text=True, env=environment).splitlines()
    assert lines == [*map(expected, [0, 9, 9, 30]), "code 1, value 30", "code -1, value 0"]


def test_a_file_has_the_users_names_and_only_the_helpers_that_it_uses():
    b = SDFGBuilder("halve")
    n = b.symbol("cells")
    heights = b.argument("heights", F, [n])
    with b.loop("cell", 0, n) as cell:
        b.assign(heights[cell], heights[cell] / 2)
    source = build(b).source.partition("#ifdef DOCC_PYTHON")[0]
    assert "heights[cell] = heights[cell] / 2.0;" in source
    assert "static" not in source
