"""Library nodes become plain loops, unless the target has an implementation for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from attrs import evolve, frozen

from docc import missing
from docc.analysis import combined
from docc.builder import SDFGBuilder
from docc.errors import CompileError
from docc.ir import SDFG, Library, Node
from docc.ir.traversal import rewrite
from docc.session import Pass, Session


@frozen
class ExpandLibraries(Pass):
    """With `everything`, implementations are not asked. Nodes for which `keeps` holds stay."""

    everything: bool = False
    keeps: Callable[[Library], bool] = lambda node: False

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        if Library not in combined(sdfg.body).kinds:
            return sdfg
        kinds = {kind.name: kind for kind in session.provided("docc_library_kinds")}
        offers = [] if self.everything else session.implementations()
        builder = SDFGBuilder.extending(sdfg)

        def expand(node: Node) -> Iterable[Node]:
            if not isinstance(node, Library) or self.keeps(node):
                return [node]
            for offer in offers:
                if offer.kind == node.kind and offer.accepts(
                    node, evolve(sdfg, containers=builder.containers), session
                ):
                    session.remark(f"{node.kind} runs through {offer.name}", node.location)
                    return [node]
            if node.kind not in kinds:
                raise CompileError(
                    f"no installed plugin defines the library node {node.kind!r}",
                    node.location,
                    missing.for_kind(node.kind),
                )
            builder.location = node.location
            with builder.scope() as scope:
                kinds[node.kind].expand(builder, node)
            return rewrite(tuple(scope.nodes), expand)

        return builder.finish(rewrite(sdfg.body, expand))
