"""Keeping the results of analyses for the parts of a program that a rewrite leaves alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from itertools import compress, count
from operator import is_not
from typing import TypeVar
from weakref import ref

from docc.ir import Node

T = TypeVar("T")
N = TypeVar("N", bound=Node)


def per_node(analyse: Callable[[N], T]) -> Callable[[N], T]:
    """Remember a function's result for each node object. The result may not hold the node.

    Telling equal nodes apart by identity costs nothing, where comparing them costs their size.
    """
    known: dict[int, tuple[T, ref[N]]] = {}

    @wraps(analyse)
    def remembered(node: N) -> T:
        try:
            return known[id(node)][0]
        except KeyError:
            pass
        result = analyse(node)
        # The callback gets the dead reference, which `pop` takes as its default.
        known[id(node)] = result, ref(node, partial(known.pop, id(node)))
        return result

    return remembered


def common_start(old: Iterable[object], new: Iterable[object], most: int) -> int:
    """How many objects two sequences start with, up to `most`."""
    return min(next(compress(count(), map(is_not, old, new)), most), most)


def difference(old: Sequence[Node], new: Sequence[Node]) -> tuple[slice, slice]:
    """A part of the old body, and the part of the new one that has taken its place."""
    shorter = min(len(old), len(new))
    start = common_start(old, new, shorter)
    end = common_start(reversed(old), reversed(new), shorter - start)
    return slice(start, len(old) - end), slice(start, len(new) - end)
