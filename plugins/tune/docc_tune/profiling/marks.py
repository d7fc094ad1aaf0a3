"""Putting marks between the nests of an optimized program, and reading what they have noted.

The program gets one more argument, the ledger: an array of int64 that holds the numbers of regions,
counters and files, the room and the count of the log, the running region and its start; then the
counters' files; for each region its calls, nanoseconds and counts; and the log.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from docc.analysis import accesses, effects
from docc.builder import SDFGBuilder
from docc.ir import SDFG, Body, Container, DType, For, If, Library, Map, Node, Return, While
from docc.ir.traversal import bodies, rewrite, with_bodies
from docc.session import Session
from docc.symbolic import ONE
from docc_sdk.cgen import CEmitter, CImplementation

_HEADER = 7


class Marks(CImplementation):
    name = kind = "tune.mark"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        return True

    def emit(self, emitter: CEmitter, node: Library) -> None:
        emitter.snippets.include(Path(__file__).with_name("marks.c"))
        ledger = emitter.element(node.outputs[0], is_read=False)
        emitter.line(f"docc_mark(&{ledger}, {int(dict(node.attributes)['region'])});")


def instrumented(sdfg: SDFG) -> tuple[SDFG, list[Node]]:
    """The program with its marks, and the node of each region.

    Each outermost nest is a region, but in a loop over time each nest of a step is.
    """
    builder = SDFGBuilder.extending(sdfg)
    ledger = Container(builder.fresh("ledger"), DType.INT64, "array", (ONE,), (ONE,))
    regions: list[Node] = []

    def mark(region: int) -> Library:
        return Library(Marks.kind, (), (), (ledger[0],), (("region", region),))

    def marked(body: Body, may_enter: bool) -> Body:
        result: list[Node] = []
        for node in body:
            if not effects(node).has_loops:
                result.append(node)
            elif isinstance(node, If) or (may_enter and _is_over_time(node)):
                inner = (marked(each, may_enter and isinstance(node, If)) for each in bodies(node))
                result.append(with_bodies(node, inner))
            else:
                result += [mark(len(regions)), node]
                regions.append(node)
        return tuple(result)

    def closed(node: Node) -> Iterable[Node]:
        return [mark(-1), node] if isinstance(node, Return) else [node]

    body = rewrite(marked(sdfg.body, True), closed)
    result = evolve(
        sdfg,
        arguments=(*sdfg.parameters, ledger.name, *sdfg.arguments[len(sdfg.parameters) :]),
        containers={**sdfg.containers, ledger.name: ledger},
        body=body if body and isinstance(body[-1], Return) else (*body, mark(-1)),
    )
    return result, regions


def _is_over_time(node: Node) -> bool:
    if isinstance(node, Map) or not isinstance(node, For | While):
        return False
    if sum(effects(each).has_loops for each in node.body) < 2:
        return False
    written = (i for a in accesses(node.body) if a.is_write for i in a.subscripts or ())
    return isinstance(node, While) or all(node.variable not in index.symbols for index in written)


@frozen
class Ledger:
    data: NDArray[np.int64]

    @classmethod
    def new(
        cls, regions: int, counters: int = 0, files: Sequence[int] = (), log: int = 0
    ) -> Ledger:
        """`files` has that of each counter, for one thread after another."""
        data = np.zeros(_HEADER + len(files) + regions * (2 + counters) + 3 * log, np.int64)
        data[: _HEADER + len(files)] = [regions, counters, len(files), log, 0, -1, 0, *files]
        return cls(data)

    @property
    def argument(self) -> NDArray[np.int64]:
        """The kernel's signature knows only the first element."""
        return self.data[:1]

    @property
    def totals(self) -> NDArray[np.int64]:
        regions, counters, files = self.data[:3]
        return self.data[_HEADER + files :][: regions * (2 + counters)].reshape(-1, 2 + counters)

    @property
    def log(self) -> NDArray[np.int64]:
        """The region, the start and the end of each run, as far as there was room."""
        return self.data[len(self.data) - 3 * self.data[3] :].reshape(-1, 3)[: self.data[4]]
