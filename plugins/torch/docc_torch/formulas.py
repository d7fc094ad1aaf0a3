"""Operators for which PyTorch has no decomposition, written in terms of other operators of ATen.

These functions run on fake tensors while a graph is traced, and never on data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

__all__ = ["FORMULAS"]

F = TypeVar("F", bound=Callable[..., Any])
aten = torch.ops.aten
FORMULAS: dict[Any, Callable[..., Any]] = {}
_SUM, _MEAN, _MAX = range(3)


def _formula(*targets: Any) -> Callable[[F], F]:
    def enter(function: F) -> F:
        FORMULAS.update(dict.fromkeys(targets, function))
        return function

    return enter


@_formula(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def _attention_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    """The weights are computed again, so the forward graph keeps neither them nor `logsumexp`."""
    dtype, heads = query.dtype, key.shape[1]
    wide = torch.promote_types(dtype, torch.float32)
    factor = 1 / math.sqrt(query.shape[-1]) if scale is None else scale

    def grouped(tensor: Tensor) -> Tensor:
        return torch.unflatten(tensor.to(wide), 1, (heads, -1))

    gradient, query, key, value, result = map(grouped, (gradient, query, key, value, result))
    scores = (query @ key.mT).flatten(1, 2) * factor
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        rows, columns = (torch.arange(n, device=scores.device) for n in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    weights = grouped(aten._safe_softmax(scores, -1))
    slopes = weights * (gradient @ value.mT - (gradient * result).sum(-1, keepdim=True)) * factor
    of_query = (slopes @ key).flatten(1, 2)
    of_key, of_value = (slopes.mT @ query).sum(2), (weights.mT @ gradient).sum(2)
    return of_query.to(dtype), of_key.to(dtype), of_value.to(dtype)


@_formula(aten._native_multi_head_attention.default)
def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The fast path of `nn.MultiheadAttention`. A mask hides the places where it is not zero."""
    parts = zip((query, key, value), weight.chunk(3), bias.chunk(3), strict=True)
    query, key, value = (
        torch.unflatten(functional.linear(*each), -1, (heads, -1)).transpose(1, 2) for each in parts
    )
    scores = query @ key.mT * (1 / math.sqrt(width // heads))
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == 1 and mask.ndim == 2 else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, None if not need_weights else weights.mean(1) if averages else weights


@_formula(aten._transformer_encoder_layer_fwd.default)
def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    *rest: Any,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    """The fast path of `nn.TransformerEncoderLayer`."""
    first_norm, second_norm, wider, narrower = (rest[k : k + 2] for k in range(0, 8, 2))
    mask = rest[8] if len(rest) > 8 else mask
    mask_type = rest[9] if len(rest) > 9 else mask_type

    def attend(x: Tensor) -> Tensor:
        weights = weight, bias, out_weight, out_bias
        return _multi_head_attention(x, x, x, width, heads, *weights, mask, False, True, mask_type)[
            0
        ]

    def feed_forward(x: Tensor) -> Tensor:
        x = functional.linear(x, *wider)
        return functional.linear(functional.gelu(x) if use_gelu else x.relu(), *narrower)

    for block, (scale, shift) in (attend, first_norm), (feed_forward, second_norm):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], scale, shift, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], scale, shift, eps)
    return x


def _bags(indices: Tensor, offsets: Tensor) -> Tensor:
    places = torch.arange(indices.shape[0], device=indices.device)
    return torch.searchsorted(offsets, places, right=True) - 1


@_formula(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, ...]:
    """The result, the bag of each index, the size of each bag, and the rows of the maxima."""
    count, width = offsets.shape[0] - include_last_offset, weight.shape[1]
    # Padding, and what follows the last offset, goes into one more bag.
    bags = _bags(indices, offsets).masked_fill(indices == padding_idx, count)
    sizes = bags.new_zeros(count + 1).index_add(0, bags, torch.ones_like(bags))
    rows, zeros = functional.embedding(indices, weight), weight.new_zeros(count + 1, width)
    if mode == _MAX:
        result = zeros.index_reduce(0, bags, rows, "amax", include_self=False)
        places = torch.arange(indices.shape[0], device=indices.device)[:, None]
        places = places.masked_fill(rows != result[bags], indices.shape[0])
        firsts = places.new_full((count + 1, width), indices.shape[0])
        firsts = firsts.index_reduce(0, bags, places, "amin")[:count]
        return result[:count].clone(), bags, sizes, functional.pad(indices, (0, 1))[firsts]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    result = zeros.index_add(0, bags, rows)
    result = result / sizes.clamp(min=1)[:, None] if mode == _MEAN else result
    return result[:count].clone(), bags, sizes, sizes.new_zeros(count)


@_formula(aten._embedding_bag_backward.default)
def _embedding_bag_backward(
    gradient: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    maxima: Tensor,
    count: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Any:
    if sparse or scale_grad_by_freq:
        return NotImplemented
    zeros = gradient.new_zeros(count, gradient.shape[1])
    if mode == _MAX:
        return zeros.scatter_add(0, maxima.long(), gradient.masked_fill(sizes[:-1, None] == 0, 0))
    gradient = functional.pad(gradient, (0, 0, 0, 1))
    rows = (gradient / sizes.clamp(min=1)[:, None] if mode == _MEAN else gradient)[bags]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    return zeros.index_add(0, indices, rows)


@_formula(aten._embedding_bag_per_sample_weights_backward.default)
def _sample_weights_backward(
    gradient: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, bags: Tensor, *_: Any
) -> Tensor:
    return (functional.pad(gradient, (0, 0, 0, 1))[bags] * weight[indices]).sum(1)


@_formula(aten._cdist_forward.default)
def _distances(first: Tensor, second: Tensor, p: float, compute_mode: int | None) -> Any:
    return torch.linalg.vector_norm(first[..., :, None, :] - second[..., None, :, :], p, -1)


def _along_differences(gradient: Tensor, differences: Tensor, p: float, norms: Tensor) -> Tensor:
    gradient, norms, sizes = gradient[..., None], norms[..., None], differences.abs()
    if p == 0:
        return torch.zeros_like(differences)
    shares = sizes == norms if p == math.inf else (sizes / norms) ** (p - 1)
    return torch.where(sizes == 0, 0, gradient * differences.sign() * shares)


@_formula(aten._cdist_backward.default)
def _distances_backward(
    gradient: Tensor, first: Tensor, second: Tensor, p: float, distances: Tensor
) -> Tensor:
    differences = first[..., :, None, :] - second[..., None, :, :]
    return _along_differences(gradient, differences, p, distances).sum(-2)


@_formula(aten._pdist_forward.default)
def _pair_distances(points: Tensor, p: float = 2.0) -> Any:
    first, second = torch.triu_indices(points.shape[0], points.shape[0], 1, device=points.device)
    return torch.linalg.vector_norm(points[first] - points[second], p, -1)


@_formula(aten._pdist_backward.default)
def _pair_distances_backward(
    gradient: Tensor, points: Tensor, p: float, distances: Tensor
) -> Tensor:
    first, second = torch.triu_indices(points.shape[0], points.shape[0], 1, device=points.device)
    terms = _along_differences(gradient, points[first] - points[second], p, distances)
    return torch.zeros_like(points).index_add(0, first, terms).index_add(0, second, -terms)


@_formula(aten.multinomial.default)
def _multinomial(
    weights: Tensor, count: int, replacement: bool = False, *, generator: Any = None
) -> Any:
    """A race of exponential variables: each category arrives at a rate that is its weight."""
    if generator is not None:
        return NotImplemented
    is_valid = ((weights >= 0) & weights.isfinite()).all() & (weights.sum(-1) > 0).all()
    aten._assert_async.msg(is_valid, "the weights must be finite, not negative and not all 0")
    if replacement:
        weights = weights.unsqueeze(-2).expand(*weights.shape[:-1], count, -1)
    speeds = weights.double() / aten.exponential(weights.double())
    return speeds.argmax(-1) if replacement else speeds.topk(count).indices


@_formula(aten.masked_scatter_backward.default)
def _masked_scatter_backward(gradient: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    mask, count = mask.expand_as(gradient).flatten(), math.prod(sizes)
    places = torch.where(mask, mask.cumsum(0) - 1, count)
    return gradient.new_zeros(count + 1).index_put([places], gradient.flatten())[:-1].view(sizes)


@_formula(*(getattr(aten, f"replication_pad{rank}d_backward").default for rank in (1, 2, 3)))
def _replication_pad_backward(gradient: Tensor, x: Tensor, pad: Sequence[int]) -> Tensor:
    for number, before in enumerate(pad[::2]):
        axis, shape = x.ndim - 1 - number, list(gradient.shape)
        places = torch.arange(shape[axis], device=x.device) - before
        shape[axis] = x.shape[axis]
        sources = places.clamp(0, shape[axis] - 1)
        gradient = gradient.new_zeros(shape).index_add(axis, sources, gradient)
    return gradient


@_formula(aten.put.default)
def _put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    updated = x.flatten().index_put((index.flatten(),), source.flatten(), accumulate)
    return updated.view(x.shape)


@_formula(aten._trilinear.default)
def _trilinear(first: Tensor, second: Tensor, third: Tensor, *lists: Any) -> Tensor:
    """What `nn.Bilinear` and its gradient call: a sum of products of three factors."""
    factors: list[Tensor] = []
    summed: Sequence[int] = lists[3]
    for factor, added in zip((first, second, third), lists, strict=False):
        for axis in sorted(added):
            factor = factor.unsqueeze(axis)
        factors.append(factor)
    return (factors[0] * factors[1] * factors[2]).sum(list(summed), dtype=first.dtype)


@_formula(aten._weight_norm_interface_backward.default)
def _weight_norm_backward(
    gradient: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    others = [axis for axis in range(direction.ndim) if axis != dim]
    along = (gradient * direction).sum(others, keepdim=True) / norms
    of_direction = length / norms * (gradient - direction * along / norms)
    return of_direction.to(direction.dtype), along.to(length.dtype)
