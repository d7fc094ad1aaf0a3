"""The data of constants: inside the JSON as base64, or in files beside it, named by digest."""

from __future__ import annotations

import base64
import mmap
import os
import re
from collections.abc import Mapping
from pathlib import Path

from docc.ir import SDFG, Constant

#: Up to so many bytes, a constant stays inside the JSON even if there is a folder for it.
_SMALL = 1 << 12


def entries(sdfg: SDFG, folder: Path | None) -> list[dict[str, str]]:
    """What the JSON holds for each constant. Large ones are written into the folder."""
    found = []
    for name in sdfg.arguments[len(sdfg.parameters) :]:
        data = sdfg.constants[name].read()
        if folder is None or data.nbytes <= _SMALL:
            found.append({"name": name, "data": base64.b64encode(data).decode()})
            continue
        digest = Constant(data).digest
        scratch = folder / f"{digest}.{os.getpid()}.part"
        try:
            scratch.write_bytes(data)
            scratch.replace(folder / f"{digest}.bin")  # The old file may be mapped.
        finally:
            scratch.unlink(missing_ok=True)
        found.append({"name": name, "digest": digest})
    return found


def read(listed: object, sdfg: SDFG, folder: Path | None) -> Mapping[str, Constant]:
    """The constants of an SDFG, or a ValueError with the place and the cause."""
    if not isinstance(listed, list):
        raise ValueError("at $.constants: expected a list")
    constants: dict[str, Constant] = {}
    for number, entry in enumerate(listed):
        try:
            name, constant = _constant(entry, folder)
            array, size = sdfg.containers.get(name), constant.read().nbytes
            if array is None or name in constants:
                raise ValueError(f"`{name}` is no container, or is listed twice")
            if (wanted := array.size * array.dtype.itemsize).constant != size or wanted.terms:
                raise ValueError(f"`{name}` takes {wanted} bytes, but its data has {size}")
        except ValueError as error:
            raise ValueError(f"at $.constants[{number}]: {error}") from None
        constants[name] = constant
    return constants


def _constant(entry: object, folder: Path | None) -> tuple[str, Constant]:
    keys = [{"name", "data"}, {"name", "digest"}]
    if not (isinstance(entry, dict) and entry.keys() in keys):
        raise ValueError("expected an object with a name, and with data or a digest")
    if not all(isinstance(value, str) for value in entry.values()):
        raise ValueError("expected strings")
    if "data" in entry:
        return entry["name"], Constant(base64.b64decode(entry["data"], validate=True))
    if not re.fullmatch("[0-9a-f]{64}", entry["digest"]):
        raise ValueError("a digest has 64 hexadecimal digits")
    if folder is None:
        raise ValueError("its data is in a file, so give the folder, or use docc.load")
    path = folder / f"{entry['digest']}.bin"
    try:
        with path.open("rb") as file:
            is_empty = not path.stat().st_size
            data = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    if (constant := Constant(data)).digest != entry["digest"]:
        raise ValueError(f"{path} is damaged: its contents have another digest")
    return entry["name"], constant
