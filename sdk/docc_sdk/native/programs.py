"""Finding C compilers other than docc. The stand-in for cc imports this, so it stays light."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from docc.errors import ToolchainError

__all__ = ["installed_compilers", "is_docc", "words"]

_COMPILERS = ("cc", "gcc", "clang", *(f"clang-{version}" for version in range(25, 14, -1)))
_OWN_NAMES = frozenset({"docc", "docc-cc"})


def words(variable: str) -> list[str]:
    """Those of an environment variable, as a shell would split them."""
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise ToolchainError(f"{variable} cannot be split into words: {error}") from None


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
