"""Do something real with one distribution, in an environment that has only its dependencies.

python alone.py docc-NAME[EXTRA]
"""

import importlib
import pkgutil
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np

import docc

C_SOURCE = "void twice(int n, double *a) { for (int i = 0; i < n; i++) a[i] *= 2; }\n"
MLIR_SOURCE = """func.func @twice(%a: tensor<4xf32>) -> tensor<4xf32> {
  %b = arith.addf %a, %a : tensor<4xf32>
  return %b : tensor<4xf32>
}"""


def twice(a):
    a *= 2.0


def built_sdfg(dtype=docc.DType.FLOAT64):
    builder = docc.SDFGBuilder("twice")
    size = builder.symbol("n")
    a = builder.argument("a", dtype, [size])
    with builder.loop("i", 0, size) as i:
        builder.assign(a[i], a[i] * 2.0)
    return builder.finish()


def check_doubles(function):
    function(data := np.arange(100.0))
    assert np.array_equal(data, 2 * np.arange(100.0)), data


def check_target(name):
    assert find_spec("docc_python") is None
    check_doubles(docc.compile(built_sdfg(), name))


def check_refusal(action, remedy):
    try:
        action()
    except docc.CompileError as error:
        assert remedy in str(error), error
    else:
        raise AssertionError(f"no error says {remedy!r}")


def script(name, *words, status=0):
    command = [Path(sys.executable).with_name(name), *words]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout
    return done.stdout


def sdk():
    from docc.session import Session
    from docc_sdk.cgen import CEmitter, generate

    assert "int twice(" in generate(CEmitter(built_sdfg(), Session()))["twice.c"]
    check_refusal(lambda: docc.compile(built_sdfg()), "Install a back end")


def python():
    sdfg = docc.load(__file__, function="twice", args=[np.ones(3)])
    assert isinstance(sdfg, docc.SDFG)
    check_refusal(lambda: docc.native(twice)(np.ones(3)), "Install a back end")


def c():
    Path("twice.c").write_text(C_SOURCE)
    assert isinstance(docc.load("twice.c"), docc.SDFG)
    script("docc-cc", "-O2", "-c", "twice.c")
    assert b"docc_lifted_" in Path("twice.o").read_bytes()


def highway():
    from docc_highway.headers import what_is_missing

    if what_is_missing():
        check_refusal(lambda: docc.compile(built_sdfg(), "highway"), "Highway")
    else:
        check_target("highway")


def riscv():
    if all(finding.ok for finding in docc.Compiler().target("riscv").diagnose()):
        check_target("riscv")
    else:
        assert "__riscv_vsetvl" in "".join(docc.Compiler().emit(built_sdfg(), "riscv").values())


def tenstorrent():
    assert "@ttl.compute()" in docc.compile(built_sdfg(docc.DType.FLOAT32), "tenstorrent").source


def cuda():
    kernel = docc.compile(built_sdfg(), "cuda")
    assert Path(kernel.cubin).read_bytes().startswith(b"\x7fELF")
    check_target("cuda-sim")


def onnx():
    from onnx.parser import parse_model

    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = parse_model(header + "twice (float[n] x) => (float[n] y) { y = Add(x, x) }")
    Path("twice.onnx").write_bytes(model.SerializeToString())
    assert docc.load("twice.onnx").parameters == ("x",)


def mlir():
    Path("twice.mlir").write_text(MLIR_SOURCE)
    assert len(docc.load("twice.mlir").parameters) == 1


def torch():
    import torch

    assert "docc" in torch.compiler.list_backends()
    torch.export.save(torch.export.export(torch.nn.Linear(3, 2), (torch.ones(3),)), "linear.pt2")
    assert len(docc.load("linear.pt2").constants) == 2


def tune():
    from click.testing import CliRunner

    (db,) = docc.Compiler().provided("docc_commands")
    CliRunner().invoke(db, ["export", "--seed", "seed.jsonl"], catch_exceptions=False)
    assert len(Path("seed.jsonl").read_text().splitlines()) > 1


def server():
    assert script("docc", "serve", "token", "create", "ci").strip()
    assert "needs PostgreSQL" in script("docc", "worker", status=2)
    command = [Path(sys.executable).with_name("docc"), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r" at (http://\S+)", said := process.stderr.readline())
            assert address, said
            with build_opener(ProxyHandler({})).open(address[1], timeout=120) as page:
                assert b"</html>" in page.read()
        finally:
            process.terminate()


def cli():
    Path("twice.json").write_bytes(docc.dumps(built_sdfg()))
    assert "Install docc-" in script("docc", "compile", "twice.json", status=2)
    assert "new-plugin" in script("docc", "plugins")


CHECKS = {
    "docc-c": c,
    "docc-cli": cli,
    "docc-cuda": cuda,
    "docc-cuda[python]": lambda: check_doubles(docc.native(twice, target="cuda-sim")),
    "docc-highway": highway,
    "docc-host": lambda: check_target("host"),
    "docc-mlir": mlir,
    "docc-onnx": onnx,
    "docc-openmp": lambda: check_target("openmp"),
    "docc-python": python,
    "docc-riscv": riscv,
    "docc-scratchpad": lambda: check_target("scratchpad"),
    "docc-sdk": sdk,
    "docc-server": server,
    "docc-tenstorrent": tenstorrent,
    "docc-torch": torch,
    "docc-tune": tune,
}


def import_all(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name != "docc_sdk.testing":  # It needs the extra of that name.
            imported = importlib.import_module(module.name)
            if module.ispkg:
                import_all(imported)


if __name__ == "__main__":
    requirement = sys.argv[1]
    assert not [plugin for plugin in docc.Compiler().plugins if plugin.problem]
    import_all(importlib.import_module(requirement.partition("[")[0].replace("-", "_")))
    CHECKS[requirement]()
    print(requirement, "works alone")
