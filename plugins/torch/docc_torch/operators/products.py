"""Matrix products and attention."""

from __future__ import annotations

import torch

from docc.errors import CompileError
from docc.ir import DType
from docc_sdk.model import products
from docc_sdk.model.normalization import affine
from docc_sdk.model.precision import widened
from docc_sdk.tensor import Tensor, astype
from docc_torch.operators.table import Call, Number, number, register


def product(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """The node that stands for a product whose operands have not been flattened."""
    return left @ right if bias is None else left @ right + bias


def _times(c: Call, x: Tensor, factor: Number) -> Tensor:
    if isinstance(factor, int | float) and factor == 1:
        return x
    return affine(c.b, x, c.tensor(factor, x.dtype), None)


@register("mm bmm mv dot ::product", complex=True)
def _product(c: Call, left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    return _add_product(c, bias, left, right, 1, 1)


@register("addmm baddbmm", complex=True)
def _add_product(
    c: Call, bias: Tensor | None, left: Tensor, right: Tensor, beta: Number, alpha: Number
) -> Tensor:
    result = _times(c, products.matmul(c.b, widened(left), widened(right)), alpha)
    if bias is not None and beta != 0:  # With a factor of 0, even NaN in the bias is ignored.
        result = affine(c.b, result, None, _times(c, astype(bias, result.dtype), beta))
    return c.tensor(result)


@register("addbmm", complex=True)
def _add_products(
    c: Call, bias: Tensor, left: Tensor, right: Tensor, beta: Number, alpha: Number
) -> Tensor:
    result = products.contract(c.b, widened(left), "nik", widened(right), "nkj", "ij")
    addend = None if beta == 0 else _times(c, astype(bias, result.dtype), beta)
    return c.tensor(affine(c.b, _times(c, result, alpha), None, addend))


@register("_int_mm")
def _integer_product(c: Call, left: Tensor, right: Tensor) -> Tensor:
    return _product(c, c.tensor(left), c.tensor(right))


@register(
    "_scaled_dot_product_flash_attention_for_cpu",
    unless=lambda given: given["dropout_p"] != 0 and "with dropout",
)
def _attention(
    c: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: Number | None,
) -> tuple[Tensor, None]:
    if c.is_used(1):
        raise CompileError("the logsumexp of attention is not supported as a result")
    factor = None if scale is None else number(scale, DType.FLOAT64)
    return products.attention(
        c.b, query, key, value, mask=mask, scale=factor, is_causal=is_causal
    ), None
