"""``docc.load`` for MLIR, as text or as bytecode."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from docc.errors import CompileError
from docc.extensions import Frontend
from docc.ir import SDFG

__all__ = ["MlirFiles"]


class MlirFiles(Frontend):
    """``docc.load("model.mlir", function="main")``.

    `function` may be left out if there is only one, or only one that is public.
    """

    name = "mlir"

    def claims(self, path: Path) -> bool:
        return path.suffix.lower() in (".mlir", ".mlirbc")

    def load(self, path: Path, *, function: str | None = None, **unknown: Any) -> SDFG:
        from docc_mlir.operations import OPERATIONS
        from docc_mlir.reading import read
        from docc_mlir.translation import translate

        if unknown:
            raise CompileError(f"{path}: an MLIR file takes no option `{min(unknown)}`")
        try:
            return translate(read(path, function, OPERATIONS))
        except RuntimeError as error:
            if "conversion error" not in str(error):  # The words of IREE's bindings.
                raise
            raise CompileError(f"{path}: a name in it is not in UTF-8") from None
