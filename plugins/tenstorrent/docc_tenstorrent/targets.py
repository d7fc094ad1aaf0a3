"""The targets `tenstorrent` and `tenstorrent-sim`. They differ only in what runs the kernels.

A compile for any target imports this, so the rest of the back end is imported where it is needed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from docc.extensions import Diagnosis
from docc.ir import SDFG, Container, Map, Node
from docc.runtime import Kernel
from docc.session import Pass, Session
from docc_sdk.cgen import Program
from docc_sdk.native.toolchain import Toolchain
from docc_sdk.offload import HostEmitter, OffloadTarget
from docc_sdk.offload.device import Device
from docc_sdk.pipeline.replay import Replay, Scheduler
from docc_tenstorrent import chip

if TYPE_CHECKING:
    from docc_tenstorrent.host import TileHost

__all__ = ["Tenstorrent", "TenstorrentSim"]


class _Base(OffloadTarget):
    runtime = Path(__file__).with_name("c") / "device.c"
    grid = chip.SCHEDULE

    def device(self) -> Device:
        from docc_tenstorrent.placement import Chip

        return Chip(chip.SCHEDULE, None, self.refuses)

    def refuses(self, node: Node, containers: Mapping[str, Container]) -> str | None:
        """Asked only of a returned number, which the host computes from the elements."""
        return "it is one number"

    def scheduler(self, device: Device) -> Scheduler:
        from docc_tenstorrent.scheduler import TileSchedule

        return TileSchedule()

    def passes(self, session: Session) -> Sequence[Pass]:
        from docc_tenstorrent.placement import Explain
        from docc_tenstorrent.preparation import ExpandForTiles, NarrowSums

        passes = [NarrowSums(), ExpandForTiles(), *super().passes(session)]
        after = 1 + [isinstance(each, Replay) for each in passes].index(True)
        return [*passes[:after], Explain(self.device()), *passes[after:]]

    def emitter(self, sdfg: SDFG, session: Session) -> HostEmitter:
        from docc_tenstorrent.host import TileHost

        return TileHost(sdfg, session, self)

    def launch(self, host: HostEmitter, loop: Map) -> None:
        cast("TileHost", host).launch(loop)

    def program(self, host: HostEmitter) -> Program:
        return cast("TileHost", host).completed(super().program(host))

    def build(self, sdfg: SDFG, files: Mapping[str, str], session: Session) -> Kernel:
        from docc_tenstorrent.runtime.kernel import KERNELS

        self.kernel = KERNELS[self.name]
        return super().build(sdfg, files, session)


class Tenstorrent(_Base):
    name = "tenstorrent"
    description = "a Tenstorrent card, through TT-Lang"

    def diagnose(self) -> Sequence[Diagnosis]:
        from docc_tenstorrent.runtime.process import has_card

        found = has_card()
        detail = "found" if found else "no card with Tenstorrent's driver was found"
        card = Diagnosis("Tenstorrent card", found, detail, "`tenstorrent-sim` needs none.", False)
        return [*super().diagnose(), card]


class TenstorrentSim(_Base):
    name = "tenstorrent-sim"
    description = (
        "the source for `tenstorrent`, on the vendor's simulator; it says nothing about speed"
    )

    def flags(self, toolchain: Toolchain, session: Session) -> list[str]:
        return ["-O1"]

    def timing_caveat(self) -> str:
        return "Calls run on a simulator, and are no measure of a card. Tuning counts their tiles."

    def diagnose(self) -> Sequence[Diagnosis]:
        from importlib import metadata

        try:
            version = metadata.version("tt-lang-sim")
        except metadata.PackageNotFoundError:
            version = "not installed"
        remedy = "pip install tt-lang-sim==1.1.6"
        found = Diagnosis("tt-lang-sim", version == "1.1.6", version, remedy, required=False)
        return [*super().diagnose(), found]
