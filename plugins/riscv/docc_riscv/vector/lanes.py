"""Which maps can be printed as strips."""

from __future__ import annotations

from docc.analysis import work
from docc.ir import Block, DType, Map, Op, Scalar
from docc.ir.scalars import memlets
from docc.ir.traversal import walk
from docc.symbolic import Cond, Expr
from docc_sdk.cgen.lanes import Lanes

__all__ = ["StripLanes", "contribution"]

#: In additions: the least work in an iteration that pays for updating an array lane by lane.
_LEAST_WORK = 24


class StripLanes(Lanes):
    keeps_order_of_checks = True

    def may_update(self, name: str) -> bool:
        blocks = [node for node in walk(self.loop.body) if isinstance(node, Block)]
        return work(self.loop.body).constant >= _LEAST_WORK and all(
            contribution(each) for each in blocks if each.target.container == name
        )

    def fits(self, condition: Cond, *, exact: bool) -> bool:
        if exact and not condition.parts and (not self.varies(condition) or self.alone(condition)):
            return True
        return super().fits(condition, exact=exact)

    def alone(self, comparison: Cond) -> tuple[Expr, int] | None:
        """The one symbol that differs between lanes, and its sign, if it is only added."""
        rest = self.split(comparison.expr)[1]
        return next(((rest * sign, sign) for sign in (1, -1) if (rest * sign).name), None)

    def is_update(self, node: Block) -> bool:
        """Whether other lanes may update the same element of an array."""
        reductions = self.loop.reductions if isinstance(self.loop, Map) else ()
        name = node.target.container
        return name not in self.varying and any(each.container == name for each in reductions)


def contribution(node: Block) -> Scalar | None:
    """``x`` in ``a[k] = a[k] + x``, for any operator."""
    value, target = node.value, node.target
    if not isinstance(value, Op) or len(value.args) != 2 or value.args[0] != target:
        return None
    is_apart = all(each.container != target.container for each in memlets(value.args[1]))
    return value.args[1] if is_apart and target.dtype is not DType.BOOL else None
