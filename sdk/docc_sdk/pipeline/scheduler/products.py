"""The recipes for matrix products and convolutions: packed operands, and a tile in registers."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import Block, For, Memlet
from docc.nest import LoopRole
from docc_sdk.pipeline.scheduler import options
from docc_sdk.pipeline.scheduler.contractions import Contraction, contractions, is_long
from docc_sdk.pipeline.scheduler.costs import stride_cost
from docc_sdk.pipeline.scheduler.fission import separate
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import (
    Accumulate,
    Expand,
    Interchange,
    Pack,
    Parallelize,
    Tile,
    UnrollAndJam,
    Vectorize,
    Widen,
)
from docc_sdk.transforms.bounds import bound_symbols, window
from docc_sdk.transforms.editing import band, is_mapped, private_temporaries
from docc_sdk.transforms.pack import operands, prologue

#: More rows than this in the tile in registers gain nothing, and leave more over.
_MOST_ROWS = 8
#: The shortest tile of a sum that hides the wait for the target's elements.
_LEAST_DEPTH = 512
#: The sides of images and the numbers of filters are short, and mostly multiples of this.
_WINDOW_ROWS = 4
#: How many products with a vector become one with a matrix, if their results need new memory.
_VECTORS = 120


def tile_product(plan: Plan, role: LoopRole) -> None:
    if not plan.vector or not _found(plan, role) or plan.choose(options.PRODUCT) == options.NEVER:
        return
    site = plan.nest.site(role)
    for strategy in (_alone, _separated, _enclosed, _batched):
        with plan.all_or_nothing() as steps:
            steps.ok = strategy(plan, role)
        if steps.ok:
            plan.say(site, "is a matrix product: tiled, packed, and summed in registers")
            return


def tile_any(plan: Plan, role: LoopRole) -> bool:
    """Tile a nest that is one product, even over a triangle or in place."""
    for each in contractions(plan.nest, plan.nest.site(role).loop):
        with plan.all_or_nothing() as steps:
            is_whole = (each.is_perfect or each.is_enclosed) and not each.is_window
            steps.ok = is_whole and _matrices(plan, role, each)
        if steps.ok:
            return True
    return False


def _found(plan: Plan, role: LoopRole) -> list[Contraction]:
    if is_mapped(plan.nest, role):
        return []
    return [each for each in contractions(plan.nest, plan.nest.site(role).loop) if each.is_plain]


def _alone(plan: Plan, role: LoopRole) -> bool:
    return any(each.is_perfect and _schedule(plan, role, each) for each in _found(plan, role))


def _enclosed(plan: Plan, role: LoopRole) -> bool:
    """What comes before and after the sum stays with it, in registers."""
    return any(each.is_enclosed and _schedule(plan, role, each) for each in _found(plan, role))


def _separated(plan: Plan, role: LoopRole) -> bool:
    """What comes before and after the sums gets nests of its own."""
    parts, is_any = separate(plan, role), False
    for part in reversed(parts):
        with plan.all_or_nothing() as steps:
            steps.ok = _alone(plan, part)
        is_any |= steps.ok
    return is_any


def _batched(plan: Plan, role: LoopRole) -> bool:
    """A loop of products with vectors keeps the temporaries of a tile of its iterations."""
    inner, count = (*role, 0), len(private_temporaries(plan.nest.site(role).loop))
    if not count or not plan.take(Tile(role, _VECTORS)):
        return False
    for number in reversed(range(count)):
        plan.take(Expand(inner, number))
    return _separated(plan, inner)


def _schedule(plan: Plan, role: LoopRole, product: Contraction) -> bool:
    return (_windows if product.is_window else _matrices)(plan, role, product)


def _matrices(plan: Plan, role: LoopRole, product: Contraction) -> bool:
    """In order: tiles of the sum, tiles of rows, panels of columns, rows, columns, the sum."""
    target = product.block.target
    sides = sorted(product.sides, key=lambda side: product.loops.index(side[1][0]))
    if product.is_perfect:
        sides.sort(key=lambda side: -_stride(plan, side[1][0], target))
    # All the lanes of a vector go through the same part of the sum.
    (summed,) = product.depth
    sides.sort(key=lambda side: not _bounds_sum(side[1][0], summed))
    (left, (row,)), (right, (column,)) = sides
    if _bounds_sum(column, summed):
        return False
    machine, itemsize = plan.machine, _packed_size(plan, product, right)
    vectors = plan.number(options.PRODUCT_VECTORS)
    lanes = vectors * machine.vector_bytes // itemsize
    # Each row in registers takes its vectors and a factor.
    held = min((machine.vector_registers - 1) // (vectors + 1), _MOST_ROWS)
    held = plan.number(options.PRODUCT_ROWS, held)
    # Each tile of the sum is a pass over the target. So a panel of columns takes half of the first
    # cache, or more while 64 rows of 8 bytes fit in their quarter of the second. Where that is
    # small, fewer rows cost less than more passes.
    room = machine.caches[1] // 4
    depth = max(machine.caches[0] // 2 // (lanes * itemsize), room // (64 * 8), _LEAST_DEPTH)
    rows = plan.scaled(options.PRODUCT_BLOCK, min(room // (depth * itemsize), 64))
    rows, depth = max(rows // held, 2) * held, plan.scaled(options.PRODUCT_DEPTH, depth)
    is_deep = product.is_perfect and not ((tile := window(summed)) and tile[1] <= depth)
    outer = [_tile(plan, role, summed, depth)] if is_deep else []
    panel = _tile(plan, role, column, lanes, outer)
    block = _tile(plan, role, row, rows if product.is_perfect else 4 * held, outer)
    if not arrange(plan, role, [*outer, block, panel, row.variable, column.variable]):
        return False
    copy = _inside(role, len(outer))
    tiles = _pack(plan, copy, right, 1, pad=True)
    panels = tiles and (*tiles, 0)
    if panels and (is_packed := plan.choose(options.PRODUCT_PACKING) == "both"):
        panels = _pack(plan, panels, left, 0)
    if not (tiles and panels):
        return False
    _accumulate(plan, (*panels, 0))
    # Threads come before the copies of rows, which would make their proof many times longer.
    if plan.thread and plan.choose(options.THREADS) != options.NEVER:
        if not all(plan.take(Parallelize(at, plan.thread)) for at in (copy, tiles)):
            return False
    assert plan.vector
    if is_packed:
        plan.take(Vectorize((*tiles, 0, 0), plan.vector))
    plan.take(Vectorize((*copy, 1), plan.vector, lanes))
    return _in_registers(plan, (*panels, 0), held, lanes)


def _bounds_sum(loop: For, summed: For) -> bool:
    return loop.variable in bound_symbols(summed) or summed.variable in bound_symbols(loop)


def _windows(plan: Plan, role: LoopRole, product: Contraction) -> bool:
    """In order: all other loops, panels of columns, rows, columns, the loops of the sum.

    The columns go through consecutive elements of an operand: as it is, or of a copy if it is
    the filter. The image is never copied, since its windows overlap.
    """

    def nearest(operand: Memlet, loops: Sequence[For]) -> tuple[float, For]:
        best = min(filter(is_long, loops), key=lambda loop: _stride(plan, loop, operand))
        return _stride(plan, best, operand), best

    def is_filter(side: tuple[Memlet, Sequence[For]]) -> bool:
        return len(side[1]) == 1 and all(len(index.symbols) < 2 for index in side[0].subscripts)

    other, across = sorted(
        product.sides, key=lambda side: (nearest(*side)[0] <= 1.25, is_filter(side))
    )
    (step, column), (_, row) = nearest(*across), nearest(*other)
    if step > 1.25 and not is_filter(across):
        return False
    vectors = plan.number(options.PRODUCT_VECTORS)
    lanes = vectors * plan.machine.vector_bytes // product.block.target.dtype.itemsize
    rest = [each.variable for each in product.loops if each not in (row, column, *product.depth)]
    order = [*rest, _tile(plan, role, column, lanes), row.variable, column.variable]
    if not arrange(plan, role, order):
        return False
    top = _pack(plan, role, across[0], len(product.depth)) if is_filter(across) else role
    if not top:
        return False
    _accumulate(plan, rows := _inside(top, len(rest) + 1))
    return _in_registers(plan, rows, plan.number(options.PRODUCT_ROWS, _WINDOW_ROWS), lanes)


def _accumulate(plan: Plan, rows: LoopRole) -> None:
    """Sum in scalars, for a whole panel of columns even where only a part of it is wanted."""
    plan.take(Accumulate(_inside(rows, 2)))
    plan.take(Widen(_inside(rows, 1)))


def _in_registers(plan: Plan, rows: LoopRole, count: int, lanes: int) -> bool:
    """Run `count` rows and a panel of columns side by side through the sum."""
    assert plan.vector
    return plan.take(UnrollAndJam(rows, count)) and all(
        plan.take(Vectorize((*each, 0), plan.vector, lanes)) for each in (rows, _next(rows))
    )


def _tile(plan: Plan, role: LoopRole, loop: For, size: int, outer: Sequence[str] = ()) -> str:
    """The variable of the new loop over tiles, or nothing.

    A loop whose range moves with others is cut outside all but `outer`, so that its tiles line up.
    """
    names = _variables(plan, role)
    loops = band(plan.nest.site(role).loop)
    if bound_symbols(loops[names.index(loop.variable)]) & ({*names} - {*outer}):
        if not arrange(plan, role, [*outer, loop.variable]):
            return ""
    where = _inside(role, _variables(plan, role).index(loop.variable))
    return plan.nest.site(where).loop.variable if plan.take(Tile(where, size)) else ""


def arrange(plan: Plan, role: LoopRole, names: Sequence[str]) -> bool:
    """Make the loops of these variables the outermost of a band, in this order."""
    return all(names) and all(
        plan.take(Interchange(_inside(role, level)))
        for goal, name in enumerate(names)
        for level in reversed(range(goal, _variables(plan, role).index(name)))
    )


def _pack(
    plan: Plan, role: LoopRole, operand: Memlet, transpose: int, pad: bool = False
) -> LoopRole | None:
    """The role that the loop has once the copy stands before it."""
    reads = [read for read, _, _ in operands(plan.nest.site(role).loop, plan.nest)]
    is_packed = operand in reads and plan.take(
        Pack(role, reads.index(operand), transpose, True, pad)
    )
    return _next(role) if is_packed else None


def _packed_size(plan: Plan, product: Contraction, operand: Memlet) -> int:
    return prologue(operand, product.block, product.loops[0], plan.nest).dtype.itemsize


def _stride(plan: Plan, loop: For, element: Memlet) -> float:
    return stride_cost(loop, [Block(element, element)], plan.nest.containers)


def _variables(plan: Plan, role: LoopRole) -> list[str]:
    return [loop.variable for loop in band(plan.nest.site(role).loop)]


def _inside(role: LoopRole, levels: int) -> LoopRole:
    return (*role, *[0] * levels)


def _next(role: LoopRole) -> LoopRole:
    return (*role[:-1], role[-1] + 1)
