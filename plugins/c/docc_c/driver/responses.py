"""Response files: a word ``@FILE`` stands for the words in that file, quoted as for gcc."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from docc_c.driver.messages import UsageError

_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^\s\\"'])+""", re.S | re.A)
_QUOTED = re.compile(r"""\\.|"((?:\\.|[^"\\])*)"?|'((?:\\.|[^'\\])*)'?""", re.S)
_ESCAPE = re.compile(r"\\(.)", re.S)


def expand(words: Iterable[str], within: tuple[Path, ...] = ()) -> Iterator[str]:
    """A file that cannot be read stays a word, about which the compiler then complains."""
    for word in words:
        if not word.startswith("@"):
            yield word
            continue
        path = Path(word[1:])
        if path in within:
            raise UsageError(f"the response file {path} includes itself")
        try:
            text = os.fsdecode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except OSError:
            yield word
        else:
            found = (_QUOTED.sub(_unquoted, each) for each in _WORD.findall(text))
            yield from expand(found, (*within, path))


def contents(words: Iterable[str]) -> bytes:
    """A response file that holds the words."""
    escaped = (re.sub(r'["\\]', r"\\\g<0>", word) for word in words)
    return os.fsencode("".join(f'"{word}"\n' for word in escaped))


def _unquoted(match: re.Match[str]) -> str:
    return _ESCAPE.sub(r"\1", match[match.lastindex or 0])
