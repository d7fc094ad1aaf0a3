from __future__ import annotations

from attrs import evolve, frozen

from docc.nest import Nest, Site
from docc.symbolic import symbol
from docc_sdk.transforms.editing import Editor, InnerStep, Refused


@frozen
class Skew(InnerStep):
    """Shift a loop by `factor` times the variable of the loop `levels` further out.

    for i: for j in range(n): S(i, j)   ->   for i: for j in range(i, i + n): S(i, j - i)
    """

    name = "skew"
    factor: int = 1
    levels: int = 1

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        if not 0 < self.levels < len(self.loop):
            raise Refused(f"there is no loop {self.levels} levels further out")
        if abs(self.factor) > 2**10:
            raise Refused("the factor must be at most 1024")
        loop, editor = site.loop, Editor.of(nest)
        shift = symbol(nest.site(self.loop[: -self.levels]).loop.variable) * self.factor
        body = editor.substituted(loop.body, {loop.variable: symbol(loop.variable) - shift})
        skewed = evolve(loop, start=loop.start + shift, stop=loop.stop + shift, body=body)
        return editor.put(nest, site, [skewed])
