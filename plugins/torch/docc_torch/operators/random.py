"""Random numbers. Each call of a kernel takes one seed from PyTorch's default generator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from docc.ir import DType, Scalar, cast, const, op
from docc.symbolic import ExprLike
from docc_sdk.model import randomness
from docc_sdk.model.precision import working_type
from docc_sdk.tensor import Tensor, elementwise, splat
from docc_sdk.tensor.sorting import argsort
from docc_sdk.tensor.values import Shape
from docc_torch.operators.creation import shape_of
from docc_torch.operators.elementwise import apply
from docc_torch.operators.table import Call, Number, Operand, number, register

Like = Tensor | Sequence[ExprLike]


def _has_generator(given: Mapping[str, Any]) -> str | bool:
    return "generator" in given and given["generator"] is not None and "with a generator"


def _bits(c: Call, like: Like) -> Tensor:
    shape: Shape = like.shape if isinstance(like, Tensor) else shape_of(c, like)
    return randomness.bits(c.b, *c.translation.stream(), shape)


def _fractions(c: Call, like: Like, dtype: DType) -> Tensor:
    return elementwise(c.b, lambda word: randomness.fraction(word, dtype), dtype, _bits(c, like))


def _successes(c: Call, like: Tensor, chance: Operand) -> Tensor:
    chances = c.tensor(chance, DType.FLOAT64)
    draws = _fractions(c, like, DType.FLOAT64)
    return elementwise(c.b, lambda draw, p: op("lt", draw, p), DType.BOOL, draws, chances)


@register("rand rand_like")
def _uniform(c: Call, like: Like, *_: Any) -> Tensor:
    return _fractions(c, like, c.dtype)


@register("uniform", unless=_has_generator)
def _between(c: Call, x: Tensor, low: float, high: float, _: None) -> Tensor:
    return apply(c, lambda u: low + u * (high - low), _uniform(c, x))


@register("randn randn_like")
def _standard_normal(c: Call, like: Like, *_: Any) -> Tensor:
    return c.tensor(randomness.normal(c.b, _bits(c, like), _bits(c, like), working_type(c.dtype)))


@register("normal_functional", unless=_has_generator)
def _normal_like(c: Call, like: Like, centre: Operand, spread: Operand, *_: Any) -> Tensor:
    return apply(c, lambda z, m, s: m + z * s, _standard_normal(c, like), centre, spread)


@register("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor", unless=_has_generator)
def _normal(c: Call, centre: Operand, spread: Operand, _: None) -> Tensor:
    return _normal_like(c, apply(c, Scalar.__add__, centre, spread), centre, spread)


@register("normal.float_float", unless=_has_generator)
def _normal_of_size(c: Call, centre: float, spread: float, size: Like, *_: Any) -> Tensor:
    return _normal_like(c, size, centre, spread)


@register("exponential", unless=_has_generator)
def _exponential(c: Call, x: Tensor, rate: float, _: None) -> Tensor:
    def function(u: Scalar) -> Scalar:
        return cast(-op("log1p", -op("max", u, 2.0**-54)) / rate, c.dtype)

    return elementwise(c.b, function, c.dtype, _fractions(c, x, DType.FLOAT64))


@register("bernoulli.p bernoulli.Tensor", unless=_has_generator)
def _bernoulli(c: Call, x: Tensor, chance: Operand, _: None) -> Tensor:
    return c.tensor(_successes(c, x, chance))


@register("bernoulli", unless=_has_generator)
def _bernoulli_of(c: Call, x: Tensor, _: None) -> Tensor:
    return _bernoulli(c, x, x, None)


@register("randint.low")
def _integers(c: Call, low: Number, high: Number, like: Like, *_: Any) -> Tensor:
    first, last = (number(each, DType.UINT64) for each in (low, high))

    def function(word: Scalar) -> Scalar:
        return cast(cast(first + op("mod", word, last - first), DType.INT64), c.dtype)

    return elementwise(c.b, function, c.dtype, _bits(c, like))


@register("randint")
def _integers_below(c: Call, high: Number, size: Like, *_: Any) -> Tensor:
    return _integers(c, 0, high, size)


@register("randint_like")
def _integers_like(c: Call, x: Tensor, high: Number, *_: Any) -> Tensor:
    return _integers(c, 0, high, x)


@register("randint_like.low_dtype")
def _integers_between(c: Call, x: Tensor, low: Number, high: Number, *_: Any) -> Tensor:
    return _integers(c, low, high, x)


@register("randperm")
def _permutation(c: Call, n: ExprLike, *_: Any) -> Tensor:
    return c.tensor(argsort(c.b, _bits(c, [n]), 0))


@register("native_dropout")
def _dropout(c: Call, x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, splat(const(True, DType.BOOL), x.shape)
    kept = _successes(c, x, 1 - p)
    kept = c.b.stored(kept, "kept", x.order) if c.is_used(1) else kept
    scale = 0 if p == 1 else 1 / (1 - p)
    return apply(c, lambda x, mask: x * mask * scale, x, kept), kept
