"""Running a region: finding, building and calling its kernels."""

from __future__ import annotations

import hashlib
import logging
import warnings
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.fx import Node
from torch.fx.node import map_arg

import docc
from docc.runtime import MISMATCH, Kernel, reopen
from docc.settings import VERIFY, is_on
from docc_sdk.native.cache import digest
from docc_sdk.native.environment import environment
from docc_sdk.native.locking import compiling
from docc_sdk.native.records import read_record, write_record
from docc_torch.arrays import Views, as_array, as_tensor, whole_storage
from docc_torch.nodes import SYMBOLIC, attribute, example, formula, location, name_of, subgraphs
from docc_torch.options import Options
from docc_torch.partition import Region
from docc_torch.translation import Source, Translation, layout

__all__ = ["CompiledRegion"]

_LOG = logging.getLogger("docc_torch")
_RECORDS_KEPT = 32
#: After so many different sets of weights, freezing them costs more than it saves.
_MOST_FREEZES = 8


class _Variant(NamedTuple):
    kernel: Kernel
    sources: Sequence[Source]


class CompiledRegion:
    """Builds a kernel at the first call, and another when a call breaks its assumptions.

    The inputs among `weights` become constants.
    """

    def __init__(self, name: str, region: Region, options: Options, weights: Collection[Node]):
        self._name, self._region, self._options = name, region, options
        self._frozen = tuple(k for k, node in enumerate(region.inputs) if node in weights)
        self._dtypes = [getattr(example(node), "dtype", None) for node in region.outputs]
        #: For each state of the frozen weights.
        self._variants: dict[object, list[_Variant]] = {}
        self._freezes = 0
        self._views = Views()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        frozen = self._frozen
        state = tuple(_state(inputs[position]) for position in frozen)
        for kernel, sources in self._variants.get(state, ()):
            results = kernel.attempt(*self._arguments(sources, inputs))
            if results is not MISMATCH:
                break
        else:
            with compiling.lock:
                if frozen and state not in self._variants:
                    frozen, state = self._freeze(frozen, state, inputs)
                results = self._first_call(self._variants.setdefault(state, []), frozen, inputs)
                if is_on(VERIFY):
                    self._verify(self._variants[state], inputs, results)
        return self._tensors(results)

    def _verify(self, variants: list[_Variant], inputs: Sequence[Any], results: Any) -> None:
        from docc_torch.verifying import verify

        variant = variants.pop()  # One that differs is not kept.
        if all(kind != "seed" for kind, _ in variant.sources):
            verify(self._name, self._region, inputs, self._tensors(results))
        variants.append(variant)

    def _tensors(self, results: Any) -> list[Any]:
        return [
            array.item() if dtype is None else as_tensor(array, dtype)
            for array, dtype in zip(results, self._dtypes, strict=True)
        ]

    def _arguments(self, sources: Sequence[Source], inputs: Sequence[Any]) -> list[Any]:
        view = self._views.get
        return [
            view(k, inputs[k]) if kind == "tensor" else _other_argument(kind, k, inputs)
            for kind, k in sources
        ]

    def _freeze(
        self, frozen: tuple[int, ...], state: tuple[Any, ...], inputs: Sequence[Any]
    ) -> tuple[tuple[int, ...], tuple[Any, ...]]:
        self._freezes += 1
        if self._freezes > _MOST_FREEZES:
            message = "the weights keep changing, so docc stops freezing them"
            warnings.warn(message, stacklevel=3)
            self._frozen, self._variants = (), {}
            return (), ()
        # Once a weight is freed, another may get its address.
        for position in frozen:
            storage = inputs[position].untyped_storage()
            weakref.finalize(storage, _forget, weakref.ref(self), state).atexit = False
        return frozen, state

    def _first_call(
        self, variants: list[_Variant], frozen: Sequence[int], inputs: Sequence[Any]
    ) -> Any:
        key = digest(environment(), torch.__version__, *self._description(frozen, inputs))
        records = read_record(key) or []
        for ticket, sources in records:
            if kernel := reopen(ticket):
                results = kernel.attempt(*self._arguments(sources, inputs))
                if results is not MISMATCH:
                    variants.append(_Variant(kernel, sources))
                    return results
        translation = Translation(self._name, self._region, inputs, frozen)
        sdfg, sources = translation.sdfg(), translation.sources
        _LOG.debug("%s", sdfg)
        kernel = docc.compile(sdfg, self._options.target, strict=self._options.strict)
        kernel.report = None  # It would keep all constants in memory a second time.
        variants.append(_Variant(kernel, sources))
        if kernel.ticket and not kernel.is_degraded:
            write_record(key, [*records, (dict(kernel.ticket), sources)][-_RECORDS_KEPT:])
        return kernel(*self._arguments(sources, inputs))

    def _description(self, frozen: Sequence[int], inputs: Sequence[Any]) -> Iterator[str]:
        """All that the translation reads, apart from the sizes that a kernel checks itself."""
        region, options = self._region, self._options
        numbers = {node: (k,) for k, node in enumerate([*region.inputs, *region.nodes])}
        is_strided = any("as_strided" in name_of(node) for node in region.nodes)
        yield repr((self._name, options.target, options.strict, len(inputs)))
        yield repr([(numbers[node], node in region.loose) for node in region.outputs])
        for position, (node, value) in enumerate(zip(region.inputs, inputs, strict=True)):
            yield _metadata(example(node))
            if position in frozen:
                yield _metadata(value) + _contents(whole_storage(value) if is_strided else value)
            elif isinstance(value, torch.Tensor):
                yield repr(layout(node, value))
        yield from _statements(region.nodes, numbers)


def _statements(nodes: Iterable[Node], numbers: Mapping[Node, Any]) -> Iterator[str]:
    for node in nodes:
        given = map_arg((node.args, node.kwargs), numbers.__getitem__)
        yield repr((name_of(node), given, location(node), _metadata(example(node))))
        if node.op == "get_attr" and torch.is_tensor(value := attribute(node)):
            yield _contents(value)
        for graph in subgraphs(node):
            yield from _statements(graph.nodes, {each: (k,) for k, each in enumerate(graph.nodes)})


def _other_argument(kind: str, position: int, inputs: Sequence[Any]) -> Any:
    if kind == "seed":
        return int(torch.empty((), dtype=torch.int64, device="cpu").random_())
    value = inputs[position]
    if kind == "storage":
        return as_array(whole_storage(value))
    return value.storage_offset() if kind == "offset" else value


def _state(weight: torch.Tensor) -> object:
    version = None if weight.is_inference() else weight._version
    return weight.data_ptr(), version, weight.shape, weight.stride()


def _forget(owner: weakref.ref[CompiledRegion], state: object) -> None:
    if region := owner():
        region._variants.pop(state, None)


def _metadata(value: Any) -> str:
    if isinstance(value, list | tuple):
        return repr([_metadata(each) for each in value])
    if not isinstance(value, torch.Tensor):
        return (
            f"{type(value).__name__} {formula(value)}"
            if isinstance(value, SYMBOLIC)
            else repr(value)
        )
    sizes = (*value.shape, *value.stride(), value.storage_offset())
    return f"{value.dtype} {[formula(each) for each in sizes]}"


def _contents(tensor: torch.Tensor) -> str:
    data = np.ascontiguousarray(as_array(tensor)).reshape(-1).view(np.uint8)
    return f"{_metadata(tensor)} {hashlib.sha256(data.data).hexdigest()}"
