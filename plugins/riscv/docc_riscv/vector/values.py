"""The leaves of tasklets in a strip: variables, symbols, loads and stores."""

from __future__ import annotations

from functools import partial, reduce

from docc.ir import DType, Memlet, Scalar, Symbolic, cast, const, op, symbolic
from docc.symbolic import ONE, Cond
from docc_riscv.vector.intrinsics import Intrinsics
from docc_riscv.vector.lanes import StripLanes
from docc_riscv.vector.terms import Vector, raw, reinterpret
from docc_sdk.cgen import CEmitter
from docc_sdk.cgen.lanes import Lanes

__all__ = ["Values", "stored"]


def stored(dtype: DType) -> DType:
    """The type of a vector that holds a type as memory does."""
    return DType.UINT8 if dtype is DType.BOOL else dtype


class Values:
    """The map's variable holds the iteration of the first lane."""

    def __init__(self, emitter: CEmitter, lanes: StripLanes, rvv: Intrinsics) -> None:
        self._emitter, self._lanes, self._rvv = emitter, lanes, rvv
        #: Of the scalars and symbols that differ between lanes.
        self.variables: dict[str, Vector] = {}

    def value(self, value: Scalar) -> Scalar:
        return self._rvv.value(value, self._leaf)

    def _leaf(self, value: Scalar) -> Scalar:
        rvv, lanes = self._rvv, self._lanes
        if not lanes.is_varying_leaf(value):
            return value
        if isinstance(value, Memlet):
            held = self.variables.get(value.container) or self._load(value)
            return rvv.value(cast(held, value.dtype))
        assert isinstance(value, Symbolic)
        if isinstance(value.value, Cond):
            return self._test(value.value)
        name = value.value.name
        if name == lanes.loop.variable:
            numbers = rvv.call(f"vid_v_{rvv.ending(DType.UINT64)}", DType.UINT64)
            return rvv.value(reinterpret(numbers, DType.INT64) + value)
        if name:
            return rvv.value(cast(self.variables[name], DType.INT64))
        return self.as_vector(self.value(lanes.sum(value.value)))

    def _test(self, condition: Cond) -> Scalar:
        flag, *others = condition.symbols
        if others or flag not in self._lanes.flags:
            return self.as_vector(self.value(self._lanes.test(condition)))
        mask, when = self.variables[flag], [condition.evaluate({flag: each}) for each in (0, 1)]
        if when[0] == when[1]:
            return self.as_vector(const(when[0], DType.BOOL))
        return mask if when[1] else self._rvv.value(~mask)

    def exactly(self, condition: Cond) -> Scalar:
        """A condition, even where 64 bits would overflow."""
        emitter, rvv, lanes = self._emitter, self._rvv, self._lanes
        if condition.parts:
            return rvv.value(
                reduce(partial(op, condition.kind), map(self.exactly, condition.parts))
            )
        if not lanes.varies(condition):
            return rvv.named(rvv.truth(emitter.condition(condition, exact=True)), DType.BOOL)
        if Lanes.fits(lanes, condition, exact=True) or not (found := lanes.alone(condition)):
            return self.value(symbolic(condition))
        (symbol, sign), bound = found, emitter.local("bound")
        name = "le" if condition.kind == "ge" and sign < 0 else condition.kind
        emitter.line(f"const __int128 {bound} = {emitter.wide(symbol - condition.expr * sign)};")
        near = rvv.call(
            f"vms{name}", DType.BOOL, rvv.vector(self.value(symbolic(symbol))), f"(int64_t){bound}"
        )
        far = rvv.truth({"ge": f"{bound} < 0", "le": f"{bound} > 0", "eq": "0", "ne": "1"}[name])
        return rvv.named(f"{bound} == (int64_t){bound} ? {near.text} : {far}", DType.BOOL)

    def as_vector(self, value: Scalar) -> Vector:
        if isinstance(value, Vector):
            return value
        return self._rvv.named(self._rvv.vector(value), value.dtype)

    def _place(self, memlet: Memlet) -> tuple[str, list[str]]:
        """How an instruction addresses the lanes' elements, and its operands for that."""
        emitter, lanes, dtype = self._emitter, self._lanes, memlet.dtype
        step = lanes.step(memlet)
        if step is ONE:
            return f"e{dtype.bits}", [f"&{emitter.element(memlet)}"]
        if step is not None:
            distance = emitter.integer(step * dtype.itemsize)
            return f"se{dtype.bits}", [f"&{emitter.element(memlet)}", distance]
        base, places = self.indexed(memlet)
        places = reinterpret(places, DType.UINT64)
        offsets = self._rvv.value(raw("shift_left", places, dtype.itemsize.bit_length() - 1))
        return "uxei64", [base, self._rvv.vector(offsets)]

    def indexed(self, memlet: Memlet) -> tuple[str, Scalar]:
        """An address, and how many elements past it each lane's lies."""
        emitter, name = self._emitter, memlet.container
        same, rest = self._lanes.split(emitter.containers[name].offset(memlet.subscripts))
        places = self.as_vector(self.value(symbolic(rest)))
        return f"&{emitter.name(name)}[{emitter.integer(same)}]", places

    def _load(self, memlet: Memlet) -> Vector:
        rvv, dtype = self._rvv, stored(memlet.dtype)
        (form, operands), masks = self._place(memlet), [rvv.mask.text] if rvv.mask else []
        name = f"vl{form}_v_{rvv.ending(dtype)}{'_m' * len(masks)}"
        return rvv.call(name, dtype, *masks, *operands)

    def store(self, memlet: Memlet, vector: str) -> None:
        (form, operands), masks = (
            self._place(memlet),
            [self._rvv.mask.text] if self._rvv.mask else [],
        )
        self._emitter.line(f"__riscv_vs{form}({', '.join([*masks, *operands, vector])}, docc_vl);")
