"""Source files as people save them: any encoding, any names, in any folder."""

import codecs
import os
import re
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest

import docc
from docc_sdk.cgen.spelling import Names
from support.models import assert_close, floats
from support.shares import IS_ALL

PROGRAM = """\
def größe(é, n):
\tfor ñ in range(n):
\t\té[ñ] += len("ü") \\
\t\t\t+ ñ
\x0c
def refused(é):
\tà = "é"; return print(é)"""

FORMS = {
    "tabs": PROGRAM.encode(),
    "crlf and a mark": codecs.BOM_UTF8 + PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "coding line": PROGRAM.replace("\n", "\r\n").replace("\x0c", "").encode("cp1252"),
}

#: Words of C, C++, CUDA, their headers, isl, docc's own expressions and its generated code.
WORDS = """
    int double register restrict template this new typeof asm defined NULL I NAN errno linux
    INT64_MAX size_t exp sqrt malloc memcpy threadIdx blockDim warpSize dim3 __global__ _Bool _
    hwy std vl docc_state DOCC_OK omp_get_thread_num 变量 größe gru00f6u00dfe int_
""".split()
INDICES = "mod floor exists infty min max select floordiv λ".split()


def saved(folder, data):
    (path := folder / "my prögram's.py").write_bytes(data)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_file_compiles_and_errors_point_into_it(form, tmp_path):
    heading = b"# coding: cp1252\r\n" * (form == "coding line")
    path = saved(tmp_path, heading + FORMS[form])
    u, shift = np.zeros(3), bool(heading)
    docc.compile(docc.load(path, function="größe", args=(u, 3)), "none")(u, 3)
    assert u.tolist() == [1, 2, 3]
    with pytest.raises(docc.CompileError) as caught:
        docc.load(path, function="refused", args=(u,))
    assert str(caught.value).splitlines()[:3] == [
        f"{path}:{7 + shift}:18: cannot compile print",
        f'    {7 + shift} |  à = "é"; return print(é)',
        "      |                  ^^^^^",
    ]


@pytest.fixture(scope="module")
def odd_folder(tmp_path_factory):
    """Its name ends in an accent as Latin-1 spells it, which is not UTF-8."""
    folder = tmp_path_factory.mktemp("odd") / os.fsdecode(
        'é "a" it\'s $x \\ */, '.encode() + b"\xe9"
    )
    folder.mkdir(parents=True)
    return folder


@pytest.mark.filterwarnings("ignore:.*stays on the host")
@pytest.mark.parametrize(
    "target",
    ["openmp", "cuda-sim"]
    + ["none", "highway", "cuda", "riscv", "tenstorrent-sim", "scratchpad"] * IS_ALL,
)
def test_any_names_in_any_folders(target, odd_folder, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(odd_folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(odd_folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    text = f"""
import numpy as np

def dlopen(auto, {", ".join(WORDS + INDICES)}):
    assert len(auto) > 1, 'é "*/'
    for signed in range({" + ".join(INDICES)}):
        auto[signed] += np.float32({" + ".join(WORDS)})
    return np.exp(auto / 99)
"""
    path = saved(odd_folder, text.encode())
    function = runpy.run_path(str(path))["dlopen"]
    native, numbers = docc.native(function, target), [*floats(len(WORDS)), *[2] * len(INDICES)]
    sdfg = native.compile(floats(40), *numbers).sdfg
    if target != "cuda":
        assert_close(native(floats(40), *numbers), function(floats(40), *numbers))
        with pytest.raises(AssertionError, match=re.escape(f'{path}:5: é "*/')):
            native(floats(1), *numbers)
    assert docc.loads(docc.dumps(sdfg)) == sdfg


def test_no_kernel_takes_the_name_of_a_function_that_generated_code_calls():
    root = Path(__file__).parents[3]
    files = [*root.glob("sdk/docc_sdk/*/c/*.c"), *root.glob("plugins/*/docc_*/c/*.c")]
    called = {
        name
        for file in files
        for name in re.findall(r'__asm__\("(\w+)"\)', file.read_text(encoding="utf-8"))
    }
    assert "pthread_create" in called
    assert not [name for name in called if Names().fresh(name, external=True) == name]
