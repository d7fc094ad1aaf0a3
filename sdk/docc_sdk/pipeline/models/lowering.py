"""The pass that finds products and attention, and writes them as loops over tiles."""

from __future__ import annotations

from attrs import frozen

from docc.analysis import combined, effects
from docc.ir import SDFG, Allocate, Body, Library, Map, Node, View
from docc.ir.traversal import bodies, declared, walk, with_bodies
from docc.session import Pass, Session
from docc_sdk.model.kinds import CONTRACTION
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.models.attention import Attention
from docc_sdk.pipeline.models.flow import Flow
from docc_sdk.pipeline.models.products import Product
from docc_sdk.pipeline.models.tiles import Tiler
from docc_sdk.pipeline.models.winograd import Winograd
from docc_sdk.transforms.editing import Editor


@frozen
class LowerProducts(Pass):
    """Pack constant operands, and fuse each contraction with what reads it.

    It changes the order of sums, so it does nothing under `strict`.
    """

    machine: Machine
    thread: str | None = None
    vector: str | None = None
    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        nodes = (node for node in walk(sdfg.body) if isinstance(node, Library))
        if session.options.strict or not any(node.kind == CONTRACTION.name for node in nodes):
            return sdfg
        b = Editor.extending(sdfg)
        tiler = Tiler(b, self.machine, self.thread, self.vector)
        return b.finish(_lowered(sdfg.body, tiler, session))


def _lowered(body: Body, tiler: Tiler, session: Session) -> Body:
    if Library not in combined(body).kinds:
        return body
    b, flow = tiler.b, Flow(body, tiler.b.containers)
    replaced: dict[int, list[Node]] = {}
    for position, node in enumerate(body):
        if position in replaced:
            continue
        options = (find(flow, position) for find in (Attention.at, Product.at, Product.alone))
        # A reader may have gone to another product.
        found = next((o for o in options if o and replaced.keys().isdisjoint(o.positions)), None)
        if found:
            best = Winograd.of(found) or found if isinstance(found, Product) else found
            b.location = node.location
            with b.scope() as scope:
                best.emit(tiler)
            replaced.update({each: [] for each in found.positions})
            replaced[found.positions[-1]] = scope.nodes
            session.remark(best.description, node.location)
    result: list[Node] = []
    for position, node in enumerate(body):
        if position in replaced:
            result += replaced[position]
        elif isinstance(node, Map):
            result.append(node)
        else:
            result.append(
                with_bodies(node, [_lowered(each, tiler, session) for each in bodies(node)])
            )
    return _without_unused(result)


def _without_unused(nodes: list[Node]) -> Body:
    kept, used = [], set[str]()
    for node in reversed(nodes):
        if not isinstance(node, Allocate | View) or declared(node) in used:
            kept.append(node)
            used |= effects(node).containers
    return tuple(reversed(kept))
