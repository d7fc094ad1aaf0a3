"""The templates of generated files."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import jinja2

__all__ = ["template"]


@cache
def template(module: str, name: str) -> jinja2.Template:
    """``templates/NAME.j2``, beside the file of a module."""
    text = (Path(module).with_name("templates") / f"{name}.j2").read_text(encoding="utf-8")
    return jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    ).from_string(text)
