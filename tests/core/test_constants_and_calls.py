import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from attrs import evolve

import docc
from docc import DType, SDFGBuilder
from docc.errors import ArgumentError, InvalidSDFGError
from docc.ir import Call, Constant
from docc.runtime import reopen
from docc.serialization import digest, schema
from docc.symbolic import expr

SAMPLE = Path(__file__).parent / "samples" / "sdfg-v2.json"


def scaled(weights):
    """Gives x * weights * weights, through two calls of one function."""
    f = SDFGBuilder("scale")
    source, factors, target = (f.argument(n, DType.FLOAT32, [len(weights)]) for n in "xwy")
    with f.loop("i", 0, f.symbol("n", argument=True)) as i:
        f.assign(target[i], source[i] * factors[i])
    b = SDFGBuilder("scaled")
    b.functions.append(f.finish())
    w = b.embed("w", DType.FLOAT32, weights.shape, Constant(weights))
    b.embed("unread", DType.FLOAT32, weights.shape, Constant(weights))
    x = b.argument("x", DType.FLOAT32, weights.shape)
    y, z = (b.temporary(name, DType.FLOAT32, weights.shape) for name in "yz")
    for given, made in ((x, y), (y, z)):
        b.append(
            Call("scale", (given.name, w.name, made.name), (expr(len(weights)),), (made.name,))
        )
    b.returns(z)
    return b.finish()


def ramp(length):
    return np.arange(length, dtype=np.float32)


def test_the_sample_of_version_2_loads_and_runs():
    sdfg = docc.load(SAMPLE)
    assert sdfg == scaled(ramp(4)) and docc.dumps(sdfg) == SAMPLE.read_bytes()
    assert (sdfg.parameters, sdfg.arguments) == (("x",), ("x", "w"))
    jsonschema.validate(json.loads(SAMPLE.read_bytes()), schema())
    kernel = docc.compile(sdfg)
    for each in (kernel, reopen(kernel.ticket)):
        assert each(ramp(4)).tolist() == [0, 1, 8, 27]
    with pytest.raises(ArgumentError, match=r"it takes 1 arguments \(x\), but was given 2"):
        kernel(ramp(4), ramp(4))


def test_other_weights_give_another_kernel_and_digest():
    first, second = scaled(ramp(4)), scaled(ramp(4) + 1)
    assert first != second and digest(first) != digest(second)
    assert pickle.loads(pickle.dumps(second)) == second
    assert docc.compile(second)(ramp(4)).tolist() == [0, 4, 18, 48]


def test_large_constants_lie_beside_the_json_and_are_checked(tmp_path):
    sdfg, path = scaled(ramp(5000)), tmp_path / "m.json"
    path.write_bytes(docc.dumps(sdfg, folder=tmp_path))
    assert path.stat().st_size < 5000 and docc.load(path) == sdfg
    (data,) = tmp_path.glob("*.bin")
    with pytest.raises(InvalidSDFGError, match="give the folder"):
        docc.loads(path.read_bytes())
    data.write_bytes(bytes(20000))
    with pytest.raises(InvalidSDFGError, match=r"m.json: at \$.constants\[0\]: .* is damaged"):
        docc.load(path)
    data.unlink()
    with pytest.raises(InvalidSDFGError, match="cannot be read"):
        docc.load(path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("constants", [{"name": "w", "data": "AAAA"}], "takes 16 bytes, but its data has 3"),
        ("constants", [{"name": "w", "digest": "../w"}], "64 hexadecimal digits"),
        ("constants", [{"name": "w", "data": "?"}], r"at \$.constants\[0\]"),
        ("constants", [{"name": "w"}], "with data or a digest"),
        ("functions", [], "there is no function `scale`"),
        ("functions", [{"name": "scale"}], r"at \$.functions\[0\]: the key 'arguments'"),
        ("arguments", ["w", "x"], "its constants are not its last arguments"),
    ],
)
def test_damaged_documents(key, value, message):
    with pytest.raises(InvalidSDFGError, match=message):
        docc.loads(json.dumps(json.loads(SAMPLE.read_bytes()) | {key: value}))


def test_calls_must_fit_their_function():
    sdfg = scaled(ramp(4))
    *before, call, last = sdfg.body
    for change in ({"integers": ()}, {"arrays": ("y", "z")}, {"written": ("w",)}):
        with pytest.raises(InvalidSDFGError, match="a call"):
            docc.validate(evolve(sdfg, body=(*before, evolve(call, **change), last)))
