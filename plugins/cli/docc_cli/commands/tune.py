"""`docc tune`: search for a faster recipe, and keep it in the store."""

import time
from pathlib import Path

import click

import docc
from docc_cli.destinations import check_destination
from docc_cli.errors import INTERRUPTED
from docc_cli.options import PROGRAM_HELP, program_command

_HELP = f"""Search for a faster recipe, hottest region first, and keep it in the store.

Later compiles of the program use it for sizes near these. Ctrl-C keeps what was found.

{PROGRAM_HELP}

A C file with no function named is a whole program. It is built with the --cflags, which may name
other sources too, and run once with the ARGUMENTS as its own; `docc cc` then uses the results.
FILE.c:FUNCTION with no arguments does the same for the nests of one function.

\b
Examples:
  docc tune heat.py:step 'float64[500,500]' 0.1 --budget 60
  docc tune model.onnx batch=8
  docc tune solver.c --cflags '-O3 -march=native util.c -lm'
"""


@program_command("tune", _HELP)
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e7, min_open=True),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long all of it may take.",
)
@click.option("--exact", is_flag=True, help="Compile these very sizes in.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For the draws of the search.")
@click.option(
    "--save-recipe",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the recipe of the hottest kernel to this JSON file too.",
)
def command(
    compiler: docc.Compiler,
    *,
    program: str,
    arguments: tuple[str, ...],
    budget: float,
    exact: bool,
    seed: int,
    save_recipe: Path | None,
    target: str,
    strict: bool,
    cflags: str,
) -> None:
    start = time.monotonic()
    from docc.tuning import find_tuner
    from docc_cli.programs import find_workloads

    check_destination(save_recipe, program=Path(program))
    tuner = find_tuner(compiler)
    workloads = find_workloads(compiler, program, arguments, cflags, target, strict=strict)
    reports = tuner.tune(workloads, budget, exact=exact, seed=seed, start=start)
    click.echo("\n\n".join(map(str, reports)))
    if save_recipe and reports[0].default_seconds is not None:
        reports[0].recipe.save(save_recipe)
    if any(each.is_interrupted for each in reports):
        raise SystemExit(INTERRUPTED)
