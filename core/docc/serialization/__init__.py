"""SDFGs as versioned JSON. docs/sdfg.md describes the format, and `schema` gives its schema."""

from __future__ import annotations

import hashlib
import os
from importlib import resources
from pathlib import Path
from typing import Any

import orjson
from attrs import evolve

from docc import files, limits
from docc.errors import CompileError, InvalidSDFGError
from docc.ir import SDFG
from docc.serialization import constants
from docc.serialization.code import whole
from docc.serialization.converter import structure, unstructure
from docc.validation import validate

__all__ = ["FORMAT", "VERSION", "digest", "dumps", "loads", "schema"]

FORMAT = "docc-sdfg"
#: The newest version. `dumps` writes version 1 unless an SDFG has constants or functions.
VERSION = 2


def dumps(sdfg: SDFG, *, folder: str | os.PathLike[str] | None = None) -> bytes:
    """UTF-8 JSON. The same SDFG with the same locations always gives the same bytes.

    With the `folder` that the JSON is for, large constants are written there instead of into it.
    """
    return _write(sdfg, constants.entries(sdfg, _path(folder)), locations=True)


def digest(sdfg: SDFG) -> str:
    """A hexadecimal SHA-256 of all but the locations, the same in every process."""
    listed = [
        {"name": name, "digest": sdfg.constants[name].digest} for name in sorted(sdfg.constants)
    ]
    return hashlib.sha256(_write(sdfg, listed, locations=False)).hexdigest()


def loads(
    data: bytes | str, *, source: str = "<data>", folder: str | os.PathLike[str] | None = None
) -> SDFG:
    """Read and validate an SDFG. `source` names the file in an InvalidSDFGError.

    `folder` holds the files of its large constants.
    """
    try:
        with limits.deep_stack("the SDFG"):
            document = _parse(data, source)
            _take_header(document, source)
            sdfg = _structured(document, source, _path(folder))
            try:
                validate(sdfg)
            except InvalidSDFGError as error:
                raise _in_file(error, source) from None
    except limits.LimitError as error:
        raise _in_file(error, source) from None
    return sdfg


def schema() -> dict[str, Any]:
    """The JSON Schema of what `dumps` writes. `loads` also checks scopes and types."""
    file = resources.files(__name__) / f"sdfg-v{VERSION}.schema.json"
    found: dict[str, Any] = orjson.loads(file.read_bytes())
    return found


def _path(folder: str | os.PathLike[str] | None) -> Path | None:
    return None if folder is None else Path(folder)


def _structured(document: dict[str, Any], source: str, folder: Path | None) -> SDFG:
    listed, functions = document.pop("constants", []), document.pop("functions", [])
    try:
        sdfg = structure(_counted(document))
        if not isinstance(functions, list):
            raise ValueError("at $.functions: expected a list")
        called = [structure(_counted(f), f"$.functions[{n}]") for n, f in enumerate(functions)]
        return evolve(sdfg, constants=constants.read(listed, sdfg, folder), functions=tuple(called))
    except ValueError as error:
        raise InvalidSDFGError(f"{source}: {error}") from None


def _counted(function: object) -> object:
    """The validator counts nodes too, but only when all of them have been built."""
    items = [function]
    for item in items:
        if isinstance(item, dict):
            for key in "body", "then", "otherwise":
                if isinstance(body := item.get(key), list):
                    items += body
                    limits.NODES.check(len(items) - 1, "the program")
    return function


def _in_file(error: CompileError, source: str) -> InvalidSDFGError:
    """The location comes from the file, so the line that it names is not read and quoted."""
    origin = f" (in code from {error.location})" if error.location else ""
    return InvalidSDFGError(f"{source}: {error.message}{origin}", remedy=error.remedy)


@limits.deep_stack("the SDFG")
def _write(sdfg: SDFG, listed: list[dict[str, str]], *, locations: bool) -> bytes:
    try:
        functions = [unstructure(each, locations=locations) for each in sdfg.functions]
        newer = {key: v for key, v in (("functions", functions), ("constants", listed)) if v}
        document = {"format": FORMAT, "version": VERSION if newer else 1}
        document |= unstructure(sdfg, locations=locations) | newer
        parts: list[bytes] = []
        _lay_out(document, b"\n", parts)
        return b"".join([*parts, b"\n"])
    except orjson.JSONEncodeError as error:
        message = f"cannot write {sdfg.name!r} as JSON: {error}"
        raise InvalidSDFGError(message, sdfg.location) from error


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _lay_out(value: Any, newline: bytes, out: list[bytes]) -> None:
    """A line for each object in a list. orjson sees only leaves, so its depth limit is not met."""
    if _is_table(value):
        brackets, items = b"[]", [(b"", item) for item in value]
    elif isinstance(value, dict) and ("format" in value or any(map(_is_table, value.values()))):
        brackets, items = b"{}", [(orjson.dumps(key) + b": ", item) for key, item in value.items()]
    else:
        out.append(orjson.dumps(value))
        return
    before, inner = brackets[:1], newline + b"  "
    for label, item in items:
        out.append(before + inner + label)
        _lay_out(item, inner, out)
        before = b","
    out.append(newline + brackets[1:])


def _parse(data: bytes | str, source: str) -> Any:
    limits.SDFG_BYTES.check(len(data), "the file")
    text = files.decoded(data, source, InvalidSDFGError)
    # A value takes many times its characters in memory, so they are counted before they are made.
    limits.SDFG_VALUES.check(sum(map(text.count, ",[{")), "the file")
    if not text.strip():
        raise InvalidSDFGError(f"{source}: not an SDFG: it is empty")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"{source}:{error.lineno}:{error.colno}"
        if "depth" in error.msg or "recursion" in error.msg:
            raise InvalidSDFGError(limits.NESTING.exceeded(f"{place}: the SDFG")) from None
        is_special = text.startswith(("NaN", "Infinity", "-Infinity"), error.pos)
        remedy = 'Write these constants as strings: "nan", "inf", "-inf".' if is_special else ""
        raise InvalidSDFGError(f"{place}: not JSON: {error.msg}", remedy=remedy) from None


def _take_header(document: Any, source: str) -> None:
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InvalidSDFGError(
            f'{source}: not an SDFG of docc: expected an object with "format": "{FORMAT}"',
            remedy="`docc.dumps` writes this format. DaCe's and Daisytuner's JSON are different.",
        )
    document.pop("$schema", None)
    version = whole(document.pop("version", None))
    if type(version) is not int or version < 1:
        raise InvalidSDFGError(f"{source}: at $.version: expected an integer, such as 1")
    if version > VERSION:
        raise InvalidSDFGError(
            f"{source}: it has format version {version}, and this docc reads up to {VERSION}",
            remedy="Upgrade docc-core to the version that wrote the file, or a later one.",
        )
