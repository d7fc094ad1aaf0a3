"""The text form of scalars, containers and nodes. It is for reading; nothing parses it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from docc.ir.containers import Container
from docc.ir.dtypes import DType
from docc.ir.nodes import (
    Allocate,
    ArrayResult,
    Attributes,
    Bind,
    Block,
    Call,
    Define,
    For,
    Guard,
    If,
    Library,
    Map,
    Node,
    Return,
    ScalarResult,
    View,
    While,
)
from docc.ir.scalars import Const, Memlet, Op, Scalar, Symbolic, fold
from docc.limits import LimitError
from docc.symbolic import ONE, ZERO, Expr

INDENT = "    "

#: Python's sign and precedence for the operators that mean what Python's do.
_INFIX = {
    "eq": ("==", 1),
    "ne": ("!=", 1),
    "lt": ("<", 1),
    "le": ("<=", 1),
    "gt": (">", 1),
    "ge": (">=", 1),
    "or": ("|", 2),
    "xor": ("^", 3),
    "and": ("&", 4),
    "shl": ("<<", 5),
    "shr": (">>", 5),
    "add": ("+", 6),
    "sub": ("-", 6),
    "mul": ("*", 7),
    "div": ("/", 7),
    "floordiv": ("//", 7),
    "mod": ("%", 7),
}
_PREFIX = {"neg": "-", "not": "~"}
_COMPARISON, _UNARY, _ATOM = 1, 8, 9
#: A bare literal has the type that Python's has.
_LITERAL_TYPES = (DType.BOOL, DType.INT64, DType.FLOAT64, DType.COMPLEX128)
_LONGEST_PART = 1_000


def format_scalar(value: Scalar) -> str:
    """Long parts get names, as in ``$1 * $1 where $1 = ...``: a shared one would be repeated."""
    names: dict[str, str] = {}

    def show(part: Scalar, args: list[tuple[str, int]]) -> tuple[str, int]:
        text, precedence = _operation(part, args) if isinstance(part, Op) else _leaf(part)
        if len(text) <= _LONGEST_PART or part is value:
            return text, precedence
        return names.setdefault(text, f"${len(names) + 1}"), _ATOM

    text = fold(value, show)[0]
    parts = "; ".join(f"{name} = {part}" for part, name in names.items())
    return f"{text} where {parts}" if parts else text


def format_container(name: str, containers: Mapping[str, Container]) -> str:
    """``a: float64[n, m]``, with the strides unless they are C's, and anything else unusual."""
    if name not in containers:
        return f"{name}: ?"
    item = containers[name]
    text = f"handle[{item.dtype}]" if item.kind == "handle" else str(item.dtype)
    if item.kind == "array":
        text += f"[{_listed(item.shape) or '()'}]"
        if not _is_in_c_order(item):
            text += f" strides({_listed(item.strides)})"
    if item.readonly:
        text += " readonly"
    if item.overlaps:
        text += f" overlaps({_listed(sorted(item.overlaps))})"
    return f"{name}: {text}" + (f" in {item.storage}" if item.storage != "host" else "")


def lines(body: Iterable[Node], containers: Mapping[str, Container], indent: str) -> Iterator[str]:
    nodes, inner = tuple(body), indent + INDENT
    if not nodes:
        yield indent + "pass"
    for node in nodes:
        yield indent + _statement(node, containers)
        if isinstance(node, For | While):
            yield from lines(node.body, containers, inner)
        elif isinstance(node, If):
            yield from lines(node.then, containers, inner)
            if node.otherwise:
                yield indent + "else:"
                yield from lines(node.otherwise, containers, inner)


def _is_in_c_order(array: Container) -> bool:
    """Axis by axis, since the product of a whole shape may be too large to multiply out."""
    steps = zip(array.strides, array.strides[1:], array.shape[1:], strict=False)
    try:
        is_packed = all(outer is inner * extent for outer, inner, extent in steps)
    except LimitError:
        return False
    return (
        is_packed and len(array.strides) == len(array.shape) and array.strides[-1:] in ((), (ONE,))
    )


def _statement(node: Node, containers: Mapping[str, Container]) -> str:
    match node:
        case Block():
            return f"{format_scalar(node.target)} = {format_scalar(node.value)}"
        case Library():
            outputs = _listed(map(format_scalar, node.outputs)) or "()"
            operands = _listed([*map(format_scalar, node.inputs), *_keywords(node.attributes)])
            ranges = _listed(f"{name} < {extent}" for name, extent in node.indices)
            return f"{outputs} = library {node.kind}({operands})" + (ranges and f" over {ranges}")
        case Call():
            operands = _listed([*node.arrays, *node.integers])
            return f"{_listed(node.written) or '()'} = call {node.function}({operands})"
        case Define():
            return f"let {node.symbol} = {format_scalar(node.value)}"
        case Guard():
            message = _listed([repr(node.message), *node.values])
            return f"guard {node.condition} else {node.error}({message})"
        case Allocate():
            return format_container(node.container, containers)
        case View():
            declaration = format_container(node.container, containers)
            return f"{declaration} = {_address('view', node.base, node.offset)}"
        case Bind():
            return f"{node.handle} = {_address('bind', node.source, node.offset)}"
        case For():
            return _loop(node)
        case While():
            return "while True:"
        case If():
            return f"if {node.condition}:"
        case Return():
            return _return(node, containers)
    return type(node).__name__.lower()


def _loop(node: For) -> str:
    bounds = _listed([node.stop] if node.start is ZERO else [node.start, node.stop])
    if not isinstance(node, Map):
        return f"for {node.variable} in range({bounds}):"
    text = f"map {node.variable} in range({bounds})"
    if node.reductions:
        text += f" reduce({_listed(f'{r.container}: {r.operator}' for r in node.reductions)})"
    for schedule in node.schedules:
        options = _listed(_keywords(schedule.attributes))
        text += f" @{schedule.kind}" + (options and f"({options})")
    return text + ":"


def _return(node: Return, containers: Mapping[str, Container]) -> str:
    results = [_result(result, containers) for result in node.results]

    def fill(match: re.Match[str]) -> str:
        is_result = match[0].isdecimal() and int(match[0]) < len(results)
        return results[int(match[0])] if is_result else match[0]

    if node.layout == "None":
        return "return"
    return "return " + re.sub(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\d{1,9}""", fill, node.layout)


def _result(result: ScalarResult | ArrayResult, containers: Mapping[str, Container]) -> str:
    if isinstance(result, ScalarResult):
        text = format_scalar(result.value)
        return f"builtin({text})" if result.builtin else text
    base = containers.get(result.container)
    layout = (result.shape, result.strides)
    if base and result.offset is ZERO and layout == (base.shape, base.strides):
        return result.container
    shape, strides = map(_listed, layout)
    return f"view({result.container}, {result.offset}, shape=[{shape}], strides=[{strides}])"


def _leaf(value: Scalar) -> tuple[str, int]:
    if isinstance(value, Memlet):
        subscripts = _listed(value.subscripts)
        return value.container + (subscripts and f"[{subscripts}]"), _ATOM
    if isinstance(value, Const):
        text = repr(value.value)
        if value.dtype not in _LITERAL_TYPES:
            return f"{value.dtype}({text})", _ATOM
        return text, _UNARY if text.startswith("-") else _ATOM
    assert isinstance(value, Symbolic)
    return str(value.value), _ATOM if isinstance(value.value, Expr) and value.value.atom else 0


def _operation(value: Op, args: list[tuple[str, int]]) -> tuple[str, int]:
    def operand(position: int, least: int) -> str:
        text, precedence = args[position]
        return text if precedence >= least else f"({text})"

    if value.name in _INFIX and len(args) == 2:
        sign, level = _INFIX[value.name]
        return f"{operand(0, level + (level == _COMPARISON))} {sign} {operand(1, level + 1)}", level
    if value.name in _PREFIX and len(args) == 1:
        return _PREFIX[value.name] + operand(0, _ATOM), _UNARY
    name = value.dtype if value.name == "cast" else value.name
    return f"{name}({_listed(text for text, _ in args)})", _ATOM


def _address(verb: str, base: str, offset: Expr) -> str:
    return f"{verb}({base})" if offset is ZERO else f"{verb}({base}, {offset})"


def _keywords(attributes: Attributes) -> list[str]:
    return [f"{name}={value!r}" for name, value in attributes]


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
