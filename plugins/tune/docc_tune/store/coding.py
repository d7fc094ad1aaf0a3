"""Records as JSON values. Whatever is read is checked, since it may come from anywhere."""

from __future__ import annotations

import json
import math
from functools import cache
from typing import Any, TypeVar

import cattrs

from docc.choices import Value
from docc.recipe import Recipe, Step
from docc_tune.machines import Descriptor
from docc_tune.store.records import NestRecord, Trial, Verdict

T = TypeVar("T")


def encode(record: object) -> Any:
    return _converter().unstructure(record)


def decode(data: Any, kind: type[T]) -> T:
    """Raises ValueError, with the place and the cause."""
    try:
        return _converter().structure(data, kind)
    except (cattrs.BaseValidationError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(cattrs.transform_error(error, format_exception=_cause)[0]) from None


def as_text(record: object) -> str:
    """Equal records give equal text, all of it ASCII."""
    return json.dumps(encode(record), sort_keys=True, separators=(",", ":"))


def from_text(text: str, kind: type[T]) -> T:
    return decode(json.loads(text), kind)


def _cause(error: BaseException, kind: type | None) -> str:
    if isinstance(error, ValueError):
        return str(error)
    return cattrs.v.format_exception(error, kind)


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=True)
    for kind in (str, int, bool, float):
        converter.register_structure_hook(kind, _plain)
    converter.register_structure_hook_func(lambda kind: kind == Value, _value)
    converter.register_structure_hook(Recipe, _recipe)
    converter.register_unstructure_hook(
        Recipe, lambda recipe: [{"step": s.transformation, **s.parameters} for s in recipe.steps]
    )
    for record in (Descriptor, Trial, NestRecord, Verdict):
        hook = converter.get_structure_hook(record)
        converter.register_structure_hook(record, lambda d, k, h=hook: _checked(h(d, k)))
    return converter


def _plain(value: object, kind: type[Any]) -> Any:
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise ValueError(f"expected {kind.__name__}, not {value!r:.40}")
    if isinstance(value, int | float) and not abs(value) < 2**63:
        raise ValueError(f"the number {value!r:.40} is out of range")
    if isinstance(value, str):
        value.encode()  # A lone surrogate raises a ValueError.
    return float(value) if isinstance(value, int) and kind is float else value


def _value(value: object, _: type) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_plain(each, int) for each in value)
    return _plain(value, type(value) if isinstance(value, str | float) else int)


def _recipe(steps: object, _: type) -> Recipe:
    if not isinstance(steps, list) or not all(isinstance(each, dict) for each in steps):
        raise ValueError("a recipe must be a list of steps")
    return Recipe(
        Step(_plain(each.get("step"), str), {k: v for k, v in each.items() if k != "step"})
        for each in steps
    )


def _checked(record: T) -> T:
    amounts: list[float | None] = []
    if isinstance(record, Descriptor):
        amounts += [record.threads, record.vector_bytes, record.vector_registers]
        amounts += record.caches or [0]
    elif isinstance(record, Trial) and record.status == "ok":
        amounts += [record.speedup, record.seconds]
    elif isinstance(record, Trial) and record.speedup is not None:
        raise ValueError("a trial that has failed has no speedup")
    elif isinstance(record, Verdict):
        amounts += [record.speedup]
    if not all(each is not None and 0 < each < math.inf for each in amounts):
        raise ValueError(f"the amounts of a {type(record).__name__.lower()} must be above 0")
    return record
