"""The libraries that kernels need, for the links that take in kernels and for no others.

A probe of autoconf, such as whether ``cos`` links without -lm, thus gets the compiler's own answer.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from pathlib import Path

from docc_c.driver.arguments import CommandLine
from docc_c.driver.compiler import Compiler
from docc_c.driver.flags import FOR_TOOLS

_LIBRARIES = ("-Wl,--push-state,--as-needed", "-lm", "-lpthread", "-Wl,--pop-state")
_KERNEL = b"docc_lifted_"
#: The linker searches these of its own accord.
_LOCAL_FOLDERS = ("/usr/local/lib64", "/usr/local/lib")


def kernel_libraries(line: CommandLine) -> list[str]:
    """The words to add to a link with kernels."""
    return [] if line.last("-r|-nostdlib|-nodefaultlibs|-nolibc") else list(_LIBRARIES)


def takes_kernels(compiler: Compiler, line: CommandLine) -> bool:
    """Whether an object or a static library of a link holds kernels."""
    files = [each.path for each in line.inputs]
    folders, libraries = [], []
    words = _linker_words(line)
    for word in words:
        if word.startswith("-L"):
            folders.append(word[2:] or next(words, ""))
        elif word.startswith("-l"):
            name = word[2:] or next(words, "")
            libraries.append(name[1:] if name.startswith(":") else f"lib{name}.a")
        elif not word.startswith("-"):
            files.append(word)
    if any(_holds_kernels(Path(file)) for file in files):
        return True
    if libraries:
        folders += _system_folders(compiler, line)
    return any(_holds_kernels(Path(folder, name)) for name in libraries for folder in folders)


def _linker_words(line: CommandLine) -> Iterator[str]:
    for flag, *value in line.options:
        if flag in ("-l", "-L"):
            yield from (flag, *value)
        elif flag == "-Xlinker":
            yield from value
        elif flag.startswith("-Wl,"):
            yield from flag.split(",")[1:]


def _system_folders(compiler: Compiler, line: CommandLine) -> list[str]:
    listing = compiler.capture([*line.only(FOR_TOOLS), "-print-search-dirs"]).stdout
    # The list of libraries comes last, under a heading that may be translated.
    known = os.fsdecode(listing).rstrip().rpartition("\n")[2].partition("=")[2]
    return [*known.split(":"), *os.environ.get("LIBRARY_PATH", "").split(":"), *_LOCAL_FOLDERS]


def _holds_kernels(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return data.find(_KERNEL, 0, _extent_of_symbols(data[:68], len(data))) >= 0
    except (OSError, ValueError):  # The linker will say what is wrong with the file.
        return False


def _extent_of_symbols(head: bytes, size: int) -> int:
    """How much of a file to search: all of an object, and the index that starts an archive."""
    if head.startswith((b"!<arch>\n", b"!<thin>\n")):
        has_index = head[8:24].rstrip() in (b"/", b"/SYM64/")
        return len(head) + int(head[56:66]) if has_index else size
    is_relocatable = head.startswith(b"\x7fELF") and head[16:18] == b"\1\0"
    return size if is_relocatable else 0
