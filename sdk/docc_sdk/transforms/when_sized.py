from __future__ import annotations

from attrs import evolve, frozen

from docc.ir import If
from docc.ir.traversal import bodies
from docc.nest import Nest, Site
from docc.symbolic import Cond, all_of, symbol
from docc_sdk.transforms.editing import Editor, LoopStep, Refused

#: The position of one of the program's symbols, and its least and greatest value.
Sizes = tuple[tuple[int, int, int], ...]


@frozen
class WhenSized(LoopStep):
    """Copy the program from an outermost loop on, so that some sizes can have their own steps.

        S   ->   if 700 <= n <= 1400: S else: S

    What is copied is the outermost body that has no loop before this one.
    """

    name = "when_sized"
    sizes: Sizes = ()

    def require_unmapped(self, nest: Nest, site: Site) -> None:
        """The proof of a map holds for its copy too. A model's products are mapped already."""

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        symbols = nest.sdfg.symbols
        if not self.sizes or not all(0 <= each[0] < len(symbols) for each in self.sizes):
            raise Refused(f"the sizes must name some of the program's {len(symbols)} symbols")
        if not all(-(2**63) < low <= high < 2**63 for _, low, high in self.sizes):
            raise Refused("each range must go from one 64-bit integer up to another")
        earlier = [(*s.path, (s.position, -1)) for s in nest.children()[: self.loop[0]]]
        path, body = site.path, nest.sdfg.body
        depth = next(
            (n for n in range(len(path) + 1) if all(each[:n] != path[:n] for each in earlier)), None
        )
        if len(self.loop) > 1 or depth is None:
            raise Refused("the loop must be the first in the program, or in a branch of it")
        for position, branch in path[:depth]:
            body = bodies(body[position])[branch]
        editor = Editor.of(nest)
        condition = size_condition(self.sizes, symbols)
        branch_node = If(condition, editor.cloned(body), body, location=site.loop.location)
        whole = evolve(site, path=path[:depth])
        return nest.replace_siblings(whole, [branch_node], editor.containers.values())


def size_condition(sizes: Sizes, symbols: tuple[str, ...]) -> Cond:
    named = ((symbol(symbols[position]), low, high) for position, low, high in sizes)
    return all_of((size >= low) & (size <= high) for size, low, high in named)
