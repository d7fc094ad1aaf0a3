"""From preprocessed text to the trees of its functions.

The user's compiler preprocesses, so that macros mean what they mean to it. libclang then meets
some of gcc's extensions that it does not know. It drops what it cannot read, so a function that
may be touched by an error is marked, and never lifted.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from attrs import evolve
from clang import cindex

from docc.errors import CompileError
from docc.limits import C_BYTES, C_DEPTH, LimitError
from docc_c.settings import Settings
from docc_c.syntax import libclang
from docc_c.syntax.libclang import kind_of
from docc_c.syntax.text import Text
from docc_c.syntax.tree import EMPTY, Function, Node, Type, Variable

_GCC_TYPES = {
    "_Float32": "float",
    "_Float64": "double",
    "_Float32x": "double",
    "_Float64x": "long double",
    "_Float128": "long double",
}
#: Older compilers accept these, and the program has been accepted already.
_LENIENT = ("-Wno-everything", "-ferror-limit=0", "-undef", "-nostdinc")
_CONSTANTS = ("INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_UNARY_EXPR")
_CONSTANT_CALL = re.compile(r"__builtin_(huge_val|inf|nan)f?")
_PLAIN = {
    "COMPOUND_STMT": "block",
    "NULL_STMT": "empty",
    "BREAK_STMT": "break",
    "CONTINUE_STMT": "continue",
    "GOTO_STMT": "goto",
    "INDIRECT_GOTO_STMT": "goto",
    "LABEL_STMT": "label",
    "SWITCH_STMT": "switch",
    "CASE_STMT": "case",
    "DEFAULT_STMT": "case",
    "CONDITIONAL_OPERATOR": "conditional",
    "ARRAY_SUBSCRIPT_EXPR": "index",
    "INIT_LIST_EXPR": "list",
}
_NAMES = {
    "ASM_STMT": "inline assembly",
    "StmtExpr": "a statement expression",
    "STRING_LITERAL": "a string",
    "GENERIC_SELECTION_EXPR": "_Generic",
    "CXX_UNARY_EXPR": "the size of a variable-length array",
}


def read_functions(text: Text, settings: Settings) -> list[Function]:
    """The definitions in a file."""
    file = text.location(len(text.data)).file
    C_BYTES.check(len(text.data), f"{file}: the preprocessed file")
    macros = [
        f"-D{name}={meaning}"
        for name, meaning in _GCC_TYPES.items()
        if not re.search(rb"typedef [\w ]+ %b;" % name.encode(), text.data)
    ]
    flags = ["-x", "c", *_LENIENT, *macros, *settings.parser_flags]
    if _may_be_deep(text) and libclang.crashes(text.data, flags):
        raise LimitError(C_DEPTH.exceeded(f"{file}: a statement"))
    return _Reader(text, libclang.parse(text.data, flags), settings.is_interposable).functions


def _may_be_deep(text: Text) -> bool:
    """Whether there are as many links for a chain as the limit, or a statement is as long."""
    links = len(re.findall(rb"\b(?:else|for)\b", text.data))
    statements = re.finditer(rb"(?<![^;])[^;]{%d,}" % C_DEPTH.most, text.data)
    return links > C_DEPTH.most or not all(text.is_system(each.end()) for each in statements)


class _Reader:
    def __init__(self, text: Text, unit: Any, is_interposable: bool) -> None:
        self._text, self._types = text, libclang.Types()
        self._variables: dict[int, Variable] = {}
        self._depth = 0
        errors = [d for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error]
        if fatal := [d for d in errors if d.severity > cindex.Diagnostic.Error]:
            raise CompileError(f"libclang gives up: {fatal[0].spelling}")
        self._errors = [(d.location.offset, d.spelling) for d in errors]
        cursors = libclang.children(unit.cursor)
        invalid = (c.spelling for c in cursors if errors and libclang.is_invalid(c))
        self._invalid = {name.encode() for name in invalid if name}
        self.functions = [
            self._function(cursor, is_interposable)
            for cursor in cursors
            if kind_of(cursor) == "FUNCTION_DECL" and cursor.is_definition()
        ]
        self._defined = {function.name: function for function in self.functions}

    def _function(self, cursor: Any, is_interposable: bool) -> Function:
        start, end = cursor.extent.start.offset, cursor.extent.end.offset
        data = self._text.data
        problem = next((cause for place, cause in self._errors if start <= place < end), "")
        if self._invalid and (names := self._invalid & {*re.findall(rb"\w+", data[start:end])}):
            problem = f"the declaration of `{min(names).decode()}` is not understood"
        is_static = cursor.linkage == cindex.LinkageKind.INTERNAL
        is_final = (
            kind_of(cursor.type) == "FUNCTIONPROTO"
            and not cursor.type.is_function_variadic()
            and (is_static or libclang.is_inline(cursor) or not is_interposable)
            and not (libclang.has_attributes(cursor) and self._is_special(cursor))
        )
        result, read = self._types[cursor.result_type], partial(self._tree, cursor)
        return Function(cursor.spelling, start, end, is_final, is_static, result, problem, read)

    def _is_special(self, function: Any) -> bool:
        """Whether an attribute says that calls must stay calls, or may go elsewhere."""
        for child in libclang.children(function):
            if kind_of(child).endswith("ATTR"):
                word = self._text.data[child.extent.start.offset :][:20]
                if re.match(rb"_*(weak|noinline|noipa|gnu_inline|asm|optimize|\")", word):
                    return True
        return False

    def _tree(self, cursor: Any) -> tuple[tuple[Variable, ...], Node]:
        parameters = tuple(map(self._variable, cursor.get_arguments()))
        body = [c for c in libclang.children(cursor) if kind_of(c) == "COMPOUND_STMT"]
        return parameters, self._node(body[-1]) if body else EMPTY

    def _variable(self, declaration: Any) -> Variable:
        first = declaration.canonical
        kind = self._types[declaration.type]
        if first.data[0] in self._variables:
            return self._variables[first.data[0]]
        variable = self._variables[first.data[0]] = Variable(declaration.spelling, kind)
        variable.position = first.location.offset
        variable.has_attributes = libclang.has_attributes(declaration)
        if kind_of(declaration) == "PARM_DECL":
            variable.storage = "parameter"
            if kind.kind == "array":  # libclang shows it as it was written.
                is_restrict = bool(re.search(r"\[[^]]*restrict", kind.spelling))
                variable.type = Type("pointer", kind.spelling, bytes=8, inner=kind.target)
                variable.type.is_restrict = is_restrict
        elif libclang.outlives_calls(declaration):
            variable.storage = "static"
            element = kind
            while element.kind == "array":
                element = element.target
            if kind.kind == "array" and (kind.is_const or element.is_const):
                if not variable.has_attributes and (given := libclang.initializer(declaration)):
                    variable.contents = partial(self._node, given)
            variable.is_global = kind_of(first.lexical_parent) == "TRANSLATION_UNIT"
        return variable

    def _node(self, cursor: Any) -> Node:
        if self._depth == C_DEPTH.most:
            place = self._text.location(cursor.location.offset)
            raise LimitError(C_DEPTH.exceeded("a statement"), place)
        self._depth += 1
        try:
            node = self._converted(cursor, kind_of(cursor), libclang.children(cursor))
        finally:
            self._depth -= 1
        if node is EMPTY:
            node = evolve(EMPTY)
        extent = cursor.extent
        node.start, node.end = extent.start.offset, extent.end.offset
        return node

    def _nodes(self, cursors: Sequence[Any]) -> tuple[Node, ...]:
        return tuple(self._node(each) for each in cursors if not kind_of(each).endswith("REF"))

    def _converted(self, cursor: Any, kind: str, inner: list[Any]) -> Node:
        if kind in ("FOR_STMT", "WHILE_STMT", "DO_STMT"):
            return self._loop(cursor, kind, self._nodes(inner))
        if kind in ("IF_STMT", "RETURN_STMT"):
            parts = (*self._nodes(inner), EMPTY)[: 3 if kind == "IF_STMT" else 1]
            return Node(kind.removesuffix("_STMT").lower(), parts)
        if kind == "DECL_STMT":
            return Node("block", self._nodes(inner), text="declarations")
        if kind == "VAR_DECL":
            return self._declaration(cursor, inner)
        result = self._types[cursor.type]
        if kind in _PLAIN:
            return Node(_PLAIN[kind], self._nodes(inner), result)
        if kind == "StmtExpr" and result.kind == "void" and len(inner) == 1:
            (block,) = parts = self._nodes(inner)
            if _is_assertion(block):
                return Node("conditional", block.children[0].children, result)
            return Node("other", parts, result, _NAMES[kind])
        if node := self._expression(cursor, kind, inner, result):
            return node
        name = _NAMES.get(kind, "a declaration" if kind.endswith("DECL") else "this expression")
        parts = self._nodes(inner)
        if kind == "ASM_STMT":  # It may jump, and may keep the addresses of its operands.
            parts = (*(Node("unary", (part,), text="&") for part in parts), Node("goto"))
        return Node("other", parts, result, name)

    def _loop(self, cursor: Any, kind: str, parts: tuple[Node, ...]) -> Node:
        if kind == "DO_STMT":
            return Node("do", (EMPTY, parts[1], EMPTY, parts[0]))
        if kind == "WHILE_STMT":
            return Node("for", (EMPTY, parts[0], EMPTY, parts[1]))
        # libclang leaves out the parts that are empty, so the semicolons tell which these are.
        head, slot = [EMPTY] * 3, 0
        position = cursor.extent.start.offset
        for part in parts[:-1]:
            gap = re.sub(rb"(?m)^#.*", b"", self._text.data[position : part.start])
            slot += gap.count(b";")
            head[slot], position = part, part.end
            slot += part.text == "declarations" and part.kind == "block"
        return Node("for", (*head, parts[-1]))

    def _declaration(self, cursor: Any, inner: list[Any]) -> Node:
        variable, given = self._variable(cursor), libclang.initializer(cursor)
        if variable.type.is_variably_modified:
            lengths = sorted(self._nodes(inner), key=lambda each: each.start)
            kind, rank = variable.type, 0
            while kind.kind == "array":
                kind, rank = kind.target, rank + 1
            is_spelled_out = all(each.start > variable.position for each in lengths)
            if kind.kind in ("number", "struct") and rank == len(lengths) and is_spelled_out:
                return Node("declare", (EMPTY, *lengths), variable=variable)
            parts = (*lengths, Node("declare", (EMPTY,), variable=variable))
            return Node("other", parts, text=f"the variable-length type of `{variable.name}`")
        return Node("declare", (self._node(given) if given else EMPTY,), variable=variable)

    def _expression(self, cursor: Any, kind: str, inner: list[Any], result: Type) -> Node | None:
        if kind in _CONSTANTS:
            return _number(cursor, result)
        if kind == "DECL_REF_EXPR":
            return self._reference(cursor, result)
        if kind == "PAREN_EXPR" and inner:
            return self._node(inner[0])
        if kind in ("UNEXPOSED_EXPR", "CSTYLE_CAST_EXPR") and inner:
            operands = [each for each in inner if kind_of(each) != "TYPE_REF"]
            if kind[0] == "C" and result.is_variably_modified:
                return Node("other", self._nodes(inner), result, "a cast to a variable-length type")
            if len(operands) == 1 and (kind[0] == "C" or inner[0].extent == cursor.extent):
                return Node("cast", (self._node(operands[0]),), result)
        if kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            sign = libclang.binary_operator(cursor)
            if sign == "=" or kind[0] == "C":
                return Node("assign", self._nodes(inner), result, sign[:-1])
            return Node("binary", self._nodes(inner), result, sign)
        if kind == "UNARY_OPERATOR":
            sign = libclang.unary_operator(cursor)
            if sign == "__extension__":
                return self._node(inner[0])
            if sign[-2:] in ("++", "--"):
                return Node("increment", self._nodes(inner), result, sign[-2:], sign[0] == "x")
            return Node("unary", self._nodes(inner), result, sign) if len(sign) == 1 else None
        if kind == "MEMBER_REF_EXPR" and len(inner) == 1:
            operand = self._node(inner[0])
            is_arrow = self._text.data.startswith(b"->", self._text.token_after(operand.end))
            return Node("member", (operand,), result, cursor.spelling, is_arrow)
        if kind == "CALL_EXPR":
            return self._call(cursor, inner, result)
        if kind == "COMPOUND_LITERAL_EXPR" and result.kind == "struct":
            return evolve(self._node(inner[-1]), type=result)
        return None

    def _reference(self, cursor: Any, result: Type) -> Node | None:
        declaration = cursor.referenced
        kind = kind_of(declaration)
        if kind == "ENUM_CONSTANT_DECL":
            return _number(cursor, result)
        if kind not in ("VAR_DECL", "PARM_DECL"):
            return Node("other", text=f"the function `{cursor.spelling}` as a value")
        variable = self._variable(declaration)
        node = Node("variable", type=variable.type, variable=variable)
        is_fixed = result.is_const and not (result.is_volatile or variable.has_attributes)
        if is_fixed and result.kind == "number" and variable.storage == "static":
            given = libclang.initializer(declaration)
            if given and (value := _number(given, result)):
                return value
        return node

    def _call(self, cursor: Any, inner: list[Any], result: Type) -> Node | None:
        callee = cursor.referenced
        if callee is None or kind_of(callee) != "FUNCTION_DECL":
            return Node("other", self._nodes(inner), result, "a call through a pointer")
        name = callee.spelling
        if _CONSTANT_CALL.fullmatch(name):
            return _number(cursor, result)
        return Node("call", self._nodes(inner[1:]), result, name, function=self._defined.get(name))


def _is_assertion(block: Node) -> bool:
    """Whether a block is ``{ if (test) ; else call(); }``, as in glibc's ``assert``."""
    kinds = [[part.kind for part in each.children[1:]] for each in block.children]
    return kinds == [["empty", "call"]] and block.children[0].kind == "if"


def _number(cursor: Any, kind: Type) -> Node | None:
    value = libclang.constant(cursor) if kind.kind == "number" else None
    return None if value is None else Node("number", type=kind, value=value)
