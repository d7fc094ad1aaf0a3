"""PyTorch: training a small network, with its forward and backward graphs compiled."""

import copy

import torch
from torch import nn


def train(network, x, y):
    optimizer, losses = torch.optim.SGD(network.parameters(), lr=0.1), []
    for _ in range(50):
        loss = nn.functional.mse_loss(network(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


torch.manual_seed(0)
x = torch.randn(256, 4)
y = torch.sin(x).sum(1, keepdim=True)
eager = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))

losses = train(torch.compile(copy.deepcopy(eager), backend="docc", fullgraph=True), x, y)

torch.testing.assert_close(losses, train(eager, x, y), rtol=1e-4, atol=0)
print(f"The loss falls from {losses[0]:.2f} to {losses[-1]:.2f}, as it does in eager mode")
