"""What to install when no plugin provides a name.

A plugin is named after what it adds: ``docc-NAME`` has the target ``NAME`` or ``NAME-...``, and the
kinds and steps ``NAME.*``.
"""

from __future__ import annotations

import re
from pathlib import Path

__all__ = ["for_file", "for_kind", "for_target"]

_NAME = re.compile("[a-z][a-z0-9_]{0,39}")
#: A suffix does not tell its plugin's name, so docc's own are listed.
_READERS = {
    ".c": "c",
    ".mlir": "mlir",
    ".mlirbc": "mlir",
    ".npz": "tune",
    ".onnx": "onnx",
    ".pt2": "torch",
    ".py": "python",
}


def for_kind(kind: str) -> str:
    """The remedy for a library node, a schedule, a storage space or a step of a recipe."""
    plugin = kind.partition(".")[0] if "." in kind else ""
    return _install(plugin, "If the name is right, install or upgrade")


def for_target(name: str) -> str:
    return _install(name.partition("-")[0], "If the name is right, install")


def for_file(path: Path) -> str:
    return _install(_READERS.get(path.suffix.lower(), ""), "If it holds a program, install")


def _install(plugin: str, verb: str) -> str:
    if not _NAME.fullmatch(plugin):
        return f"{verb} the plugin for it. `docc plugins` lists those installed."
    # docc's packages are on no index, so a bare name could install a stranger's package.
    return (
        f"{verb} docc-{plugin}. If that is one of docc's own plugins, "
        f"run `pip install ./plugins/{plugin}` in docc's source folder."
    )
