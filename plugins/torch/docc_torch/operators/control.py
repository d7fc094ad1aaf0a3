"""Branches and loops whose bodies are graphs of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from docc.symbolic import FALSE, TRUE, Cond, Expr
from docc_sdk.model.branching import Step, choose, iterate
from docc_sdk.tensor import Tensor
from docc_torch.operators.table import Call, register


def _truth(c: Call, test: Tensor | Cond | bool) -> Cond:
    if isinstance(test, Tensor):
        return c.b.condition(test.at(*[0] * test.ndim))
    return test if isinstance(test, Cond) else TRUE if test else FALSE


@register("::cond", complex=True)
def _branch(
    c: Call, test: Tensor | Cond | bool, then: GraphModule, otherwise: GraphModule, operands: Any
) -> list[Tensor]:
    inline = c.translation.inline
    return choose(
        c.b, _truth(c, test), lambda: inline(then, operands), lambda: inline(otherwise, operands)
    )


def _carries_numbers(given: Mapping[str, Any]) -> str | bool:
    return not all(map(torch.is_tensor, given["2"])) and "with a carried value that is not a tensor"


@register("::while_loop", complex=True, unless=_carries_numbers)
def _loop(
    c: Call, test: GraphModule, body: GraphModule, initial: Sequence[Tensor], others: Sequence[Any]
) -> list[Tensor]:
    def goes_on(carried: Sequence[Tensor]) -> Cond:
        return _truth(c, c.translation.inline(test, [*carried, *others])[0])

    def step(_: Expr, carried: list[Tensor]) -> Step:
        results = c.translation.inline(body, [*carried, *others])
        return Step(results, goes_on=goes_on(results))

    return iterate(c.b, None, initial, step, goes_on(initial))[0]
