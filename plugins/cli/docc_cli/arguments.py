"""Turn words of the command line into the arguments of a kernel."""

import ast
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from docc_cli.errors import InputError

_ARRAY = re.compile(r"(\w+)\[([^\]]*)\]")
_SCALAR = re.compile(r"(\w+)\((.*)\)")
_FORMS = "a number, a .npy file, an array such as float64[100,200], or a scalar such as float32(2)"


def parse_arguments(words: tuple[str, ...]) -> tuple[Any, ...]:
    random = np.random.default_rng(0)
    return tuple(_parse(word, random) for word in words)


def parse_inputs(words: tuple[str, ...]) -> tuple[list[Any], dict[str, Any]]:
    """The values without a name, and those of NAME=VALUE and of .npz files."""
    random, first, named = np.random.default_rng(0), [], dict[str, Any]()
    for word in words:
        name, _, value = word.partition("=")
        if word.lower().endswith(".npz"):
            named |= _read_all(Path(word))
        elif value and not word.startswith("-") and not Path(word).is_file():
            named[name] = _parse(value, random)
        else:
            first.append(_parse(word, random))
    return first, named


def _parse(word: str, random: np.random.Generator) -> Any:
    if word.lower().endswith(".npy"):
        return _read(Path(word))
    try:
        if match := _ARRAY.fullmatch(word):
            return _random_array(_dtype(match[1]), _shape(match[2]), random)
        if match := _SCALAR.fullmatch(word):
            return _dtype(match[1]).type(_literal(match[2]))
        return _literal(word)
    except (TypeError, ValueError, OverflowError, MemoryError) as error:
        raise click.UsageError(f"bad argument {word!r}: {error}") from error


def _literal(word: str) -> Any:
    if word.lstrip("+-") in ("inf", "nan"):
        return float(word)
    try:
        return ast.literal_eval(word)
    except (SyntaxError, ValueError):
        if word.startswith("-"):
            raise click.NoSuchOption(word) from None
        raise ValueError(f"expected {_FORMS}") from None


def _dtype(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.kind not in "biufc":
        raise ValueError(f"{name} is not a numeric dtype")
    return dtype


def _shape(text: str) -> list[int]:
    extents = [extent.strip() for extent in text.split(",")] if text.strip() else []
    if not all(extent.isdecimal() for extent in extents):
        raise ValueError("extents must be whole numbers, as in float64[100,200]")
    return [int(extent) for extent in extents]


def _random_array(
    dtype: np.dtype[Any], shape: list[int], random: np.random.Generator
) -> NDArray[Any]:
    values: Any
    if dtype.kind in "biu":
        values = random.integers(0, 2 if dtype.kind == "b" else 10, shape)
    elif dtype.kind == "c":
        values = random.random(shape) + 1j * random.random(shape)
    else:
        values = random.random(shape)
    return np.asarray(values, dtype)


def _read_all(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a NumPy archive of numbers: {error}") from error


def _read(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: not a NumPy file of numbers: {error}") from error
