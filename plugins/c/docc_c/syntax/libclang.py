"""The parts of libclang that its Python bindings lack, and C's types from its own."""

from __future__ import annotations

import ctypes
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from attrs import evolve
from clang import cindex

from docc.errors import CompileError
from docc.ir import DType
from docc.symbolic import expr
from docc_c.syntax.tree import Member, Type

_INTEGER, _FLOAT = 1, 2
_BINARY = "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || =".split()  # noqa: SIM905
_BINARY += ["*=", "/=", "%=", "+=", "-=", "<<=", ">>=", "&=", "^=", "|=", ","]
_UNARY = "? x++ x-- ++ -- & * + - ~ ! __real__ __imag__ __extension__".split()  # noqa: SIM905
_SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG")
_UNSIGNED = ("CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG")
_OTHERS = {"BOOL": DType.BOOL, "FLOAT": DType.FLOAT32, "DOUBLE": DType.FLOAT64}
_TRIAL = """import sys
from clang import cindex
cindex.Index.create().parse("input.c", sys.argv[1:], [("input.c", sys.stdin.buffer.read())])
"""


@cache
def _function(name: str, result: Any, parameter: Any = cindex.Cursor) -> Callable[..., Any]:
    function: Callable[..., Any] = ctypes.CFUNCTYPE(result, parameter)((name, cindex.conf.lib))
    return function


def parse(data: bytes, flags: Sequence[str]) -> Any:
    try:
        return cindex.Index.create().parse("input.c", flags, [("input.c", data)])
    except cindex.TranslationUnitLoadError:
        raise CompileError(f"libclang cannot read C with the flags {' '.join(flags)}") from None


def crashes(data: bytes, flags: Sequence[str]) -> bool:
    """Whether `parse` kills its process, as it does when deep code overflows its stack."""
    command = [sys.executable, "-P", "-c", _TRIAL, *flags]
    return subprocess.run(command, input=data, capture_output=True, check=False).returncode < 0


def children(cursor: Any) -> list[Any]:
    _reserve_frames()
    return list(cursor.get_children())


def _reserve_frames(count: int = 30) -> None:
    """Raise a RecursionError now: in a callback, ctypes would drop it, and children with it."""
    if count:
        _reserve_frames(count - 1)


def kind_of(item: Any) -> str:
    """The kind of a cursor or a type. The bindings do not know all that the library does."""
    try:
        return str(item.kind.name)
    except ValueError:
        return "UNKNOWN"


def binary_operator(cursor: Any) -> str:
    return str(_BINARY[_function("clang_getCursorBinaryOperatorKind", ctypes.c_int)(cursor)])


def unary_operator(cursor: Any) -> str:
    """``x++`` stands for the operator that comes after its operand."""
    return str(_UNARY[_function("clang_getCursorUnaryOperatorKind", ctypes.c_int)(cursor)])


def is_invalid(declaration: Any) -> bool:
    return bool(_function("clang_isInvalidDeclaration", ctypes.c_uint)(declaration))


def is_inline(function: Any) -> bool:
    return bool(_function("clang_Cursor_isFunctionInlined", ctypes.c_uint)(function))


def has_attributes(declaration: Any) -> bool:
    return bool(_function("clang_Cursor_hasAttrs", ctypes.c_uint)(declaration))


def outlives_calls(variable: Any) -> bool:
    return bool(_function("clang_Cursor_hasVarDeclGlobalStorage", ctypes.c_int)(variable) == 1)


def initializer(variable: Any) -> Any:
    found = _function("clang_Cursor_getVarDeclInitializer", cindex.Cursor)(variable)
    found._tu = variable.translation_unit
    return found if found.kind.is_expression() else None


def constant(cursor: Any) -> int | float | None:
    """The value of an expression, if it is a constant number. An integer is taken as signed."""
    result = _function("clang_Cursor_Evaluate", ctypes.c_void_p)(cursor)
    if not result:
        return None

    def ask(name: str, kind: Any) -> Any:
        return _function(f"clang_EvalResult_{name}", kind, ctypes.c_void_p)(result)

    getters = {
        _INTEGER: ("getAsLongLong", ctypes.c_int64),
        _FLOAT: ("getAsDouble", ctypes.c_double),
    }
    getter = getters.get(ask("getKind", ctypes.c_int))
    value: int | float | None = ask(*getter) if getter else None
    ask("dispose", None)
    return value


class Types:
    """The types of one translation unit."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], Type] = {}
        self._members: dict[int, Callable[[], dict[str, Member]]] = {}

    def __getitem__(self, written: Any) -> Type:
        key = written._kind_id, written.data[0]
        if key not in self._known:
            _reserve_frames()
            given = written.get_canonical()
            self._known[key] = _qualified(
                self._unqualified(given), given.is_const_qualified(), given.is_volatile_qualified()
            )
            self._known[key].spelling = written.spelling
            self._known[key].is_restrict = given.is_restrict_qualified()
        return self._known[key]

    def _unqualified(self, given: Any) -> Type:
        kind = kind_of(given)
        if kind == "ENUM" and given.get_declaration().is_definition():
            return self[given.get_declaration().enum_type]
        if kind in (*_SIGNED, *_UNSIGNED, *_OTHERS):
            size = given.get_size()
            dtype = _OTHERS.get(kind) or DType(f"{'u' * (kind in _UNSIGNED)}int{8 * size}")
            return Type("number", dtype=dtype, bytes=size)
        if kind == "POINTER":
            return Type("pointer", bytes=given.get_size(), inner=self[given.get_pointee()])
        if kind.endswith("ARRAY"):
            return Type(
                "array",
                inner=self[given.get_array_element_type()],
                count=expr(given.get_array_size()) if kind == "CONSTANTARRAY" else None,
                has_variable_length=kind == "VARIABLEARRAY",
            )
        if kind == "RECORD" and kind_of(declaration := given.get_declaration()) == "STRUCT_DECL":
            read = cache(lambda: self._members_of(given))
            members = self._members.setdefault(declaration.canonical.data[0], read)
            return Type("struct", bytes=given.get_size(), members=members)
        return Type("void" if kind == "VOID" else "other")

    def _members_of(self, struct: Any) -> dict[str, Member]:
        _reserve_frames()
        members = {}
        for number, each in enumerate(struct.get_fields()):
            name = each.spelling if each.spelling.isidentifier() else f"<{number}>"
            kind = Type("other", "a bit-field") if each.is_bitfield() else self[each.type]
            members[name] = Member(name, each.get_field_offsetof() // 8, kind)
        return members


def _qualified(kind: Type, is_const: bool, is_volatile: bool) -> Type:
    """The qualifiers of an array are those of its elements."""
    inner = kind.inner
    if kind.kind == "array" and (is_const or is_volatile):
        inner = _qualified(kind.target, is_const, is_volatile)
    return evolve(
        kind,
        inner=inner,
        is_const=is_const or kind.is_const,
        is_volatile=is_volatile or kind.is_volatile,
    )
