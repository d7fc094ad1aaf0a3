"""The bytes of a model and of its weights. A warm start imports this, so it stays light."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from docc.errors import CompileError
from docc_sdk.native.contents import Contents

__all__ = ["ModelFiles"]


class ModelFiles:
    """A model as it was when it was opened, from a path, from bytes or from a ModelProto."""

    def __init__(self, model: Any) -> None:
        self.path: Path | None = None
        self.name = "the model"
        #: The files of external data that have been asked for, by their location in the model.
        self.weights: dict[str, Contents] = {}
        if isinstance(model, str | os.PathLike):
            self.path, self.name = Path(model).absolute(), os.fspath(model)
            try:
                self.main = Contents.of_file(self.path)
            except (OSError, ValueError) as error:
                raise self.error(f"cannot be read: {_reason(error)}") from None
        elif isinstance(model, bytes | bytearray | memoryview):
            self.main = Contents(bytes(model))
        elif hasattr(model, "SerializeToString"):
            self.main = Contents(model.SerializeToString())
        else:
            raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")

    def error(self, message: str, remedy: str = "") -> CompileError:
        return CompileError(f"{self.name}: {message}", remedy=remedy)

    @property
    def all(self) -> list[Contents]:
        return [self.main, *self.weights.values()]

    def open_all(self, locations: Iterable[str]) -> None:
        for location in locations:
            try:
                self.external(location)
            except CompileError as error:
                raise self.error(error.message, error.remedy) from None

    def external(self, location: str) -> Contents:
        """A file of weights. The error, if any, does not name the model."""
        if location not in self.weights:
            try:
                self.weights[location] = Contents.of_file(self._beside(location))
            except (OSError, ValueError, RuntimeError) as error:
                raise CompileError(
                    f"the weights file {location!r} cannot be read: {_reason(error)}"
                ) from None
        return self.weights[location]

    def _beside(self, location: str) -> Path:
        if self.path is None:
            raise CompileError(
                f"the weights are in the file {location!r}, but the model came without a folder",
                remedy="Give the path of the model.",
            )
        relative = PurePosixPath(location)
        if not relative.is_absolute() and ".." not in relative.parts:
            found = (self.path.parent / relative).resolve()
            # A download cache keeps a model and its weights as links into one folder of blobs.
            is_sibling = self.path.is_symlink() and found.parent == self.path.resolve().parent
            if is_sibling or found.is_relative_to(self.path.parent.resolve()):
                return found
        raise CompileError(f"the weights file {location!r} is outside the model's folder")


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
