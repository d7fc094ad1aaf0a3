"""`docc explain`: print the optimizer's decisions beside the source lines that they concern."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

import docc
from docc.session import Remark
from docc_cli.destinations import check_destination, write
from docc_cli.options import PROGRAM_HELP, program_command, recipe_option
from docc_cli.progress import working
from docc_cli.sources import source_lines

#: Source lines between two remarks are shown if there are no more than this.
_BRIDGE = 6

_HELP = f"""Show what the optimizer does with each line, and why.

{PROGRAM_HELP} Nothing is built or run. For a C file with no function and no further options,
it shows what `docc cc` does with each loop nest.

\b
Examples:
  docc explain heat.py:step 'float64[100,100]' 0.1
  docc explain solver.c --cflags '-Iinclude'
  docc explain step.json --target host --steps --save-recipe recipe.json
"""


@program_command("explain", _HELP)
@click.option("--steps", is_flag=True, help="Also list the transformations that were applied.")
@click.option("--loops", is_flag=True, help="Also list the loops by role, before and after them.")
@click.option("--timings", is_flag=True, help="Also show the time that each pass took.")
@click.option(
    "--save-recipe",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the transformations to this JSON file, for --recipe.",
)
@recipe_option
def command(
    compiler: docc.Compiler,
    *,
    program: str,
    arguments: tuple[str, ...],
    steps: bool,
    loops: bool,
    timings: bool,
    save_recipe: Path | None,
    target: str,
    strict: bool,
    recipe: Path | None,
    cflags: str,
) -> None:
    from docc.nest import Nest
    from docc_cli.output import duration
    from docc_cli.programs import find_program
    from docc_cli.remarks import explained, schedule_levels

    chosen = find_program(compiler, program, arguments, cflags)
    check_destination(save_recipe, program=chosen.path)
    is_plain = target == "auto" and not (recipe or steps or loops or timings or save_recipe)
    with working(f"optimizing {chosen.name}"):
        whole = chosen.rewritten(compiler, strict=strict) if is_plain else None
    if whole:
        click.echo("\n".join(_listing(whole.remarks)) or "The file has no loops.")
        return
    with working(f"optimizing {chosen.name}"):
        sdfg = chosen.sdfg(compiler)
        report = compiler.optimize(sdfg, target, strict=strict, recipe=recipe)
        remarks = explained(report, schedule_levels(compiler), chosen.sizes(sdfg), strict=strict)
    text = "\n".join(_listing(remarks, chosen.lines))
    click.echo(text or f"The target {target} made no remarks.")
    if loops:
        start = compiler.optimize(sdfg, target, strict=strict, recipe=docc.Recipe()).sdfg
        _section("Loops before the recipe", Nest(start).outline())
    if steps:
        _section("Recipe", map(str, report.recipe.steps))
    if loops:
        _section("Loops after the recipe", Nest(report.sdfg).outline())
    if timings:
        _section("Passes", (f"{duration(time):>8}  {name}" for name, time in report.timings))
    if save_recipe:
        write(save_recipe, report.recipe.dumps().encode())


def _section(title: str, lines: Iterable[str]) -> None:
    click.secho(f"\n{title}", bold=True)
    click.echo("\n".join(f"  {line}" for line in lines) or "  none")


def _listing(remarks: Iterable[Remark], text: Sequence[str] | None = None) -> Iterator[str]:
    """Source lines by file, each followed by its remarks. A model gives its nodes as `text`."""
    files: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for remark in remarks:
        file, line = remark.location[:2] if remark.location else ("", 0)
        files[file][line].append(remark.message)
    unplaced = files.pop("", {0: []})[0]
    for file, lines in files.items():
        yield click.style(file, bold=True)
        yield from _annotated(source_lines(file) if text is None else text, lines)
    yield from unplaced


def _annotated(lines: Sequence[str], messages: dict[int, list[str]]) -> Iterator[str]:
    shown = min(messages) - 1
    for line in sorted(messages):
        if line - shown - 1 > _BRIDGE:
            yield "  ... |"
            shown = line - 1
        for number in range(shown + 1, line + 1):
            text = "".join(lines[number - 1 : number]).expandtabs().rstrip()
            yield f"{number:>5} | {text}".rstrip()
        shown = line
        indent = " " * (len(text) - len(text.lstrip()))
        for message in messages[line]:
            yield f"      | {indent}" + click.style(f"^ {message}", fg="cyan")
