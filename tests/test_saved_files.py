"""The stored formats as other tools save them, from a later docc, and without their plugins."""

import gzip
import json
from pathlib import Path

import pytest

import docc
from docc import ir
from docc.symbolic import ZERO, symbol
from docc_tune.store import files as exports

TESTS = Path(__file__).parent
#: Each sample with its reader, and the package that writes it.
FORMATS = {
    "core/samples/sdfg-v1.json": (docc.load, "docc-core"),
    "core/samples/sdfg-v2.json": (docc.load, "docc-core"),
    "core/samples/recipe-v1.json": (docc.Recipe.load, "docc-core"),
    "plugins/tune/samples/export-1.jsonl": (exports.load, "docc-tune"),
}


def backwards(sample):
    """The documents of a file, with the keys of each object in the opposite order."""
    text = (TESTS / sample).read_text()
    texts = text.splitlines() if sample.endswith("l") else [text]
    return [json.loads(each, object_pairs_hook=lambda pairs: dict(pairs[::-1])) for each in texts]


def saved(folder, documents, encoding="utf-8", newline="\n", indent=None):
    texts = (json.dumps(each, ensure_ascii=False, indent=indent) for each in documents)
    path = folder / "Zoë's copy (2).json"
    path.write_text("\n".join(texts), encoding=encoding, newline=newline)
    return path


@pytest.mark.parametrize("sample", FORMATS)
@pytest.mark.parametrize(
    "form", [("utf-8-sig", "\r\n", None), ("utf-16", "\r\n", "\t"), ("utf-16-be", "\r", 2)]
)
def test_a_file_loads_the_same_however_it_is_saved(tmp_path, sample, form):
    load = FORMATS[sample][0]
    assert load(saved(tmp_path, backwards(sample), *form)) == load(TESTS / sample)


def test_a_packed_export_may_hold_utf_16(tmp_path):
    sample = "plugins/tune/samples/export-1.jsonl"
    path = saved(tmp_path, backwards(sample), "utf-16")
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert exports.load(path) == exports.load(TESTS / sample)


@pytest.mark.parametrize("sample", FORMATS)
def test_another_encoding_is_refused_with_its_line(tmp_path, sample):
    first, rest = (TESTS / sample).read_bytes().split(b"\n", 1)
    (path := tmp_path / "a.json").write_bytes(first + b'\r\n"\xe4"' + rest)
    with pytest.raises(docc.CompileError, match="a.json:2: this line is not UTF-8\nSave"):
        FORMATS[sample][0](path)


@pytest.mark.parametrize("sample", FORMATS)
def test_a_newer_version_names_the_package_to_upgrade(tmp_path, sample):
    (load, package), documents = FORMATS[sample], backwards(sample)
    documents[0].update(version=99, novelty=True)
    with pytest.raises(docc.CompileError, match=f"(?si)copy.*version 99.*upgrade {package}"):
        load(saved(tmp_path, documents))


def program(*body, containers=()):
    sdfg = ir.SDFG("f", ("n",), ("n",), {each.name: each for each in containers}, body)
    return docc.loads(docc.dumps(sdfg))


def filling(schedules=(), storage="host"):
    n, i = symbol("n"), symbol("i")
    a = ir.Container("a", docc.DType.INT64, "array", (n,), (ZERO + 1,), storage=storage)
    loop = ir.Map("i", ZERO, n, (ir.Block(a[i], ir.symbolic(i)),), (), schedules)
    result = ir.Return((ir.ArrayResult("a", ZERO, a.shape, a.strides),), "0")
    return program(ir.Allocate("a"), loop, result, containers=[a])


@pytest.mark.parametrize(
    "sdfg",
    [
        lambda: program(ir.Library("acme.blend", (), (), ())),
        lambda: filling(schedules=(ir.Schedule("acme.lanes"),)),
        lambda: filling(storage="acme.sram"),
    ],
    ids=["library node", "schedule", "storage"],
)
def test_a_node_names_its_missing_plugin(sdfg):
    with pytest.raises(docc.CompileError, match=r"(?s)'acme\.\w+'.*install or upgrade docc-acme"):
        docc.Compiler().emit(sdfg(), "host")


def test_each_step_and_schedule_of_a_plugin_names_it():
    whole, tried = docc.Compiler(), set()
    for hook in "docc_transformations", "docc_schedule_kinds":
        for plugin, items in whole.offers(hook).items():
            for item in items if plugin not in ("sdk", "host") else ():
                recipe = docc.Recipe().then(item.name, loop=[0])
                if hook == "docc_schedule_kinds":
                    recipe = docc.Recipe().then("parallelize", loop=[0], kind=item.name)
                with pytest.raises(docc.CompileError, match=f"install or upgrade docc-{plugin}"):
                    docc.Compiler(without=[plugin]).optimize(filling(), "host", recipe=recipe)
                tried.add(plugin)
    assert {"highway", "openmp", "riscv", "tenstorrent"} <= tried


def test_a_target_names_its_missing_plugin():
    with pytest.raises(docc.CompileError, match="install docc-cuda"):
        docc.Compiler(without=["cuda"]).target("cuda-sim")


@pytest.mark.parametrize("suffix", [".c", ".mlir", ".mlirbc", ".npz", ".ONNX", ".pt2", ".py"])
def test_a_file_names_its_missing_front_end(tmp_path, suffix):
    (path := tmp_path / f"program{suffix}").touch()
    offers = docc.Compiler().offers("docc_frontends")
    (plugin,) = (name for name, each in offers.items() if any(f.claims(path) for f in each))
    with pytest.raises(docc.CompileError, match=f"install docc-{plugin}\\."):
        docc.Compiler(discover=False).load(path)
