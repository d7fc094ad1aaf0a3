"""docc-cc on files with nests that it lifts: each kind of output, and faults of its own."""

import re
import sys

import pytest

from support.backend import each_compiler
from support.c_driver import ANSWER, SCALE, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def answer(project, *inputs):
    project.cc("main.c", *inputs, "-o", "program")
    return project.run("./program").stdout


@each_compiler
def test_an_object_names_the_users_source(project, cc):
    name = "my sources/scale é.c"
    text = b"\xef\xbb\xbf" + b"/* caf\xe9 */ " + SCALE.replace("\n", "\r\n").encode()
    project.write(name, text)
    flags = ["-O2", "-g3", "-I.", "-std=c99", "-Wall", "-Werror", "-pedantic-errors", "-MMD", "-MP"]
    flags += ["-Wno-invalid-utf8", "-c", name, "-o", "out.o"]
    project.run(cc, *flags)
    dependencies = project.read("out.d")
    report = project.cc(*flags, "-fdocc-report", DOCC_CC=cc).stderr
    assert re.fullmatch(rf"{name}:4: lifted.*\n", report)
    assert project.has_kernels("out.o")
    assert project.read("out.d") == dependencies
    unit = project.run("readelf", "--debug-dump=info", "out.o").stdout
    assert "my sources/scale " in re.search("DW_AT_name.*", unit)[0]
    assert b"/docc-" not in project.read("out.o").replace(bytes(project.folder), b"")
    assert answer(project, "out.o") == ANSWER


@each_compiler
def test_assembly_holds_the_kernels(project, cc):
    assert not project.cc("-O2", "-g", "-S", "scale.c", DOCC_CC=cc).stderr
    assert project.has_kernels("scale.s")
    project.run(cc, "main.c", "scale.s", "-lm", "-pthread")
    assert project.run("./a.out").stdout == ANSWER


@each_compiler
def test_one_call_compiles_and_links(project, cc):
    project.write("scale.txt", SCALE)
    project.write("flags", "-O3 -flto -Werror -fdocc-min-work=0 -x c scale.txt -x none main.c")
    assert not project.cc("@flags", DOCC_CC=cc).stderr
    assert project.has_kernels("a.out")
    assert project.run("./a.out").stdout == ANSWER


def test_several_sources_and_a_shared_library(project):
    project.cc("-O2", "-fPIC", "-c", "main.c", "scale.c")
    project.cc("-shared", "-Wl,-z,defs", "scale.o", "-o", "libscale.so")
    assert project.has_kernels("libscale.so")
    assert "docc" not in project.run("nm", "-D", "libscale.so").stdout
    project.cc("main.o", "-L.", "-lscale", "-Wl,-rpath,$ORIGIN")
    assert project.run("./a.out").stdout == ANSWER


def test_flags_for_the_whole_output_do_not_reach_its_parts(project):
    project.write("whole.c", '#include "scale.c"\n#include "main.c"\n')
    assert not project.cc("-O2", "-fwhole-program", "-Wa,-adhl=listing", "whole.c").stderr
    assert project.has_kernels("a.out") and not project.has_kernels("listing")
    assert project.run("./a.out").stdout == ANSWER


def test_a_library_links_without_start_files(project):
    project.cc("-O2", "-fPIC", "-c", "scale.c")
    project.cc("-shared", "-nostartfiles", "-Wl,-z,defs", "scale.o", "-o", "libscale.so")
    assert answer(project, "-L.", "-lscale", "-Wl,-rpath,$ORIGIN") == ANSWER


def test_kernels_built_with_other_flags_have_other_names(project):
    def names(*flags):
        project.cc("-O2", "-c", "scale.c", *flags)
        return set(re.findall(rb"docc_lifted_\w+_[0-9a-f]{16}", project.read("scale.o")))

    assert names() != names("-ffp-contract=off")


def test_the_debug_lines_of_kernels_exist_in_the_source(project):
    project.cc("-O2", "-g", "-c", "scale.c")
    table = project.run("readelf", "--debug-dump=decodedline", "scale.o").stdout
    lines = {int(number) for number in re.findall(r"^scale\.c +(\d+)", table, re.MULTILINE)}
    assert {4, 5} <= lines <= {3, 4, 5, 6}


def test_only_links_that_take_kernels_get_libraries(project):
    project.cc("-O2", "-c", "scale.c", "main.c")
    project.run("ar", "rcs", "libscale.a", "scale.o")
    project.run("ar", "rcsT", "libthin.a", "scale.o")
    project.run("ar", "rcs", "libplain.a", "main.o")

    def gets_libm(*words):
        return "-lm" in project.cc("main.o", *words, DOCC_CC="echo").stdout.split()

    assert gets_libm("scale.o") and gets_libm("libthin.a") and gets_libm("-L", ".", "-lscale")
    assert gets_libm("-L.", "-l:libscale.a") and gets_libm("-Wl,--whole-archive,libscale.a")
    assert not gets_libm("-L.", "-lplain") and not gets_libm("-r", "scale.o")
    project.write("probe.c", "char cos(); int main(void) { return cos(); }")
    assert "cos" in project.cc("-O2", "-fno-builtin", "probe.c", status=1).stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("os.abort()", "the optimizer ended"),
        ("Translation(text.data, 'not C')", "compiling the kernels failed"),
        ("Translation(b'not C', 'int k;')", "compiling the rewritten file failed"),
        ("Translation(b'', 'int k;')", "linking failed"),
    ],
)
def test_a_fault_of_docc_costs_one_warning(project, fault, cause):
    program = f"""if True:
        import os, resource
        from docc_c import translation
        from docc_c.driver.main import main
        from docc_c.translation import Translation
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        translation.translate = lambda text, settings, check=None: {fault}
        main()
    """
    scratch = project.folder / "scratch"
    scratch.mkdir()
    words = sys.executable, "-c", program, "-O2", "main.c", "scale.c"
    done = project.run(*words, TMPDIR=str(scratch), DOCC_FATAL_FAILURES="0")
    warning = f"docc: warning: scale.c: compiled as written: {cause}.*\n"
    assert re.fullmatch(f"{warning}docc: note: .* sh .*reproduce.sh\n", done.stderr)
    assert project.run("./a.out").stdout == ANSWER
    assert [each.name[:13] for each in scratch.iterdir()] == ["docc-failure-"]


REPEATED_PRODUCTS = """\
#include <stdio.h>
#include <sys/resource.h>

static double a[200][200], b[200][200], c[200][200];

void product(int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

static long faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

int main(int count, char **words) {
    /* A thread faults its buffers in once, whenever it first gets a part: take the best batch. */
    long least = 1000000;
    for (int batch = 0; batch < 6; batch++) {
        long before = faults();
        for (int call = 0; call < 10; call++) product(199 + count);
        long made = faults() - before;
        if (made < least) least = made;
    }
    printf("%ld %g\\n", least, c[1][1]);
}
"""


def test_repeated_calls_do_not_fault_their_buffers_in_again(project):
    project.write("products.c", REPEATED_PRODUCTS)
    assert "lifted" in project.cc("-O2", "-fdocc-report", "products.c").stderr
    assert int(project.run("./a.out").stdout.split()[0]) < 10
