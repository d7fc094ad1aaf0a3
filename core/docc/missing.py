"""What to install when no plugin provides a name.

A plugin is named after what it adds: ``docc-NAME`` has the target ``NAME`` or ``NAME-...``, the
kinds and steps ``NAME.*``, or the front end of the language ``NAME``.
"""

from __future__ import annotations

import re
from pathlib import Path

__all__ = ["for_file", "for_kind", "for_target"]

_NAME = re.compile("[a-z][a-z0-9_]{0,39}")


def for_kind(kind: str) -> str:
    """The remedy for a library node, a schedule, a storage space or a step of a recipe."""
    return _install(kind.partition(".")[0] if "." in kind else "", "Install or upgrade")


def for_target(name: str) -> str:
    return _install(name.partition("-")[0], "If the name is right, install")


def for_file(path: Path) -> str:
    import mimetypes  # Slow to import, and seldom needed.

    suffix = path.suffix.lower()
    language = mimetypes.MimeTypes().types_map[True].get(suffix, "").partition("/x-")[2]
    return _install(language or suffix[1:], "If it holds a program or a model, install")


def _install(plugin: str, verb: str) -> str:
    if not _NAME.fullmatch(plugin):
        return f"{verb} the plugin that provides it. `docc plugins` lists those installed."
    # docc's packages are on no index, so a bare name could install a stranger's package.
    return (
        f"{verb} docc-{plugin}. If that is one of docc's own plugins, "
        f"run `pip install ./plugins/{plugin}` in docc's source folder."
    )
