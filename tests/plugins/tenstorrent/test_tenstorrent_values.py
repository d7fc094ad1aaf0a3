"""What programs compute on Tenstorrent's simulator."""

import ml_dtypes
import numpy as np
import pytest
from scipy.special import erf

import docc
from docc import DType
from docc.ir import op
from docc_onnx import InferenceSession
from docc_sdk.model import products
from docc_sdk.offload import counting, to_device
from docc_sdk.testing import CASES, conformance
from docc_tenstorrent import recording
from support import models, onnx_models
from support.models import assert_close, floats
from support.numpy_semantics import CASES as SEMANTICS
from support.oracle import check, check_case, compare
from support.shares import IS_ALL, share
from support.tenstorrent import SIM, check_on_device, on_device, random_expression, random_updates

pytestmark = pytest.mark.filterwarnings("ignore::docc_tenstorrent.HostWarning")

test_conformance = conformance(SIM, complete=True, cases=share(CASES, 17, 2))


@pytest.mark.parametrize("name", share(SEMANTICS, 60))
def test_numpy_semantics(name):
    check_case(*SEMANTICS[name], target=SIM)


@pytest.mark.parametrize("seed", share(range(200), 29, 3))
def test_a_random_fused_expression(seed):
    function, args = random_expression(seed)
    check_on_device(function, *args)


@pytest.mark.parametrize("seed", share(range(60), 60))
def test_random_updates_of_views(seed):
    function, args = random_updates(seed)
    with recording() as record:
        check(function, *args, target=SIM, rtol=0)
    assert record.runs


def attention(x, wq, wk, wv, wo, gain):
    n = x.shape[0]
    q = (x @ wq).reshape(n, 3, -1).transpose(1, 0, 2)
    k = (x @ wk).reshape(n, 3, -1).transpose(1, 2, 0)
    v = (x @ wv).reshape(n, 3, -1).transpose(1, 0, 2)
    scores = q @ k / q.shape[-1] ** 0.5
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = (weights / weights.sum(axis=-1, keepdims=True)) @ v
    y = x + mixed.transpose(1, 0, 2).reshape(n, -1) @ wo
    return (y - y.mean(-1, keepdims=True)) / np.sqrt(y.var(-1, keepdims=True) + 1e-5) * gain


def test_an_attention_block():
    weights = [floats(60, 60, seed=seed) / 8 for seed in range(4)]
    with counting() as counts:
        check_on_device(attention, floats(45, 60), *weights, floats(60))
    assert (counts.uploads, counts.downloads) == (6, 1)


def test_an_mlp_from_onnx_tiles_its_weights_once():
    text = """
    mlp (float[batch, 50] x) => (float[batch, 10] y) {
        a = Gemm<transB = 1>(x, w1, b1)
        b = Relu(a)
        c = MatMul(b, w2)
        d = Gelu(c)
        e = LayerNormalization(d, gain, shift)
        f = Gemm(e, w3, b3)
        y = Softmax(f)
    }"""
    shapes = {"w1": (70, 50), "b1": (70,), "w2": (70, 33), "w3": (33, 10), "b3": (10,)}
    weights = {name: floats(*shape) / 4 for name, shape in shapes.items()}
    model = onnx_models.parsed(
        text, weights=weights | {"gain": floats(33), "shift": floats(33) / 2}
    )
    for batch in (37, 5):
        feed = {"x": floats(batch, 50)}
        with on_device() as record, counting() as counts:
            if batch == 37:
                session = InferenceSession(model.SerializeToString(), target=SIM)
            onnx_models.assert_same(session.run(None, feed), onnx_models.expected(model, feed))
    assert (counts.uploaded_bytes, counts.downloads) == (feed["x"].nbytes, 1)
    assert (record.tilings, record.untilings) == (1, 1)


@pytest.mark.parametrize("name", share(["dense", "convolutional"], 2))
def test_a_model_with_parts_on_the_host(name):
    model = getattr(onnx_models, name)()
    shape = [axis.dim_value or 3 for axis in model.graph.input[0].type.tensor_type.shape.dim]
    with recording() as record:
        onnx_models.check(model, {model.graph.input[0].name: floats(*shape)}, target=SIM)
    assert record.runs


def test_a_query_that_sees_no_key_gives_zeros():
    q, k, v, mask = floats(5, 8), floats(40, 8), floats(40, 3), np.zeros((5, 40), np.float32)
    mask[1], mask[2, 7:] = -np.inf, -np.inf
    with on_device():
        result = models.run(
            lambda b, *x: products.attention(b, *x[:3], mask=x[3]), q, k, v, mask, target=SIM
        )
    assert_close(result, np.nan_to_num(models.softmax(q @ k.T / 8**0.5 + mask)) @ v)


def reductions(a, b):
    return (
        np.log(a).sum(1),
        (1 / a).sum(0),
        (-a).max(1),
        a.min(),
        (1 / a) @ np.log(b),
        (a / a).sum(),
    )


def test_padding_reaches_no_result_at_any_size():
    compiled = docc.native(reductions, target=SIM)
    for special in share([np.inf, 1.0, 0.0, np.nan], 4):
        a, b = np.abs(floats(33, 65)) + 0.5, np.abs(floats(65, 35)) + 0.5
        a[-1, -1] = b[-1, 3] = special
        with on_device():
            compare(reductions, compiled, (a, b))
    with on_device():
        compare(reductions, compiled, (a[:32, :64].copy(), b[:64, :32].copy()))


def test_empty_sums_are_zero():
    def empty(a, b):
        return a @ b + 1, a.sum(1), b * 2

    check_on_device(empty, floats(40, 0), floats(0, 35))


def test_operators_keep_nan_and_infinity():
    def rectifiers(x):
        leaky = np.where(x > 0, x, x * 0.1)
        return np.sign(x), np.where(x < 0, 0, x), leaky, np.log10(x), np.minimum(x, 1)

    check_on_device(rectifiers, np.array([np.nan, np.inf, -np.inf, 0, -2.5, 3], np.float32))


def test_erf_is_within_a_few_units_in_the_last_place():
    b = docc.SDFGBuilder("errors")
    x = b.argument("x", DType.FLOAT32, [b.symbol("n")])
    with b.loop("i", 0, x.shape[0]) as i:
        b.assign(x[i], op("erf", x[i]))
    values = np.append(np.linspace(-6, 6, 500), [1e-20, np.inf, -np.inf, np.nan]).astype(np.float32)
    wanted = erf(values.astype(np.float64))
    with on_device():
        docc.compile(b.finish(), SIM)(values)
    np.testing.assert_allclose(values, wanted, rtol=4 * 2.0**-23)


def test_bfloat16_is_rounded_where_the_program_rounds_it():
    text = """
    layer (bfloat16[37, 50] x, bfloat16[40, 50] w) => (bfloat16[37, 40] y) {
        turned = Transpose(w)
        product = MatMul(x, turned)
        square = Mul(product, product)
        y = Sub(square, product)
    }"""
    x, w = ((floats(n, 50) * 4).round().astype(ml_dtypes.bfloat16) for n in (37, 40))
    with on_device():
        session = InferenceSession(onnx_models.parsed(text).SerializeToString(), target=SIM)
        (result,) = session.run(None, {"x": x, "w": w})
    product = (x.astype(np.float32) @ w.astype(np.float32).T).astype(x.dtype)
    assert result.dtype == x.dtype
    assert (result == product * product - product).all()


def test_loops_that_a_user_writes():
    def layer(a, b, c, alpha):
        for i in range(1, a.shape[0]):
            for j in range(b.shape[1]):
                total = np.float32(0)
                for k in range(a.shape[1]):
                    total += a[i, k] * b[k, j]
                c[i, j] = alpha * total + c[i, j]

    record = check_on_device(layer, floats(40, 50), floats(50, 70), floats(40, 70), 1.5)
    assert len(record.runs) == 1


def test_views_of_one_array_in_a_time_loop():
    def smooth(u, steps):
        for _ in range(steps):
            u[1:-1, ::-1] = 0.5 * (u[2:] + u[:-2])
            u[0] = u[1] / u.max()

    with counting() as counts:
        check_on_device(smooth, floats(35, 80)[:, ::2], 2)
    assert (counts.uploads, counts.downloads) == (1, 1)


def test_an_array_stays_tiled_between_calls():
    twice = docc.native(lambda x: x * 2, target=SIM)
    x = floats(40, 50)
    with on_device() as record:
        result = twice(twice(to_device(x, SIM)))
    assert (record.tilings, record.untilings) == (1, 0)
    assert (result.numpy() == 4 * x).all()


def test_a_wide_expression_goes_through_buffers():
    def wide(x):
        a, b, c, d, e = np.sin(x), np.cos(x), np.tanh(x), np.exp(-x * x), np.arctan(x)
        f, g, h, i = np.abs(x), x + 1, x - 2, x * 3
        return (a + b + c + d + e + f + g + h + i) * (a * b - c * d + e * f - g * h + i)

    assert len(check_on_device(wide, floats(40, 33)).runs) == 1


if IS_ALL:

    def test_a_long_sum_is_as_exact_as_numpys():
        x = np.full((1000, 1001), 0.1, np.float32)
        with on_device():
            total = docc.native(lambda x: x.sum(), target=SIM)(x)
        assert total == pytest.approx(x.sum(dtype=np.float64), rel=1e-6)
