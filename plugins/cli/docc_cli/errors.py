"""Errors in users' files and data, as opposed to refusals of the compiler."""

import traceback
from pathlib import Path

#: The exit status after Ctrl-C, as a shell gives it.
INTERRUPTED = 130


class InputError(Exception):
    """A user's file cannot be loaded, does not hold what was asked for, or fails when run."""


def locate(error: BaseException, path: Path) -> str:
    """One line for an exception: the last line of `path` that ran, the type and the message."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == path.resolve()]
    where = f"{path}:{lines[-1]}" if lines else str(path)
    return f"{where}: {type(error).__name__}: {error}"
