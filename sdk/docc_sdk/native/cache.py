"""The on-disk build cache. A warm start imports this, so it stays light.

An entry is a folder with a manifest of checksums. It is filled under a scratch name and published
by one rename, so no process sees half of it, and no lock can be left behind.
"""

from __future__ import annotations

import atexit
import hashlib
import os
import re
import stat
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from docc.errors import ToolchainError

__all__ = ["BULK", "Cache", "Entry", "digest"]

#: A file with this ending is data, too large to be read at each lookup: its size and time count.
BULK = ".weights"
_ENTRY, _SCRATCH = ".docc-entry", ".docc-scratch"
_MANIFEST = ".manifest"
#: The sizes of the entries, one a line, so that a store need not measure the whole cache.
_LEDGER = "sizes.docc-ledger"
_DEFAULT_LIMIT = 2 << 30
#: A scratch folder that is this many seconds old belongs to a build that was killed.
_ABANDONED = 3600
#: A full cache shrinks to this share of its limit, so that it is not pruned by every store.
_SLACK = 0.8

#: For each cache folder that cannot be written, the temporary one that stands in for it.
_stand_ins: dict[Path, Path] = {}


def digest(*parts: str | bytes) -> str:
    """A key that depends on each part, and on where one ends and the next begins."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]


class Entry(NamedTuple):
    """A folder of the cache, its size in bytes, and the time of its last use."""

    path: Path
    size: int
    used: float


class Cache:
    """Folders of built files by key, private to the user and bounded in size.

    `directory` defaults to ``DOCC_CACHE_DIR``, or else to ``docc`` in the XDG cache folder.
    """

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        self.directory = Path(directory or _default_directory()).absolute()

    @property
    def limit(self) -> int:
        """The bound in bytes: ``DOCC_CACHE_SIZE``, such as ``500M``, or else 2 GiB."""
        text = os.environ.get("DOCC_CACHE_SIZE", "").strip()
        if not text:
            return _DEFAULT_LIMIT
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.upper())
        if not match:
            raise ToolchainError(
                f"DOCC_CACHE_SIZE is {text!r}, which is not a size",
                remedy="Give a number of bytes, or a size such as 500M or 2G.",
            )
        return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))

    def lookup(self, key: str) -> Path | None:
        """The folder of an entry, if it is there and intact."""
        for root in (_stand_ins.get(self.directory), self.directory):
            if root and not _distrust(root) and _intact(folder := root / _name(key)):
                with suppress(OSError):
                    os.utime(folder)
                return folder
        return None

    def store(self, key: str, fill: Callable[[Path], object], *, replace: bool = False) -> Path:
        """Let `fill` write into an empty folder, and publish that as the entry of `key`.

        If another process was faster, its entry is kept, unless `replace` is set.
        """
        limit = self.limit
        scratch = self._scratch()
        folder = scratch.parent / _name(key)
        try:
            fill(scratch)
            (scratch / _MANIFEST).write_bytes(_manifest(scratch, folder.name))
            size = _size(scratch)
            _publish(scratch, folder, replace=replace)
        finally:
            _remove(scratch)
        if _record(folder.parent, size) > limit:
            Cache(folder.parent)._shrink(int(limit * _SLACK), spare=folder)
        return folder

    def entries(self) -> list[Entry]:
        """The entries, the least recently used first."""
        found = []
        for folder in self._ours(_ENTRY):
            with suppress(FileNotFoundError):
                found.append(Entry(folder, _size(folder), folder.stat().st_mtime))
        return sorted(found, key=lambda entry: entry.used)

    def size(self) -> int:
        """The bytes that the entries take."""
        return sum(entry.size for entry in self.entries())

    def prune(self, limit: int | None = None) -> int:
        """Remove the least recently used entries until the rest fit, and say how many went."""
        return self._shrink(self.limit if limit is None else limit)

    def clear(self) -> int:
        """Remove all entries, and say how many went. Other files in the folder stay."""
        return self._shrink(-1)

    def _shrink(self, limit: int, spare: Path | None = None) -> int:
        entries = self.entries()
        total, removed = sum(entry.size for entry in entries), 0
        for entry in entries:
            if total > limit and entry.path != spare and _withdraw(entry.path):
                total -= entry.size
                removed += 1
        self._sweep()
        with suppress(OSError):
            (self.directory / _LEDGER).unlink(missing_ok=True)
        if total:
            _record(self.directory, total)
        return removed

    def _ours(self, suffix: str) -> list[Path]:
        pattern = re.compile("[0-9a-f]{32}" + re.escape(suffix))
        try:
            with os.scandir(self.directory) as listing:
                return [
                    Path(each.path)
                    for each in listing
                    if pattern.fullmatch(each.name) and each.is_dir(follow_symlinks=False)
                ]
        except OSError:
            return []

    def _sweep(self) -> None:
        for scratch in self._ours(_SCRATCH):
            with suppress(OSError):
                if time.time() - scratch.stat().st_mtime > _ABANDONED:
                    _remove(scratch)

    def _scratch(self) -> Path:
        try:
            self.directory.mkdir(0o700, parents=True, exist_ok=True)
            if not (problem := _distrust(self.directory)):
                self._sweep()
                return _new_scratch(self.directory)
        except OSError as error:
            problem = f"it cannot be written ({error.strerror})"
        return _new_scratch(self._stand_in(problem))

    def _stand_in(self, problem: str) -> Path:
        import tempfile  # Slow to import, and a lookup does not need it.

        known = _stand_ins.get(self.directory)
        if known and not _distrust(known):
            return known
        try:
            folder = Path(tempfile.mkdtemp(prefix="docc-"))
        except OSError as error:
            raise ToolchainError(
                f"nothing can be built in {self.directory}: {problem}; "
                f"a temporary folder failed too ({error})",
                remedy="Set DOCC_CACHE_DIR to a folder that only you can write.",
            ) from error
        _stand_ins[self.directory] = folder
        owner = os.getpid()
        atexit.register(lambda: _remove(folder) if os.getpid() == owner else None)
        warnings.warn(
            f"docc keeps no builds in {self.directory}: {problem}. They last for this process "
            "only; set DOCC_CACHE_DIR to a folder that only you can write.",
            stacklevel=4,
        )
        return folder


def _default_directory() -> Path:
    if chosen := os.environ.get("DOCC_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111  (Path's raises without a home)
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not base.is_absolute():
        base = Path(os.path.expanduser("~/.cache"))  # noqa: PTH111
    return base / "docc"


def _name(key: str) -> str:
    return digest(key) + _ENTRY


def _distrust(folder: Path) -> str:
    """Why code must not be loaded from a folder; nothing if it may be."""
    try:
        status = folder.stat()
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    if status.st_uid != os.geteuid():
        return "another user owns it"
    shared = status.st_mode & stat.S_IWGRP and not _is_personal(status.st_gid)
    return "other users can write to it" if shared or status.st_mode & stat.S_IWOTH else ""


def _is_personal(group_id: int) -> bool:
    """Whether a group is this user's alone, as on systems whose umask is 002."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(group_id), pwd.getpwuid(os.geteuid())
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}


def _files(folder: Path) -> list[Path]:
    return sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names)


def _size(folder: Path) -> int:
    return sum(file.lstat().st_size for file in _files(folder))


def _manifest(folder: Path, name: str) -> bytes:
    lines = [name]
    for file in _files(folder):
        if file.suffix == BULK:
            status = file.stat()
            lines.append(f"{status.st_size} {status.st_mtime_ns}  {file.relative_to(folder)}")
        elif file != folder / _MANIFEST:
            with file.open("rb") as stream:
                checksum = hashlib.file_digest(stream, "sha256").hexdigest()
            lines.append(f"{checksum}  {file.relative_to(folder)}")
    return os.fsencode("\n".join(lines))


def _intact(folder: Path) -> bool:
    try:
        return not _distrust(folder) and (
            (folder / _MANIFEST).read_bytes() == _manifest(folder, folder.name)
        )
    except OSError:
        return False


def _scratch_name(root: Path) -> Path:
    return root / (os.urandom(16).hex() + _SCRATCH)


def _new_scratch(root: Path) -> Path:
    scratch = _scratch_name(root)
    scratch.mkdir(0o700)
    return scratch


def _publish(scratch: Path, folder: Path, *, replace: bool) -> None:
    for _ in range(100):  # Each failure but the first means that another process got in between.
        try:
            scratch.rename(folder)
        except OSError as error:
            failure = error
            if not replace and _intact(folder):
                return
            _withdraw(folder)
        else:
            return
    raise ToolchainError(
        f"cannot write the cache entry {folder}: {failure.strerror}",
        remedy="Remove it, or set DOCC_CACHE_DIR to another folder.",
    )


def _withdraw(folder: Path) -> bool:
    """Take an entry out of sight in one step, and then delete it."""
    doomed = _scratch_name(folder.parent)
    try:
        folder.rename(doomed)
    except OSError:
        return False
    _remove(doomed)
    return True


def _remove(path: Path) -> None:
    import shutil  # Slow to import, and a lookup does not need it.

    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _record(root: Path, size: int) -> float:
    """Add to the ledger, and give its sum. One that cannot be read counts as full."""
    try:
        with (root / _LEDGER).open("ab+") as ledger:
            ledger.write(b"%d\n" % size)
            ledger.seek(0)
            return sum(map(int, ledger.read().split()))
    except (OSError, ValueError):
        return float("inf")
