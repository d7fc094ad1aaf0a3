"""A program as C, a header and its weights, which build and run with nothing but a C compiler."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from docc.errors import CompileError, ToolchainError
from docc.ir import SDFG, ArrayResult, ScalarResult, dense_strides
from docc.recipe import RecipeLike, as_recipe
from docc.session import Options, Session
from docc.symbolic import symbol
from docc_sdk.cgen import CEmitter, Program, c_type, generate
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.cgen.spelling import Names, string_literal
from docc_sdk.cgen.templating import template
from docc_sdk.native import weights
from docc_sdk.native.cache import BULK, digest
from docc_sdk.native.loader import NativeKernel
from docc_sdk.native.target import NativeTarget

if TYPE_CHECKING:
    from docc.compiler import Compiler

__all__ = ["write_standalone"]

#: The fields that the structure of outputs has of its own.
_OWN_FIELDS = ("error", "owner")


def write_standalone(
    compiler: Compiler,
    sdfg: SDFG,
    folder: Path,
    name: str,
    *,
    results: Sequence[str] = (),
    target: str = "auto",
    strict: bool = False,
    recipe: RecipeLike | None = None,
    library: str | None = None,
) -> list[Path]:
    """Write NAME.c, NAME.h and NAME.weights. `results` are names for what the program returns.

    With the file name of a static `library`, that takes the place of NAME.c. A target for another
    machine otherwise adds libNAME.a.
    """
    backend, prefix = compiler.target(target), Names().fresh(re.sub(r"\W", "_", name[:80]))
    refusal = CompileError(f"the target {target!r} does not write plain C for this CPU")
    if not isinstance(backend, NativeTarget):
        raise refusal
    if backend.kernel is not NativeKernel and not backend.is_cross:
        raise refusal

    def printed(optimized: SDFG, session: Session) -> tuple[CEmitter, Program]:
        emitter = backend.emitter(evolve(optimized, name=f"{prefix}_kernel"), session)
        return emitter, generate(emitter)

    options = Options(target, strict, recipe=as_recipe(recipe), links=False)
    emitter, program = compiler.lower(sdfg, options, printed)
    lowered, session = emitter.sdfg, emitter.session
    if program.units:
        raise refusal
    source = next(iter(program.values()))
    constants = lowered.arguments[len(lowered.parameters) :]
    places = weights.layout(lowered)
    mark = digest(repr(places), *(lowered.constants[each].key for each in constants))

    folder.mkdir(parents=True, exist_ok=True)
    code, header, data = (folder / f"{prefix}{ending}" for ending in (".c", ".h", BULK))
    weights.write(lowered, data)
    with data.open("ab") as file:
        file.write(mark.encode())
    flags = [*backend.flags(backend.toolchain(), session), *program.flags]
    driver, *words = backend.toolchain().command
    command = [Path(driver).name, *words, *flags, "main.c", code.name, *program.libraries, "-lm"]
    archive = folder / (library or f"lib{prefix}.a")
    if is_archived := bool(library or backend.is_cross):
        words += ["-fopenmp"] * ("-fopenmp" in flags)
        command = [Path(driver).name, *words, "main.c", archive.name, *program.libraries, "-lm"]
    checks = list(_checks(emitter))
    facts = {
        "name": prefix,
        "kernel": emitter.kernel_name,
        "command": shlex.join(command).replace("*/", "*''/"),
        "inputs": list(_inputs(emitter)),
        "arguments": list(_arguments(emitter, dict(zip(constants, places, strict=True)))),
        "assumptions": [emitter.condition(each) for each in lowered.assumptions],
        "checks": checks,
        "guards": [string_literal(f"{g.error}: {g.message}") for g in emitter.guards],
        "outputs": list(_outputs(emitter, results)),
        "sites": len(emitter.returns),
        "size": data.stat().st_size,
        "mark": mark,
        "has_weights": bool(constants),
    }
    built = source.partition("#ifdef DOCC_PYTHON")[0]
    needed = emitter.snippets.needed_by("\n".join(test for test, _ in checks))
    helpers = [each for each in needed if each not in built]
    entry = template(__file__, "standalone.c").render(facts, helpers=helpers)
    header.write_text(template(__file__, "standalone.h").render(facts), encoding="utf-8")
    if is_archived:
        _archive(backend, code.name, source + entry, header, flags, archive)
    if not library:
        code.write_text(source + entry, encoding="utf-8")
    return [*[code] * (not library), header, data, *[archive] * is_archived]


def _archive(
    backend: NativeTarget, name: str, text: str, header: Path, flags: list[str], archive: Path
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        code = Path(scratch, name)
        code.write_text(text, encoding="utf-8")
        shutil.copy(header, scratch)
        member, made = code.with_suffix(".o"), code.with_suffix(".a")
        backend.toolchain().compile(code, flags, member)
        command = [backend.archiver(), "rcs", str(made), str(member)]
        try:
            subprocess.run(command, capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", error)
            raise ToolchainError(f"`{command[0]}` cannot make {archive.name}: {cause}") from None
        shutil.copyfile(made, archive)


def _given(sdfg: SDFG) -> list[str]:
    return list(dict.fromkeys([*sdfg.parameters, *sdfg.symbols]))


def _inputs(emitter: CEmitter) -> Iterator[dict[str, Any]]:
    for name in _given(emitter.sdfg):
        array, note = emitter.containers.get(name), ""
        if array and array.kind == "array":
            note = f"{array.dtype.value} [{', '.join(map(emitter.integer, array.shape))}]"
            if array.strides != dense_strides(array.shape):
                note += f", strides [{', '.join(map(emitter.integer, array.strides))}]"
        declaration = emitter.parameter(name, name in emitter.ownership.written, False)
        yield {"field": emitter.names[name], "declaration": declaration, "note": note}


def _arguments(emitter: CEmitter, places: dict[str, Any]) -> Iterator[str]:
    for name in dict.fromkeys([*emitter.sdfg.arguments, *emitter.sdfg.symbols]):
        if name in places:
            yield f"(const void *)(docc_weights + {places[name][2]})"
        else:
            yield f"docc_in->{emitter.names[name]}"


def _checks(emitter: CEmitter) -> Iterator[tuple[str, str]]:
    """A test that sizes are not allowed, and its message."""
    sdfg, printer = emitter.sdfg, _Unchecked(emitter)
    extents = {
        n
        for name in sdfg.parameters
        if name in sdfg.containers
        for n in sdfg.containers[name].shape
    }
    signs = (symbol(name) >= 0 for name in sdfg.symbols if symbol(name) in extents)
    for condition in (*signs, *sdfg.assumptions):
        message = string_literal(f"the sizes must satisfy {condition}")
        yield printer.condition(~condition, exact=True), message


class _Unchecked(ExpressionPrinter):
    """Prints tests of symbols about which nothing is known."""

    def __init__(self, emitter: CEmitter) -> None:
        super().__init__(emitter.sdfg)
        self.names, self.conditions = emitter.names, []
        self._arbitrary = frozenset(emitter.sdfg.symbols)


def _outputs(emitter: CEmitter, hints: Sequence[str]) -> Iterator[dict[str, Any]]:
    names = Names()
    names.taken.update(_OWN_FIELDS)
    if len({len(node.results) for node in emitter.returns}) > 1:
        raise CompileError("a program that is written as C must always return the same types")
    for number, items in enumerate(zip(*(node.results for node in emitter.returns), strict=True)):
        kinds = {
            (each.value.dtype, None)
            if isinstance(each, ScalarResult)
            else (emitter.containers[each.container].dtype, len(each.shape))
            for each in items
        }
        if len(kinds) > 1:
            raise CompileError("a program that is written as C must always return the same types")
        dtype, rank = kinds.pop()
        arrays = [each for each in items if isinstance(each, ArrayResult)]
        yield {
            "field": names.fresh(hints[number] if number < len(hints) else f"result{number}"),
            "type": c_type(dtype),
            "rank": rank,
            "has_strides": any(each.strides != dense_strides(each.shape) for each in arrays),
        }
