"""Results of analyses that last as long as the node that they are about."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import TypeVar
from weakref import ref

from docc.ir import Node

T = TypeVar("T")


def per_node(analyse: Callable[[Node], T]) -> Callable[[Node], T]:
    """Remember a function's result for each node object. The result may not hold the node.

    Telling equal nodes apart by identity costs nothing, where comparing them costs their size.
    """
    known: dict[int, tuple[T, ref[Node]]] = {}

    @wraps(analyse)
    def remembered(node: Node) -> T:
        try:
            return known[id(node)][0]
        except KeyError:
            pass
        result = analyse(node)
        # The callback gets the dead reference, which `pop` takes as its default.
        known[id(node)] = result, ref(node, partial(known.pop, id(node)))
        return result

    return remembered
