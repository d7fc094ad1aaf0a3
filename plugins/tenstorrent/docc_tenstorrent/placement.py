"""What the offloading passes are told of the chip, and what users are told of the host's share."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import frozen

from docc.errors import CompileError
from docc.ir import SDFG, Container, Map, Node
from docc.nest import LoopRole, Nest
from docc.session import Pass, Session
from docc_sdk.offload.device import Device
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent.lowering.regions import lower, require_tiles, settings_of
from docc_tenstorrent.scheduler import obstacle
from docc_tenstorrent.traffic import Settings

STAYS = "stays on the host: "


@frozen
class Chip(Device):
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
class Explain(Pass):
    """Leave a remark for each operation, and for each nest that is left wholly to the host."""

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
                    session.remark(f"loop `{loop.variable}` {STAYS}{reason}", loop.location)
                elif isinstance(loop, Map) and self.device.runs(loop):
                    if cause := self.device.obstacle(loop, nest.containers):
                        message = f"loop `{loop.variable}` cannot run on the device: {cause}"
                        raise CompileError(message, loop.location)
                    for each in lower(loop, nest.containers)[1]:
                        place = each.operation.statement.location
                        session.remark(f"{each.kind} runs on the grid of cores", place)
                else:
                    visit((*parent, number))

        visit(())
        return sdfg
