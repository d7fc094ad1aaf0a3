"""What `PROGRAM [ARGUMENTS]...` on a command line stands for."""

import contextlib
import inspect
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import click
from attrs import evolve

import docc
from docc.extensions import Rewritten
from docc.ir.text import format_container
from docc.recipe import as_recipe
from docc.tuning import Workload, find_tuner
from docc_cli.arguments import parse_arguments
from docc_cli.cases import cases_of, load_module, undecorated
from docc_cli.errors import InputError
from docc_cli.models import find_model
from docc_cli.progress import working
from docc_sdk.compare import Effects
from docc_sdk.model.frontends import Example

_GIVE_ARGUMENTS = "Give arguments such as 'float64[100]' or 0.5 after the program"


@dataclass(frozen=True)
class Program:
    """A file and arguments. For a Python file, `function` is the plain function that was chosen.

    For any other, `options` are those of its front end.
    """

    path: Path
    arguments: tuple[Any, ...]
    function: Callable[..., Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    #: For a model, its SDFG and the names in it.
    example: Example | None = None

    @property
    def name(self) -> str:
        if self.function is not None:
            return self.function.__name__
        return str(self.options.get("function", self.path.stem))

    @property
    def lines(self) -> Sequence[str] | None:
        """For a model, its nodes: they stand for the source lines that it does not have."""
        return self.example.lines if self.example else None

    def sdfg(self, compiler: docc.Compiler) -> docc.SDFG:
        if self.example:
            return self.example.sdfg
        if self.function is None:
            return compiler.load(self.path, **self.options)
        with contextlib.redirect_stdout(sys.stderr):
            return compiler.load(self.path, function=self.function.__name__, args=self.arguments)

    def sizes(self, sdfg: docc.SDFG) -> dict[str, int]:
        """The values that the example's arguments give to symbols of its SDFG."""
        given = dict(zip(sdfg.parameters, self.arguments, strict=False))
        if self.function is not None:
            given = inspect.signature(self.function).bind(*self.arguments).arguments
        found: dict[str | None, int] = {}
        for name, value in given.items():
            if name in sdfg.symbols and isinstance(value, int):
                found[name] = value
            elif name in sdfg.parameters and name in sdfg.containers and hasattr(value, "strides"):
                array, steps = sdfg.containers[name], (n // value.itemsize for n in value.strides)
                names = (each.name for each in array.shape + array.strides)
                found.update(zip(names, (*value.shape, *steps), strict=False))
        return {name: value for name, value in found.items() if name}

    def rewritten(self, compiler: docc.Compiler, *, strict: bool) -> Rewritten | None:
        """The whole file, optimized in place, if no function is named and its front end can."""
        if self.function is None and "function" not in self.options:
            for frontend in compiler.provided("docc_frontends"):
                if frontend.claims(self.path):
                    result: Rewritten | None = frontend.rewrite(
                        self.path, strict=strict, **self.options
                    )
                    return result
        return None

    def kernel(
        self,
        compiler: docc.Compiler,
        target: str,
        *,
        strict: bool,
        recipe: Path | None,
        profile: bool = False,
    ) -> Any:
        """It is called with the arguments. With `profile`, it has an attribute of that name."""
        if self.function is not None:
            native = self._native(target=target, strict=strict, recipe=recipe, profile=profile)
            return native.compile(*self.arguments)
        if profile:
            workload = self.workload(compiler, target, strict=strict)
            return find_tuner(compiler).profile(workload, as_recipe(recipe))
        return compiler.compile(self._callable(compiler), target, strict=strict, recipe=recipe)

    def workload(self, compiler: docc.Compiler, target: str, *, strict: bool) -> Workload:
        if self.function is None:
            return Workload(self._callable(compiler), self.arguments, compiler, target, strict)
        found: Workload = self._native(target=target, strict=strict).workload(*self.arguments)
        return evolve(found, adopt=None)

    def _callable(self, compiler: docc.Compiler) -> docc.SDFG:
        """The SDFG, if there is an argument for each of its parameters."""
        sdfg = self.sdfg(compiler)
        if len(self.arguments) != len(sdfg.parameters):
            wanted = (
                format_container(name, sdfg.containers)
                if name in sdfg.containers
                else f"{name}: int"
                for name in sdfg.parameters
            )
            raise click.UsageError(
                f"{sdfg.name}({', '.join(wanted)}) takes {len(sdfg.parameters)} arguments, but was "
                f"given {len(self.arguments)}. {_GIVE_ARGUMENTS}."
            )
        return sdfg

    def _native(self, **options: Any) -> Any:
        if not hasattr(docc, "native"):
            raise InputError(f"{self.path}: running Python files needs docc-python")
        return docc.native(self.function, **options)


def timed_call(
    function: Callable[..., Any], arguments: tuple[Any, ...], name: str
) -> tuple[float, Effects]:
    """What the program raises is the user's fault, and is reported under `name`."""
    start = time.perf_counter()
    try:
        result = function(*arguments)
    except (docc.CompileError, docc.ArgumentError):
        raise
    except Exception as error:
        lines = [f"{name} raised {type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
        raise InputError("\n".join(lines)) from error
    return time.perf_counter() - start, Effects(result, arguments)


def find_workloads(
    compiler: docc.Compiler,
    spec: str,
    words: tuple[str, ...],
    cflags: str,
    target: str,
    *,
    strict: bool,
) -> Sequence[Workload]:
    """The kernels of a whole program that is run with these words, or else one call."""
    path, name = _split(spec)
    if path.suffix.lower() != ".py" and not (name and words):
        options = {"function": name, "flags": cflags, "words": words}
        given = {key: value for key, value in options.items() if value}
        for frontend in compiler.provided("docc_frontends"):
            if frontend.claims(path) and (
                found := frontend.workloads(path, strict=strict, **given)
            ):
                # Kernels that are built into a program have the one target that fits it.
                return [evolve(w, target=target) if w.target == "auto" else w for w in found]
    return [find_program(compiler, spec, words, cflags).workload(compiler, target, strict=strict)]


def _split(spec: str) -> tuple[Path, str]:
    if spec.startswith("-"):
        raise click.NoSuchOption(spec)
    file, _, name = spec.rpartition(":")
    if not (file.lower().endswith(".py") or (file and Path(file).is_file())):
        file, name = spec, ""
    if not Path(file).is_file():
        problem = "this is a folder" if file and Path(file).is_dir() else "no such file"
        raise click.UsageError(f"{file or repr(file)}: {problem}")
    return Path(file), name


def find_program(
    compiler: docc.Compiler, spec: str, words: tuple[str, ...], cflags: str = ""
) -> Program:
    """The program of `FILE` or `FILE:FUNCTION`, with its arguments."""
    path, name = _split(spec)
    if model := find_model(compiler, path, words):
        if name or cflags:
            raise click.UsageError(f"{path} is a model: it takes no function and no --cflags")
        with working(f"reading {path.name}"):
            example = model.example()
        return Program(path, example.arguments, example=example)
    arguments = parse_arguments(words)
    if path.suffix.lower() != ".py":
        options = {"function": name, "flags": cflags}
        return Program(path, arguments, None, {k: value for k, value in options.items() if value})
    if cflags:
        raise click.UsageError("--cflags is for C files")

    module = load_module(path)
    cases = cases_of(module, path)
    name = name or _only_choice(path, list(cases) or _own_functions(module))
    if name in cases:
        function = cases[name].function
        arguments = arguments or cases[name].arguments()
    elif callable(value := vars(module).get(name)) and inspect.isfunction(undecorated(value)):
        function = undecorated(value)
    else:
        choices = ", ".join(_own_functions(module)) or "none"
        raise InputError(f"{path}: there is no function {name!r}. Its functions are: {choices}.")
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError as error:
        raise click.UsageError(
            f"{name}({', '.join(inspect.signature(function).parameters)}): {error}. "
            f"{_GIVE_ARGUMENTS}, or define {name}_inputs() in {path}."
        ) from error
    return Program(path, arguments, function)


def _own_functions(module: ModuleType) -> list[str]:
    """The functions that a module defines; if some are compiled, only those."""
    plain = {name: undecorated(value) for name, value in vars(module).items() if callable(value)}
    own = [n for n, f in plain.items() if inspect.isfunction(f) and f.__globals__ is vars(module)]
    return [name for name in own if plain[name] is not vars(module)[name]] or own


def _only_choice(path: Path, names: list[str]) -> str:
    if not names:
        raise InputError(f"{path}: the file defines no function")
    if len(names) > 1:
        raise click.UsageError(
            f"name a function, as in {path}:{names[0]}. The choices are: {', '.join(names)}."
        )
    return names[0]
