"""What a session takes and gives, when it compiles, and what it keeps for later processes."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import docc
import docc.compiler
import docc_onnx.backend
from docc_onnx import InferenceSession, InputError
from docc_sdk.offload.counts import counting
from support.models import floats
from support.onnx_models import (
    assert_same,
    check,
    convolutional,
    dense,
    expected,
    parsed,
    saved,
    tokens,
    transformer,
)


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The names of the parameters of each SDFG that is compiled, with an empty cache."""
    seen, compile_ = [], docc.compiler.compile

    def counted(sdfg, *args, **options):
        seen.append(sdfg.parameters)
        return compile_(sdfg, *args, **options)

    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(docc.compiler, "compile", counted)
    return seen


def test_it_has_the_interface_of_onnx_runtime(tmp_path):
    model, feed = dense(), {"x": floats(3, 8)}
    path, wanted = saved(model, tmp_path / "dense.onnx"), expected(model, feed)
    theirs = onnxruntime.InferenceSession(path)
    for source in (path, str(path), path.read_bytes(), model):
        ours = InferenceSession(source, None, ["CPUExecutionProvider"], target="none")
        assert_same(ours.run(None, feed), wanted)
    assert_same(ours.run(["best", "y"], feed, None), wanted[::-1])
    for side in ("get_inputs", "get_outputs"):
        found = [[(a.name, a.type, a.shape) for a in getattr(s, side)()] for s in (ours, theirs)]
        assert found[0] == found[1]
    assert "tanh" in ours.source
    assert_same(docc.compile(docc.load(path), "none")(feed["x"]), wanted)


def test_inputs_may_lie_in_memory_in_any_way():
    session, x = InferenceSession(dense(), target="none"), floats(3, 8)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for same in (
        np.asfortranarray(x),
        x[::-1].copy()[::-1],
        unaligned,
        x.astype(">f4"),
        x.tolist(),
    ):
        assert_same(session.run(None, {"x": same}), expected(dense(), {"x": x}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": 1}, "there is no input 'z'; the inputs are 'a', 'b'"),
        ({"b": None}, "the input 'b' is missing"),
        ({"a": np.ones((2, 3))}, "'a' must be of float32, but is of float64"),
        ({"a": floats(3)}, "'a' must have rank 2"),
        ({"a": floats(2, 4)}, r"shape \['n', 3\], but has shape \[2, 4\]"),
        ({"a": floats(5, 3)}, "dimension 'n' is 5 in the shape of the input 'a', but 2 in that of"),
        ({"b": [0.5, 1]}, "'b' cannot be made an array of int32"),
        ({"b": [1, 2**40]}, "'b' cannot be made an array of int32"),
        ({"a": [[1.0], [1.0, 2.0]]}, "'a' cannot be made an array of float32"),
    ],
)
def test_wrong_inputs_are_refused(change, message):
    model = parsed("g (float[n, 3] a, int32[n] b) => (float[?, 3] y) { y = Gather(a, b) }")
    feed = {"a": floats(2, 3), "b": np.array([1, 0], np.int32)}
    session = InferenceSession(model, target="none")
    with pytest.raises(InputError, match=message):
        session.run(None, feed | change)
    with pytest.raises(InputError, match="there is no output 'z'; the outputs are 'y'"):
        session.run(["z"], feed)
    with pytest.raises(IndexError, match=r"the model: the Gather node that gives 'y': .*7"):
        session.run(None, {**feed, "b": [0, 7]})


def test_one_compile_serves_any_batch_and_length(builds):
    sizes = [(1, 1), (3, 7), (1, 20), (4, 1), (7, 7)]
    check(transformer(), *(tokens(*each) for each in sizes), target="auto")
    assert builds == [("ids",)]


def test_open_extents_that_broadcast_and_an_open_rank(builds):
    model = parsed("g (float[?] a, float[] b) => (float[] y) { y = Add(a, b) }")
    shapes = [([3], [3]), ([5], [5]), ([1], [4]), ([2], [3, 1])]
    session = check(model, *({"a": floats(*a), "b": floats(*b, seed=1)} for a, b in shapes))
    assert len(builds) <= 3
    with pytest.raises(ValueError, match="Add node"):
        session.run(None, {"a": floats(2), "b": floats(3)})


def test_values_that_the_code_depends_on_are_built_in(builds, monkeypatch):
    model = parsed("""
    g (float[2, 3] x, int64[1] given) => (float[?] y) {
        axes = Abs(given)
        y = ReduceSum<keepdims = 0>(x, axes)
    }""")
    feeds = [{"x": floats(2, 3, seed=n), "given": np.array([n % 2])} for n in range(4)]
    check(model, *feeds)
    check(model, *feeds)
    assert builds == [("x",), ("x",)]
    monkeypatch.setattr("docc_onnx.session.KEPT", 2)
    session = check(model, *feeds)
    with pytest.warns(RuntimeWarning, match="for new values of 'given'"):
        session.run(None, {**feeds[0], "given": np.array([-1])})
    assert len(session._variants) == 2


def test_an_initializer_that_is_an_input_can_be_overridden():
    text = "g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }"
    model = parsed(text, weights={"w": floats(2, seed=1)})
    session = check(model, {"x": floats(2)}, {"x": floats(2), "w": floats(2, seed=2)})
    assert [each.name for each in session.get_inputs()] == ["x"]
    assert [each.name for each in session.get_overridable_initializers()] == ["w"]


def test_bfloat16_goes_in_and_out():
    x, w = (floats(5, seed=n).astype(ml_dtypes.bfloat16) for n in range(2))
    model = parsed("g (bfloat16[5] x) => (bfloat16[5] y) { y = Mul(x, w) }", weights={"w": w})
    assert_same(InferenceSession(model, target="none").run(None, {"x": x}), [x * w])


def test_outputs_share_no_memory():
    text = """
    g (float[2] x) => (float[2] x, float[2] y, float[2] z, float[2] w) {
        y = Neg(x)
        z = Identity(y)
    }"""
    x = floats(2)
    session = check(parsed(text, weights={"w": floats(2, seed=1)}), {"x": x})
    arrays = [x, *session.run(None, {"x": x}), *session.run(None, {"x": x})]
    assert sum(np.shares_memory(a, b) for a in arrays for b in arrays) == len(arrays)


def test_threads_share_a_session_and_its_compiles(builds):
    model = parsed("g (float[] x) => (float[] y) { y = Sin(x) }")
    session = InferenceSession(model, target="none")
    inputs = [floats(*[n + 2] * (1 + n % 2)) for n in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs))
    assert_same(results, [np.sin(x) for x in inputs])
    assert len(builds) == 2


def test_a_warm_start_imports_neither_onnx_nor_the_optimizer(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path / "cache"))
    path = saved(dense(), tmp_path / "dense.onnx", "weights")
    script = """if True:
        import sys, numpy, docc_onnx
        session = docc_onnx.InferenceSession(sys.argv[1], target="none")
        print(session.run(["y"], {"x": numpy.ones((1, 8), "float32")})[0].tolist())
        print(sorted({"onnx", "islpy", "docc.ir", "docc.compiler"} & sys.modules.keys()))
    """
    command = [sys.executable, "-c", script, str(path)]
    cold, warm = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    assert "onnx" in cold[1]
    assert warm == [cold[0], "[]"]


def test_the_cache_notices_other_weights_and_a_lost_kernel(builds, tmp_path):
    def scaled(folder, factor):
        # The file is large enough to be mapped.
        weights = {"w": np.full(1_100_000, factor, np.float32)}
        model = parsed("g (int64[1] at) => (float[1] y) { y = Gather(w, at) }", weights=weights)
        (folder / "weights").unlink(missing_ok=True)
        return saved(model, folder / "m.onnx", "weights")

    def result(path):
        return InferenceSession(path, target="none").run(None, {"at": [5]})[0].item()

    path = scaled(tmp_path / "a", 2)
    assert result(path) == result(path) == result(scaled(tmp_path / "b", 2)) == 2
    assert len(builds) == 1
    before = (weights := path.with_name("weights")).stat()
    with weights.open("r+b") as file:
        file.write(np.full(8, 3, np.float32).tobytes())
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert result(path) == 3
    for library in (tmp_path / "cache").glob("*/kernel.so"):
        library.unlink()
    assert result(path) == 3
    weights.unlink()
    with pytest.raises(docc.CompileError, match="'weights' cannot be read"):
        result(path)


def test_a_session_outlives_its_file_but_not_a_change_to_it(tmp_path):
    w = floats(1_100_000)
    model = parsed("g (int64[] at) => (float[] y) { y = Gather(w, at) }", weights={"w": w})
    removed, changed = (saved(model, tmp_path / name) for name in ("a.onnx", "b.onnx"))
    sessions = [InferenceSession(path, target="none") for path in (removed, changed)]
    removed.unlink()
    changed.write_bytes(b"")
    assert_same(sessions[0].run(None, {"at": [7, -1]}), [w[[7, -1]]])
    with pytest.raises(docc.CompileError, match="has been written since it was opened"):
        sessions[1].run(None, {"at": [[7]]})


def test_a_session_keeps_neither_the_protobuf_nor_the_sdfg(builds):
    def count():
        gc.collect()
        return sum(type(each) in (docc.SDFG, onnx.ModelProto) for each in gc.get_objects())

    data, before = dense().SerializeToString(), count()
    session = InferenceSession(data, target="none")
    assert builds and session.source and count() <= before


@pytest.mark.parametrize(
    ("make", "feeds"),
    [
        (convolutional, [{"x": floats(n, 3, 12, 12)} for n in (2, 1)]),
        (transformer, [tokens(2, 5), tokens(1, 3)]),
    ],
)
def test_a_device_gets_the_weights_once(make, feeds):
    model = make()
    session = check(model, feeds[0], target="cuda-sim")
    for feed in feeds:
        with counting() as counts:
            results = session.run(None, feed)
        assert_same(results, expected(model, feed))
        assert counts.launches > 0
        assert counts.uploaded_bytes == sum(each.nbytes for each in feed.values())


def test_the_backend_runs_models_and_nodes():
    backend, x = docc_onnx.backend, floats(3, 8)
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    outputs = backend.run_model(dense(), [x], target="none")
    assert_same([outputs["y"], outputs[1]], expected(dense(), {"x": x}))
    node = helper.make_node("Clip", ["x", "", "top"], ["y"])
    top = numpy_helper.to_array(helper.make_tensor("top", 1, [], [0.5]))
    assert_same(backend.run_node(node, [x, top], target="none")[0], np.minimum(x, top))
    with pytest.raises(docc.CompileError, match="the device 'CUDA' is not supported"):
        backend.prepare(dense(), "CUDA")
