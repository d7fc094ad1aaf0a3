"""The hooks of the MLIR front end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import Frontend

DOCC_API = 1


@hookimpl
def docc_frontends() -> list[Frontend]:
    from docc_mlir.frontend import MlirFiles

    return [MlirFiles()]
