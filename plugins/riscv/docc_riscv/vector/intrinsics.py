"""Tasklets over vectors as RVV intrinsics, one for each line."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from docc.ir import DType, Op, Scalar, const
from docc.ir.scalars import fold
from docc_riscv.vector.functions import FUNCTIONS
from docc_riscv.vector.rewrites import converted, rewritten
from docc_riscv.vector.terms import Vector, integers, reinterpret
from docc_sdk.cgen import CEmitter, Function, c_type, suffix

__all__ = ["Intrinsics"]


def _table(kind: str, text: str) -> dict[tuple[str, str], str]:
    """From ``operator:instruction``, or a bare operator for which the prefix names it."""
    prefix, *words = text.split()
    pairs = (word.partition(":") for word in words)
    return {(name, kind): own or prefix + name for name, _, own in pairs}


_WHOLE = (
    "v add sub mul and or xor not eq:vmseq ne:vmsne shift_left:vsll narrow:vncvt_x to_float:vfcvt_f"
)
_INSTRUCTIONS = {
    **_table("b", "vm and or xor not"),
    **_table("i", f"{_WHOLE} min max lt:vmslt le:vmsle gt:vmsgt ge:vmsge shift_right:vsra"),
    **_table("i", "v quotient:vdiv remainder:vrem high_product:vmulh"),
    **_table("u", f"{_WHOLE} min:vminu max:vmaxu lt:vmsltu le:vmsleu gt:vmsgtu ge:vmsgeu"),
    **_table("u", "v shift_right:vsrl quotient:vdivu remainder:vremu"),
    **_table("f", "vf add sub mul div neg abs sqrt copysign:vfsgnj widen:vfwcvt_f"),
    **_table("f", "vf to_integer:vfcvt_x"),
    **_table("f", "vmf eq ne lt le gt ge"),
}
#: What takes the place of an instruction if its operands are swapped.
_SWAPPED = {
    **{each: each for each in ("vadd", "vmul", "vand", "vor", "vxor", "vfadd", "vfmul")},
    "vsub": "vrsub",
    "vfsub": "vfrsub",
    "vfdiv": "vfrdiv",
}
#: Before a function's name: its operands, some lanes to compute by scalar code, and the others.
_PATCHED = "patched "
_NAMES = {"i": "int", "u": "uint", "f": "float"}


class Intrinsics:
    """All vectors have the same lanes: a register group of a type has its bits over `ratio`.

    A value is a `Vector`, or else a tasklet that is the same in all lanes. Operations take the
    first ``docc_vl`` lanes.
    """

    def __init__(self, emitter: CEmitter, ratio: int, *, contracts: bool) -> None:
        self._emitter, self._ratio, self._contracts = emitter, ratio, contracts
        #: The lanes whose values matter, unless all do.
        self.mask: Vector | None = None

    def group(self, dtype: DType) -> str:
        bits, ratio = dtype.bits, self._ratio
        return f"m{bits // ratio}" if bits >= ratio else f"mf{ratio // bits}"

    def ending(self, dtype: DType) -> str:
        """As in the names of intrinsics."""
        return f"b{self._ratio}" if dtype is DType.BOOL else suffix(dtype) + self.group(dtype)

    def type(self, dtype: DType) -> str:
        if dtype is DType.BOOL:
            return f"vbool{self._ratio}_t"
        return f"v{_NAMES[dtype.kind]}{dtype.bits}{self.group(dtype)}_t"

    def named(self, text: str, dtype: DType) -> Vector:
        name = self._emitter.local("v")
        self._emitter.line(f"const {self.type(dtype)} {name} = {text};")
        return Vector(name, dtype)

    def call(self, name: str, dtype: DType, *operands: str) -> Vector:
        return self.named(f"__riscv_{name}({', '.join([*operands, 'docc_vl'])})", dtype)

    def operand(self, value: Scalar) -> str:
        """A vector, or a scalar of the exact type that overloaded intrinsics need."""
        if isinstance(value, Vector):
            return value.text
        text = self._emitter.scalar(value)
        return text if value.dtype.is_float else f"({c_type(value.dtype)})({text})"

    def vector(self, value: Scalar) -> str:
        """A vector, even of a value that is the same in all lanes."""
        if isinstance(value, Vector):
            return value.text
        text, ending = self._emitter.scalar(value), self.ending(value.dtype)
        if value.dtype is DType.BOOL:
            return self.truth(text)
        move = "vfmv_v_f" if value.dtype.is_float else "vmv_v_x"
        return f"__riscv_{move}_{ending}({text}, docc_vl)"

    def truth(self, test: str) -> str:
        """The mask of a C condition."""
        off, on = (f"__riscv_vm{each}_m_b{self._ratio}(docc_vl)" for each in ("clr", "set"))
        return {"0": off, "1": on}.get(test, f"(({test}) ? {on} : {off})")

    def first(self, text: str, dtype: DType) -> str:
        """The element in lane 0."""
        return f"__riscv_{'vfmv_f' if dtype.is_float else 'vmv_x'}({text})"

    def element(self, value: Scalar, lane: str) -> str:
        if not isinstance(value, Vector):
            return f"({self._emitter.scalar(value)})"
        return self.first(f"__riscv_vslidedown({value.text}, {lane}, docc_vl)", value.dtype)

    @contextmanager
    def each_lane(self, lanes: Scalar | None) -> Iterator[str]:
        """A loop over some lanes or all. It gives the lane, whose own mask is ``docc_here``."""
        emitter, mask = self._emitter, self.type(DType.BOOL)
        start = f"{mask} docc_left = {self.vector(lanes or const(True, DType.BOOL))}"
        with emitter.block(f"for ({start}; __riscv_vfirst(docc_left, docc_vl) >= 0;)"):
            emitter.line("const long docc_lane = __riscv_vfirst(docc_left, docc_vl);")
            emitter.line(f"const {mask} docc_here = __riscv_vmsof(docc_left, docc_vl);")
            yield "docc_lane"
            emitter.line("docc_left = __riscv_vmandn(docc_left, docc_here, docc_vl);")

    def value(self, value: Scalar, leaf: Callable[[Scalar], Scalar] = lambda each: each) -> Scalar:
        """Print what differs between lanes. `leaf` gives the values of memlets and symbols."""

        def visit(part: Scalar, args: list[Scalar]) -> Scalar:
            if not isinstance(part, Op):
                return leaf(part)
            if any(isinstance(each, Vector) for each in args):
                return self._operation(part.name, args, part.dtype)
            return part

        return fold(value, visit)

    def _operation(self, name: str, args: list[Scalar], dtype: DType) -> Scalar:
        source = args[-1].dtype
        if self._contracts and dtype.is_float and (fused := self._contracted(name, args)):
            return fused
        args = [
            self.named(a.text, a.dtype) if isinstance(a, Vector) and a.factors else a for a in args
        ]
        if name.startswith(_PATCHED):
            return self._by_lanes(name.removeprefix(_PATCHED), args[:-2], *args[-2:])
        if name == "cast":
            return self.value(converted(args[0], dtype))
        if (other := rewritten(name, args)) is not None:
            return self.value(other)
        match name:
            case "select":
                return self._select(*args)
            case "fma":
                return self._fused("vfmacc", *args)
            case "reinterpret":
                return self.named(
                    f"__riscv_vreinterpret_{self.ending(dtype)}({self.vector(args[0])})", dtype
                )
            case "extend":
                sign = "z" if source.kind == "u" else "s"
                factor = dtype.bits // source.bits
                return self.call(f"v{sign}ext_vf{factor}", dtype, self.vector(args[0]))
            case "narrow" if dtype.is_float:
                return self.call("vfncvt_f", dtype, self.vector(args[0]))
        if (name, source.kind) in _INSTRUCTIONS:
            return self._instruction(name, args, dtype)
        if name in FUNCTIONS and dtype.is_float and not self._emitter.session.options.strict:
            return self._function(name, args, dtype)
        return self._by_lanes(name, args, self.mask, args[0])

    def _instruction(self, name: str, args: list[Scalar], dtype: DType) -> Vector:
        instruction = _INSTRUCTIONS[name, args[-1].dtype.kind]
        if not isinstance(args[0], Vector) and instruction in _SWAPPED:
            instruction, args = _SWAPPED[instruction], args[::-1]
        spell = self.vector if args[-1].dtype is DType.BOOL else self.operand
        rest = [spell(each) for each in args[1:] if not name.startswith("shift")]
        if name.startswith("shift") and isinstance(count := args[1], Vector):
            rest = [self.vector(self.value(reinterpret(count, integers(dtype.bits, "u"))))]
        elif name.startswith("shift"):
            rest = [f"(size_t)({self._emitter.scalar(args[1])})"]
        if instruction == "vfmul" and self._contracts:
            text = f"__riscv_vfmul({self.vector(args[0])}, {rest[0]}, docc_vl)"
            return Vector(text, dtype, tuple(args))
        return self.call(instruction, dtype, self.vector(args[0]), *rest)

    def _contracted(self, name: str, args: list[Scalar]) -> Vector | None:
        forms = {"add": ("vfmacc", "vfmacc"), "sub": ("vfmsac", "vfnmsac")}
        for side in (1, 0) if name in forms else ():
            if isinstance(product := args[side], Vector) and product.factors:
                a, b = product.factors
                return self._fused(forms[name][side], a, b, args[1 - side])
        return None

    def _fused(self, instruction: str, a: Scalar, b: Scalar, addend: Scalar) -> Vector:
        a, b = (b, a) if isinstance(a, Vector) else (a, b)
        return self.call(instruction, a.dtype, self.vector(addend), self.operand(a), self.vector(b))

    def _select(self, test: Scalar, then: Scalar, otherwise: Scalar) -> Vector:
        dtype = then.dtype
        if not isinstance(test, Vector):
            sides = f"{self.vector(then)} : {self.vector(otherwise)}"
            return self.named(f"({self._emitter.scalar(test)}) ? {sides}", dtype)
        name = "vfmerge" if dtype.is_float and not isinstance(then, Vector) else "vmerge"
        return self.call(name, dtype, self.vector(otherwise), self.operand(then), test.text)

    def _by_lanes(
        self, name: str, args: Sequence[Scalar], lanes: Scalar | None, otherwise: Scalar
    ) -> Vector:
        """An operator that gives the type of its operands, by scalar code in some lanes."""
        emitter, dtype, result = self._emitter, otherwise.dtype, self._emitter.local("each")
        emitter.line(f"{self.type(dtype)} {result} = {self.vector(otherwise)};")
        with self.each_lane(lanes) as lane:
            value = emitter.apply(name, dtype, *(self.element(each, lane) for each in args))
            emitter.line(f"const {c_type(dtype)} docc_one = {value};")
            merge = "vfmerge" if dtype.is_float else "vmerge"
            emitter.line(f"{result} = __riscv_{merge}({result}, docc_one, docc_here, docc_vl);")
        return Vector(result, dtype)

    def _function(self, name: str, args: Sequence[Scalar], dtype: DType) -> Vector:
        emitter, kind, helper = self._emitter, self.type(dtype), f"rvv_{name}_{self.ending(dtype)}"
        parameters = [Vector(each, dtype) for each in "xy"[: len(args)]]
        outer, emitter.function = emitter.function, Function()
        inner = Intrinsics(emitter, self._ratio, contracts=False)
        value, is_outside = FUNCTIONS[name](*parameters)
        if is_outside:
            value = Op(f"{_PATCHED}{name}", (*parameters, is_outside, value), dtype)
        emitter.line(f"return {inner.vector(inner.value(value))};")
        body, emitter.function = emitter.function.lines, outer
        head = ", ".join([*(f"{kind} {each.text}" for each in parameters), "size_t docc_vl"])
        lines = [f"static inline {kind} docc_{helper}({head}) {{", *body, "}\n"]
        emitter.snippets.define(helper, "\n".join(lines))
        if self.mask:  # What the other lanes hold would mostly go to the C library.
            args = [self._select(self.mask, each, const(1, dtype)) for each in args]
        return self.named(f"docc_{helper}({', '.join(map(self.vector, args))}, docc_vl)", dtype)
