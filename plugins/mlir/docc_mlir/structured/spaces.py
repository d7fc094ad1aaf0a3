"""The loops of a structured operation, and its operands and inner values as tensors over them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate

from attrs import frozen

from docc.errors import CompileError
from docc.ir import Scalar, dense_strides
from docc.symbolic import ONE, ZERO, Expr, all_of, any_of, equal, total
from docc_mlir.builder import FunctionBuilder, check_index, same_extent
from docc_mlir.frames import Frame
from docc_mlir.syntax import AffineMap, Block, Operation, Value, dimension
from docc_mlir.values import Array, Item, uniform
from docc_sdk.tensor import Tensor, rearrange, splat, view
from docc_sdk.tensor.values import Index, Shape

#: What is worth working out once, if it does not vary along all the loops.
_DEAR = ("math.", "arith.divf")


@frozen
class Operand:
    item: Item
    map: AffineMap
    #: What stands for its element in the body.
    argument: Value | None


@frozen
class Structured:
    op: Operation
    operands: tuple[Operand, ...]
    extents: Shape

    @classmethod
    def of(cls, b: FunctionBuilder, op: Operation, items: Sequence[Item]) -> Structured:
        """Checks that the operands agree on the extents of the loops, and are large enough."""
        maps, arguments = op.attributes["maps"], [*op.bodies[0].arguments, *[None] * len(items)]
        operands = tuple(Operand(*each) for each in zip(items, maps, arguments, strict=False))
        found: dict[int, Expr] = {}
        rest = []
        for each in operands:
            shape = each.item.shape if isinstance(each.item, Array) else ()
            for loop, place, extent in zip(each.map.plain, each.map.results, shape, strict=True):
                if loop is None:
                    rest.append((place, extent, each.map.used()))
                else:
                    found[loop] = same_extent(b, found.get(loop, extent), extent)
        if len(found) != (maps[0].inputs if maps else 0):
            raise CompileError("the operands do not give the extent of every loop", b.location)
        extents = tuple(found[loop] for loop in range(len(found)))
        for place, extent, loops in rest:
            _check_reach(b, place, extent, {loop: extents[loop] for loop in loops})
        return cls(op, operands, extents)

    @property
    def body(self) -> Block:
        return self.op.bodies[0]

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return self.operands[: len(self.operands) - len(self.op.results)]

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return self.operands[len(self.inputs) :]

    @property
    def read(self) -> list[Operand]:
        """The inputs whose elements the body uses."""
        return [each for each in self.inputs if each.argument and each.argument.last_use >= 0]

    def projects(self, output: Operand) -> bool:
        """Whether each axis of an output is a loop of its own, or has one element."""
        assert isinstance(output.item, Array)
        loops = [loop for loop in output.map.plain if loop is not None]
        axes = zip(output.map.results, output.item.shape, strict=True)
        is_plain = all(place.name or (place is ZERO and extent is ONE) for place, extent in axes)
        return is_plain and len(set(loops)) == len(loops)

    def reduced(self, output: Operand) -> list[int]:
        """The loops that come to each element of an output more than once."""
        kept = output.map.used()
        return [loop for loop, n in enumerate(self.extents) if loop not in kept and n is not ONE]


def slopes(place: Expr) -> dict[int, int] | None:
    """By the number of each loop in a subscript, its factor. None if the subscript divides."""
    if any(len(atoms) > 1 or atoms[0].kind != "symbol" for atoms, _ in place.terms):
        return None
    return {int(atoms[0].text[1:]): factor for atoms, factor in place.terms}


def _check_reach(b: FunctionBuilder, place: Expr, extent: Expr, extents: dict[int, Expr]) -> None:
    if (steps := slopes(place)) is None:
        return
    low = place.constant + total(s * (extents[loop] - 1) for loop, s in steps.items() if s < 0)
    high = place.constant + total(s * (extents[loop] - 1) for loop, s in steps.items() if s > 0)
    message = "an indexing map reaches from {} to {}, along an axis of size {}"
    if not b.expect(inside := (low >= 0) & (high < extent)):
        is_empty = any_of(equal(each, 0) for each in extents.values())
        holds = all_of(is_empty | part for part in inside.conjuncts)
        b.require(holds, "IndexError", message, low, high, extent)


class Space:
    """The loops as the axes of tensors. A loop over merged axes is taken apart into those again."""

    def __init__(self, f: Frame, whole: Structured, unsplit: Collection[int] = ()) -> None:
        self.b, self.whole, self._frame = f.b, whole, f.before_loops(whole.op)
        self.factors = [
            (extent,) if loop in unsplit else _factors(whole, loop)
            for loop, extent in enumerate(whole.extents)
        ]
        self.shape: Shape = sum(self.factors, ())
        ends = list(accumulate(map(len, self.factors), initial=0))
        #: For each loop, its axes.
        self.axes = [range(*ends[loop : loop + 2]) for loop in range(len(self.factors))]
        self._given: dict[Value, Tensor] = {}
        self._varying: dict[Value, set[int]] = {}

    def base(self, operand: Operand) -> Tensor:
        """An operand with its own axes, split as the loops are."""
        if isinstance(operand.item, Scalar):
            return splat(operand.item)
        return operand.item.tensor(self.b, sum(self._layout(operand), ()))

    def spread(self, operand: Operand, base: Tensor) -> Tensor:
        """The base of an operand as a tensor over the loops."""
        places = [
            subscript
            for loop, place in zip(operand.map.plain, operand.map.results, strict=True)
            for subscript in (
                [AffineMap(0, (place,))(*(dimension(axes[0]) for axes in self.axes))[0]]
                if loop is None
                else map(dimension, self.axes[loop])
            )
        ]
        fine = AffineMap(len(self.shape), tuple(places))
        order = list(dict.fromkeys(a for axis in base.order for a in fine.used(axis)))
        for axis in sorted(set(range(len(self.shape))) - set(order)):
            order.insert(axis, axis)
        if all(slopes(place) is not None for place in places):
            return view(base, self.shape, lambda index: fine(*index), order)

        def element(index: Index) -> Scalar:
            check_index(self.b, fine(*index), base.shape)
            return base.element(fine(*index))

        return Tensor(self.shape, base.dtype, element, order=tuple(order))

    def gathered(self, output: Operand, value: Tensor, axes: Sequence[int]) -> Array:
        """A result, from a tensor with these axes, for an output that `projects`."""
        where = {axis: position for position, axis in enumerate(axes)}
        picked = [
            None if loop is None else where[axis]
            for loop in output.map.plain
            for axis in ([0] if loop is None else self.axes[loop])
        ]
        factors = tuple((ONE,) if loop is None else self.factors[loop] for loop in output.map.plain)
        return Array(value if picked == [*range(value.ndim)] else rearrange(value, picked), factors)

    def provide(self, wanted: Sequence[Value]) -> None:
        """Make ready what the body reads for some of its values. Loops may be opened after this."""
        b, body = self.b, self.whole.body
        operations, needed = body.needs(wanted, self._given)
        for each in self.whole.operands:
            if each.argument in needed and each.argument not in self._given:
                assert each.argument is not None
                base = self.base(each)
                loops = {loop for loop, n in enumerate(self.whole.extents) if n is not ONE}
                if not loops <= set(each.map.plain):
                    base = b.reusable(base)
                self._give(each.argument, self.spread(each, base))
        self._hoist(operations)

    def tensor(self, value: Value) -> Tensor:
        """A value of the body, lazily."""
        self.provide([value])
        return self._lazy(value, asserts=True)

    def _lazy(self, value: Value, *, asserts: bool) -> Tensor:
        operations, needed = self.whole.body.needs([value], self._given, asserts=asserts)
        if value in self._given and not operations:
            return self._given[value]
        given = {key: each for key, each in self._given.items() if key in needed}
        elements = {key: each.element for key, each in given.items()}

        def element(index: Index) -> Scalar:
            known = {key: each(index) for key, each in elements.items()}
            return self.evaluate(index, known, operations).scalar(value)

        lead = max(given, key=lambda key: len(self._varying[key]), default=None)
        order = given[lead].order if lead else tuple(range(len(self.shape)))
        return Tensor(self.shape, value.type.dtype, element, order=order)

    def addressable(self, operand: Operand) -> Tensor:
        """The base of an operand in memory, unless it only repeats what is."""
        base = self.base(operand)
        return base if base.cheap and self._repeats(base) else self.b.stored(base)

    def varying(self, value: Value, operand: Operand | None) -> set[int]:
        """The axes along which a value of the body may differ. It may be this operand."""
        tensor = self.spread(operand, self.base(operand)) if operand else self.tensor(value)
        return set(self.b.probe(tensor).varying)

    def is_constant(self, operand: Operand) -> bool:
        container = self.base(operand).container
        return container is not None and container.name in self.b.embedded

    def _repeats(self, value: Tensor) -> bool:
        return len(self.b.probe(value).varying) < sum(n is not ONE for n in value.shape)

    def evaluate(
        self, index: Index, known: dict[Value, Scalar], operations: Sequence[Operation]
    ) -> Frame:
        """Run some of the body at an index."""
        positions = (
            total(index[a] * step for a, step in zip(axes, dense_strides(factors), strict=True))
            for axes, factors in zip(self.axes, self.factors, strict=True)
        )
        frame = self._frame.for_element(self.whole.body, tuple(positions))
        for value, scalar in known.items():
            frame.bind(value, scalar)
        for each in operations:
            frame.execute(each)
        return frame

    def _give(self, value: Value, tensor: Tensor) -> None:
        self._given[value], self._varying[value] = tensor, set(self.b.probe(tensor).varying)

    def _hoist(self, operations: Sequence[Operation]) -> None:
        """Store the dear values that some loop does not change, such as a batch norm's root."""
        b, body = self.b, self.whole.body
        long = {axis for axis, extent in enumerate(self.shape) if extent is not ONE}
        varying = {**self._varying}
        varying.update((each.argument, long) for each in self.whole.outputs if each.argument)
        for each in operations:
            inner = (varying.get(value, long) for value in each.operands if value.block is body)
            is_pure = each.name.startswith(("arith.", "math."))
            axes = set[int]().union(*inner) if is_pure else long
            varying.update(dict.fromkeys(each.results, axes))
            if axes < long and each.name.startswith(_DEAR):
                full = self._lazy(each.results[0], asserts=False)
                kept = sorted(axes)
                once = b.settle(rearrange(full, kept))
                once = once if uniform(b, once) else b.stored(once)
                spread = view(once, self.shape, partial(_picked, kept), full.order)
                self._give(each.results[0], spread)

    def _layout(self, operand: Operand) -> list[Shape]:
        assert isinstance(operand.item, Array)
        return [
            self.factors[loop] if loop is not None and len(self.factors[loop]) > 1 else (extent,)
            for loop, extent in zip(operand.map.plain, operand.item.shape, strict=True)
        ]


def _picked(axes: Sequence[int], index: Index) -> list[Expr]:
    return [index[axis] for axis in axes]


def _factors(whole: Structured, loop: int) -> Shape:
    """The factors that an operand has for a loop, if all the others can be split likewise."""
    result: Shape = (whole.extents[loop],)
    for each in whole.operands:
        for axis, plain in enumerate(each.map.plain):
            assert isinstance(each.item, Array)
            if loop not in each.map.used(axis):
                continue
            if plain is None or each.item.shape[axis] is not whole.extents[loop]:
                return (whole.extents[loop],)
            result = max(result, each.item.factors[axis], key=len)
    return result
