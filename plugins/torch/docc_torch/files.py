"""``docc.load`` and the command line for the archives that `torch.export.save` writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docc
from docc.errors import CompileError
from docc_sdk.model.frontends import Example, ModelFrontend, Runner

if TYPE_CHECKING:
    from docc.ir import SDFG
    from docc_torch.archives import Archive

__all__ = ["ExportedFiles"]


class ExportedFiles(ModelFrontend):
    name = "torch"

    def claims(self, path: Path) -> bool:
        return path.suffix.lower() == ".pt2"

    def load(self, path: Path, **options: Any) -> SDFG:
        if given := [name for name, value in options.items() if value]:
            raise CompileError(f"{path}: an exported program takes no option {given[0]!r}")
        return _archive(path).sdfg

    def inputs(self, path: Path, first: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        return _archive(path).inputs(first, named)

    def example(self, path: Path, inputs: Mapping[str, Any]) -> Example:
        archive = _archive(path, by_layer=True)
        return Example(archive.sdfg, archive.arguments(inputs), archive.outputs, archive.layers)

    def runner(self, path: Path, target: str, *, strict: bool, recipe: Path | None) -> Runner:
        archive = _archive(path)
        kernel = docc.compile(archive.sdfg, target, strict=strict, recipe=recipe)
        return lambda inputs: archive.named(kernel(*archive.arguments(inputs)))


def _archive(path: Path, *, by_layer: bool = False) -> Archive:
    # Every front end is asked about every file, and PyTorch takes seconds to import.
    from docc_torch.archives import Archive

    return Archive(path, by_layer=by_layer)
