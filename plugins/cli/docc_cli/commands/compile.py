"""`docc compile`: write a program as source code, as a shared library or as an SDFG."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import click

import docc
from docc_cli.options import (
    PROGRAM_HELP,
    PROGRAM_SETTINGS,
    cflags_option,
    recipe_option,
    strict_option,
    target_option,
)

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


@click.command("compile", help=_HELP, context_settings=PROGRAM_SETTINGS)
@click.argument("program")
@click.argument("arguments", nargs=-1)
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
@target_option
@strict_option
@recipe_option
@cflags_option
@click.pass_obj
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
    if emit == "library" and output == Path("-"):
        raise click.UsageError("name the library, as in -o libkernel.so")
    chosen = find_program(compiler, program, arguments, cflags)
    if chosen.function is None and arguments and not chosen.example:
        raise click.UsageError(f"{chosen.path} fixes its own types: give no arguments")
    if output.exists() and output.samefile(chosen.path):
        raise click.UsageError(f"writing {output} would overwrite the program")
    if recipe and output.exists() and output.samefile(recipe):
        raise click.UsageError(f"writing {output} would overwrite the recipe")
    if recipe and emit in ("json", "text") and not optimized:
        raise click.UsageError("add --optimized to write the SDFG that the recipe makes")
    is_plain = emit == "source" and target == "auto" and not recipe
    is_plain = is_plain and not (is_folder or is_archive)
    if is_plain and (whole := chosen.rewritten(compiler, strict=strict)):
        _write(output, whole.source)
        return
    sdfg = chosen.sdfg(compiler)

    is_model = sdfg.constants or chosen.path.suffix.lower() not in _OF_KERNELS
    is_cross = may_be_folder and getattr(compiler.target(target), "is_cross", False)
    if is_folder or is_archive or is_cross or (may_be_folder and is_model):
        from docc_sdk.native.standalone import write_standalone

        if chosen.example and chosen.example.fixed:
            names = ", ".join(chosen.example.fixed)
            click.echo(f"Warning: the values of these inputs are built in: {names}", err=True)
        name = chosen.function.__name__ if chosen.function else chosen.path.stem
        if (output / f"{name}.c").resolve() == chosen.path.resolve():
            raise click.UsageError(f"writing to {output} would overwrite the program")
        results = chosen.example.results if chosen.example else ()
        for path in write_standalone(
            compiler,
            sdfg,
            output.parent if is_archive else output,
            name,
            results=results,
            target=target,
            strict=strict,
            recipe=recipe,
            library=output.name if is_archive else None,
        ):
            click.echo(f"wrote {path}", err=True)
    elif emit == "library":
        _write_library(compiler.compile(sdfg, target, strict=strict, recipe=recipe), output)
    elif emit == "source":
        (_, main), *others = compiler.emit(sdfg, target, strict=strict, recipe=recipe).items()
        _write(output, main.encode())
        if output != Path("-"):
            _write_beside(output, dict(others))
    else:
        if optimized:
            sdfg = compiler.optimize(sdfg, target, strict=strict, recipe=recipe).sdfg
        _write(output, docc.dumps(sdfg) if emit == "json" else docc.format_sdfg(sdfg).encode())


def _write_library(kernel: docc.Kernel, output: Path) -> None:
    if kernel.binary is None:
        raise click.ClickException("this target builds no library; try --emit source")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)  # A process that has the old library loaded keeps it intact.
    shutil.copy(kernel.binary, output)
    click.echo(f"wrote {output}", err=True)
    headers = {name: text for name, text in kernel.files.items() if name.endswith(_HEADERS)}
    _write_beside(output, headers)


def _write_beside(output: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        if name == output.name:
            raise click.UsageError(f"the target needs the name {name} for another file")
        _write(output.parent / name, text.encode())


def _write(path: Path, data: bytes) -> None:
    if path == Path("-"):
        click.echo(data, nl=not data.endswith(b"\n"))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    click.echo(f"wrote {path}", err=True)
