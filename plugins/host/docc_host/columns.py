"""Prefetches for a strip of lanes that walks down columns, which CPUs do not see coming."""

from __future__ import annotations

from collections.abc import Iterator, Set

from docc.analysis import combined
from docc.ir import Block, For, Memlet
from docc.ir.scalars import memlets
from docc.symbolic import ONE, ZERO, Expr
from docc_sdk.cgen import CEmitter

#: How many rows ahead, and for how many arrays at most.
_AHEAD, _MOST_STREAMS = 16, 4
_LINE_BYTES = 64
#: The distances between rows, in bytes. Longer ones stand for tables of pointers.
_FAR = range(1024, 1 << 30)


def prefetches(
    emitter: CEmitter, loop: For, lane: str, lanes: int, varying: Set[str], first: str
) -> Iterator[str]:
    """The lines that start an iteration of a loop. `first` is C for the strip's first `lane`."""
    streams = _streams(emitter, loop, lane, varying)
    if len(streams) > _MOST_STREAMS or (loop.stop - loop.start).is_constant:
        return
    for memlet, stride in streams:
        size = memlet.dtype.itemsize
        start = Memlet(
            memlet.container,
            tuple(index.subs({lane: 0}) for index in memlet.subscripts),
            memlet.dtype,
        )
        ahead = f"(uintptr_t)({first}) + {_AHEAD} * (uintptr_t)({emitter.integer(stride)})"
        address = f"(uintptr_t)&{emitter.element(start)} + {size} * ({ahead})"
        for offset in range(0, lanes * size + 1, _LINE_BYTES):
            yield f"__builtin_prefetch((const void *)({address} + {offset}));"


def _streams(
    emitter: CEmitter, loop: For, lane: str, varying: Set[str]
) -> list[tuple[Memlet, Expr]]:
    """An element of each column that every iteration moves on in, with the length of the move."""
    inside = combined(loop.body)
    unknown = (inside.declares | varying) - {lane}
    blocks = () if inside.has_loops else (node for node in loop.body if isinstance(node, Block))
    found: dict[tuple[str, Expr], tuple[Memlet, Expr]] = {}
    for memlet in (m for block in blocks for m in (block.target, *memlets(block.value))):
        if not memlet.subscripts:
            continue
        offset = emitter.containers[memlet.container].offset(memlet.subscripts)
        stride = offset.coefficient(loop.variable)
        if stride is None or stride is ZERO or offset.coefficient(lane) is not ONE:
            continue
        is_far = not stride.is_constant or abs(stride.constant) * memlet.dtype.itemsize in _FAR
        if is_far and unknown.isdisjoint(offset.symbols) and lane in memlet.subscripts[-1].symbols:
            found.setdefault((memlet.container, stride), (memlet, stride))
    return list(found.values())
