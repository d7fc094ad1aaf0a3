"""The hooks of the RISC-V back end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import ScheduleKind, Target
    from docc.nest import Transformation

DOCC_API = 1


@hookimpl
def docc_targets() -> list[Target]:
    from docc_riscv.target import RiscV

    return [RiscV()]


@hookimpl
def docc_schedule_kinds() -> list[ScheduleKind]:
    from docc_riscv.emitter import Strips

    return [Strips()]


@hookimpl
def docc_transformations() -> list[type[Transformation]]:
    from docc_riscv.choice import VectorizeInStrips

    return [VectorizeInStrips]
