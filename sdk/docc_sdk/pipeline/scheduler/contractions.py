"""Finding the statements that multiply matrices, in whatever loops they stand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from attrs import frozen

from docc.analysis import effects
from docc.analysis.accesses import reduction_operator
from docc.ir import Allocate, Block, For, Memlet
from docc.ir.scalars import memlets, transform
from docc.nest import Nest
from docc_sdk.pipeline.scheduler.costs import is_short, operations
from docc_sdk.transforms.bounds import bound_symbols
from docc_sdk.transforms.editing import band, private_temporaries, trips
from docc_sdk.transforms.pack import prologue

#: With a side below this, or a sum that costs more additions than this, tiles do not pay.
_SHORTEST_SIDE, _LIGHT = 16, 8


@frozen
class Contraction:
    """``target[left's, right's] += f(left[left's, depth], right[right's, depth])``."""

    block: Block
    #: All the loops around the statement, the outermost first.
    loops: tuple[For, ...]
    #: The two arrays, each with the loops that move it and the target, but not the other.
    sides: tuple[tuple[Memlet, tuple[For, ...]], ...]
    depth: tuple[For, ...]

    @property
    def is_perfect(self) -> bool:
        """Whether the loops hold nothing else, so that the sum can be cut into tiles too."""
        return len(band(self.loops[0])) == len(self.loops)

    @property
    def is_enclosed(self) -> bool:
        """Whether the loops of the sum stand, with plain statements only, inside all others."""
        free = band(self.loops[0])
        nodes = [node for node in free[-1].body if not isinstance(node, Allocate | Block)]
        return (
            len(free) + len(self.depth) == len(self.loops)
            and nodes == [self.depth[0]]
            and len(band(self.depth[0])) == len(self.depth)
        )

    @property
    def is_plain(self) -> bool:
        """Whether the loops are rectangular, and the target is not an operand too."""
        names = {loop.variable for loop in self.loops}
        return not any(names & bound_symbols(loop) for loop in self.loops) and all(
            operand.container != self.block.target.container for operand, _ in self.sides
        )

    @property
    def is_window(self) -> bool:
        """Whether the sum has several loops, as that of a convolution does."""
        return len(self.depth) > 1


def contractions(nest: Nest, loop: For, around: Sequence[For] = ()) -> Iterator[Contraction]:
    """Those that have this loop as one of theirs."""
    loops = (*around, loop)
    for node in loop.body:
        if isinstance(node, For):
            yield from contractions(nest, node, loops)
        elif isinstance(node, Block) and len(loop.body) == 1 and len(loops) > 2:
            if reduction_operator(node) and (found := classified(nest, node, loops)):
                yield found


def classified(nest: Nest, block: Block, loops: tuple[For, ...]) -> Contraction | None:
    names = {loop.variable for loop in loops}
    if block.target.dtype.is_complex:
        return None

    def moving(memlet: Memlet) -> set[str]:
        """A temporary of an iteration is another array in each."""
        owners = (
            n for n, loop in enumerate(loops, 1) if memlet.container in private_temporaries(loop)
        )
        outside = {loop.variable for loop in loops[: next(owners, 0)]}
        return outside | (names & effects(Block(memlet, memlet)).symbols)

    arrays = [m for m in memlets(block.value) if m != block.target and len(moving(m)) > 1]
    if len(arrays) != 2 or not all(each.subscripts for each in arrays):
        return None
    first, second, kept = map(moving, (*arrays, block.target))
    own = [
        tuple(loop for loop in loops if loop.variable in free)
        for free in (first - second, second - first)
    ]
    depth = tuple(loop for loop in loops if loop.variable not in kept)
    if first | second != names or names - kept != first & second:
        return None
    if not all(any(map(is_long, each)) for each in own) or all(map(is_short, depth)):
        return None
    if len(depth) == 1 and (len(loops) > 3 or not is_long(depth[0])):
        return None  # Further loops stay around a product of three.
    packed = {prologue(each, block, loops[-1], nest): each for each in arrays}
    if operations(transform(block.value, lambda part: packed.get(part, part))) > _LIGHT:
        return None
    return Contraction(block, loops, tuple(zip(arrays, own, strict=True)), depth)


def is_long(loop: For) -> bool:
    return not (trips(loop).is_constant and trips(loop).constant < _SHORTEST_SIDE)
