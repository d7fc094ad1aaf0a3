"""Between the model's classes and JSON's lists and objects. Reading coerces nothing."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import attrs
from cattrs import BaseValidationError, Converter
from cattrs.errors import AttributeValidationNote, IterableValidationError, IterableValidationNote
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from docc import ir
from docc.errors import CompileError, Location
from docc.ir import dataflow
from docc.serialization import code
from docc.symbolic import Cond, Expr, expr
from docc.symbolic.parsing import parse_cond, parse_expr

#: The classes that may stand where a base is declared, by the value of their "type" key.
_FAMILIES: dict[Any, dict[str, type]] = {
    ir.Node: {
        "block": dataflow.Dataflow,
        "call": ir.Call,
        "define": ir.Define,
        "guard": ir.Guard,
        "allocate": ir.Allocate,
        "view": ir.View,
        "bind": ir.Bind,
        "for": ir.For,
        "map": ir.Map,
        "while": ir.While,
        "if": ir.If,
        "break": ir.Break,
        "continue": ir.Continue,
        "return": ir.Return,
    },
    dataflow.Vertex: {
        "access": dataflow.AccessNode,
        "tasklet": dataflow.Tasklet,
        "library": dataflow.LibraryNode,
    },
    ir.ScalarResult | ir.ArrayResult: {"scalar": ir.ScalarResult, "array": ir.ArrayResult},
    code.Term: {
        "constant": code.ConstantTerm,
        "connector": code.ConnectorTerm,
        "memlet": code.MemletTerm,
        "symbolic": code.SymbolicTerm,
        "operator": code.OperatorTerm,
    },
}
_RECORDS = (ir.SDFG, ir.Container, ir.Reduction, ir.Schedule, dataflow.Edge)
#: The fields that are written and read apart from the rest.
_ASIDE: dict[type, dict[str, Any]] = {
    ir.SDFG: {"constants": override(omit=True), "functions": override(omit=True)}
}
_CONTAINERS = Mapping[str, ir.Container]
_JSON_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    bool: "true or false",
}


@attrs.frozen
class _Place:
    file: str
    line: int
    column: int = 0
    end_column: int = 0


def unstructure(sdfg: ir.SDFG, *, locations: bool) -> dict[str, Any]:
    document: dict[str, Any] = _writer(locations).unstructure(sdfg)
    return document


def structure(document: object, place: str = "$") -> ir.SDFG:
    """The SDFG that parsed JSON stands for, or a ValueError with the place and the cause."""
    try:
        return _reader().structure(document, ir.SDFG)
    except (BaseValidationError, ValueError) as error:
        fault: BaseException = error
    while isinstance(fault, BaseValidationError):
        fault = fault.exceptions[0]
        for note in getattr(fault, "__notes__", ()):
            if isinstance(note, AttributeValidationNote):
                place += f".{note.name}"
            elif isinstance(note, IterableValidationNote):
                place += f"[{note.index}]"
    if isinstance(fault, RecursionError):
        raise fault
    raise ValueError(f"at {place}: {fault.message if isinstance(fault, CompileError) else fault}")


def _exactly(kind: object) -> Callable[[Any], bool]:
    return lambda other: bool(other == kind)


def _is_tuple(kind: object) -> bool:
    return get_origin(kind) is tuple


@cache
def _writer(locations: bool) -> Converter:
    converter = Converter()

    def hook(kind: object, function: Callable[[Any], Any]) -> None:
        converter.register_unstructure_hook_func(_exactly(kind), function)

    @cache
    def record(cls: type) -> Callable[[Any], dict[str, Any]]:
        omitted: dict[str, Any] = {} if locations else {"location": override(omit=True)}
        omitted |= _ASIDE.get(cls, {})
        return make_dict_unstructure_fn(cls, converter, _cattrs_omit_if_default=True, **omitted)

    def family(members: dict[str, type]) -> Callable[[Any], dict[str, Any]]:
        tags = {cls: tag for tag, cls in members.items()}

        def write(item: Any) -> dict[str, Any]:
            if isinstance(item, ir.Block | ir.Library):
                item = dataflow.to_graph(item)
            cls: type = type(item)
            return {"type": tags[cls], **record(cls)(item)}

        return write

    def sequence(kind: Any) -> Callable[[Any], list[Any]]:
        first, second = get_args(kind)
        write = converter.get_unstructure_hook(first)
        if second is ...:
            return lambda items: list(map(write, items))
        return lambda pair: [write(pair[0]), converter.unstructure(pair[1], second)]

    converter.register_unstructure_hook_factory(_is_tuple, sequence)
    converter.register_unstructure_hook(Expr, str)
    converter.register_unstructure_hook(Cond, str)
    converter.register_unstructure_hook(ir.DType, str)
    hook(frozenset[str], sorted)
    hook(int | str, lambda value: value if isinstance(value, str) else int(value))
    # JSON cannot hold a path that is not UTF-8.
    hook(
        Location | None,
        lambda at: record(_Place)(_Place(at.file.encode(errors="replace").decode(), *at[1:])),
    )
    hook(_CONTAINERS, lambda table: [record(ir.Container)(table[name]) for name in sorted(table)])
    for base, members in _FAMILIES.items():
        hook(base, family(members))
    term = family(_FAMILIES[code.Term])
    converter.register_unstructure_hook(ir.Scalar, lambda v: list(map(term, code.flatten(v))))
    for cls in _RECORDS:
        hook(cls, record(cls))
    return converter


def _expect(value: Any, *kinds: type) -> Any:
    if int in kinds:
        value = code.whole(value)
    if type(value) not in kinds:
        wanted = " or ".join(_JSON_TYPES[kind] for kind in kinds)
        raise ValueError(f"expected {wanted}, found {_shown(value)}")
    return value


def _choose(value: object, choices: Iterable[str], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"expected {what} ({', '.join(choices)}), found {_shown(value)}")
    return value


def _shown(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return _JSON_TYPES[type(value)] if isinstance(value, dict | list) else reprlib.repr(value)


def _integer(value: Any) -> Expr:
    value = _expect(value, str, int)
    return parse_expr(value) if isinstance(value, str) else expr(value)


def _table(containers: Iterable[ir.Container]) -> dict[str, ir.Container]:
    table: dict[str, ir.Container] = {}
    for container in containers:
        if table.setdefault(container.name, container) is not container:
            raise ValueError(f"the container `{container.name}` is listed twice")
    return table


@cache
def _reader() -> Converter:
    converter = Converter()

    def hook(kind: object, function: Callable[[Any], Any]) -> None:
        converter.register_structure_hook_func(_exactly(kind), lambda value, _: function(value))

    @cache
    def record(cls: type) -> Callable[[Any], Any]:
        aside = _ASIDE.get(cls, {})
        read: Callable[[Any, type], Any] = make_dict_structure_fn(cls, converter, **aside)
        fields = {name: each for name, each in attrs.fields_dict(cls).items() if name not in aside}
        required = [name for name, field in fields.items() if field.default is attrs.NOTHING]

        def checked(value: Any) -> Any:
            if unknown := _expect(value, dict).keys() - fields:
                raise ValueError(f"unknown key {min(unknown)!r}; the keys are {', '.join(fields)}")
            if missing := [name for name in required if name not in value]:
                raise ValueError(f"the key {missing[0]!r} is missing")
            return read(value, cls)

        return checked

    def family(members: dict[str, type]) -> Callable[[Any], Any]:
        def read(value: Any) -> Any:
            fields = dict(_expect(value, dict))
            if "type" not in fields:
                raise ValueError("the key 'type' is missing")
            item = record(members[_choose(fields.pop("type"), members, "a type")])(fields)
            return dataflow.from_graph(item) if isinstance(item, dataflow.Dataflow) else item

        return read

    def sequence(kind: Any) -> Callable[[Any, Any], tuple[Any, ...]]:
        first, second = get_args(kind)

        def pair(value: Any, _: Any) -> tuple[Any, ...]:
            if len(_expect(value, list)) != 2:
                raise ValueError(f"expected a name and a value, found {len(value)} items")
            return tuple(map(converter.structure, value, (first, second)))

        def items(value: Any, _: Any) -> tuple[Any, ...]:
            """cattrs would go on after a fault, and keep an exception for each bad item."""
            found = []
            for position, item in enumerate(_expect(value, list)):
                try:
                    found.append(converter.structure(item, first))
                except (BaseValidationError, ValueError, CompileError) as error:
                    error.add_note(IterableValidationNote("in a list", position, first))
                    raise IterableValidationError("in a list", [error], kind) from None
            return tuple(found)

        return items if second is ... else pair

    def many(value: Any, kind: Any) -> Any:
        return converter.structure(value, tuple[kind, ...])

    dtypes = [dtype.value for dtype in ir.DType]
    for plain in (str, int, bool):
        converter.register_structure_hook(plain, _expect)
    converter.register_structure_hook(Expr, lambda value, _: _integer(value))
    converter.register_structure_hook(Cond, lambda value, _: parse_cond(_expect(value, str)))
    converter.register_structure_hook(ir.DType, lambda v, t: t(_choose(v, dtypes, "a dtype")))
    converter.register_structure_hook(ir.Scalar, lambda v, _: code.assemble(many(v, code.Term)))
    converter.register_structure_hook_factory(_is_tuple, sequence)
    converter.register_structure_hook_func(
        lambda kind: _exactly(Literal)(get_origin(kind)),
        lambda v, kind: _choose(v, get_args(kind), "a kind"),
    )
    hook(frozenset[str], lambda value: frozenset(many(value, str)))
    hook(int | str, lambda value: _expect(value, int, str))
    hook(Location | None, lambda value: Location(*attrs.astuple(record(_Place)(value))))
    hook(_CONTAINERS, lambda value: _table(many(value, ir.Container)))
    for base, members in _FAMILIES.items():
        hook(base, family(members))
    for cls in _RECORDS:
        hook(cls, record(cls))
    return converter
