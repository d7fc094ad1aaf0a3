from __future__ import annotations

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from docc.analysis import Facts, effects
from docc.analysis.dependences import conflicts
from docc.analysis.effects import share_memory
from docc.ir import (
    Allocate,
    Block,
    Body,
    Const,
    For,
    If,
    Library,
    Memlet,
    Node,
    Op,
    Scalar,
    const,
    dense_strides,
)
from docc.ir.scalars import fold, memlets
from docc.ir.traversal import bodies, map_scalars, memlets_written, rewrite, values_read
from docc.nest import Nest, Site
from docc.symbolic import Expr, expr, maximum, minimum, symbol
from docc_sdk.transforms.bounds import bound_symbols, domain, hull, require_small, window
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, in_bounds, trips
from docc_sdk.transforms.precedence import statements


@frozen
class Pack(LoopStep):
    """Copy what one read of a nest visits into a buffer, laid out in the order of the visits.

        for j: for k: S(b[k, j])   ->   for j: for k: p[j, k] = b[k, j]; for j: for k: S(p[j, k])

    `operand` numbers the distinct reads of arrays, as `operands` gives them. With `transpose`, the
    loop so many levels outside the innermost one goes through consecutive elements of the buffer.
    With `compute`, the buffer holds the read's `prologue`. With `pad`, zeros fill a tile of those
    consecutive elements that the copy does not, for `widen` to compute with.
    """

    name = "pack"
    operand: int = 0
    transpose: int = 0
    compute: bool = False
    pad: bool = False

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        found = operands(site.loop, nest)
        if not 0 <= self.operand < len(found):
            raise Refused(f"the nest has {len(found)} operands that it only reads")
        read, reader, around = found[self.operand]
        if share_memory([read.container], effects(site.loop).writes, nest.containers):
            _require_read_first(read, reader, nest, site)
        axes = _axes(read, around, nest, site)
        if not _stays_inside(read, axes, nest, site):
            axes = [_clipped(axis, read, nest) for axis in axes]
            if not _stays_inside(read, axes, nest, site):
                raise Refused(f"a copy made beforehand might read outside `{read.container}`")
        shape = [axis.length for axis in axes]
        order = list(range(len(axes)))
        if not 0 <= self.transpose < len(axes):
            raise Refused(f"the read moves with {len(axes)} loops")
        order.append(order.pop(-1 - self.transpose))
        value = prologue(read, reader, site.loop, nest) if self.compute else read
        editor = Editor.of(nest)
        buffer = editor.container(
            f"{read.container}_packed", value.dtype, shape, dense_strides(shape, order)
        )
        element = buffer[tuple(symbol(axis.loop.variable) - axis.origin for axis in axes)]
        copy: Body = (Block(element, value, location=reader.location),)
        for number, axis in reversed(list(enumerate(axes))):
            copy = (evolve(axis.loop, body=copy),)
            if self.pad and number == order[-1]:
                copy = (*editor.cloned(_padding(element, axes[number:])), *copy)

        def change(node: Node) -> list[Node]:
            if node is not reader:
                return [node]
            return [map_scalars(node, lambda part: element if part == value else part)]

        nodes = [Allocate(buffer.name), *editor.cloned(copy), *rewrite((site.loop,), change)]
        return editor.put(nest, site, nodes)


def operands(loop: For, nest: Nest) -> list[tuple[Memlet, Node, tuple[For, ...]]]:
    """Each read of an array, with its statement and the loops around, but for those of updates.

    The reads of arrays that the nest leaves alone come first.
    """
    inside = effects(loop)

    def visit(
        node: Node, around: tuple[For, ...]
    ) -> Iterator[tuple[Memlet, Node, tuple[For, ...]]]:
        for value in () if isinstance(node, Library) else values_read(node):
            for memlet in memlets(value):
                is_outside = memlet.container not in inside.declares
                if memlet.subscripts and is_outside and memlet not in memlets_written(node):
                    yield memlet, node, around
        for child in (child for body in bodies(node) for child in body):
            yield from visit(child, (*around, node) if isinstance(node, For) else around)

    return sorted(
        visit(loop, ()),
        key=lambda each: share_memory([each[0].container], inside.writes, nest.containers),
    )


def prologue(read: Memlet, reader: Node, loop: For, nest: Nest) -> Scalar:
    """The largest expression around a read that has nothing else which changes in the loop."""
    inside = effects(loop)

    def largest(part: Scalar, args: list[tuple[bool, Scalar | None]]) -> tuple[bool, Scalar | None]:
        """Whether nothing but the read changes in a part, and the best expression in it."""
        if isinstance(part, Op):
            is_whole = all(whole for whole, _ in args)
            found = next((each for _, each in args if each is not None), None)
            return is_whole, part if is_whole and found is not None else found
        if isinstance(part, Memlet) and not part.subscripts:
            return part.container not in inside.writes | inside.declares, None
        return (True, read) if part == read else (isinstance(part, Const), None)

    found = (fold(value, largest)[1] for value in values_read(reader))
    return next(each for each in found if each is not None)


def _require_read_first(read: Memlet, reader: Node, nest: Nest, site: Site) -> None:
    """No write of the nest may come before a read of the same element."""
    everything, varying = statements(site.loop), effects(site.loop).declares
    sinks = [each for each in everything if each.node is reader]
    if len(sinks) != 1:
        raise Refused(f"the nest writes `{read.container}`, and reads it in a branch")
    place = read.container, read.subscripts, False
    reads = [a for a in sinks[0].accesses() if (a.container, a.subscripts, a.is_write) == place]
    for source in everything:
        writes = [access for access in source.accesses() if access.is_write]
        for case in source.precedes(sinks[0]):
            for found in conflicts(writes, reads, varying, [case], site.facts, nest.containers):
                raise Refused(str(found))


@frozen
class _Axis:
    """A loop of the copy, which stays within `length` iterations from `origin`."""

    loop: For
    origin: Expr
    length: Expr


def _stays_inside(read: Memlet, axes: Sequence[_Axis], nest: Nest, site: Site) -> bool:
    return in_bounds(read, site.facts.given(*domain(axis.loop for axis in axes)), nest.containers)


def _clipped(axis: _Axis, read: Memlet, nest: Nest) -> _Axis:
    """With no iteration past the end of the array. The nest itself cannot read what is left out."""
    pairs = zip(read.subscripts, nest.containers[read.container].shape, strict=True)
    ends = (extent for index, extent in pairs if index == symbol(axis.loop.variable))
    return evolve(axis, loop=evolve(axis.loop, stop=minimum(axis.loop.stop, *ends)))


def _axes(read: Memlet, around: tuple[For, ...], nest: Nest, site: Site) -> list[_Axis]:
    """The loops that a read moves with, and those that their tiles move with.

    A loop whose range moves with any other one is copied for all iterations of that.
    """
    varying = effects(site.loop).declares
    needed = set[str]().union(*(index.symbols for index in read.subscripts))
    extents: dict[str, tuple[Expr, Expr]] = {}
    for loop in reversed(around):
        if loop.variable in needed and (extent := _extent(loop, varying, site.facts)):
            extents[loop.variable] = extent
            needed |= extent[0].symbols
    names = {loop.variable for loop in around}
    if needed.isdisjoint(names) or not needed & varying <= names:
        raise Refused("the read does not move with the loops alone")
    axes: list[_Axis] = []
    facts, dropped = site.facts, varying - needed
    for level, loop in enumerate(around, 1):
        name, conditions = loop.variable, domain(around[:level])
        if name not in needed:
            continue
        start, stop = loop.start, loop.stop
        if not dropped.isdisjoint(bound_symbols(loop)):
            start, stop = hull(name, conditions, dropped, facts)
            require_small([start, stop], site.facts, nest)
        if name in extents:
            origin, length = extents[name]
        else:
            origin, end = hull(name, conditions, varying, site.facts)
            require_small([origin, end], site.facts, nest)
            length = site.facts.simplify(maximum(end - origin, 0))
        if name not in extents or (start, stop) != (loop.start, loop.stop):
            start = facts.simplify(maximum(start, origin))
            stop = facts.simplify(minimum(stop, origin + length))
        axes.append(_Axis(evolve(loop, start=start, stop=stop), origin, length))
        facts = facts.inside(axes[-1].loop)
    return axes


def _extent(loop: For, varying: frozenset[str], facts: Facts) -> tuple[Expr, Expr] | None:
    """Where a loop starts at the earliest and how long it is at most, if that length is fixed."""
    if found := window(loop):
        return found[0], expr(found[1])
    if varying.isdisjoint(trips(loop).symbols):
        return loop.start, facts.simplify(maximum(trips(loop), 0))
    return None


def _padding(element: Memlet, axes: Sequence[_Axis]) -> Body:
    """Clear all that these loops could fill, if the first of them does not fill its axis."""
    first, *others = axes
    body: Body = (Block(element, const(0, element.dtype)),)
    for axis in (first, *reversed(others)):
        loop = axis.loop
        if axis is first or first.loop.variable in bound_symbols(loop):
            loop = evolve(loop, start=axis.origin, stop=axis.origin + axis.length)
        body = (evolve(loop, body=body),)
    if any(first.loop.variable in axis.origin.symbols for axis in others):
        raise Refused(f"the tiles inside loop `{first.loop.variable}` move with it")
    is_partial = (first.loop.start > first.origin) | (first.loop.stop < first.origin + first.length)
    return (If(is_partial, body),)
