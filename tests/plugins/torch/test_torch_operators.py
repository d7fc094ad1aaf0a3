"""The operators of ATen against eager PyTorch, a family in each graph."""

import math
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from docc_torch.documentation import operator_page
from support.torch_checks import assert_same, check, check_gradients, compiled, floats

SPECIAL = torch.tensor([-math.inf, -2.5, -1, -0.0, 0, 0.5, 1.5, 3, math.inf, math.nan])


def test_the_table_in_the_docs_is_current():
    page = Path(__file__).parents[3] / "docs" / "torch-operators.md"
    assert page.read_text(encoding="utf-8") == operator_page()


def test_elementwise_functions_of_special_values():
    def function(x, y):
        unary = torch.relu, torch.sigmoid, torch.sign, torch.round, torch.rsqrt, torch.erf
        binary = torch.maximum, torch.fmin, torch.atan2, torch.pow, torch.fmod, torch.lt
        return [
            *(f(x) for f in (*unary, torch.isinf, torch.logical_not, F.softplus, F.elu)),
            *(x.digamma(), (x / 3).erfinv(), (x / 2.500001).erfinv()),
            *(f(x, y) for f in binary),
            x.clamp(-1, 2),
            x**-2,
            torch.where(x > y, x, 2.0),
        ]

    check(function, SPECIAL, SPECIAL[:, None].clone())


def test_type_promotion():
    def function(i, u, t, h, b, lone):
        return [
            *(i + 0.5, i / 2, i * lone, i + u, u + 200, u - i.sum(), t + t, t * 3, ~t, ~u),
            *(h * lone, h + b, h == 0.1, b * 1e-3 + b, i > 1.5, i.sum(), t.cumsum(0), h.mean()),
            *(i // -2, i % -3, i.div(2, rounding_mode="trunc"), i ** (i - 1), i.sin(), u >> 1),
            *(torch.add(i, i, alpha=3), torch.cat([i, h]), torch.where(t, i, h), h.to(torch.int8)),
        ]

    i = torch.tensor([-7, -1, 0, 1, 5], dtype=torch.int32)
    h = torch.tensor([0.1, -3, 100, 0, 7], dtype=torch.float16)
    u, lone = (i * 40).to(torch.uint8), torch.tensor(0.3, dtype=torch.float64)
    check(function, i, u, i > 0, h, h.bfloat16(), lone)


def test_reductions_and_sorting():
    def function(x, ties, lone):
        return [
            *(x.sum((0, 2)), x.mean(), x.amax(1, True), x.prod(-1), x.std(1), x.norm(dim=0)),
            *(torch.var_mean(x, (1, 2), correction=0), x.logsumexp(1), x.softmax(0), x[:0].sum(0)),
            *(ties.max(1), ties.argmin(), ties.cummax(1), ties.sort(descending=True, stable=True)),
            *(x.topk(2, 1), x.median(2), x.cumsum(1), (x > 0).any(1), (x > -2).all()),
            *(lone.sum(0), lone.softmax(0), lone.sort(), lone.cumsum(-1), lone.max(0)),
        ]

    ties = torch.tensor([[1, 3, 3, 0], [2, math.nan, 2, math.nan]])
    check(function, floats(3, 4, 5), ties, floats())


def test_moving_elements():
    def function(x):
        y = x.clone()
        y[1, ::2] = 5
        y.diagonal(0, 1, 2).mul_(2)
        z = x.transpose(0, 2) + 1
        return [
            *(y, z, z.reshape(-1, 6), z.as_strided((2, 3), (7, 2), 4) * 2, x.unfold(2, 2, 3) + 0),
            *(x.flip(0, 2), x.roll(2, 1), x.repeat(2, 1, 1, 2), x.tril(1), x[:, -9:3] * 2),
            *(torch.stack(x.split(2, 1), -1), F.pad(x, (2, -1, 0, 1), value=3)),
            *(F.pad(x, (3, -2), mode=mode) for mode in ("reflect", "replicate")),
            *(
                torch.arange(0.5, 3, 0.7),
                torch.arange(9, 1, -3),
                torch.eye(3),
                torch.tensor([1, 2]),
            ),
        ]

    check(function, floats(3, 4, 5))


def test_indexing():
    def function(x, i, table):
        along = i[None, :, None].expand(2, 4, 5)
        masked = x.clone()
        masked[x > 0] = 0
        return [
            *(x[i - 3], x[:, i, i], x[i[:, None], :, i], x.gather(1, along), x.index_select(2, i)),
            *(x.index_put((i,), x[0], accumulate=True), x.index_add(1, i, x, alpha=2), masked),
            *(x.scatter(1, along, 7), x.scatter_reduce(1, along, x, "amax", include_self=False)),
            *(F.embedding(i, table), F.embedding_bag(i, table, torch.tensor([0, 1, 1]))),
            *(x.masked_scatter(x > 1, x * 2), torch.bucketize(x, torch.tensor([-1.0, 0, 1]))),
        ]

    check(function, floats(3, 4, 5), torch.tensor([2, 0, 2, 1]), floats(3, 6))


def test_bad_indices_and_divisors_are_errors_that_name_the_line():
    def function(x, i, j, k):
        return x[i], F.embedding(j, x), 12 // k

    run, x, one = compiled(function), floats(4, 3), torch.tensor([1, 1])
    line = f"{Path(__file__).name}:{function.__code__.co_firstlineno + 1}: "
    for i, j, k, error, text in [
        (one * 4, one + 0, one + 0, IndexError, "index 4 is out of bounds"),
        (one * -5, one + 0, one + 0, IndexError, "index -5 is out of bounds"),
        (one + 0, -one, one + 0, IndexError, "index -1 is out of bounds"),
        (one + 0, one + 0, one * 0, RuntimeError, "ZeroDivisionError"),
    ]:
        with pytest.raises(error, match=line + text):
            run(x, i, j, k)


def test_convolutions_and_pools_with_their_gradients():
    def function(x, w, bias):
        return [
            F.conv2d(x, w, bias, 1, (1, 2), (2, 1), 2),
            F.conv2d(x, w, None, (2, 3), 1, 1, 2),
            F.conv_transpose2d(x, w, bias, 2, 1, (1, 0), 2),
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x[0], 3, 2, 1, ceil_mode=True, count_include_pad=False),
            F.adaptive_avg_pool2d(x, (3, 5)),
            F.adaptive_max_pool2d(x, (4, 3)),
        ]

    check_gradients(function, *(floats(*s, grad=True) for s in [(2, 4, 7, 8), (4, 2, 3, 2), (4,)]))


def test_norms_attention_and_resizing_with_their_gradients():
    def function(x, w, mask):
        attend = F.scaled_dot_product_attention
        return [
            F.group_norm(x, 2, w, w),
            attend(x, x[:, :2] * 2, x[:, 2:], is_causal=True, enable_gqa=True),
            attend(x, x, x + 1, mask, scale=0.3),
            F.interpolate(x, (5, 9), mode="bilinear"),
        ]

    mask = floats(3, 3) > 0
    mask[1] = False
    check_gradients(function, floats(2, 4, 3, 6, grad=True), floats(4, grad=True), mask)


def test_complex_numbers():
    def function(x):
        z = torch.view_as_complex(x) * torch.polar(x[..., 0].abs(), x[..., 1])
        return torch.view_as_real(z.conj() + 1j), torch.fft.irfft(
            torch.fft.rfft(x, dim=1) * 2, dim=1
        )

    check(function, floats(3, 6, 2), strides=False)


def test_branches_loops_and_sizes_that_depend_on_data(builds):
    def function(x, n):
        y = torch.cond(x.sum() > 0, lambda x: x.softmax(0), lambda x: x * 2, (x,))
        _, z = torch.while_loop(lambda i, z: i < n, lambda i, z: (i + 1, z * 2), (n * 0, y))
        return z, x[x > 0] + 1, torch.ones(n.item())

    run = compiled(function)
    for x, n in (floats(6) + 1, 3), (floats(6) - 9, 0):
        n = torch.tensor(n)
        expected = (x.softmax(0) if x.sum() > 0 else x * 2) * 2**n, x[x > 0] + 1, torch.ones(n)
        assert_same(run(x, n), expected)
    assert len(builds) == 1


def test_random_numbers_follow_the_seed_and_their_distributions():
    def function(x):
        uniform = torch.rand_like(x)
        others = torch.rand_like(x), torch.randn_like(x), torch.randint(-2, 3, x.shape)
        return F.dropout(x, 0.25), uniform, *others, torch.randperm(50)

    run, x = compiled(function), torch.ones(200, 200, requires_grad=True)
    torch.manual_seed(1)
    first, second = run(x), run(x)
    torch.manual_seed(1)
    assert all(map(torch.equal, run(x), first))
    assert not any(map(torch.equal, first, second))
    dropped, uniform, other, normal, whole, order = first
    assert torch.equal(torch.autograd.grad(dropped.sum(), x)[0], dropped)
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert 0 <= uniform.min() and uniform.max() < 1
    assert whole.unique().tolist() == [-2, -1, 0, 1, 2]
    assert sorted(order.tolist()) == list(range(50))
    # Each of these has a standard error of at most 0.007.
    moments = dropped, uniform, uniform * other, uniform[1:] * uniform[:-1], normal, normal**2
    means = [each.mean().item() for each in moments]
    assert means == pytest.approx([1, 0.5, 0.25, 0.25, 0, 1], abs=0.025)
