"""Reading files as editors save them. A warm start imports this, so it stays light."""

from __future__ import annotations

import json
import os
from pathlib import Path

from docc.errors import CompileError
from docc.limits import Limit

__all__ = ["decoded", "encoding_of", "read"]

_CHUNK = 1 << 20


def read(path: str | os.PathLike[str], limit: Limit) -> bytes:
    """All of a file or a pipe, or OSError, or LimitError as soon as it is known to be too large."""
    with Path(path).open("rb") as file:
        size, subject = os.fstat(file.fileno()).st_size, f"{path}: the file"
        limit.check(size, subject)
        chunks = [file.read(size)]
        while chunk := file.read(_CHUNK):  # A pipe has no size.
            chunks.append(chunk)
            size += len(chunk)
            limit.check(size, subject)
    return b"".join(chunks)


def encoding_of(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, by a byte-order mark or by a first character that is ASCII."""
    return json.detect_encoding(bytes(data[:4]))


def decoded(data: bytes | str, source: str, error: type[CompileError] = CompileError) -> str:
    """A text without its byte-order mark, whose lines end in one line feed."""
    try:
        text = data if isinstance(data, str) else str(data, encoding_of(data))
    except UnicodeDecodeError as fault:
        before = str(fault.object[: fault.start], fault.encoding, "replace")
        line = _unix(before).count("\n") + 1
        message = f"{source}:{line}: this line is not {fault.encoding.upper()}"
        raise error(message, remedy="Save the file as UTF-8.") from None
    return _unix(text.removeprefix("\ufeff"))


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
