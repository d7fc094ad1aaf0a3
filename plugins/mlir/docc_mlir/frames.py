"""Running the operations of a block on symbolic values, which builds the SDFG."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from attrs import define, evolve, field

from docc.analysis.cost import scalar_cost
from docc.errors import CompileError
from docc.ir import Op, Scalar, symbolic
from docc.ir.scalars import memlets
from docc.symbolic import product
from docc_mlir.builder import FunctionBuilder, same_extent
from docc_mlir.syntax import Block, Operation, Value
from docc_mlir.values import Array, Item
from docc_sdk.tensor import Raises, Tensor
from docc_sdk.tensor.values import Index

Result: TypeAlias = Item | Tensor
#: Takes the frame, the operation, and the items of its operands.
Translator: TypeAlias = Callable[..., Result | Sequence[Result] | None]
T = TypeVar("T", bound=Translator)

OPERATIONS: dict[str, Translator] = {}
#: A scalar that costs more additions gets a variable, so that its uses do not multiply it.
_DEAREST_SCALAR = 64
#: Evaluating a lazy value takes some of Python's stack for each operation in it.
_DEEPEST = 32


def translates(*names: str) -> Callable[[T], T]:
    def register(function: T) -> T:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


@define(eq=False)
class Frame:
    """The values of one block. A lazy tensor keeps the frame that its body reads."""

    b: FunctionBuilder
    parent: Frame | None = None
    #: Whether it computes one element from arrays that do not change, so that scalars can wait.
    is_element: bool = False
    #: The indices of the structured operation around it.
    index: Index = ()
    items: dict[Value, Item] = field(factory=dict)
    #: The tensors whose arrays no value outside this block refers to.
    owned: set[Value] = field(factory=set)

    def __getitem__(self, value: Value) -> Item:
        frame = self
        while value not in frame.items:
            assert frame.parent is not None
            frame = frame.parent
        return frame.items[value]

    def scalar(self, value: Value) -> Scalar:
        item = self[value]
        assert isinstance(item, Scalar)
        return item

    def child(self) -> Frame:
        return Frame(self.b, self, self.is_element, self.index)

    def for_element(self, block: Block, index: Index = ()) -> Frame:
        return Frame(self.b, self, not block.makes_tensors, index)

    def before_loops(self, op: Operation) -> Frame:
        """A frame in which the tensors that the bodies of an operation read are ready."""
        frame = self.child()
        for value in op.captured:
            if value in op.reads and isinstance(item := self[value], Array):
                frame.items[value] = Array.of(self.b.reusable(item.tensor(self.b)))
        return frame

    def run(self, block: Block, arguments: Iterable[Result] = ()) -> list[Item]:
        for value, item in zip(block.arguments, arguments, strict=True):
            self.bind(value, item)
        for op in block.operations[:-1]:
            self.execute(op)
        return [self[value] for value in block.yielded]

    def apply(self, block: Block, *arguments: Scalar) -> Scalar:
        """What a block of scalars yields."""
        frame = self.for_element(block)
        frame.run(block, arguments)
        return frame.scalar(block.yielded[0])

    def execute(self, op: Operation) -> None:
        b, around = self.b, self.b.location
        b.location = op.location or around
        try:
            operands = [self[value] for value in op.operands]
            given = OPERATIONS[op.name](self, op, *operands)
            results = given if isinstance(given, Sequence) else [given] if given else []
            for value, result in zip(op.results, results, strict=True):
                self.bind(value, result, operands)
        except Raises as error:
            raise CompileError(f"`{op.name}` always fails: {error.text}", b.location) from None
        finally:
            b.location = around

    def bind(self, value: Value, result: Result, operands: Sequence[Item] = ()) -> None:
        assert result.dtype is value.type.dtype
        if isinstance(result, Scalar):
            self.items[value] = self._settled_scalar(value, result)
        else:
            array = result if isinstance(result, Array) else Array.of(result)
            depth = 1 + max((each.depth for each in operands if isinstance(each, Array)), default=0)
            self.items[value] = self._settled_array(value, array, max(depth, array.depth))

    def may_overwrite(self, value: Value, op: Operation, apart: Sequence[Value] = ()) -> bool:
        """Whether an operation is the last to need an array. It reads `apart` before it writes."""
        if value not in self.owned:
            return False
        sharing = self.sharing(value, op)
        reads = sum(each in sharing for each in op.uses) - sum(each in sharing for each in apart)
        return reads == 1 and all(each.last_use <= op.position for each in sharing)

    def sharing(self, value: Value, op: Operation) -> set[Value]:
        """A tensor of this block, and those before an operation that may be lazy forms of it."""
        found = {value}
        for earlier in op.block.operations[value.position + 1 : op.position]:
            if not found.isdisjoint(earlier.uses):
                found.update(each for each in earlier.results if each.type.shape is not None)
        return found

    def _settled_scalar(self, value: Value, result: Scalar) -> Scalar:
        b = self.b
        result = b.folded(result)
        if not self.is_element:
            if value.type.is_index:
                return symbolic(b.integer(result))
            if any(b.containers[each.container].kind == "array" for each in memlets(result)):
                return b.hold(result)  # The array may be overwritten.
        is_dear = isinstance(result, Op) and scalar_cost(result) > _DEAREST_SCALAR
        return b.hold(result) if is_dear and (value.readers > 1 or not self.is_element) else result

    def _settled_array(self, value: Value, array: Array, depth: int) -> Array:
        b, shape = self.b, array.shape
        pairs = zip(shape, value.type.shape or (), strict=True)
        goal = tuple(n if fixed is None else same_extent(b, n, fixed) for n, fixed in pairs)
        if goal != shape:
            array = Array.of(evolve(array.tensor(b), shape=goal))
        b.exists(product(goal))
        source = array.source
        if not array.padding:
            source = b.settle(source, value.readers)
        if source.container:
            source, depth = b.direct(source), 0
        elif depth > _DEEPEST:
            source, depth = b.stored(source), 0
        return Array(source, array.factors, array.padding, depth, b.scopes[-1])
