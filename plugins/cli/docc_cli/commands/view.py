"""`docc view`: draw a program, as a page that links all that the compiler knows of it."""

from pathlib import Path

import click

import docc
from docc.limits import deep_stack
from docc_cli.destinations import STANDARD_OUTPUT, check_destination, write
from docc_cli.options import PROGRAM_HELP, program_command, recipe_option
from docc_cli.progress import working

_BY_SUFFIX = {".html": "html", ".htm": "html", ".svg": "svg", ".dot": "dot", ".gv": "dot"}

_HELP = f"""Draw a program before and after optimization, as one HTML page.

The page links the graphs with the source, the remarks, the recipe and the generated code, and needs
no network. A name that ends in .svg or .dot gets one graph alone.

{PROGRAM_HELP} For a C file with no function, target or recipe, the page shows what `docc cc` does
with each loop nest.

\b
Examples:
  docc view heat.py:step 'float64[100,100]' 0.1 --open
  docc view heat.py:step 'float64[900,900]' 0.1 --profile -o step.html
  docc view solver.c --cflags '-Iinclude'
  docc view model.onnx batch=8
  docc view step.json --optimized -o step.svg
"""


@program_command("view", _HELP)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write, or - for standard output.  [default: the program's name and .html]",
)
@click.option(
    "--emit",
    type=click.Choice(["html", "svg", "dot"]),
    help="What to write.  [default: by the output's name]",
)
@click.option("--profile", is_flag=True, help="Run the program once, and show each region's time.")
@click.option("--optimized", is_flag=True, help="For SVG and DOT: draw the optimized SDFG.")
@click.option("--open", "opens", is_flag=True, help="Show the file in a browser.")
@recipe_option
@deep_stack("the program")
def command(
    compiler: docc.Compiler,
    *,
    program: str,
    arguments: tuple[str, ...],
    output: Path | None,
    emit: str | None,
    profile: bool,
    optimized: bool,
    opens: bool,
    target: str,
    strict: bool,
    recipe: Path | None,
    cflags: str,
) -> None:
    import webbrowser

    from docc.drawing import to_dot, to_svg
    from docc_cli.programs import find_program
    from docc_cli.viewer.page import page
    from docc_cli.viewer.study import study

    emit = emit or _form_of(output)
    if profile and emit != "html":
        raise click.UsageError("only the HTML page shows a profile")
    if recipe and emit != "html" and not optimized:
        raise click.UsageError("add --optimized to draw the SDFG that the recipe makes")
    if opens and output == STANDARD_OUTPUT:
        raise click.UsageError("--open needs a file")
    chosen = find_program(compiler, program, arguments, cflags)
    output = output or Path(f"{chosen.name}.{emit}")
    check_destination(output, program=chosen.path, recipe=recipe)
    if emit == "html":
        found = study(compiler, chosen, target, strict=strict, recipe=recipe, profile=profile)
        with working("drawing"):
            text = page(compiler, found)
    else:
        with working("optimizing" if optimized else "drawing"):
            sdfg = chosen.sdfg(compiler)
            if optimized:
                sdfg = compiler.optimize(sdfg, target, strict=strict, recipe=recipe).sdfg
            text = to_svg(sdfg) if emit == "svg" else to_dot(sdfg)
    write(output, text.encode())
    if opens and not webbrowser.open(address := output.absolute().as_uri()):
        click.echo(f"Warning: no browser was found. Open {address}", err=True)


def _form_of(output: Path | None) -> str:
    if output is None or output == STANDARD_OUTPUT:
        return "html"
    if output.suffix.lower() not in _BY_SUFFIX:
        message = "the name must end in .html, .svg or .dot, unless --emit is given"
        raise click.BadParameter(message, param_hint="--output")
    return _BY_SUFFIX[output.suffix.lower()]
