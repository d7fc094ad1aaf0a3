from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import accesses, combined, effects
from docc.ir import Container, For, Library, Memlet, dense_strides
from docc.ir.traversal import walk
from docc.nest import Nest, Site
from docc.symbolic import ONE
from docc_sdk.transforms.editing import (
    LoopStep,
    Refused,
    replace_memlets,
    sole_temporaries,
    with_own,
)


@frozen
class ContractArrays(LoopStep):
    """Shrink each temporary of which an iteration uses only its own slice to that slice.

    t[n, m]; for i: S(t[i, :])   ->   for i: t[m]; S(t[:])
    """

    name = "contract_arrays"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = site.loop
        written = (n for n in sole_temporaries(nest, site) if n.container in effects(loop).writes)
        found = {node: _own_axes(loop, nest.containers[node.container]) for node in written}
        dropped = {node.container: axes for node, axes in found.items() if axes}
        if not dropped:
            raise Refused("no temporary is used by this loop alone, a slice in each iteration")

        def shrunk(memlet: Memlet) -> Memlet:
            if memlet.container not in dropped:
                return memlet
            axes = dropped[memlet.container]
            kept = tuple(s for axis, s in enumerate(memlet.subscripts) if axis not in axes)
            return evolve(memlet, subscripts=kept)

        moved = [node for node, axes in found.items() if axes]
        siblings = with_own(site, moved, replace_memlets(loop.body, shrunk))
        smaller = (_without(nest.containers[name], axes) for name, axes in dropped.items())
        return nest.replace_siblings(site, siblings, smaller)


def _own_axes(loop: For, array: Container) -> list[int]:
    """The axes with one subscript throughout, if one of them differs between all iterations."""
    found = [each.subscripts for each in accesses(loop.body) if each.container == array.name]
    inner = combined(loop.body).declares
    axes, is_private = [], False
    for axis, extent in enumerate(array.shape):
        (first, *rest) = {each[axis] for each in found if each}
        is_fixed = not rest and inner.isdisjoint(first.symbols)
        if extent is ONE or is_fixed:
            scale = first.coefficient(loop.variable)
            is_private |= (
                is_fixed and scale is not None and scale.is_constant and scale.constant != 0
            )
            axes.append(axis)
    in_library = any(
        isinstance(node, Library) and array.name in effects(node).containers
        for node in walk(loop.body)
    )
    return axes if is_private and not (in_library and len(axes) == len(array.shape)) else []


def _without(array: Container, axes: list[int]) -> Container:
    kept = [axis for axis in range(len(array.shape)) if axis not in axes]
    if not kept:
        return Container(array.name, array.dtype)
    shape = tuple(array.shape[axis] for axis in kept)
    fortran = array.strides[0] is ONE and array.strides[-1] is not ONE
    order = range(len(kept))[:: -1 if fortran else 1]
    return evolve(array, shape=shape, strides=dense_strides(shape, order))
