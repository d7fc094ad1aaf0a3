"""Values from outside the function: arguments, globals, closure cells and what they lead to."""

from __future__ import annotations

from contextlib import suppress
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from attrs import evolve

from docc.ir import DType, dense_strides
from docc.symbolic import FALSE, ONE, TRUE, Expr, expr
from docc_python.conditions import follow, number_type
from docc_python.definitions import definition
from docc_python.frontend.context import Context
from docc_python.frontend.convert import LONGEST_UNROLLED, as_dtype, dtype_of, int_number
from docc_python.frontend.growable import Growable
from docc_python.frontend.library import is_library
from docc_python.frontend.plans import Cell
from docc_python.frontend.records import unknown_method
from docc_python.frontend.values import (
    STATIC_NUMBERS,
    Bound,
    Dict,
    Function,
    Num,
    Outside,
    Partial,
    Unusable,
    Value,
    integer,
    is_weak,
    like,
)
from docc_python.sources import Observation, Source, Step, layout
from docc_sdk.tensor import Tensor, whole

_CONSTANTS = (type(None), type(...), bool, np.bool_, str, bytes, slice, range, np.dtype, Enum)
_LIBRARY_OBJECTS = (np.ufunc, BuiltinFunctionType, frozenset)
#: An axis this short, in an array this large, is part of the data's form (x, y, z), not a size.
_SHORT_AXIS, _LARGE_ARRAY = 4, 1024
#: A longer list of numbers is passed as an array, so that its length is not compiled in.
_LONGEST_LIST = 32


class Observer:
    """Reads values for one trace, and notes how its SDFG depends on each."""

    def __init__(self, b: Context, function: FunctionType, dynamic: frozenset[Source]) -> None:
        self.b = b
        self.function = function
        #: The user's classes that have been seen.
        self.classes: dict[type, Source] = {}
        self.dynamic = dynamic
        self.observations: list[Observation] = []
        self._values: dict[Source, Value] = {}
        self._arrays: list[tuple[str, np.ndarray[Any, Any]]] = []

    def read(self, source: Source | None, value: Any) -> Value:
        if source is None:
            return self._of_library(value)
        if source not in self._values:
            self._values[source] = self._new(source, value)
        return self._values[source]

    def finishing(self, kind: type | None) -> int:
        if all(each.role != "finish" for each in self.observations):
            self.observations.append(Observation((("function", ""),), "finish", self.function))
        return next((k for k, each in enumerate(self.observations) if each.value is kind), -1)

    def _of_library(self, value: Any) -> Value:
        if isinstance(value, FunctionType) and value.__module__.startswith("docc_python."):
            return Function(*definition(value), value)
        if isinstance(value, np.ndarray):
            self.b.refuse("cannot compile an array that belongs to a library")
        return like(value, value) if isinstance(value, list) else value

    def _new(self, source: Source, value: Any) -> Value:
        def note(role: Any) -> None:
            self.observations.append(Observation(source, role, value))

        def then(*step: Any) -> Source:
            following: Step = step
            return (*source, following)

        name = next((str(key) for _, key in reversed(source) if isinstance(key, str)), "value")
        if type(value) in (np.ndarray, np.memmap):
            dtype = as_dtype(self.b, value.dtype)
            note("input")
            return self._array(name, value, dtype)
        if isinstance(value, STATIC_NUMBERS) and not isinstance(value, _CONSTANTS):
            as_dtype(self.b, getattr(value, "dtype", float))
            plain = next(k for k in type(value).__mro__ if k.__module__ in ("builtins", "numpy"))
            if plain is not type(value):  # A subclass may have arithmetic of its own.
                note("structure")
                return Unusable(
                    f"`{name}` is a {type(value).__name__}; make it a plain {plain.__name__}"
                )
            given = source[0][0] == "argument" and all(
                k in ("argument", "item", "attribute") for k, _ in source
            )
            if (given or source in self.dynamic) and (
                is_weak(value) or isinstance(value, np.number)
            ):
                note("input")
                return self._number(name, value)
            note("constant")
            return value
        if type(value) is list and len(value) > _LONGEST_LIST and (kind := number_type(value)):
            with suppress(OverflowError):
                array = follow(value, ("numbers", kind))
                dtype = as_dtype(self.b, array.dtype)
                self.observations.append(Observation(then("numbers", kind), "input", array))
                items = self._array(name, array, dtype)
                return Growable.over(self.b, items, Cell(dtype, is_weak(value[0])))
        if isinstance(value, tuple | list | dict):
            note("structure")
            if not is_library(type(value).__module__) and (method := unknown_method(type(value))):
                return Unusable(f"cannot compile `{name}`, because of its `{method}`")
            if len(value) > LONGEST_UNROLLED * 4:
                return Unusable(f"`{name}` has {len(value)} items; make it a NumPy array")
            if isinstance(value, dict):
                if not all(type(key) in (str, int) for key in value):
                    return Unusable(f"`{name}` has keys that are not strings or integers")
                return Dict({key: self.read(then("item", key), v) for key, v in value.items()})
            if hasattr(value, "_fields"):
                self.read(then("attribute", "__class__"), type(value))
            return like(value, [self.read(then("item", k), v) for k, v in enumerate(value)])
        if type(value) is partial:
            note("structure")
            keys = ("func", "args", "keywords")
            return Partial(*(self.read(then("attribute", k), getattr(value, k)) for k in keys))
        if isinstance(value, MethodType):
            note("structure")
            parts = (
                self.read(then("attribute", k), getattr(value, k)) for k in ("__func__", "__self__")
            )
            return Bound(*parts)
        if getattr(type(value), "__docc_native__", False):
            note("structure")
            return self.read(then("attribute", "__wrapped__"), value.__wrapped__)
        named = isinstance(value, FunctionType | type) or callable(value)
        owner = value.__name__ if isinstance(value, ModuleType) else None
        module = owner or getattr(value if named else type(value), "__module__", None) or ""
        if isinstance(value, np.ndarray):
            note("structure")
            return Unusable(f"`{name}` is a {type(value).__name__}; pass np.asarray({name})")
        # An object of the standard library, such as a SimpleNamespace, may hold the user's data.
        fixed = named or owner or module.startswith("numpy") or type(value) is set
        if isinstance(value, _CONSTANTS + _LIBRARY_OBJECTS) or (is_library(module) and fixed):
            note("constant")
            return value
        if isinstance(value, FunctionType):
            note("constant")
            return Function(*definition(value), value, source)
        if isinstance(value, type):
            self.classes.setdefault(value, source)
        note("constant" if isinstance(value, ModuleType | type) else "structure")
        return Outside(source, value)

    def _number(self, name: str, value: Any) -> Value:
        dtype = dtype_of(value)
        if dtype.is_integer and dtype is not DType.UINT64:
            known = self.b.sampled(name, int(value), argument=True)
            return integer(known) if is_weak(value) else int_number(known, dtype)
        container = self.b.argument(name, dtype)
        self.b.constants.add(container.name)
        return Num(container[()], is_weak(value))

    def _array(self, name: str, array: np.ndarray[Any, Any], dtype: DType) -> Tensor:
        b = self.b
        order, spacing = layout(array)
        shape = tuple(self._extent(name, array, axis) for axis in range(array.ndim))
        strides = dense_strides(shape, order)
        if spacing != "dense":
            strides = tuple(
                ONE
                if spacing == "rows" and axis == order[-1]
                else b.sampled(f"{name}_stride{axis}", array.strides[axis] // array.itemsize)
                for axis in range(array.ndim)
            )
        sharing = (other for other, data in self._arrays if np.may_share_memory(array, data))
        overlaps = frozenset[str]().union(*map(b.overlapping, sharing))
        container = b.argument(name, dtype, shape, strides)
        container = b.alias(evolve(container, readonly=not array.flags.writeable), overlaps)
        self._arrays.append((container.name, array))
        return evolve(whole(container, order), readonly=FALSE if array.flags.writeable else TRUE)

    def _extent(self, name: str, array: np.ndarray[Any, Any], axis: int) -> Expr:
        extent = array.shape[axis]
        if extent <= _SHORT_AXIS and array.size >= _LARGE_ARRAY and not self.b.general:
            return expr(extent)
        return self.b.sampled(f"{name}_n{axis}", extent)
