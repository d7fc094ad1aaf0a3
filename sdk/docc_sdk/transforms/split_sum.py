from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis.accesses import reduction_operator
from docc.analysis.parallelism import may_reorder
from docc.ir import Block, Node, Op, Scalar, op
from docc.ir.scalars import memlets
from docc.ir.sdfg import may_overlap
from docc.nest import Nest, Site
from docc_sdk.transforms.editing import LoopStep, Refused

#: A sum of more terms than this stays whole.
_MOST_TERMS = 8


@frozen
class SplitSum(LoopStep):
    """Add the terms of each sum in a loop's body one by one, so that the loop distributes.

    for k: c += f(k) - g(k)   ->   for k: c += f(k); c -= g(k)
    """

    name = "split_sum"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        body: list[Node] = []
        for node in site.loop.body:
            if not isinstance(node, Block) or len(parts := updates(node)) < 2:
                body.append(node)
                continue
            name = node.target.container
            if not may_reorder("add", nest.containers[name], nest.strict):
                raise Refused(f"strict mode keeps the order of the updates of {name}")
            others = (read for read in memlets(node.value) if read != node.target)
            if any(may_overlap(nest.containers, read.container, name) for read in others):
                raise Refused(f"a term may read the element of `{name}` that it is added to")
            body += parts
        if len(body) == len(site.loop.body):
            raise Refused("no statement adds several terms to its target")
        return nest.replace(site, [evolve(site.loop, body=tuple(body))])


def updates(block: Block) -> list[Block]:
    """One update for each term that a block adds to its target; none if it is no such sum."""
    if reduction_operator(block) != "add":
        return []
    found: list[Block] = []
    pending: list[tuple[Scalar, bool]] = [(block.value, False)]
    while pending:
        if len(found) + len(pending) > _MOST_TERMS + 1:
            return [block]
        part, is_negative = pending.pop()
        if isinstance(part, Op) and part.name in ("add", "sub"):
            left, right = part.args
            pending += [(right, is_negative != (part.name == "sub")), (left, is_negative)]
        elif part != block.target:
            found.append(
                evolve(block, value=op("sub" if is_negative else "add", block.target, part))
            )
    return found
