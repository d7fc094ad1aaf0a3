"""The targets `tenstorrent` and `tenstorrent-sim`. They differ only in what runs the kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from attrs import evolve, frozen

from docc.extensions import Diagnosis
from docc.ir import SDFG, Container, Map, Node
from docc.nest import LoopRole, Nest
from docc.session import Pass, Session
from docc_sdk.cgen import Program
from docc_sdk.native.toolchain import Toolchain
from docc_sdk.offload import HostEmitter, OffloadTarget
from docc_sdk.offload.device import Device
from docc_sdk.pipeline.replay import Replay, Scheduler
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent.host import TileHost
from docc_tenstorrent.lowering.regions import GRID, require_tiles, settings_of
from docc_tenstorrent.preparation import ExpandForTiles, NarrowSums
from docc_tenstorrent.runtime import process
from docc_tenstorrent.runtime.descriptions import flattened
from docc_tenstorrent.runtime.kernel import SOURCE, SimulatedKernel, TileKernel
from docc_tenstorrent.scheduler import TileSchedule, obstacle
from docc_tenstorrent.traffic import Settings

__all__ = ["Tenstorrent", "TenstorrentSim"]

_STAYS = "stays on the host: "


@frozen
class _Chip(Device):
    """What a core can run depends on a whole nest, not on each node alone."""

    def obstacle(self, node: Node, containers: Mapping[str, Container]) -> str | None:
        try:
            settings = (
                settings_of(node) if isinstance(node, Map) and self.runs(node) else Settings()
            )
            require_tiles((node,), containers, settings)
        except Refused as refusal:
            return str(refusal)
        return None


@frozen
class _Explain(Pass):
    """Leave a remark for each nest that the schedule has left wholly to the host."""

    device: Device

    @property
    def name(self) -> str:
        return "Explain"

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        nest = Nest(sdfg, session.options.strict)

        def visit(parent: LoopRole) -> None:
            for number, site in enumerate(nest.children(parent)):
                if not self.device.is_used_in(loop := site.loop):
                    reason = obstacle(nest, site) or "no step has offloaded it"
                    session.remark(f"loop `{loop.variable}` {_STAYS}{reason}", loop.location)
                elif not self.device.runs(loop):
                    visit((*parent, number))

        visit(())
        return sdfg


class _Base(OffloadTarget):
    runtime = Path(__file__).with_name("c") / "device.c"
    grid = GRID

    def device(self) -> Device:
        return _Chip(GRID, None, self.refuses)

    def refuses(self, node: Node, containers: Mapping[str, Container]) -> str | None:
        """Asked only of a returned number, which the host computes from the elements."""
        return "it is one number"

    def scheduler(self, device: Device) -> Scheduler:
        return TileSchedule()

    def passes(self, session: Session) -> Sequence[Pass]:
        passes = [NarrowSums(), ExpandForTiles(), *super().passes(session)]
        after = 1 + [isinstance(each, Replay) for each in passes].index(True)
        return [*passes[:after], _Explain(self.device()), *passes[after:]]

    def emitter(self, sdfg: SDFG, session: Session) -> TileHost:
        return TileHost(sdfg, session, self)

    def launch(self, host: HostEmitter, loop: Map) -> None:
        assert isinstance(host, TileHost)
        host.launch(loop)

    def program(self, host: HostEmitter) -> Program:
        assert isinstance(host, TileHost)
        program = super().program(host)
        notes = [str(each) for each in host.session.remarks if _STAYS in each.message]
        facts = {"kernels": flattened(tuple(host.kernels)), "on_host": notes}
        files = {**program.files, SOURCE: host.tile_source}
        return evolve(program, files=files, manifest={**program.manifest, **facts})


class Tenstorrent(_Base):
    name = "tenstorrent"
    description = "a Tenstorrent card, through TT-Lang"
    kernel = TileKernel

    def diagnose(self) -> Sequence[Diagnosis]:
        found = process.has_card()
        detail = "found" if found else "no card with Tenstorrent's driver was found"
        card = Diagnosis("Tenstorrent card", found, detail, "`tenstorrent-sim` needs none.", False)
        return [*super().diagnose(), card]


class TenstorrentSim(_Base):
    name = "tenstorrent-sim"
    description = (
        "the source for `tenstorrent`, on the vendor's simulator; it says nothing about speed"
    )
    kernel = SimulatedKernel

    def flags(self, toolchain: Toolchain, session: Session) -> list[str]:
        return ["-O1"]

    def diagnose(self) -> Sequence[Diagnosis]:
        try:
            version = metadata.version("tt-lang-sim")
        except metadata.PackageNotFoundError:
            version = "not installed"
        remedy = "pip install tt-lang-sim==1.1.6"
        found = Diagnosis("tt-lang-sim", version == "1.1.6", version, remedy, required=False)
        return [*super().diagnose(), found]
