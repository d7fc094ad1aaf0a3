"""All that compiled code depends on outside the program: docc, the C compiler and the machine.

A warm start imports this, so it asks the file system only: it runs and imports nothing.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from docc.settings import FATAL, TOLERANCE, VERIFY
from docc_sdk.native.cache import digest
from docc_sdk.native.places import processor, store_path, thread_count

__all__ = ["environment"]

_TOOLCHAIN_SETTINGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CPATH", "LIBRARY_PATH")
_WITHOUT_EFFECT = {"DOCC_CACHE_DIR", "DOCC_CACHE_SIZE", "DOCC_TARGET", "DOCC_TOKEN"}
_WITHOUT_EFFECT |= {FATAL, TOLERANCE, VERIFY}
_COMPILER = re.compile(r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)?")


def environment() -> str:
    """A digest that changes whenever the same program might compile to other code."""
    settings = [
        (name, value)
        for name, value in sorted(os.environ.items())
        if name in _TOOLCHAIN_SETTINGS or (name.startswith("DOCC_") and name not in _WITHOUT_EFFECT)
    ]
    chosen = " ".join(os.environ.get(name, "") for name in ("CC", "CXX"))
    words = {word.strip("\"'") for word in chosen.split()} | {chosen.strip("\"' ")}
    folders = os.get_exec_path()
    programs = [Path(folder, word) for folder in folders for word in sorted(words) if word]
    programs += [Path(word) for word in sorted(words) if os.sep in word]
    programs += [program for folder in folders for program in _compilers(folder)]
    stamps = dict.fromkeys(filter(None, map(_stamp, programs)))
    # The store of tuned recipes is read by every compile.
    store = (found := _stamp(store_path())) and f"{found} {thread_count()}"
    return digest(repr(settings), _installation(), store, *stamps)


@cache
def _compilers(folder: str) -> list[Path]:
    return [Path(folder, name) for name in _listing(folder) if _COMPILER.fullmatch(name)]


@cache
def _installation() -> str:
    """The machine, the versions of all distributions, and the files of docc and its plugins."""
    parts = [sys.version, np.__version__, os.uname().machine, str(os.cpu_count()), processor()]
    packages = {"docc", "docc_sdk"}
    for folder in dict.fromkeys(sys.path):
        for name in _listing(folder or os.curdir):
            if name.endswith((".dist-info", ".egg-info")):
                plugins = _plugins(Path(folder, name, "entry_points.txt"))
                packages.update(re.findall(r"=\s*(\w+)", plugins))
                parts.append(name + plugins)
    for package in sorted(packages):
        with suppress(ImportError, ValueError):
            if spec := find_spec(package):
                parts.append(_stamp(spec.origin or ""))
                for folder in spec.submodule_search_locations or ():
                    parts += _stamps(folder)
    return digest(*sorted(set(parts)))


def _plugins(entry_points: Path) -> str:
    with suppress(OSError):
        return entry_points.read_text(errors="replace").partition("[docc]")[2].partition("\n[")[0]
    return ""


def _listing(folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))  # noqa: PTH208  (a Path for each name is slow)
    return []


def _stamps(folder: str) -> Iterator[str]:
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (_stamp(f"{root}{os.sep}{name}") for name in names)


def _stamp(file: str | Path) -> str:
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        return f"{os.path.basename(file)} {status.st_size} {status.st_mtime_ns}"  # noqa: PTH119
    return ""
