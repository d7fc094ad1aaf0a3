"""A kernel of the SDFG, as the operations that one launch runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from docc.ir import Body, Container, Map
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent import chip
from docc_tenstorrent.lowering.fusion import fused
from docc_tenstorrent.lowering.operations import Operation
from docc_tenstorrent.lowering.printer import Printer
from docc_tenstorrent.lowering.statements import Region, Statement
from docc_tenstorrent.traffic import Settings


def settings_of(kernel: Map) -> Settings:
    given: dict[str, Any] = dict(
        next(s.attributes for s in kernel.schedules if s.kind == chip.SCHEDULE)
    )
    limits = {"grid": chip.GRID, "block": chip.BLOCK, "multicast": 1}
    for name, value in given.items():
        if name not in Settings._fields or value not in range(limits[name.split("_")[0]] + 1):
            raise Refused(f"its schedule cannot have {name}={value!r}")
    return Settings(**given)


def require_tiles(body: Body, containers: Mapping[str, Container], settings: Settings) -> None:
    """Raise Refused unless the device can run each statement. Fusion keeps that true."""
    region = Region(body, containers)
    for statement in region.statements:
        Printer(Operation(statement, region), settings)


def lower(kernel: Map, containers: Mapping[str, Container]) -> tuple[Region, list[Printer]]:
    region, settings = Region((kernel,), containers), settings_of(kernel)

    def fits(statement: Statement) -> bool:
        try:
            Printer(Operation(statement, region), settings)
        except Refused:
            return False
        return True

    return region, [Printer(Operation(each, region), settings) for each in fused(region, fits)]
