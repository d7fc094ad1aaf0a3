import pytest
import torch

import docc


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def builds(monkeypatch):
    """The SDFGs that are given to the optimizer."""
    found, compile = [], docc.compile

    def spy(sdfg, *args, **kwargs):
        found.append(sdfg)
        return compile(sdfg, *args, **kwargs)

    monkeypatch.setattr(docc, "compile", spy)
    return found
