"""`docc run`: compile a program, call it once and show what it did."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import docc
from docc_cli.destinations import check_destination
from docc_cli.errors import InputError
from docc_cli.options import PROGRAM_HELP, program_command, recipe_option
from docc_cli.progress import working

_HELP = f"""Compile a program, call it and print the results.

Array arguments that the call changed are printed too.

{PROGRAM_HELP} Input files are never changed.

\b
Examples:
  docc run heat.py:step 'float64[100,100]' 0.1 --check
  docc run model.onnx batch=8 pixels=pixels.npy -o outputs.npz
  docc run step.json grid.npy 0.1 -o after.npz
  docc run heat.py:step 'float64[100,100]' 0.1 --profile --trace step.trace.json
"""


@program_command("run", _HELP)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the results and the changed arguments in this .npz file instead of printing them.",
)
@click.option("--check", is_flag=True, help="Run a Python function with NumPy too, and compare.")
@click.option("--profile", is_flag=True, help="Time each region, and print a table of them.")
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Profile, and write a trace for Chrome or Perfetto to this JSON file.",
)
@click.option(
    "--capture",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each region with its arguments to this folder. Each file is a PROGRAM of its own.",
)
@recipe_option
def command(
    compiler: docc.Compiler,
    *,
    program: str,
    arguments: tuple[str, ...],
    output: Path | None,
    check: bool,
    profile: bool,
    trace: Path | None,
    capture: Path | None,
    target: str,
    strict: bool,
    recipe: Path | None,
    cflags: str,
) -> None:
    import numpy as np

    from docc.tuning import find_tuner
    from docc_cli.models import find_model
    from docc_cli.output import duration
    from docc_cli.programs import find_program, find_workloads, timed_call
    from docc_sdk.compare import Comparison

    if output and output.suffix.lower() != ".npz":
        raise click.BadParameter("the name must end in .npz", param_hint="--output")
    check_destination(output, program=Path(program))
    check_destination(trace, program=Path(program), recipe=recipe)
    is_plain = not (check or profile or trace or capture or cflags)
    if is_plain and (model := find_model(compiler, program, arguments)):
        with working(f"compiling {model.path.name}"):
            inputs = model.inputs()
            runner = model.frontend.runner(model.path, target, strict=strict, recipe=recipe)
            seconds, effects = timed_call(runner, (inputs,), program)
        _show(_by_name(effects.result), output, seconds)
        return
    chosen = find_program(compiler, program, arguments, cflags)
    if check and chosen.function is None:
        raise click.UsageError("--check needs a Python function to compare with")
    if chosen.path.suffix.lower() == ".npz" and not arguments:  # A captured region brings its own.
        (captured,) = find_workloads(compiler, program, (), cflags, target, strict=strict)
        chosen, strict = replace(chosen, arguments=captured.arguments), captured.strict
    if capture:
        workload = chosen.workload(compiler, target, strict=strict)
        for path in find_tuner(compiler).capture(workload, capture):
            click.echo(f"wrote {path}", err=True)
    profile = profile or bool(trace)
    with working(f"compiling {chosen.name}"):
        kernel = chosen.kernel(compiler, target, strict=strict, recipe=recipe, profile=profile)
    before = [each.tobytes() if isinstance(each, np.ndarray) else None for each in chosen.arguments]
    seconds, effects = timed_call(kernel, chosen.arguments, program)

    values = _flatten("result", effects.result)
    if chosen.example:
        values = dict(zip(chosen.example.results, effects.result, strict=True))
    for position, (old, new) in enumerate(zip(before, effects.arguments, strict=True), start=1):
        if old is not None and old != new.tobytes():
            values[f"argument_{position}"] = new
    _show(values, output, seconds)
    if profile:
        click.echo(str(kernel.profile), err=True)
    if trace:
        kernel.profile.save_trace(trace)
        click.echo(f"wrote {trace}", err=True)

    if check:
        # Made again, because a copy would lose the strides and overlaps of the arguments.
        fresh = find_program(compiler, program, arguments)
        assert fresh.function is not None
        seconds, expected = timed_call(fresh.function, fresh.arguments, f"{program} under NumPy")
        if difference := Comparison().difference(expected, effects):
            raise InputError(f"{program} differs from NumPy: {difference}")
        click.echo(f"matches NumPy, which ran in {duration(seconds)}", err=True)


def _show(values: dict[str, Any], output: Path | None, seconds: float) -> None:
    import zipfile

    import numpy as np

    from docc_cli.output import duration

    if output:
        # np.savez would take an output named "file" for one of its own parameters.
        with zipfile.ZipFile(output, "w") as archive:
            for name, value in values.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asanyarray(value))
        click.echo(f"wrote {output}: {', '.join(values) or 'no values'}", err=True)
    else:
        for name, value in values.items():
            kind = f"{value.dtype}{list(value.shape)}\n" if isinstance(value, np.ndarray) else ""
            click.echo(f"{name}: {kind}{value}")
    click.echo(f"ran in {duration(seconds)}", err=True)


def _flatten(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, tuple | list):
        return _by_name({f"{name}_{number}": item for number, item in enumerate(value, start=1)})
    return {} if value is None else {name: value}


def _by_name(values: dict[str, Any]) -> dict[str, Any]:
    return {key: item for each in values.items() for key, item in _flatten(*each).items()}
