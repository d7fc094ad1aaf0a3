"""Reporting a fault of docc, with the preprocessed sources and a script that repeats it."""

from __future__ import annotations

import os
import shlex
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from docc.errors import FailureWarning
from docc.failures import Failure, summary
from docc.reproducers import new_folder
from docc.settings import FATAL
from docc_c.driver.arguments import CommandLine
from docc_c.driver.compiler import Compiler
from docc_c.driver.flags import NOT_FOR_PREPROCESSED
from docc_c.driver.messages import say, warn
from docc_c.syntax.text import Text

_DRIVER = "from docc_c.driver.main import main; main()"


def report(
    message: str, compiler: Compiler, line: CommandLine, texts: Iterable[Text], *errors: Exception
) -> None:
    warn(message)
    say(f"docc: note: {_save(compiler, line, texts, errors)}")


def warn_in_python(failures: Sequence[Failure], flags: Sequence[str], text: Text) -> None:
    compiler = Compiler()
    line = CommandLine([*compiler.flags, *flags])
    reproducer = _save(compiler, line, [text], [each.error for each in failures])
    warnings.warn("; ".join([*summary(failures), reproducer]), FailureWarning, stacklevel=2)


def _save(
    compiler: Compiler, line: CommandLine, texts: Iterable[Text], errors: Sequence[Exception]
) -> str:
    """Say how to repeat a fault. Without `texts`, the script runs the user's whole command."""
    settings, sources = line.settings, {f"source{n}.c": text for n, text in enumerate(texts, 1)}
    words = [sys.executable, "-c", _DRIVER, f"-fdocc-min-work={settings.min_work}"]
    words += ["-fdocc-strict"] * settings.strict + ["-fdocc-tune"] * settings.tunes
    if sources:
        words += line.without(f"{NOT_FOR_PREPROCESSED}|-[DUI].*")
        words += ["-w", "-S" if line.mode == "assembly" else "-c", *sources]
    else:
        words += line.words
    chosen = {FATAL: "1", "DOCC_CC": shlex.join(compiler.command)}
    chosen |= {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
    command = shlex.join(["env", *(f"{name}={value}" for name, value in chosen.items()), *words])
    try:
        folder = new_folder(errors)
        for name, text in sources.items():
            (folder / name).write_bytes(text.data)
        start = '"$(dirname "$0")"' if sources else shlex.quote(str(Path.cwd()))
        (folder / "reproduce.sh").write_bytes(os.fsencode(f"cd {start} && exec {command}\n"))
    except OSError as error:
        return f"no reproducer could be saved: {error}"
    return f"please report it. This repeats it: sh {shlex.quote(str(folder / 'reproduce.sh'))}"
