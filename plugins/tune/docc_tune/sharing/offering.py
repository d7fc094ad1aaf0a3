"""A nest as it is offered to the farm: its loops and sizes, with no data, paths or messages."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve

import docc
from docc.errors import Location
from docc.ir import SDFG, Guard, Library, Map, Node, Return
from docc.ir.traversal import rewrite, walk
from docc_tune.sizes import size_symbols

#: The only library node that the farm runs. The others leave the scheduler no choices.
_PRODUCT = "matmul"
#: The most nodes in a nest.
MOST_NODES = 2000


def is_sharing() -> bool:
    return os.environ.get("DOCC_SHARE_NESTS", "").strip().lower() in ("1", "true", "yes", "on")


def obstacle(sdfg: SDFG) -> str | None:
    """Why the farm does not run a nest."""
    nodes = list(walk(sdfg.body))
    if len(nodes) > MOST_NODES:
        return f"it has over {MOST_NODES} nodes"
    if sdfg.constants or sdfg.functions:
        return "it has constants or functions"
    for node in nodes:
        if isinstance(node, Library) and not _is_product(node):
            return f"it calls {node.kind!r:.60}, and no library or external function may be called"
        if isinstance(node, Map) and node.schedules:
            return "it is scheduled already"
    if any(each.storage != "host" for each in sdfg.containers.values()):
        return "it uses memory other than the host's"
    return None


def anonymous(sdfg: SDFG) -> SDFG:
    """Lines stay, since they tell which nodes make one statement."""

    def plain(node: Node) -> Iterable[Node]:
        if isinstance(node, Guard):
            node = evolve(node, message="a check of the nest has failed", values=())
        elif isinstance(node, Return):
            node = evolve(node, layout=repr(list(range(len(node.results)))))
        return [evolve(node, location=node.location and Location("nest", *node.location[1:]))]

    return evolve(sdfg, body=rewrite(sdfg.body, plain), location=None)


def offer(sdfg: SDFG, values: Mapping[str, int]) -> dict[str, Any] | None:
    """The SDFG and the sizes of a job. Integers that are no sizes are data, and are left out."""
    arrays = [sdfg.containers[name] for name in sdfg.parameters if name in sdfg.containers]
    names = {name for a in arrays for each in a.shape + a.strides for name in each.symbols}
    names.update(size_symbols(sdfg))
    if obstacle(sdfg) or not names <= values.keys():
        return None
    sizes = {name: values[name] for name in sorted(names)}
    return {"sdfg": json.loads(docc.dumps(anonymous(sdfg))), "sizes": sizes}


def _is_product(node: Library) -> bool:
    shape = len(node.indices), len(node.outputs)
    return node.kind == _PRODUCT and shape == (3, 1) and len(node.inputs) in (2, 3)
