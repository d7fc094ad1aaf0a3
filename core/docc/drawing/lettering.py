"""Users' text in pictures, which are set in a font of fixed width."""

from __future__ import annotations

import html
import unicodedata

__all__ = ["clipped", "columns", "markup", "printable"]

#: A tooltip is cut after so many characters.
_LONGEST = 1000


def printable(text: str) -> str:
    """XML cannot hold most control characters, and others would reorder what stands near them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def clipped(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def markup(text: str) -> str:
    """For the content or a quoted attribute of an element of XML or HTML."""
    return html.escape(printable(text))


def columns(text: str) -> int:
    """How many characters wide a text is."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
