"""Reporting a failure of the compiler, with a folder from which one command repeats it."""

from __future__ import annotations

import os
import pickle
import platform
import shlex
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from attrs import evolve

import docc
from docc.errors import FailureWarning
from docc.failures import Failure, cause_of, summary
from docc.ir import SDFG, Constant
from docc.session import Options
from docc.settings import FATAL

__all__ = ["Plugins", "new_folder", "save", "warn", "with_zeros"]

#: The variables that a failure may depend on. Others may hold secrets.
_SETTINGS = ("CC", "CXX", "DOCC_CFLAGS", "DOCC_STORE")

_SCRIPT = '''"""Repeats a failure of docc. error.txt has what it raised."""

import os
import pickle
import pkgutil
import sys
from pathlib import Path

os.environ.update({settings!r})
sys.path += [each for each in {paths!r} if each not in sys.path]

import docc
from docc.reproducers import with_zeros
from docc.session import Options

here = Path(__file__).parent
compiler = docc.Compiler({{{plugins}}}, discover={discover!r}, without={without!r})
sdfg = with_zeros(docc.load(here / "program.json"), constants={constants!r})
options = Options({options})
compiler.lower(sdfg, options, {finish})
print("It has compiled without a failure.")
'''


class Plugins(NamedTuple):
    """The arguments that a `docc.Compiler` was made with."""

    given: Mapping[str, object]
    discover: bool
    without: tuple[str, ...]


def new_folder(errors: Iterable[BaseException]) -> Path:
    """A private folder with the versions and the tracebacks in it."""
    folder = Path(tempfile.mkdtemp(prefix="docc-failure-"))
    lines = [f"docc {docc.__version__}, Python {platform.python_version()}, {platform.platform()}"]
    lines += ("".join(traceback.format_exception(each)) for each in errors)
    (folder / "error.txt").write_text("\n\n".join(lines), "utf-8", "backslashreplace")
    return folder


def save(
    sdfg: SDFG, options: Options, plugins: Plugins, errors: Iterable[Exception], *, builds: bool
) -> str:
    """Save a reproducer, and say how to run it. The data of constants stays out of it."""
    sources = {name: _expression(each) for name, each in plugins.given.items()}
    chosen = {"target": options.target, "strict": options.strict, "links": options.links}
    words = [f"{name}={value!r}" for name, value in {**chosen, "verify": options.verify}.items()]
    words += ['recipe=docc.Recipe.load(here / "recipe.json")'] * (options.recipe is not None)
    script = _SCRIPT.format(
        settings={name: os.environ[name] for name in _SETTINGS if name in os.environ}
        | {FATAL: "1"},
        paths=[str(Path(each).absolute()) for each in sys.path],
        plugins=", ".join(f"{name!r}: {source}" for name, source in sources.items() if source),
        discover=plugins.discover,
        without=plugins.without,
        constants=len(sdfg.constants),
        options=", ".join(words),
        finish="compiler.build" if builds else "compiler.target(options.target).emit",
    )
    try:
        program = docc.dumps(evolve(sdfg, constants={}))
        folder = new_folder(errors)
        (folder / "program.json").write_bytes(program)
        if options.recipe is not None:
            options.recipe.save(folder / "recipe.json")
        (folder / "reproduce.py").write_text(script, encoding="utf-8")
    except Exception as error:  # The compile may still succeed.
        return f"No reproducer could be saved ({cause_of(error)})."
    command = shlex.join([sys.executable, str(folder / "reproduce.py")])
    if lacking := ", ".join(repr(name) for name, source in sources.items() if not source):
        return f"Only this process can import the plugin {lacking}, so add it to: {command}"
    return f"This repeats it: {command}"


def with_zeros(sdfg: SDFG, *, constants: int) -> SDFG:
    """Make constants of the last arguments again, all zero."""
    arrays = [sdfg.containers[name] for name in sdfg.arguments[len(sdfg.arguments) - constants :]]
    zeros = {
        each.name: Constant(bytes(each.size.constant * each.dtype.itemsize)) for each in arrays
    }
    return evolve(sdfg, constants=zeros)


def warn(sdfg: SDFG, failures: Sequence[Failure], reproducer: str) -> None:
    lines = [
        f"an optimization has failed on `{sdfg.name}`, which is compiled without it",
        *(f"  {line}" for line in summary(failures)),
        f"This is a fault of docc or of a plugin; please report it. {reproducer}",
    ]
    place = sdfg.location
    file, line = (place.file, place.line) if place else ("<docc>", 0)
    warnings.warn_explicit("\n".join(lines), FailureWarning, file, line, module="docc")


def _expression(plugin: object) -> str:
    """Python that gives a plugin in another process, or nothing."""
    if isinstance(plugin, ModuleType):
        is_importable = plugin.__name__ != "__main__" and plugin.__spec__ is not None
        return f"pkgutil.resolve_name({plugin.__name__!r})" * is_importable
    try:
        data = pickle.dumps(plugin)
    except Exception:
        return ""
    return f"pickle.loads({data!r})" * (b"__main__" not in data)
