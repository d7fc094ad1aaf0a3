"""Graphs, functions and opsets, and the files and models that are refused."""

import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import docc
from docc_onnx import InferenceSession
from docc_onnx.operators import OPERATORS
from support.models import floats
from support.onnx_models import assert_same, check, dense, expected, parsed, saved, transformer
from support.shares import examples


def refusal(model):
    with pytest.raises(docc.CompileError) as caught:
        InferenceSession(model, target="none")
    return str(caught.value)


def test_nodes_may_come_in_any_order_and_dead_ones_are_skipped():
    model, feed = dense(), {"x": floats(2, 8)}
    nodes = [helper.make_node("Unheard", ["y"], ["unused"]), *reversed(model.graph.node)]
    model.graph.CopyFrom(
        helper.make_graph(
            nodes, "g", model.graph.input, model.graph.output, model.graph.initializer
        )
    )
    assert_same(InferenceSession(model, target="none").run(None, feed), expected(dense(), feed))


def test_functions_have_attributes_defaults_and_opsets_of_their_own():
    model = parsed("""
    g (float[2, 3] x) => (float[2, 3] a, float[2, 3] b, float[2, 3] c) {
        a = local.Twice<slope = 0.5>(x)
        b = local.Twice(x)
        c = local.Leaky(x)
    }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Twice <slope: float = 0.25> (x) => (b) {
        a = local.Leaky<amount: float = @slope>(x)
        b = local.Leaky<amount: float = @slope>(a)
    }
    <domain: "local", opset_import: ["": 21]>
    Leaky <amount> (b) => (x) { x = LeakyRelu<alpha: float = @amount>(b) }
    """)
    x = floats(2, 3)
    wanted = [np.where(x > 0, x, x * np.float32(slope)) for slope in (0.25, 0.0625, 0.01)]
    assert_same(InferenceSession(model, target="none").run(None, {"x": x}), wanted)


def test_an_import_of_the_operators_that_was_cut_short_is_done_again():
    script = """if 1:
        import sys

        def interrupt(frame, event, argument):
            if frame.f_code.co_name == "register" and "Where" in frame.f_locals.get("names", ()):
                raise KeyboardInterrupt

        import onnx, docc_sdk.model.builder
        sys.settrace(interrupt)
        try:
            import docc_onnx.schemas
        except KeyboardInterrupt:
            from docc_onnx.schemas import OPERATORS
            print(len(OPERATORS))
    """
    assert int(subprocess.check_output([sys.executable, "-c", script])) == len(OPERATORS)


def test_operators_outside_the_table_run_through_their_schemas_bodies(monkeypatch):
    from docc_onnx.schemas import _standard

    model = parsed("""
    bodies (float[n, 4] x) => (float[n, 4] a, float[n, 4] b) {
        a = HardSigmoid<alpha = 0.7>(x)
        b = LogSoftmax<axis = 0>(x)
    }""")
    for name in ("HardSigmoid", "LogSoftmax"):
        monkeypatch.delitem(OPERATORS, ("", name), raising=False)
    monkeypatch.setattr("docc_onnx.schemas._standard", _standard.__wrapped__)
    check(model, {"x": floats(3, 4)})


@pytest.mark.parametrize("opset", [7, 12, 13])
def test_each_opset_has_its_own_defaults(opset):
    model = parsed("g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }", opset)
    check(model, {"x": floats(2, 3, 4)})


def test_sparse_initializers_and_names_that_look_like_code():
    names = ['*/ #error "x"\n', "{}{0}%s", "int", "größe"]
    values = numpy_helper.from_array(np.float32([5, 7]), names[1])
    sparse = [
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1, 5])), [2, 3]),
        helper.make_sparse_tensor(
            values, numpy_helper.from_array(np.array([[0, 0], [1, 1]])), [2, 3]
        ),
    ]
    sparse[1].values.name = names[2]
    ends = [[helper.make_tensor_value_info(name, 1, [names[0], 3])] for name in names[::3]]
    nodes = [helper.make_node("Sum", names[:3], names[3:], name=names[0])]
    model = helper.make_model(helper.make_graph(nodes, names[0], *ends, sparse_initializer=sparse))
    results = InferenceSession(model, target="none").run(None, {names[0]: floats(2, 3)})
    assert_same(results, [floats(2, 3) + np.float32([[5, 5, 0], [0, 7, 7]])])


def test_all_unsupported_operators_are_listed_at_once():
    text = refusal(
        parsed("""
        g (float[2] x, bool c) => (float[2] y) {
            [first] a = Strange(x)
            [second] b = Strange(a)
            [call] d = local.Wrapper(b)
            [choice] y = If(c) <
                then_branch = t () => (float[2] p) { [inner] p = com.example.Fused(d) },
                else_branch = f () => (float[2] p) { p = Neg(d) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Wrapper (x) => (y) { [hidden] y = Odd(x) }
        """)
    )
    assert text.splitlines() == [
        "the model: the operator Strange (opset 21) is not supported: "
        "node 'first' (Strange), node 'second' (Strange)",
        "the model: the operator Odd (opset 21) is not supported: "
        "node 'hidden' (Odd) in node 'call' (Wrapper)",
        "the model: the operator com.example.Fused (no opset imported) is not supported: "
        "node 'inner' (Fused) in node 'choice' (If)",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, z)", "Add node that gives 'y': nothing defines 'z'"),
        ("y = Add(x, z) z = Neg(y)", "depends on itself"),
        ("y = Neg(x) y = Abs(x)", "'y' is also given by another node"),
        ("y = Add(x)", "it cannot have 1 inputs"),
        ("y = Add(x, i)", "must have one type, but are float32 and int64"),
        ("y = Sin(i)", "cannot be a tensor of int64"),
        ("y = Elu<alhpa = 1.0>(x)", "no attribute 'alhpa'"),
        ('y = Elu<alpha = "1">(x)', "'alpha' must be FLOAT"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Neg(i)", "declared as float32, but is int64"),
        ("z = Cast<to = 17>(x) y = Cast<to = 1>(z)", "(?i)float8e4m3fn"),
        ("y = MatMul(x, x) ", "MatMul node"),
        ("y = local.F(x)", "'F' is recursive"),
    ],
)
def test_bad_graphs_are_refused_when_the_session_is_made(body, message):
    function = '<domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) }'
    model = parsed(f"g (float[2, 3] x, int64[2, 3] i) => (float[2, 3] y) {{ {body} }} {function}")
    with pytest.raises(docc.CompileError, match=message):
        InferenceSession(model, target="none")


def test_unsupported_types_and_opsets_are_refused():
    for name in ("string", "float8e5m2", "int4"):
        model = parsed(f"g ({name}[2] x) => ({name}[2] y) {{ y = Identity(x) }}")
        assert f"the input 'x': the data type {name} is not supported" in refusal(model)
    text = "g (float[2] x) => (float[2] y) { y = Add(x, x) }"
    assert "Add (opset 6) is not supported" in refusal(parsed(text, 6))
    assert "opset 99 is not supported" in refusal(parsed(text, 99))


def test_files_that_are_not_whole_models_are_refused(tmp_path):
    data, path = dense().SerializeToString(), tmp_path / "m.onnx"
    for broken in (b"", b"not a model", *(data[:n] for n in range(1, len(data) - 40, 7))):
        path.write_bytes(broken)
        assert refusal(path).startswith(f"{path}: it is not an ONNX model, or it is truncated")
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "not a regular file" in refusal(tmp_path)
    model = dense()
    model.graph.initializer[0].raw_data = bytes(12)
    assert "the tensor 'w': it has 12 bytes, but its shape needs 128" in refusal(model)


def test_a_damaged_file_is_read_or_refused(tmp_path):
    model, chance = transformer(), random.Random(0)
    for tensor in model.graph.initializer:
        tensor.raw_data = bytes(len(tensor.raw_data)) if tensor.raw_data else tensor.raw_data
        if not tensor.raw_data:
            tensor.ClearField("raw_data")
    data, path, refused = model.SerializeToString(), tmp_path / "m.onnx", 0
    places = [n for n, byte in enumerate(data) if byte]
    for _ in range(examples(150, 5000)):
        damaged = bytearray(data)
        damaged[chance.choice(places)] = chance.choice([chance.randrange(256), chance.randrange(9)])
        path.write_bytes(damaged)
        try:
            docc.validate(docc.load(path))
        except docc.CompileError as error:
            assert not isinstance(error, docc.errors.InvalidSDFGError)
            refused += 1
    assert refused > 50


def relocated(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.with_name("changed.onnx").write_bytes(model.SerializeToString())
    return path.with_name("changed.onnx")


def test_external_weights_must_be_whole_and_in_the_models_folder(tmp_path):
    path = saved(dense(), tmp_path / "model" / "m.onnx", "weights")
    weights, outside = path.with_name("weights"), tmp_path / "outside"
    outside.write_bytes(weights.read_bytes())
    path.with_name("link").symlink_to(outside)
    path.with_name("up").symlink_to(tmp_path)
    for location in ("../outside", str(outside), str(weights), "link", "up/outside"):
        assert "is outside the model's folder" in refusal(relocated(path, location=location))
    for location in ("absent", "", "a\0b"):
        assert "cannot be read" in refusal(relocated(path, location=location))
    for entries in ({"offset": "-4"}, {"offset": "x"}, {"length": "1e3"}):
        assert "the offset and length of its weights" in refusal(relocated(path, **entries))
    assert "too short" in refusal(relocated(path, offset="4096"))
    assert "it has 64 bytes, but its shape needs 128" in refusal(relocated(path, length="64"))
    assert "came without a folder" in refusal(path.read_bytes())
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "the tensor 'bias': the weights file 'weights' is too short" in refusal(path)


def test_a_model_and_its_weights_may_be_links_into_one_folder(tmp_path):
    path, feed = saved(dense(), tmp_path / "blobs" / "m.onnx", "weights"), {"x": floats(2, 8)}
    (snapshot := tmp_path / "snapshots" / "main").mkdir(parents=True)
    for number, file in enumerate([path, path.with_name("weights")]):
        (snapshot / file.name).symlink_to(file.rename(file.with_name(f"blob{number}")))
    session = InferenceSession(snapshot / "m.onnx", target="none")
    assert_same(session.run(None, feed), expected(dense(), feed))
