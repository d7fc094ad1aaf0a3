"""Comparing `torch.compile` through docc with eager PyTorch."""

import copy

import torch
from torch.utils import _pytree as pytree

TOLERANCES = {
    torch.bfloat16: 2e-2,
    torch.float16: 2e-3,
    torch.float32: 2e-5,
    torch.complex64: 2e-5,
    torch.float64: 1e-12,
}


def floats(*shape, seed=0, dtype=torch.float32, grad=False):
    generator = torch.Generator().manual_seed(hash((seed, *shape)) % 2**32)
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_(grad)


def integers(high, *shape, seed=0, low=0):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed))


def compiled(function, target="none", dynamic=False, fullgraph=True, **options):
    options = {"target": target, **options}
    return torch.compile(
        function, backend="docc", dynamic=dynamic, fullgraph=fullgraph, options=options
    )


def assert_same(actual, expected, strides=True):
    """The same structure, types and strides, and values within a share of the largest one."""
    found, form = pytree.tree_flatten_with_path(actual)
    assert form == pytree.tree_structure(expected)
    for (path, ours), theirs in zip(found, pytree.tree_leaves(expected)):
        place = pytree.keystr(path)
        if not torch.is_tensor(theirs):
            assert (type(ours), ours) == (type(theirs), theirs), place
            continue
        tolerance = TOLERANCES.get(theirs.dtype, 0)
        if tolerance and (finite := theirs.detach()[theirs.isfinite()]).numel():
            tolerance *= max(finite.abs().max().item(), 1)
        torch.testing.assert_close(
            ours, theirs, rtol=0, atol=tolerance, equal_nan=True, msg=lambda text: f"{place} {text}"
        )
        if strides and theirs.numel():
            assert steps(ours) == steps(theirs), place


def steps(tensor):
    return [step for step, extent in zip(tensor.stride(), tensor.shape) if extent > 1]


def check(function, *arguments, strides=True, **settings):
    assert_same(compiled(function, **settings)(*arguments), function(*arguments), strides)


def check_gradients(function, *arguments, **settings):
    """For a function that gives a list of tensors."""
    leaves = [each for each in arguments if torch.is_tensor(each) and each.requires_grad]
    found = []
    for run in compiled(function, **settings), function:
        results = run(*arguments)
        weights = [floats(*each.shape, seed=k, dtype=each.dtype) for k, each in enumerate(results)]
        found.append((results, torch.autograd.grad(results, leaves, weights)))
    assert_same(*found, strides=False)


def check_training(model, batches, **settings):
    """After each step of descent on the loss that the model gives, all its state is as in eager."""
    reference = copy.deepcopy(model)
    pairs = (compiled(model, **settings), model), (reference, reference)
    for batch in batches:
        found = []
        for run, module in pairs:
            module.zero_grad()
            loss = run(*batch)
            loss.backward()
            gradients = {name: each.grad for name, each in module.named_parameters()}
            with torch.no_grad():
                for each in module.parameters():
                    each -= 0.1 * each.grad
            found.append((loss, gradients, dict(module.state_dict())))
        assert_same(*found)
