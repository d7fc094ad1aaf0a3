"""Exports of a store: JSON Lines, with a heading and then a record on each line."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from docc import files
from docc.limits import STORE_BYTES, LimitError
from docc_tune.store.coding import decode, encode
from docc_tune.store.database import StoreError
from docc_tune.store.records import Contents, NestRecord, Verdict

FORMAT, VERSION = "docc-store", 1
_KINDS: dict[str, type[Any]] = {"nest": NestRecord, "verdict": Verdict}
_VISIBLE = re.compile(r"\S")


def dumps(contents: Contents) -> str:
    counts = {"nests": len(contents.nests), "verdicts": len(contents.verdicts)}
    items = [{"format": FORMAT, "version": VERSION, **counts}]
    items += ({"nest": encode(each)} for each in contents.nests)
    items += ({"verdict": encode(each)} for each in contents.verdicts)
    return "".join(json.dumps(item, separators=(",", ":")) + "\n" for item in items)


def save(contents: Contents, path: Path) -> None:
    """A name that ends in .gz gets gzip. An older file stays until the new one is whole."""
    data = dumps(contents).encode()
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
        scratch.replace(path)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def load(path: Path) -> Contents:
    records: dict[str, list[Any]] = {name: [] for name in _KINDS}
    heading: dict[str, Any] = {}
    for line, item in _items(files.decoded(_read(path), str(path), StoreError), path):
        try:
            if not heading:
                heading = _heading(item)
            elif isinstance(item, dict) and len(item) == 1 and item.keys() <= _KINDS.keys():
                ((name, data),) = item.items()
                records[name].append(decode(data, _KINDS[name]))
            else:
                raise ValueError('expected an object with the one key "nest" or "verdict"')
        except ValueError as error:
            raise StoreError(f"{path}:{line}: {error}") from None
    if not heading:
        raise StoreError(f"{path}: not an export of a store: it is empty")
    for name, found in records.items():
        if (stated := heading.get(f"{name}s", len(found))) != len(found):
            message = f"its first line counts {stated} {name}s, but it has {len(found)}"
            raise StoreError(f"{path}: {message}", remedy="It may have been cut short.")
    return Contents(tuple(records["nest"]), tuple(records["verdict"]))


def _heading(item: object) -> dict[str, Any]:
    if not isinstance(item, dict) or item.get("format") != FORMAT:
        raise ValueError(f'not an export of a store: expected "format": "{FORMAT}"')
    if type(version := item.get("version")) is not int or version < 1:
        raise ValueError(f'"version" must be an integer, such as {VERSION}')
    if version > VERSION:
        raise ValueError(
            f"it has version {version}; upgrade docc-tune, which reads up to {VERSION}"
        )
    return item


def _items(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Each value with its first line. A formatter such as jq may have spread it over several."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            item, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise StoreError(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
        except (ValueError, RecursionError):
            message = "a record is nested too deeply, or a number in it is too long"
            raise StoreError(f"{path}:{line}: {message}") from None
        yield line, item


def _read(path: Path) -> bytes:
    try:
        data = files.read(path, STORE_BYTES)
        if not data.startswith(b"\x1f\x8b"):
            return data
        with gzip.open(io.BytesIO(data)) as stream:  # Seeking keeps nothing in memory.
            STORE_BYTES.check(stream.seek(STORE_BYTES.most + 1), f"{path}: unpacked, the file")
        return gzip.decompress(data)
    except LimitError as error:
        raise StoreError(error.message, remedy=error.remedy) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(f"{path}: cannot be read: {cause}") from None
