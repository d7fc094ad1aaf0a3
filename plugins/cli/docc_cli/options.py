"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from docc import missing


def _known_target(context: click.Context, _: click.Parameter, name: str) -> str:
    names = sorted(target.name for target in context.obj.provided("docc_targets"))
    if name not in names:
        others = f"Choose from {', '.join(names)}. {missing.for_target(name)}"
        choices = others if names else "Install docc-openmp."
        raise click.BadParameter(f"no installed plugin provides {name!r}. {choices}")
    return name


def svg_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Check the name of a picture before the work that it shows is done."""
    if path and path.suffix.lower() != ".svg":
        raise click.BadParameter("the picture is SVG, so its name must end in .svg")
    return path


target_option = click.option(
    "-t",
    "--target",
    default="auto",
    show_default=True,
    metavar="NAME",
    envvar="DOCC_TARGET",
    callback=_known_target,
    help="What to compile for; `docc plugins` lists the targets.",
)

_strict_option = click.option(
    "--strict", is_flag=True, help="Neither reorder sums of floats nor fuse multiply-adds."
)

recipe_option = click.option(
    "--recipe",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Apply the steps in this JSON file instead of those of the default scheduler.",
)

_cflags_option = click.option(
    "--cflags",
    default="",
    metavar="FLAGS",
    help="For a C file, the flags that it is compiled with, as in '-Iinclude -DN=100'.",
)

small_option = click.option(
    "--small", is_flag=True, help="Use the small inputs: a quick check, not a measurement."
)

PROGRAM_HELP = """PROGRAM is FILE.py:FUNCTION, FILE.c:FUNCTION, an SDFG in a .json file, or any file
that an installed front end reads. Each of the ARGUMENTS is a number, a .npy file, a random array
such as 'float64[100,200]', or a typed scalar such as 'float32(0.5)'. With none, a Python function
gets those that FUNCTION_inputs() returns. A .onnx or .pt2 model also takes INPUT=ARGUMENT and .npz
files of inputs by name, and ONNX takes DIMENSION=NUMBER. Inputs that are left out are made up."""


def program_command(name: str, text: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command that gets the compiler, `program`, `arguments`, `target`, `strict` and `cflags`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        settings = {"ignore_unknown_options": True}  # So -1.5 is an argument.
        command = click.command(name, help=text, context_settings=settings)(
            click.pass_obj(function)
        )
        arguments = click.argument("program"), click.argument("arguments", nargs=-1)
        for add in (*arguments, target_option, _strict_option, _cflags_option):
            add(command)
        return command

    return decorate
