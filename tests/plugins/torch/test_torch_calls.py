"""What `torch.compile` promises of a call: sizes, strides, aliases, weights and refusals."""

import gc
from pathlib import Path

import pytest
import torch
from attrs import evolve
from torch import nn
from torch.utils.checkpoint import checkpoint

import docc
from docc.errors import VerificationError
from docc_torch.operators import OPERATORS
from support.torch_checks import assert_same, check, compiled, floats


def test_a_new_size_is_no_new_build(builds):
    def function(x, w, scale):
        rows = x.shape[0] * x.shape[1]
        y = (x @ w).reshape(rows, -1)[1:-1:2].softmax(0) * scale / x.shape[1] ** 0.5
        return torch.cat([y, y.new_ones(rows // 2, w.shape[1])]), x.sum(1).T, rows + 1

    run = compiled(function, dynamic=True)
    for batch, length in (3, 7), (8, 2), (5, 11):
        arguments = floats(batch, length, 4), floats(4, 6), length / 4
        assert_same(run(*arguments), function(*arguments))
    assert len(builds) == 1


def test_strided_and_overlapping_inputs():
    def function(strided, expanded, windows, last, part):
        beyond = part.as_strided((3,), (2,)) + part.as_strided((3,), (1,), 1)
        return strided * 2, expanded + 1, windows @ windows.T, last.relu(), beyond

    base, run = floats(8, 9), compiled(function)
    last = floats(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for start in 0, 2:
        views = base[start::2, 1::3][:3].T, base[1].expand(4, 9), base[0].unfold(0, 3, 1)
        arguments = *views, last, base[start, 2:4]
        assert_same(run(*arguments), function(*arguments))
    base.resize_(500)  # Passing a tensor has not pinned its memory.


def test_mutated_inputs_and_outputs_that_alias():
    def function(x, low, high):
        x[1:].mul_(2)
        low.add_(1)
        y = x + high.sum()
        return x, x.T[1], y, y.view(-1)[2:], x + 1, x + 1

    found = []
    for run in compiled(function), function:
        x, shared = floats(3, 4), floats(6)
        results = run(x, shared[:4], shared[2:])
        assert results[0] is x
        for each in results[1::2]:
            each += 10
        found.append((results, shared))
    assert_same(*found)


def test_a_graph_break(builds):
    def function(x):
        y = x.sin()
        return y + 1 if y.sum() > 0 else y - 1

    check(function, floats(5), fullgraph=False)
    assert len(builds) == 2


def test_weights_are_read_in_every_call(builds):
    model, x = nn.Linear(4, 3), floats(2, 4)
    run = compiled(model)
    changes = [
        lambda: None,
        lambda: model.weight.data.mul_(2),
        lambda: model.load_state_dict(nn.Linear(4, 3).state_dict()),
        lambda: setattr(model.weight, "data", floats(3, 4)),
        lambda: setattr(model, "bias", nn.Parameter(floats(3))),
    ]
    with torch.no_grad():
        for change in changes:
            change()
            assert_same(run(x), model(x))
    assert len(builds) == 1
    assert not builds[0].constants


def test_frozen_weights_are_constants_until_they_change(builds):
    x = floats(2, 5)
    with torch.no_grad():
        for _ in range(2):  # The second model's weights may get the addresses of the first's.
            model = nn.Linear(5, 3)
            run = compiled(model, freeze=True)
            assert_same(run(x), model(x))
            assert_same(run(x + 1), model(x + 1))
            model.weight.mul_(2)
            assert_same(run(x), model(x))
            del model, run
            gc.collect(0)
    assert [len(each.parameters) for each in builds] == [1] * 4


def test_tensors_that_are_not_aligned():
    weight, x = (torch.frombuffer(bytearray(33), dtype=torch.float32, offset=1) for _ in range(2))
    weight, x = nn.Parameter(weight.copy_(floats(8))), x.copy_(floats(8, seed=1))
    alias, run = weight.detach()[2:], compiled(lambda x, w: x * w)
    for _ in range(2):
        assert_same(run(x, weight), x * weight)
        alias += 1
        x += 1
    assert weight.data_ptr() % 4 == 0
    assert alias.data_ptr() == weight.data_ptr() + 8


def test_a_kernel_comes_from_the_cache_only_for_the_same_graph(builds):
    def scaled(factor):
        return lambda x: x * torch.tensor([1.0, factor]) + 17

    for factor, count in (2, 1), (2, 1), (3, 2):
        torch.compiler.reset()
        check(scaled(factor), floats(2))
        assert len(builds) == count


def unsupported(x):
    y = torch.special.airy_ai(x.abs() + 1)[1:]
    z = torch.special.bessel_y0(y * 2)
    return z + x[1:], y


def test_all_unsupported_operators_are_named_with_their_lines():
    with pytest.raises(docc.CompileError) as caught:
        compiled(unsupported)(floats(4))
    file, line = Path(__file__).name, unsupported.__code__.co_firstlineno
    assert f"{file}:{line + 1}: cannot compile aten.special_airy_ai" in str(caught.value)
    assert f"{file}:{line + 2}: cannot compile aten.special_bessel_y0" in str(caught.value)
    assert "fallback=True" in str(caught.value)


def test_only_unsupported_operators_fall_back(builds):
    with pytest.warns(UserWarning, match="PyTorch: aten.special_airy_ai, aten.special_bessel_y0$"):
        check(unsupported, floats(4), fallback=True)
    assert len(builds) == 3


def test_other_devices_and_unknown_options_are_refused():
    with pytest.raises(docc.CompileError, match="on the CPU, but .* is on meta"):
        compiled(lambda x: x + 1, fallback=True)(torch.ones(3, device="meta"))
    with pytest.raises(Exception, match="docc has no option 'frieze'"):
        compiled(lambda x: x + 2, frieze=True)(torch.ones(3))


def test_a_mistranslation_is_an_error(monkeypatch):
    monkeypatch.setitem(OPERATORS, "aten.flip", evolve(OPERATORS["aten.permute"], view=False))
    with pytest.raises(docc.CompileError, match=r"aten.flip: docc's result is float32\[3, 2\]"):
        compiled(lambda x: x.flip(1, 0))(floats(2, 3))


def test_dropout_that_is_computed_again_is_refused_or_repeats_its_mask():
    def function(x):
        return checkpoint(lambda x: nn.functional.dropout(x * x), x, use_reentrant=False)

    x = torch.ones(64, requires_grad=True)
    with pytest.raises(docc.CompileError, match="rng_state"):
        compiled(function)(x)
    with pytest.warns(UserWarning, match="rng_state"):
        y = compiled(function, fallback=True)(x)
        assert_same(torch.autograd.grad(y.sum(), x)[0], 2 * y)


def test_docc_verify_checks_first_calls_against_eager_mode(monkeypatch):
    monkeypatch.setenv("DOCC_VERIFY", "1")
    x, compile = floats(3, 5), docc.compile
    assert_same(compiled(lambda x: (x * 2).softmax(1).T)(x), (x * 2).softmax(1).T)

    def miscompile(sdfg, *args, **kwargs):
        kernel = compile(sdfg, *args, **kwargs)
        attempt = kernel.attempt
        kernel.attempt = lambda *given: [each + 1 for each in attempt(*given)]
        return kernel

    monkeypatch.setattr(docc, "compile", miscompile)
    with pytest.raises(VerificationError, match="differs from PyTorch:\n  `tanh` differs in 15 of"):
        compiled(lambda x: x.tanh())(x)
