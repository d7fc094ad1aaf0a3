"""The text that the preprocessor gives: its line markers, pragmas and loop keywords.

The driver asks this whether a file has loops at all, so it imports nothing heavy.
"""

from __future__ import annotations

import os
import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from docc.errors import Location

_MARKER = re.compile(rb'^#(?:line)? (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)\r?\n', re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_LOOP = re.compile(rb"\b(?:for|while)\b(?!\s*\(\s*0\s*\))")
_PRAGMA = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+(.*)", re.MULTILINE)
_BLANK = re.compile(rb"(?:\s|^#.*)*", re.MULTILINE)


class Text:
    """Positions count bytes."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._markers = list(_MARKER.finditer(data))
        self._starts = [marker.end() for marker in self._markers]

    @cached_property
    def loops(self) -> list[int]:
        """Where loops may stand in files that are not the system's."""
        places = (match.start() for match in _LOOP.finditer(self.data))
        return [place for place in places if not self.is_system(place)]

    def has_loops(self, start: int, end: int) -> bool:
        return bisect_left(self.loops, start) < bisect_left(self.loops, end)

    def is_system(self, position: int) -> bool:
        """Whether the text comes from a system header, or from a macro of one."""
        number = bisect_right(self._starts, position)
        return bool(number) and b"3" in self._markers[number - 1][3].split()

    def location(self, position: int) -> Location:
        number = bisect_right(self._starts, position)
        if not number:
            return Location("<input>", self.data.count(b"\n", 0, position) + 1)
        marker = self._markers[number - 1]
        line = int(marker[1]) + self.data.count(b"\n", marker.end(), position)
        return Location(os.fsdecode(_ESCAPE.sub(_unescaped, marker[2])), line)

    def pragmas(self, start: int = 0, end: int | None = None) -> list[tuple[int, str]]:
        """The position and the words of each pragma in a range."""
        found = _PRAGMA.finditer(self.data, start, len(self.data) if end is None else end)
        return [(match.start(), " ".join(match[1].decode("latin-1").split())) for match in found]

    def token_after(self, position: int) -> int:
        """Where the next token starts."""
        blank = _BLANK.match(self.data, position)
        assert blank
        return blank.end()

    def token_before(self, position: int) -> int:
        """Where the last token before a position ends."""
        while position:
            start = self.data.rfind(b"\n", 0, position) + 1
            line = self.data[start:position]
            if line.strip() and not line.lstrip().startswith(b"#"):
                return start + len(line.rstrip())
            position = max(start - 1, 0)
        return 0


def _unescaped(match: re.Match[bytes]) -> bytes:
    if len(match[1]) == 3:
        return bytes([int(match[1], 8) & 255])
    return {b"n": b"\n", b"t": b"\t"}.get(match[1], match[1])
