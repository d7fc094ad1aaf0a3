"""Starting other programs. The stand-in for cc imports this for every file, so it stays light."""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

__all__ = ["become", "installed_compilers", "is_docc", "original_environment"]

_COMPILERS = ("cc", "gcc", "clang", *(f"clang-{version}" for version in range(25, 14, -1)))
_OWN_NAMES = frozenset({"docc", "docc-cc"})


def is_docc(command: Iterable[str]) -> bool:
    """Whether a command runs docc: by its name, through a link, or behind a word like ccache."""
    for word in command:
        program = shutil.which(word)
        if word in (*_OWN_NAMES, "docc_cli") or (
            program and Path(program).resolve().name in _OWN_NAMES
        ):
            return True
    return False


def installed_compilers() -> Iterator[str]:
    """The C compilers on PATH, apart from docc, in the order of preference."""
    for name in _COMPILERS:
        for folder in os.get_exec_path():
            program = shutil.which(name, path=folder or os.curdir)
            if program and not is_docc([program]):
                yield program


def original_environment() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python sets when it starts in the C locale.

    That setting would change the quotation marks in a compiler's messages.
    """
    environment = dict(os.environ)
    with suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (entry.partition("=") for entry in entries):
            if name == "LC_CTYPE":
                environment[name] = value
    return environment


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replace this process with a program, which does not inherit the signals Python ignores."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command[0], list(command), environment)
