"""The model of DRAM and network traffic, and the choice of a grid, blocks and multicast by it.

Sizes are known only at a launch, so this is part of the run time, and stays light.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from docc_tenstorrent import chip

#: The sides of a block of work. A vector lacks a side, and is one tile wide there.
ROWS, COLUMNS, DEPTH, NONE = "rows", "columns", "depth", ""
Sides = tuple[str, str]
LEFT, RIGHT = (ROWS, DEPTH), (DEPTH, COLUMNS)
#: When a block is moved: in each step along the depth, in a ragged last step, or once for a result.
EACH_STEP, LAST_STEP, ONCE, RESULT = "each step", "last step", "once", "result"

#: The link of one core moves about this many times fewer bytes in a second than all of DRAM.
_LINK = 8
#: What starting a core, and handing a block from thread to thread, are taken to cost, in tiles.
_CORE, _STEP = 2, 4


class Settings(NamedTuple):
    """What a recipe has fixed. With 0 or None the model decides."""

    grid_rows: int = 0
    grid_columns: int = 0
    block_rows: int = 0
    block_columns: int = 0
    block_depth: int = 0
    multicast: int | None = None


class Demands(NamedTuple):
    """What an operation moves and holds, whatever its sizes."""

    #: The sides of each block that goes between DRAM and a core, and when it does.
    streams: tuple[tuple[Sides, str], ...]
    #: The sides of each dataflow buffer, and its bytes for each tile of a block.
    buffers: tuple[tuple[Sides, int], ...]
    #: Whether it is a product, whose operands can be multicast.
    is_product: bool
    #: Whether the right operand differs from one matrix of a batch to the next.
    is_right_batched: bool


class Work(NamedTuple):
    """The sizes of a launch, in tiles."""

    batch: int
    rows: int
    columns: int
    depth: int
    is_ragged: bool


class Plan(NamedTuple):
    #: The rows and columns of cores.
    grid: tuple[int, int]
    #: The rows, columns and depth of a block, in tiles.
    block: tuple[int, int, int]
    #: Whether the left operand is multicast along rows of cores, and the right one along columns.
    multicast: tuple[bool, bool]


class Traffic(NamedTuple):
    """Counts of tiles."""

    dram_reads: int = 0
    dram_writes: int = 0
    #: Those that cores receive from other cores.
    received: int = 0
    #: Those that the busiest core reads, writes, sends and receives.
    busiest: int = 0

    @property
    def cost(self) -> int:
        """In the time that DRAM takes for one tile."""
        return self.dram_reads + self.dram_writes + _LINK * self.busiest


def l1_bytes(demands: Demands, block: tuple[int, int, int]) -> int:
    return sum(_tiles(sides, block) * size for sides, size in demands.buffers)


def predict(demands: Demands, work: Work, plan: Plan) -> Traffic:
    (rows, columns), rounds = plan.grid, _rounds(work, plan)
    cores = rows * columns
    times = {EACH_STEP: work.depth // plan.block[2], LAST_STEP: int(work.is_ragged)}
    reads = writes = received = busiest = 0
    for sides, when in demands.streams:
        each = rounds * times.get(when, 1) * _tiles(sides, plan.block)
        readers = cores
        if when == EACH_STEP and plan.multicast[0] and LEFT in (sides, sides[::-1]):
            readers = rows
        elif when == EACH_STEP and plan.multicast[1] and RIGHT in (sides, sides[::-1]):
            readers = columns
        if when == RESULT:
            writes += each * cores
        else:
            reads += each * readers
            received += each * (cores - readers)
        busiest += each if readers == cores else 2 * each
    return Traffic(reads, writes, received, busiest)


@lru_cache(maxsize=1024)
def choose(demands: Demands, work: Work, settings: Settings) -> Plan:
    """The cheapest plan that fits in L1. One always does: the compiler has checked that."""

    def cost(plan: Plan) -> int:
        steps = _rounds(work, plan) * (1 + work.depth // plan.block[2])
        overhead = _CORE * plan.grid[0] * plan.grid[1] + _STEP * steps
        return predict(demands, work, plan).cost + overhead

    return min(_plans(demands, work, settings), key=cost)


def _plans(demands: Demands, work: Work, settings: Settings) -> Iterator[Plan]:
    depths = [n for n in range(1, (settings.block_depth or 8) + 1) if max(work.depth, 1) % n == 0]
    for (grid_rows, rows), (grid_columns, columns) in product(
        _cuts(work.rows, work.batch, settings.grid_rows, settings.block_rows),
        _cuts(work.columns, 1, settings.grid_columns, settings.block_columns),
    ):
        # The depth of a block does not change the traffic, so only the greatest is tried.
        fitting = (
            n for n in depths[::-1] if l1_bytes(demands, (rows, columns, n)) <= chip.L1_BYTES
        )
        depth = next(fitting, 0)
        if not depth or (settings.block_depth and depth != depths[-1]):
            continue
        is_level = not demands.is_right_batched or _ceil(work.rows, rows) % grid_rows == 0
        possible = grid_columns > 1, grid_rows > 1 and is_level
        ways = [
            {False} if not (can and demands.is_product) else _wanted(settings) for can in possible
        ]
        for left, right in product(*map(sorted, ways)):
            yield Plan((grid_rows, grid_columns), (rows, columns, depth), (left, right))


def _wanted(settings: Settings) -> set[bool]:
    return {False, True} if settings.multicast is None else {bool(settings.multicast)}


def _cuts(tiles: int, batch: int, cores: int, block: int) -> Iterator[tuple[int, int]]:
    """The ways to cut one side: so many cores, with blocks of so many tiles."""
    for size in {min(each, tiles) for each in ([block] if block else (1, 2, 3, 4, 6, 8))}:
        blocks = batch * _ceil(tiles, size)
        if cores:
            yield min(cores, batch * tiles), size
        else:  # Of the grids that need equally many rounds, the smallest.
            counts = {_ceil(blocks, _ceil(blocks, n)) for n in range(1, chip.GRID + 1)}
            yield from ((count, size) for count in sorted(counts))


def _rounds(work: Work, plan: Plan) -> int:
    """How many blocks of the result each core makes."""
    down = _ceil(work.batch * _ceil(work.rows, plan.block[0]), plan.grid[0])
    return down * _ceil(_ceil(work.columns, plan.block[1]), plan.grid[1])


def _tiles(sides: Sides, block: tuple[int, int, int]) -> int:
    size = {ROWS: block[0], COLUMNS: block[1], DEPTH: block[2], NONE: 1}
    return size[sides[0]] * size[sides[1]]


def _ceil(count: int, size: int) -> int:
    return -(-count // size)
