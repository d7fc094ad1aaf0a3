"""`docc bench`: time functions under docc and its peers."""

import json
import re
import shutil
import sys
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import docc
from docc_cli.benchmark.contenders import CONTENDERS, MODEL_REFERENCES, REFERENCE
from docc_cli.benchmark.records import Settings
from docc_cli.destinations import check_destination, write
from docc_cli.options import small_option, svg_path, target_option

if TYPE_CHECKING:
    from docc_cli.models import Model

_DEFAULTS = Settings()
_DATA = (".npy", ".npz")


class _PythonPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if re.search(r"\.c(:\w+)?$", str(value)):
            self.fail("only Python functions can be timed beside NumPy; for C, use `docc run`")
        if match := re.fullmatch(r"(.+\.py):(\w+)", str(value)):
            self.fail(f"name the file, and select its case: {match[1]} -k {match[2]}")
        if re.fullmatch(r"[^=]+=.+", str(value)):  # An input or a dimension of a model.
            return str(value) if not Path(value).exists() else Path(value)
        return super().convert(value, param, ctx)


@click.command("bench")
@click.argument("paths", nargs=-1, required=True, type=_PythonPath(exists=True, path_type=Path))
@click.option(
    "-k",
    "--select",
    "patterns",
    multiple=True,
    metavar="PATTERN",
    help="Only cases whose name contains PATTERN, in which * and ? are wildcards. Repeatable.",
)
@click.option(
    "-c",
    "--contender",
    "contenders",
    multiple=True,
    metavar="NAME[=PYTHON]",
    help="Time docc, numba, numba-parallel or dace beside NumPy; with =PYTHON, in that "
    "interpreter's environment. Repeatable.  [default: those installed, but not numba-parallel]",
)
@target_option
@small_option
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=_DEFAULTS.repeat,
    show_default=True,
    help="Timed calls after the first call. The least time is reported.",
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0),
    default=_DEFAULTS.budget,
    show_default=True,
    metavar="SECONDS",
    help="Start no further repetition after this long.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, max=1e6, min_open=True),
    default=_DEFAULTS.timeout,
    show_default=True,
    metavar="SECONDS",
    help="Stop a contender that spends this long on one case, compiling included.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    metavar="NUMBER",
    help="Relative tolerance for floats.  [default: 1e-9, and 1e-4 for float32]",
)
@click.option(
    "--json",
    "json_path",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
    help="Also write all measurements to this file; with -, print them instead of the table.",
)
@click.option(
    "--heat-map",
    "picture",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.svg",
    callback=svg_path,
    help="Also draw the speedups, case by contender.",
)
@click.option(
    "--roofline",
    is_flag=True,
    help="Measure this machine's peak FLOP/s and bandwidth, and give docc's share of each case's "
    "bound.",
)
@click.option("--memory", is_flag=True, help="Show the peak memory of each contender's call.")
@click.pass_obj
def command(
    compiler: docc.Compiler,
    *,
    paths: tuple[Path | str, ...],
    patterns: tuple[str, ...],
    contenders: tuple[str, ...],
    target: str,
    small: bool,
    repeat: int,
    budget: float,
    timeout: float,
    tolerance: float | None,
    json_path: Path | None,
    picture: Path | None,
    roofline: bool,
    memory: bool,
) -> None:
    """Time functions beside NumPy, Numba and DaCe, or models beside their runtime.

    PATHS are Python files or folders. A function NAME is a case if its file also has a function
    NAME_inputs that returns a tuple of arguments, or lists it in
    CASES = {name: (function, make_arguments)}.

    Results and changed arguments are checked against NumPy. The exit status is 1 if NumPy or docc
    fails on a case.

    PATHS may instead be .onnx or .pt2 models, followed by INPUT=ARGUMENT, DIMENSION=NUMBER and .npz
    files as for `docc run`. Results are checked against ONNX Runtime, if it is installed, or eager
    PyTorch, within 1e-3.

    \b
    Examples:
      docc bench kernels.py
      docc bench model.onnx batch=8
      docc bench model.pt2 'x=float32[8,3,224,224]'
      docc bench kernels/ -k heat -c docc -c numba --json times.json
      docc bench kernels/ --roofline --memory --heat-map speedups.svg
    """
    from docc_cli.benchmark import heat_map, progress, runner, summary, table
    from docc_cli.cases import find_cases
    from docc_cli.models import find_model
    from docc_cli.output import new_console

    for each in (json_path, picture):
        check_destination(each)
    if caveat := compiler.target(target).timing_caveat():
        click.echo(f"Warning: {caveat}", err=True)
    settings = Settings(target, small, repeat, budget, timeout, tolerance, roofline)
    files = [each for each in paths if isinstance(each, Path) and each.suffix not in _DATA]
    words = tuple(str(each) for each in paths if each not in files)
    if models := [model for path in files if (model := find_model(compiler, path, words))]:
        if len(models) < len(files) or patterns or small or picture or roofline:
            raise click.UsageError(
                "models are timed alone, and without --select, --small, --heat-map and --roofline"
            )
        _time_models(models, contenders, settings, json_path)
        return
    if others := [*words, *(f for f in files if f.is_file() and f.suffix.lower() != ".py")]:
        raise click.UsageError(
            f"{others[0]} is no Python file or folder, and there is no model. "
            "`docc run` times one call of any program."
        )
    interpreters = _interpreters(contenders)
    if picture and len(interpreters) == 1:
        raise click.BadParameter("it needs a contender beside NumPy", param_hint="--heat-map")
    found = find_cases(files)
    if not found:
        raise click.ClickException(
            f"no cases in {', '.join(map(str, paths))}. Beside a function NAME, define a function "
            "NAME_inputs that returns a tuple of its arguments."
        )
    cases = [c for c in found if any(fnmatchcase(c.name, f"*{p}*") for p in patterns or [""])]
    if not cases:
        names = ", ".join(case.name for case in found)
        raise click.BadParameter(f"it matches none of {names}", param_hint="--select")

    peaks = runner.measure_peaks(settings) if roofline else None
    rows = progress.run_cases(cases, interpreters, settings)
    if json_path != Path("-"):
        table.print_report(new_console(), rows, list(interpreters), peaks, memory=memory)
    report = summary.as_json(rows, list(interpreters), settings, peaks)
    _save(report, json_path)
    if picture:
        write(picture, heat_map.draw(report).encode())
    required = {REFERENCE, "docc"} & interpreters.keys()
    if any(row.best(name) is None for row in rows for name in required):
        sys.exit(1)


def _time_models(
    models: "list[Model]", contenders: tuple[str, ...], settings: Settings, json_path: Path | None
) -> None:
    from docc_cli.benchmark.models import print_report, run_model
    from docc_cli.benchmark.summary import as_json
    from docc_cli.output import new_console

    reference, *others = {MODEL_REFERENCES.get(each.path.suffix.lower(), "") for each in models}
    if others:
        raise click.UsageError("models of different kinds cannot be timed together")
    interpreters = _model_interpreters(contenders, [*filter(None, [reference]), "docc"])
    rows = [run_model(model, interpreters, settings) for model in models]
    if json_path != Path("-"):
        print_report(new_console(), rows, reference)
    _save(as_json(rows, list(interpreters), settings, None, reference), json_path)
    if any(row.best(name) is None for row in rows for name in interpreters):
        sys.exit(1)


def _save(report: dict[str, Any], path: Path | None) -> None:
    if path:
        write(path, (json.dumps(report, indent=2) + "\n").encode())


def _model_interpreters(requests: tuple[str, ...], names: list[str]) -> dict[str, str]:
    """The Python that runs each contender, in the order of `names`."""
    pythons = {}
    for request in requests or filter(find_spec, names):
        name, _, python = request.partition("=")
        pythons[name] = _interpreter(name, python, {each: each for each in names})
    return {name: pythons[name] for name in names if name in pythons}


def _interpreters(requests: tuple[str, ...]) -> dict[str, str]:
    """The Python that runs each contender, with the reference first."""
    interpreters = {REFERENCE: sys.executable}
    usual = (
        name for name, each in CONTENDERS.items() if each.by_default and find_spec(each.module)
    )
    modules = {name: each.module for name, each in CONTENDERS.items()}
    for request in requests or usual:
        name, _, python = request.partition("=")
        interpreters[name] = _interpreter(name, python, modules)
    return interpreters


def _interpreter(name: str, python: str, modules: dict[str, str]) -> str:
    if name not in modules:
        problem = f"{name!r} is not one of {', '.join(modules)}"
    elif not python and not find_spec(modules[name]):
        problem = f"{modules[name]} is not installed. Install it, or give {name}=/path/to/python."
    elif executable := shutil.which(python or sys.executable):
        return executable
    else:
        problem = f"{python} is not a program"
    raise click.BadParameter(problem, param_hint="--contender")
