"""`docc compile`: write a program as source code, as a shared library or as an SDFG."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import docc
from docc_cli.destinations import STANDARD_OUTPUT, check_destination, write
from docc_cli.options import PROGRAM_HELP, program_command, recipe_option
from docc_cli.progress import working

if TYPE_CHECKING:
    from docc_cli.programs import Program

_BY_SUFFIX = {".so": "library", ".json": "json", ".sdfg": "json", ".txt": "text"}
_OF_KERNELS = (".py", ".c", ".json", ".sdfg", ".npz")
_HEADERS = (".h", ".hpp", ".cuh")

_HELP = f"""Write a program as C, as a shared library or as an SDFG.

{PROGRAM_HELP} Here they are examples: the code is made for their types and layouts.
A C file with no function, target or recipe is written whole, with its loop nests optimized.

For a folder, it writes C, a header and the weights, which build and run without Python. The header
has the command. For a model, an output with no suffix is a folder. An output that ends in .a gets a
static library in the place of the C file, and a target for another machine adds one to a folder.

\b
Examples:
  docc compile heat.py:step 'float64[100,100]' 0.1 -o step.c
  docc compile heat.py:step 'float64[100,100]' 0.1 -o step.json
  docc compile solver.c --cflags '-march=native' -o fast.c
  docc compile model.onnx -o build/
  docc compile model.onnx --target riscv -o board/libmodel.a
  docc compile step.json --target host -o libstep.so
  docc compile step.json --recipe tiled.json -o step.c
"""


@program_command("compile", _HELP)
@click.option(
    "-o",
    "--output",
    "destination",
    type=click.Path(allow_dash=True),
    default="-",
    help="The file to write, with its headers beside it, or a folder.  [default: standard output]",
)
@click.option(
    "--emit",
    type=click.Choice(["source", "library", "json", "text"]),
    help="What to write; json and text are forms of the SDFG.  "
    "[default: library for .so, json for .json, text for .txt, otherwise source]",
)
@click.option("--optimized", is_flag=True, help="Write the SDFG as the target's passes leave it.")
@recipe_option
def command(
    compiler: docc.Compiler,
    *,
    program: str,
    arguments: tuple[str, ...],
    destination: str,
    emit: str | None,
    optimized: bool,
    target: str,
    strict: bool,
    recipe: Path | None,
    cflags: str,
) -> None:
    from docc_cli.programs import find_program

    output = Path(destination)
    is_folder = output.is_dir() or destination.endswith(os.sep)
    if is_folder and (emit or optimized):
        raise click.UsageError(f"{output} is a folder: name a file for --emit and --optimized")
    is_archive = output.suffix == ".a" and not (is_folder or emit or optimized)
    may_be_folder = not (
        emit or optimized or output.suffix or output.exists() or destination == "-"
    )
    emit = emit or _BY_SUFFIX.get(output.suffix.lower(), "source")
    if emit == "library" and output == STANDARD_OUTPUT:
        raise click.UsageError("name the library, as in -o libkernel.so")
    chosen = find_program(compiler, program, arguments, cflags)
    if chosen.function is None and arguments and not chosen.example:
        raise click.UsageError(f"{chosen.path} fixes its own types: give no arguments")
    check_destination(output, program=chosen.path, recipe=recipe)
    if recipe and emit in ("json", "text") and not optimized:
        raise click.UsageError("add --optimized to write the SDFG that the recipe makes")
    is_plain = emit == "source" and target == "auto" and not (recipe or is_folder or is_archive)
    with working(f"compiling {chosen.name}"):
        whole = chosen.rewritten(compiler, strict=strict) if is_plain else None
    if whole:
        write(output, whole.source)
        return
    with working(f"reading {chosen.name}"):
        sdfg = chosen.sdfg(compiler)

    options: dict[str, Any] = {"target": target, "strict": strict, "recipe": recipe}
    is_model = sdfg.constants or chosen.path.suffix.lower() not in _OF_KERNELS
    is_cross = may_be_folder and getattr(compiler.target(target), "is_cross", False)
    compiling = working(f"compiling {chosen.name}")
    if is_archive:
        _write_standalone(compiler, chosen, sdfg, output.parent, library=output.name, **options)
    elif is_folder or is_cross or (may_be_folder and is_model):
        _write_standalone(compiler, chosen, sdfg, output, **options)
    elif emit == "library":
        with compiling:
            kernel = compiler.compile(sdfg, **options)
        _write_library(kernel, output)
    elif emit == "source":
        with compiling:
            (_, main), *others = compiler.emit(sdfg, **options).items()
        write(output, main.encode())
        if output != STANDARD_OUTPUT:
            _write_beside(output, dict(others))
    else:
        with compiling:
            sdfg = compiler.optimize(sdfg, **options).sdfg if optimized else sdfg
        write(output, docc.dumps(sdfg) if emit == "json" else docc.format_sdfg(sdfg).encode())


def _write_standalone(
    compiler: docc.Compiler, program: "Program", sdfg: "docc.SDFG", folder: Path, **options: Any
) -> None:
    from docc_sdk.native.standalone import write_standalone

    example = program.example
    if example and example.fixed:
        names = ", ".join(example.fixed)
        click.echo(f"Warning: the values of these inputs are built in: {names}", err=True)
    name = program.function.__name__ if program.function else program.path.stem
    if (folder / f"{name}.c").resolve() == program.path.resolve():
        raise click.UsageError(f"writing to {folder} would overwrite the program")
    results = example.results if example else ()
    with working(f"compiling {program.name}"):
        paths = list(write_standalone(compiler, sdfg, folder, name, results=results, **options))
    for path in paths:
        click.echo(f"wrote {path}", err=True)


def _write_library(kernel: docc.Kernel, output: Path) -> None:
    if kernel.binary is None:
        raise click.ClickException("this target builds no library; try --emit source")
    output.unlink(missing_ok=True)  # A process that has the old library loaded keeps it intact.
    shutil.copy(kernel.binary, output)
    click.echo(f"wrote {output}", err=True)
    headers = {name: text for name, text in kernel.files.items() if name.endswith(_HEADERS)}
    _write_beside(output, headers)


def _write_beside(output: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        if name == output.name:
            raise click.UsageError(f"the target needs the name {name} for another file")
        write(output.parent / name, text.encode())
