"""The text of the files that locations name."""

import io
import tokenize
from pathlib import Path

__all__ = ["source_lines"]

_SUFFIXES = (".py", ".pyi", ".c", ".h", ".i", ".inc", ".def", ".mlir")
_LARGEST = 16 << 20


def source_lines(file: str) -> list[str]:
    """The lines of a source file, or none if it is gone.

    An SDFG from elsewhere may name any file, so what is not source code is never quoted.
    """
    path = Path(file)
    try:
        if path.suffix.lower() not in _SUFFIXES or not path.is_file():
            return []
        data = path.read_bytes() if path.stat().st_size <= _LARGEST else b""
    except (OSError, ValueError):
        return []
    try:
        text = data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (SyntaxError, UnicodeError, LookupError):
        text = data.decode("latin-1")
    return [line.rstrip() for line in io.StringIO(text, newline=None)]
