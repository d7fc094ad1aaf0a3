"""From a region of an FX graph to an SDFG."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, TypeAlias

import torch
from attrs import evolve
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from docc.errors import CompileError, Location
from docc.ir import SDFG, DType, Return, Scalar, const, dense_strides
from docc.symbolic import ONE, ZERO, Expr, equal, expr, total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import reshape
from docc_sdk.tensor import Raises, Tensor, rearrange, splat, view
from docc_torch.arrays import as_array, whole_storage
from docc_torch.nodes import (
    DTYPES,
    SYMBOLIC,
    arguments,
    attribute,
    example,
    formula,
    is_item,
    location,
    name_of,
    order_of,
    results,
)
from docc_torch.operators import lookup
from docc_torch.operators.table import Call, number
from docc_torch.partition import Region, base_of
from docc_torch.sizes import Sizes

__all__ = ["Source", "Translation", "layout"]

#: What a kernel's argument is, and the number of the region's input that it comes from.
Source: TypeAlias = tuple[Literal["tensor", "number", "storage", "offset", "seed"], int]


def layout(node: Node, tensor: torch.Tensor) -> tuple[tuple[int, ...], list[int | None] | None]:
    """The order of an input's axes and, unless it is dense, its strides: None where they vary."""
    traced, is_dense = order_of(example(node))
    if is_dense and tensor.detach().permute(traced).is_contiguous():
        return traced, None
    order, is_dense = order_of(tensor)
    if is_dense:
        return order, None
    pairs = zip(tensor.stride(), map(formula, example(node).stride()), strict=True)
    return order, [step if step in (0, 1, fixed) else None for step, fixed in pairs]


class Translation:
    """`samples` are the region's inputs in one call; those numbered in `frozen` are constants."""

    def __init__(
        self,
        name: str,
        region: Region,
        samples: Sequence[Any],
        frozen: Collection[int] = (),
        locate: Callable[[Node], Location | None] = location,
    ) -> None:
        self.b = ModelBuilder(name, next(filter(None, map(locate, region.nodes)), None))
        self._locate = locate
        self.sizes = Sizes()
        #: Where the arguments of the SDFG come from.
        self.sources: list[Source] = []
        self._region, self._samples, self._frozen = region, samples, frozen
        self._values: dict[Node, Any] = {}
        self._storages: dict[Node, tuple[Tensor, Expr]] = {}
        self._seed: Scalar | None = None
        self._streams = 0
        self._uses = Counter(region.outputs)

    def sdfg(self) -> SDFG:
        self._declare()
        self._translate(self._region.nodes)
        self._return()
        return self.b.finish()

    def inline(self, module: GraphModule, operands: Sequence[Any]) -> list[Any]:
        """The results of the body of a branch or a loop, which is built here."""
        graph, outer = module.graph, (self.sizes, self._storages, self._uses)
        self.sizes, self._storages, self._uses = self.sizes.copy(), {}, Counter()
        self._values.update(zip(graph.find_nodes(op="placeholder"), operands, strict=True))
        self._translate([node for node in graph.nodes if node.op not in ("placeholder", "output")])
        self.sizes, self._storages, self._uses = outer
        return [self._values[node] for node in results(graph)]

    def _translate(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            map_arg((node.args, node.kwargs), lambda each: self._uses.update([each]))
        for node in nodes:
            self.b.location = self._locate(node) or self.b.location
            try:
                self._values[node] = self._placed(node, self._evaluated(node))
            except Raises as error:
                raise CompileError(f"{name_of(node)}: {error.text}", self.b.location) from None
            except CompileError as error:
                place = error.location or self.b.location
                raise CompileError(f"{name_of(node)}: {error.message}", place) from None

    def is_used(self, node: Node, number: int) -> bool:
        return any(is_item(user) and user.args[1] == number for user in node.users)

    def stream(self) -> tuple[Scalar, int]:
        """The seed of the call, and a number that no other random operator has."""
        if len(self.b.scopes) > 1:
            raise CompileError("random numbers inside a branch or a loop are not supported")
        if self._seed is None:
            self._seed = self.b.argument("seed", DType.INT64)[()]
            self.sources.append(("seed", 0))
        self._streams += 1
        return self._seed, self._streams

    def storage(self, node: Node) -> tuple[Tensor, Expr]:
        """The memory that a tensor has in eager mode as a vector, and where the tensor starts."""
        base = base_of(node)
        if example(base).dtype is not example(node).dtype:
            raise CompileError("the strides of a view with another dtype are not supported")
        if base not in self._storages:
            is_input = base in self._region.inputs
            self._storages[base] = self._given_storage(base) if is_input else self._laid_out(base)
        flat, start = self._storages[base]
        shift = formula(example(node).storage_offset()) - formula(example(base).storage_offset())
        return flat, start + self.sizes.all([shift])[0]

    def _declare(self) -> None:
        b, sizes = self.b, self.sizes
        inputs = list(zip(self._region.inputs, self._samples, strict=True))
        extents = [
            (formula(size), None, n)
            for node, sample in inputs
            if isinstance(example(node), torch.Tensor)
            for size, n in zip(example(node).shape, sample.shape, strict=True)
        ]
        numbers = [
            (formula(example(node)), position, sample)
            for position, (node, sample) in enumerate(inputs)
            if isinstance(example(node), torch.SymInt)
        ]
        varying = [each for each in (*extents, *numbers) if not isinstance(each[0], int)]
        # Plain symbols come first, so that the other sizes are expressions of them.
        for size, position, sample in sorted(varying, key=lambda each: not each[0].is_Symbol):
            if sizes.find(size) is not None:
                continue
            hint = str(size) if size.is_Symbol else "n"
            if position is None and not self._is_of_constant(size):
                sizes.bind(size, b.dimension(hint, sample))
            elif position is None:
                sizes.bind(size, expr(sample))
            else:
                sizes.bind(size, b.sampled(hint, sample, argument=True))
                self.sources.append(("number", position))
        for position, (node, sample) in enumerate(inputs):
            self._values[node] = self._input(position, node, sample)

    def _is_of_constant(self, size: Any) -> bool:
        tensors = (example(self._region.inputs[position]) for position in self._frozen)
        return any(size == formula(n) for tensor in tensors for n in tensor.shape)

    def _input(self, position: int, node: Node, sample: Any) -> Any:
        b, traced = self.b, example(node)
        if isinstance(traced, torch.SymInt):
            return self.sizes.find(traced)
        if isinstance(traced, SYMBOLIC):
            self.sources.append(("number", position))
            if isinstance(traced, torch.SymFloat):
                return b.argument(node.name, DType.FLOAT64)[()]
            return b.condition(b.argument(node.name, DType.BOOL)[()])
        if not isinstance(traced, torch.Tensor):
            return traced
        if position in self._frozen:
            return self._constant(sample, node.name)
        order, steps = layout(node, sample)
        shape = self.sizes.all(traced.shape)
        strides: Sequence[Expr] = dense_strides(shape, order)
        if steps is not None:
            pairs = zip(steps, sample.stride(), strict=True)
            strides = [b.dimension("stride", n) if s is None else expr(s) for s, n in pairs]
        self.sources.append(("tensor", position))
        return b.input(node.name, DTYPES[traced.dtype], shape, strides, order)

    def _constant(self, tensor: torch.Tensor, name: str) -> Tensor:
        return self.b.constant(as_array(tensor), name, DTYPES[tensor.dtype])

    def _evaluated(self, node: Node) -> Any:
        traced = example(node)
        if node.op == "get_attr":
            value = attribute(node)
            return self._constant(value, node.name) if torch.is_tensor(value) else value
        if is_item(node):
            return self._values[node.all_input_nodes[0]][node.args[1]]
        entry = lookup(node)
        assert entry is not None
        values = map_arg(tuple(arguments(node).values()), self._argument)
        if not entry.lifts or values[0].ndim:
            return entry.function(Call(self, node), *values)
        lifted = (
            rearrange(each, [None]) if isinstance(each, Tensor) and not each.ndim else each
            for each in values
        )
        result = entry.function(Call(self, node), *lifted)
        if isinstance(result, Tensor):
            return result if traced.ndim else rearrange(result, [])
        pairs = zip(result, traced, strict=True)
        return [each if each is None or fake.ndim else rearrange(each, []) for each, fake in pairs]

    def _argument(self, node: Node) -> Any:
        value = self._values[node]
        return value.constant if isinstance(value, Expr) and value.is_constant else value

    def _placed(self, node: Node, value: Any) -> Any:
        traced = example(node)
        if isinstance(traced, torch.SymInt):
            if (simpler := self.sizes.find(traced)) is None:
                self.sizes.bind(traced, expr(value))
            elif expr(value).symbols <= self.b.samples.keys():
                # For other values, PyTorch's formula may rest on an assertion that is yet to come.
                return simpler
        if not isinstance(traced, torch.Tensor) or not isinstance(value, Tensor):
            return value
        self._check(value, traced)
        if node in self._region.outputs and not value.container:
            # Stored here and once, the value is what later nodes read too.
            value = self.b.settle(value)
            return self.b.arranged(value, self._order(node, value), node.name)
        first = min(node.users, default=node)
        entry = lookup(first)
        is_stored = entry and entry.stores and first.args[0] is node and value.dtype.bits > 16
        return self.b.settle(value, 1 if is_stored else self._uses[node])

    def _check(self, value: Tensor, traced: torch.Tensor) -> None:
        """Refuse a result that is not what PyTorch expects, and learn sizes that depend on data."""
        agrees = value.dtype is DTYPES[traced.dtype] and value.ndim == traced.ndim
        for extent, size in zip(value.shape, traced.shape, strict=False):
            expected, samples = self.sizes.find(size), self.b.samples
            if expected is None:
                self.sizes.bind(size, extent)
            elif expected is not extent and (expected - extent).symbols <= samples.keys():
                agrees &= equal(expected, extent).evaluate(samples)
        if not agrees:
            ours = f"{value.dtype}[{', '.join(map(str, value.shape))}]"
            theirs = f"{DTYPES[traced.dtype]}{list(traced.shape)}"
            raise CompileError(f"docc's result is {ours}, but PyTorch expects {theirs}")

    def _order(self, node: Node, value: Tensor) -> Sequence[int]:
        return value.order if node in self._region.loose else order_of(example(node))[0]

    def _return(self) -> None:
        b, outputs = self.b, self._region.outputs
        values = [_as_tensor(self._values[node], example(node)) for node in outputs]
        orders = [
            self._order(node, value) if value.ndim else ()
            for node, value in zip(outputs, values, strict=True)
        ]
        b.outputs(values, orders)
        # The stride of an axis of length 1 is arbitrary, but PyTorch reads a memory format from it.
        ending = b.scopes[-1].nodes.pop()
        assert isinstance(ending, Return)
        arrays: list[Any] = list(ending.results)
        for position, node in enumerate(outputs):
            result = arrays[position]
            if ONE in result.shape and node not in self._region.loose:
                axes = zip(result.shape, result.strides, example(node).stride(), strict=True)
                strides = (self.sizes.find(s) or own if n is ONE else own for n, own, s in axes)
                arrays[position] = evolve(result, strides=tuple(strides))
        b.append(evolve(ending, results=tuple(arrays)))

    def _given_storage(self, node: Node) -> tuple[Tensor, Expr]:
        b, position = self.b, self._region.inputs.index(node)
        sample, dtype = self._samples[position], DTYPES[example(node).dtype]
        if position in self._frozen:
            return self._constant(whole_storage(sample), node.name), expr(sample.storage_offset())
        length = b.dimension("length", len(whole_storage(sample)))
        self.sources += [("storage", position), ("offset", position)]
        flat = b.input(f"{node.name}_storage", dtype, [length])
        return flat, b.sampled("offset", sample.storage_offset(), argument=True)

    def _laid_out(self, node: Node) -> tuple[Tensor, Expr]:
        b, traced, value = self.b, example(node), self._values[node]
        order, is_dense = order_of(traced)
        start, *strides = self.sizes.all([traced.storage_offset(), *traced.stride()])
        if is_dense and start is ZERO:
            return reshape(b, rearrange(value, order), [value.size]), ZERO
        if name_of(node).endswith(("_scatter", ".copy")):  # These keep what lies in the gaps.
            around = self.storage(node.all_input_nodes[0])[0]
        else:
            last = total((n - 1) * step for n, step in zip(value.shape, strides, strict=True))
            around = splat(const(0, value.dtype), (start + last + 1,))
        flat = b.copy(around, "storage")
        b.fill(
            view(flat, value.shape, lambda i: [start + total(map(Expr.__mul__, i, strides))]), value
        )
        return flat, start


def _as_tensor(value: Any, traced: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(traced, torch.SymBool | bool):
        return splat(number(value, DType.BOOL))
    is_float = isinstance(traced, torch.SymFloat | float)
    return splat(number(value, DType.FLOAT64 if is_float else DType.INT64))
