"""Large input files, such as weights. A warm start imports this, so it stays light."""

from __future__ import annotations

import hashlib
import mmap
import os
import stat
import time
import weakref
from functools import cached_property
from pathlib import Path

from docc.errors import CompileError
from docc_sdk.native.cache import digest
from docc_sdk.native.records import read_record, write_record

__all__ = ["Contents", "release_pages"]

#: Larger files are mapped.
_LARGEST_READ = 1 << 22
#: A file may change again without new time stamps if it is younger than this, in nanoseconds.
_COARSEST_CLOCK = 2 * 10**9
_PIECE = 1 << 20

_maps = weakref.WeakValueDictionary[int, mmap.mmap]()


class Contents:
    """Bytes that do not change."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data

    @staticmethod
    def of_file(path: Path) -> Contents:
        """They outlive the file's name. OSError unless it is a regular file that can be read."""
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError("it is not a regular file")
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size <= _LARGEST_READ:
                return Contents(file.read())
            return _Mapped(path, os.dup(file.fileno()))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def check(self) -> None:
        """CompileError if the file has been written since it was opened."""


class _Mapped(Contents):
    data: mmap.mmap

    def __init__(self, path: Path, descriptor: int) -> None:
        weakref.finalize(self, os.close, descriptor)
        self._path, self._descriptor, self._status = path, descriptor, os.fstat(descriptor)
        super().__init__(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
        _maps[id(self.data)] = self.data

    @cached_property
    def digest(self) -> str:
        seen = self._status
        stamp = seen.st_dev, seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns
        key = digest("contents", repr(stamp))
        if known := read_record(key):
            return str(known)
        is_settled = time.time_ns() - seen.st_ctime_ns > _COARSEST_CLOCK
        state = hashlib.sha256()
        for start in range(0, seen.st_size, _PIECE):
            state.update(os.pread(self._descriptor, _PIECE, start))
        found = state.hexdigest()
        if is_settled:
            write_record(key, found)
        return found

    def check(self) -> None:
        now = os.fstat(self._descriptor)
        if (now.st_size, now.st_mtime_ns) != (self._status.st_size, self._status.st_mtime_ns):
            raise CompileError(
                f"{self._path} has been written since it was opened", remedy="Load it again."
            )


def release_pages() -> None:
    """Give back the memory that reading mapped files has taken. They can still be read."""
    for reference in _maps.valuerefs():
        if (mapped := reference()) is not None:
            mapped.madvise(mmap.MADV_DONTNEED)
