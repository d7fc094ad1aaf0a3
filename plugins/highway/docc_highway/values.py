"""Values, loads and stores in Highway's vectors, as C++ expressions."""

from __future__ import annotations

from collections import Counter

from docc.ir import Const, DType, Memlet, Op, Scalar, Symbolic, symbolic
from docc.ir.scalars import fold
from docc.symbolic import ONE, Cond
from docc_sdk.cgen import CEmitter, c_type
from docc_sdk.cgen.lanes import Lanes

__all__ = ["ALL", "MATH", "VectorPrinter"]

#: In the place of a mask, where all lanes are on.
ALL = "docc_simd::All()"


def _table(*rows: tuple[str, str, str]) -> dict[tuple[str, str], str]:
    """From rows of operators, the kinds of their operands, and a format."""
    return {
        (name, kind): text.replace("$Name", name.capitalize()).replace("$name", name)
        for names, kinds, text in rows
        for name in names.split()
        for kind in kinds
    }


_OPERATORS = _table(
    ("add sub mul", "iuf", "hn::$Name({0}, {1})"),
    ("div", "f", "hn::Div({0}, {1})"),
    ("neg abs", "if", "hn::$Name({0})"),
    ("min max", "iu", "hn::$Name({0}, {1})"),
    ("and or xor", "biu", "hn::$Name({0}, {1})"),
    ("not", "biu", "hn::Not({0})"),
    ("sqrt", "f", "hn::Sqrt({0})"),
    ("floor ceil trunc rint", "f", "docc_v::$name({0})"),
    ("copysign", "f", "hn::CopySign({0}, {1})"),
    ("min max fmin fmax", "f", "docc_v::$name({0}, {1})"),
    ("keep_min", "f", "docc_v::lesser({1}, {0})"),
    ("keep_max", "f", "docc_v::greater({1}, {0})"),
    ("square isnan isinf isfinite signbit", "f", "docc_v::$name({0})"),
    ("eq ne lt le gt ge", "iuf", "docc_v::$name({0}, {1})"),
    ("add_overflows sub_overflows", "i", "docc_v::$name({0}, {1})"),
    ("select", "biuf", "docc_v::select({0}, {1}, {2})"),
    ("eq", "b", "hn::Not(hn::Xor({0}, {1}))"),
    ("ne", "b", "hn::Xor({0}, {1})"),
    ("lt", "b", "hn::AndNot({0}, {1})"),
    ("gt", "b", "hn::AndNot({1}, {0})"),
    ("le", "b", "hn::Or(hn::Not({0}), {1})"),
    ("ge", "b", "hn::Or({0}, hn::Not({1}))"),
)
#: The functions of Highway's own that the header makes right for all inputs.
MATH = frozenset(
    ["exp", "expm1", "log", "log2", "log10", "sin", "cos", "tanh", "sinh", "atan", "asin", "acos"]
)
#: A part of an expression that is this deep gets a variable.
_DEEPEST = 5


class VectorPrinter:
    """Prints for one of the vectors that run side by side, which is its `copy`.

    The map's variable holds the iteration of the first lane of copy 0. A bool is a mask.
    """

    def __init__(self, emitter: CEmitter, lanes: Lanes) -> None:
        self.emitter, self.lanes = emitter, lanes
        #: The bytes of the widest type that has been in a vector.
        self.widest = 1
        self._names: dict[tuple[str, int], str] = {}

    def name(self, name: str, copy: int) -> str:
        """The variable of a symbol or scalar that varies."""
        if (name, copy) not in self._names:
            self._names[name, copy] = self.emitter.names.fresh(f"{name}_{copy}")
        return self._names[name, copy]

    def broadcast(self, text: str, dtype: DType) -> str:
        if dtype is DType.BOOL:
            return f"docc_v::truth({text})"
        return f"docc_v::set<{self._type(dtype)}>({text})"

    def value(self, value: Scalar, copy: int, on: str) -> str:
        """A vector that is right in the lanes of the mask `on`."""
        uses: Counter[int] = Counter()
        fold(value, lambda part, _: uses.update(map(id, part.args if isinstance(part, Op) else ())))

        def visit(part: Scalar, args: list[tuple[str, int] | None]) -> tuple[str, int] | None:
            if not isinstance(part, Op):
                return (self._leaf(part, copy, on), 0) if self.lanes.is_varying_leaf(part) else None
            if not any(args):
                return None
            texts = [
                arg[0] if arg else self._uniform(operand)
                for arg, operand in zip(args, part.args, strict=True)
            ]
            text, depth = self._operation(part, texts, on), 1 + max(arg[1] for arg in args if arg)
            if uses[id(part)] < 2 and depth < _DEEPEST:
                return text, depth
            return self.constant("part", text), 0

        result = fold(value, visit)
        return result[0] if result else self._uniform(value)

    def constant(self, hint: str, text: str) -> str:
        """Declare a variable with a value."""
        name = self.emitter.local(hint)
        self.emitter.line(f"[[maybe_unused]] const auto {name} = {text};")
        return name

    def store(self, memlet: Memlet, vector: str, copy: int, on: str) -> str:
        if memlet.dtype is DType.BOOL:
            vector = f"docc_v::number<uint8_t>({vector})"
        is_indexed, place = self._place(memlet, copy, on)
        return f"docc_v::{'scatter' if is_indexed else 'store'}({on}, {vector}, {place})"

    def apply(self, name: str, dtype: DType, *operands: str) -> str:
        """An operator that gives the type of its operands, or that Highway has."""
        if (name, dtype.kind) in _OPERATORS and (name, dtype.bits) != ("mul", 8):
            return _OPERATORS[name, dtype.kind].format(*operands)
        names = ["docc_a", "docc_b"][: len(operands)]
        return self._each(self.emitter.apply(name, dtype, *names), dtype, dtype, operands)

    def _type(self, dtype: DType) -> str:
        self.widest = max(self.widest, dtype.itemsize)
        return c_type(dtype)

    def _uniform(self, value: Scalar) -> str:
        return self.broadcast(self.emitter.scalar(value), value.dtype)

    def _leaf(self, value: Scalar, copy: int, on: str) -> str:
        self._type(value.dtype)
        if isinstance(value, Memlet):
            if value.container in self.lanes.varying:
                return self.name(value.container, copy)
            is_indexed, place = self._place(value, copy, on)
            text = f"docc_v::{'gather' if is_indexed else 'load'}({on}, {place})"
            return f"docc_v::nonzero({text})" if value.dtype is DType.BOOL else text
        assert isinstance(value, Symbolic)
        if isinstance(value.value, Cond):
            flag, *others = value.value.symbols
            if flag in self.lanes.flags and not others:
                mask = self.name(flag, copy)
                forms = ["docc_v::truth(false)", mask, f"hn::Not({mask})", "docc_v::truth(true)"]
                return forms[value.value.evaluate({flag: 1}) + 2 * value.value.evaluate({flag: 0})]
            return self.value(self.lanes.test(value.value), copy, on)
        name = value.value.name
        if name == self.lanes.loop.variable:
            return f"docc_v::iota({self.emitter.name(name)}{_ahead(copy)})"
        if name in self.lanes.flags:
            return f"docc_v::number<int64_t>({self.name(name, copy)})"
        return self.name(name, copy) if name else self.value(self.lanes.sum(value.value), copy, on)

    def _place(self, memlet: Memlet, copy: int, on: str) -> tuple[bool, str]:
        """Whether the lanes need an index each, and the arguments that say where they are."""
        emitter, step = self.emitter, self.lanes.step(memlet)
        self._type(memlet.dtype)
        array = emitter.name(memlet.container)
        if step is None:
            offset = emitter.containers[memlet.container].offset(memlet.subscripts)
            same, rest = self.lanes.split(offset)
            base = f"&{array}[{emitter.integer(same)}]"
            return True, f"{base}, {self.value(symbolic(rest), copy, on)}"
        if step is ONE:
            return False, f"&{array}[{emitter.offset(memlet)}{_ahead(copy)}]"
        stride = emitter.integer(step)
        ahead = _ahead(copy) + f" * ({stride})" * bool(copy)
        return False, f"&{array}[{emitter.offset(memlet)}{ahead}], {stride}"

    def _operation(self, value: Op, args: list[str], on: str) -> str:
        name, last = value.name, value.args[-1]
        dtype = last.dtype
        if name == "cast":
            return self._cast(args[0], dtype, value.dtype)
        if name in MATH and not self.emitter.session.options.strict:
            return f"docc_v::{name}({on}, {args[0]})"
        if name == "mul_overflows":
            return f"docc_v::nonzero({self.apply(name, dtype, *args)})"
        if isinstance(last, Const) and dtype.is_float and (name, last.value) == ("pow", 2):
            return self.apply("square", dtype, args[0])
        if isinstance(last, Const) and dtype.is_integer:
            number = int(last.value.real)
            if name in ("floordiv", "mod") and 0 < number <= dtype.limits[1]:
                if number.bit_count() == 1 and name == "mod":
                    return self.apply("and", dtype, args[0], self.broadcast(f"{number - 1}", dtype))
                if number.bit_count() == 1:
                    name, number = "shr", number.bit_length() - 1
            if name in ("shl", "shr") and 0 <= number < dtype.bits:
                return f"hn::Shift{'Left' if name == 'shl' else 'Right'}<{number}>({args[0]})"
            if name in ("floordiv", "mod", "truncdiv", "truncmod", "pow"):
                text = self.emitter.apply(name, dtype, "docc_a", self.emitter.scalar(last))
                return self._each(text, dtype, dtype, args[:1])
        return self.apply(name, dtype, *args)

    def _cast(self, text: str, source: DType, target: DType) -> str:
        if source is target:
            return text
        if target is DType.BOOL:
            return f"docc_v::nonzero({text})"
        if source is DType.BOOL:
            return f"docc_v::number<{self._type(target)}>({text})"
        if source.is_float and target is DType.UINT64:
            return self._each(
                self.emitter.convert("docc_a", source, target), source, target, [text]
            )
        if source.is_float and target is DType.UINT32:
            self._type(DType.INT64)
        return f"docc_v::convert<{self._type(target)}>({text})"

    def _each(
        self, text: str, source: DType, target: DType, operands: list[str] | tuple[str, ...]
    ) -> str:
        """Scalar code over ``docc_a`` and ``docc_b``, for each lane."""
        names = ", ".join(f"{c_type(source)} docc_{name}" for name in "ab"[: len(operands)])
        function = f"[]({names}) {{ return {text}; }}"
        return f"docc_v::each<{self._type(target)}>({function}, {', '.join(operands)})"


def _ahead(copy: int) -> str:
    return f" + {copy} * docc_v::N" if copy else ""
