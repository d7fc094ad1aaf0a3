"""What the compiler tells the run time about a kernel.

A launch brings a list of integers, its words. Each size, stride and address here is the position
of one, and a float that the host has computed is a position in a second list.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from docc_tenstorrent.traffic import Demands, Settings, Sides

#: The extents of some axes, each with a stride in elements.
Steps = tuple[tuple[int, int], ...]


class TensorSpec(NamedTuple):
    #: ``array``, ``number`` or ``mask``.
    kind: str
    dtype: str
    sides: Sides
    #: The position of the address, or that of the number.
    place: int = 0
    offset: int = 0
    #: The axes that go from matrix to matrix, down a matrix and across it.
    axes: tuple[Steps, ...] = ()


class OperationSpec(NamedTuple):
    function: str
    batch: tuple[int, ...]
    #: The extents whose products are the rows, the columns and the depth.
    sides: tuple[tuple[int, ...], ...]
    #: The result is the last.
    tensors: tuple[TensorSpec, ...]
    demands: Demands
    settings: Settings


class KernelSpec(NamedTuple):
    words: int
    numbers: int
    #: For each array of the kernel's own: the word that gets its address, and its size in bytes.
    scratch: tuple[tuple[int, int], ...]
    operations: tuple[OperationSpec, ...]


def flattened(value: Any) -> Any:
    """With plain tuples, which a manifest can hold."""
    return tuple(map(flattened, value)) if isinstance(value, tuple) else value


def restored(kernel: tuple[Any, ...]) -> KernelSpec:
    def operation(spec: OperationSpec) -> OperationSpec:
        tensors = tuple(TensorSpec(*each) for each in spec.tensors)
        demands, settings = Demands(*spec.demands), Settings(*spec.settings)
        return spec._replace(tensors=tensors, demands=demands, settings=settings)

    plain = KernelSpec(*kernel)
    return plain._replace(operations=tuple(operation(OperationSpec(*o)) for o in plain.operations))
