"""Response files: a word ``@FILE`` stands for the words in that file, quoted as for gcc."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Iterator

from docc import files
from docc.errors import CompileError
from docc.limits import RESPONSE_BYTES, RESPONSE_FILES
from docc_c.driver.messages import UsageError

# Possessive, so that a long word takes no memory for backtracking.
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|[^\s\\"'])++""", re.S | re.A)
_QUOTED = re.compile(r"""\\.|"((?:\\.|[^"\\])*+)"?|'((?:\\.|[^'\\])*+)'?""", re.S)
_ESCAPE = re.compile(r"\\(.)", re.S)


def expand(words: Iterable[str]) -> Iterator[str]:
    """A file that cannot be read stays a word, about which the compiler then complains."""
    pending: list[tuple[str, Iterator[str]]] = [("", iter(words))]
    count = size = 0
    while pending:
        word = next(pending[-1][1], None)
        if word is None:
            pending.pop()
        elif "\0" in word:
            raise UsageError(f"{pending[-1][0] or 'a flag'} holds a null character")
        elif not word.startswith("@") or (text := _text(word[1:])) is None:
            yield word
        else:
            name, count, size = f"the response file {word[1:]}", count + 1, size + len(text)
            if any(name == around for around, _ in pending):
                raise UsageError(f"{name} includes itself")
            for limit, amount in (RESPONSE_FILES, count), (RESPONSE_BYTES, size):
                if amount > limit.most:
                    raise UsageError(limit.exceeded(f"with {name}, the command"))
            pending.append((name, (_QUOTED.sub(_unquoted, m[0]) for m in _WORD.finditer(text))))


def contents(words: Iterable[str]) -> bytes:
    """A response file that holds the words."""
    escaped = (re.sub(r'["\\]', r"\\\g<0>", word) for word in words)
    return os.fsencode("".join(f'"{word}"\n' for word in escaped))


def _text(path: str) -> str | None:
    try:
        data = files.read(path, RESPONSE_BYTES)
        if files.encoding_of(data).startswith("utf-8"):  # Names of files need not be UTF-8.
            return os.fsdecode(data.removeprefix(codecs.BOM_UTF8))
        return files.decoded(data, path)
    except OSError:
        return None
    except CompileError as error:
        raise UsageError(error.message) from None


def _unquoted(match: re.Match[str]) -> str:
    return _ESCAPE.sub(r"\1", match[match.lastindex or 0])
