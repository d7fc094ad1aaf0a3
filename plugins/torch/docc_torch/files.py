"""The reader of the archives that `torch.export.save` writes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from docc.errors import CompileError
from docc.extensions import Frontend

if TYPE_CHECKING:
    from docc.ir import SDFG

__all__ = ["ExportedFiles"]


class ExportedFiles(Frontend):
    name = "torch"

    def claims(self, path: Path) -> bool:
        return path.suffix.lower() == ".pt2"

    def load(self, path: Path, **options: Any) -> SDFG:
        if given := [name for name, value in options.items() if value]:
            raise CompileError(f"{path}: an exported program takes no option {given[0]!r}")
        # Every front end is asked about every file, and PyTorch takes seconds to import.
        from docc_torch.exported import load

        return load(path)
