"""A whole generated program: its files, what building it takes, and how to call it."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import evolve, field, frozen

from docc.errors import Location
from docc.ir import ArrayResult, DType, Return, ScalarResult
from docc.ir.sdfg import may_overlap
from docc_sdk.cgen.emitter import GUARD_VALUES, CEmitter
from docc_sdk.cgen.entry import PythonEntry, stored_as
from docc_sdk.cgen.function import Function, signature
from docc_sdk.cgen.spelling import c_type, string_literal
from docc_sdk.cgen.templating import template
from docc_sdk.cgen.units import CxxUnit, halve

_BASE_FLAGS = (
    # Buffers change their element type.
    "-fno-strict-aliasing",
    # gcc 12 may address an array from a null base, take that for a fault, and drop the whole call.
    "-fno-delete-null-pointer-checks",
    # These would keep arithmetic out of vectors.
    "-fno-math-errno",
    "-fno-trapping-math",
)
#: Vector math would make a result depend on where the iterations of a loop are split.
_STRICT_FLAGS = ("-ffp-contract=off", "-DDOCC_SCALAR_MATH")
#: With these, the C compiler can link the objects.
_CXX_FLAGS = ("-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
#: With more lines, and its loops all in other functions, a kernel is optimized less.
_LONG_KERNEL = 1000


@frozen(eq=False)
class Program(Mapping[str, str]):
    """The generated files by name, with what it takes to build and to call them."""

    #: The C file, its header, and then any C++ files with the headers that they include.
    files: Mapping[str, str]
    flags: tuple[str, ...]
    libraries: tuple[str, ...]
    #: All that the loader needs, as values that `marshal` takes.
    manifest: Mapping[str, Any]
    #: The C++ files, each with all its flags.
    units: Mapping[str, CxxUnit] = field(factory=dict)
    #: Whether the C file also builds as two objects, with ``DOCC_HALVES`` set to 1 and to 2.
    has_halves: bool = False

    def __getitem__(self, name: str) -> str:
        return self.files[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


def _print_body(emitter: CEmitter) -> list[str]:
    """Leave the kernel in `emitter.function`, and give the names that it takes."""
    sdfg = emitter.sdfg
    inputs = list(dict.fromkeys([*sdfg.arguments, *sdfg.symbols]))
    for each in inputs:
        emitter.name(each)
    restricted = frozenset(a for a in sdfg.arguments if not _partners(emitter, a))
    emitter.function = Function(restricted=restricted)
    emitter.program()
    return inputs


def static_kernel(emitter: CEmitter) -> str:
    """Print an SDFG that returns nothing as static functions, for a file that has others too.

    The last is the kernel. It takes the arguments, the other entry symbols and the status. The
    file must start with `common_declarations` and the helpers that the functions need.
    """
    inputs, kernel = _print_body(emitter), emitter.function
    written = emitter.ownership.written
    parameters = [emitter.parameter(n, n in written, n in kernel.restricted) for n in inputs]
    head = signature(f"static int {emitter.kernel_name}", [*parameters, "docc_status *docc_state"])
    return "\n".join([*emitter.functions, emitter.finish(kernel, head, [], [*emitter.cleanups])])


def common_declarations() -> str:
    return template(__file__, "declarations").render(guard_values=GUARD_VALUES, sites=[])


def code_flags(*, strict: bool) -> tuple[str, ...]:
    """What all generated code is compiled with."""
    return *_BASE_FLAGS, *(_STRICT_FLAGS if strict else ("-ffp-contract=fast",))


def generate(emitter: CEmitter) -> Program:
    """Print the emitter's SDFG. An emitter serves once."""
    sdfg, name = emitter.sdfg, emitter.kernel_name
    result, release = (emitter.names.fresh(f"{name}_{part}") for part in ("result", "release"))
    inputs, kernel = _print_body(emitter), emitter.function
    written, restricted = emitter.ownership.written, kernel.restricted

    sites = [_fields(emitter, node) for node in emitter.returns]
    last = [f"{result} *docc_result"] * bool(sites) + ["docc_status *docc_state"]

    def head(restrict: frozenset[str]) -> str:
        parameters = [emitter.parameter(each, each in written, each in restrict) for each in inputs]
        return signature(f"int {name}", parameters + last)

    start = ["docc_result->site = -1;"] * bool(sites)
    end = list(emitter.cleanups)
    attributes = "__attribute__((noinline))"
    if sdfg.functions:  # The kernel only calls them, and may take thousands of arguments.
        attributes = "docc_once"
    elif len(kernel.lines) > _LONG_KERNEL and not kernel.iterates:
        attributes = "docc_long"
    defined = emitter.finish(kernel, f"{attributes} {head(restricted)}", start, end)
    exported = [defined]
    if sites:
        exported.insert(0, _release(emitter.returns, f"docc_once void {release}({result} *result)"))
    entry = PythonEntry(sdfg, emitter.names, written)
    entry_text = entry.text(name, result if sites else None)
    helpers = emitter.snippets.needed_by("".join(emitter.functions + exported))
    halves = halve([*emitter.functions, defined], emitter.separable, sum(map(len, helpers)) // 2)
    declarations = template(__file__, "declarations").render(
        guard_values=GUARD_VALUES, sites=sites, result=result, release=release
    )
    common = code_flags(strict=emitter.session.options.strict)
    flags = (*common, *emitter.flags)
    libraries = tuple(word for words in emitter.libraries for word in words)
    source = template(__file__, "source").render(
        name=name,
        flags=_in_comment([*flags, *libraries, "-lm"]),
        declarations=declarations,
        helpers=helpers,
        functions=halves[:-1] if halves else emitter.functions,
        exported=exported,
        has_halves=bool(halves),
        entry_helpers=[h for h in emitter.snippets.needed_by(entry_text) if h not in helpers],
        entry=entry_text,
    )
    header = template(__file__, "header").render(
        name=name,
        declarations=declarations,
        prototype=head(frozenset()),
        exports=emitter.exports,
        contract=_contract(emitter),
        guards=[f"{guard.error} {string_literal(guard.message)}" for guard in emitter.guards],
    )
    manifest = {
        "name": sdfg.name,
        "arguments": [_argument(emitter, each) for each in sdfg.arguments],
        "passed": entry.passed,
        "checks": entry.checks,
        "guards": [[g.error, g.message, _place(g.location)] for g in emitter.guards],
        "guard_values": GUARD_VALUES,
        "location": _place(sdfg.location),
        "sites": [_site(emitter, node) for node in emitter.returns],
        "environment": emitter.environment,
    }
    stem = name[:100]
    files, units = {f"{stem}.c": source, f"{stem}.h": header}, {}
    for unit, functions in emitter.units.items():
        file = f"{stem}_{unit.name}.cc"
        units[file] = evolve(unit, flags=(*_CXX_FLAGS, *common, *unit.flags))
        files[file] = _cxx_source(emitter, units[file], functions, common_declarations())
        files[unit.header.name] = unit.header.read_text(encoding="utf-8")
    return Program(files, flags, libraries, manifest, units, bool(halves))


def _cxx_source(emitter: CEmitter, unit: CxxUnit, functions: list[str], declarations: str) -> str:
    words = set(re.findall(r"\w+", "".join(functions))) - {"defined"}
    return template(__file__, "cxx").render(
        name=emitter.kernel_name,
        flags=_in_comment(unit.flags),
        header=unit.header.name,
        names=sorted(words & emitter.names.taken),
        declarations=declarations,
        helpers=emitter.snippets.needed_by("".join(functions)),
        functions=functions,
    )


def _in_comment(words: Iterable[str]) -> str:
    return shlex.join(words).replace("*/", "*''/")


def _place(location: Location | None) -> tuple[Any, ...] | None:
    return tuple(location) if location else None


def _partners(emitter: CEmitter, name: str) -> list[str]:
    """The other arguments that may share memory with one, where either is written."""
    containers, written = emitter.containers, emitter.ownership.written
    return [
        other
        for other in emitter.sdfg.parameters
        if other != name
        and {name, other} <= containers.keys()
        and may_overlap(containers, name, other)
        and not written.isdisjoint((name, other))
    ]


def _fields(emitter: CEmitter, node: Return) -> list[str]:
    fields = []
    for index, item in enumerate(node.results):
        if isinstance(item, ScalarResult):
            fields.append(f"{c_type(item.value.dtype)} value{index}")
            continue
        kind, rank = c_type(emitter.containers[item.container].dtype), len(item.shape)
        layout = f" int64_t shape[{rank}], strides[{rank}];" * bool(rank)
        fields.append(f"struct {{ {kind} *data; docc_memory memory;{layout} }} value{index}")
    return fields


def _release(returns: list[Return], head: str) -> str:
    lines = [f"{head} {{"]
    for site, node in enumerate(returns):
        lines += (
            f"    if (result->site == {site})"
            f" docc_unshare(&result->site{site}.value{index}.memory);"
            for index, item in enumerate(node.results)
            if isinstance(item, ArrayResult)
        )
    return "\n".join([*lines, "    result->site = -1;", "}\n"])


def _contract(emitter: CEmitter) -> list[str]:
    lines = []
    for name in emitter.sdfg.arguments:
        array = emitter.containers.get(name)
        if array and array.kind == "array":
            shape, strides = (
                ", ".join(map(emitter.integer, v)) for v in (array.shape, array.strides)
            )
            notes = [f"{array.dtype}, shape ({shape}), strides ({strides})"]
            notes += ["written"] * (name in emitter.ownership.written)
            notes += (f"may overlap {emitter.names[other]}" for other in _partners(emitter, name))
            lines.append(f"{emitter.names[name]}: {', '.join(notes)}")
    return lines + [emitter.condition(condition) for condition in emitter.sdfg.assumptions]


def _argument(emitter: CEmitter, name: str) -> list[str]:
    container = emitter.containers.get(name)
    if container is None:
        return [name, "symbol", DType.INT64.value]
    return [name, container.kind, container.dtype.value]


def _site(emitter: CEmitter, node: Return) -> dict[str, Any]:
    results: list[list[Any]] = []
    for item in node.results:
        if isinstance(item, ScalarResult):
            results.append(["builtin" if item.builtin else "scalar", item.value.dtype.value])
        else:
            dtype = stored_as(emitter.containers[item.container].dtype)
            results.append(["array", dtype.value, len(item.shape), node.results.index(item)])
    return {"expression": _arranged(ast.literal_eval(node.layout)), "results": results}


def _arranged(layout: object) -> str:
    """A layout as a Python expression, in which result 0 is ``r0``."""
    if isinstance(layout, dict):
        return "{" + ", ".join(f"{key!r}: {_arranged(item)}" for key, item in layout.items()) + "}"
    if isinstance(layout, tuple | list):
        items = "".join(f"{_arranged(item)}, " for item in layout)
        return f"({items})" if isinstance(layout, tuple) else f"[{items}]"
    return f"r{layout}" if isinstance(layout, int) else repr(layout)
