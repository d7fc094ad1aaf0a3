"""The SDFG itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from docc.errors import Location
from docc.ir.constants import Constant
from docc.ir.containers import Container, dense_strides
from docc.ir.nodes import Body
from docc.ir.text import INDENT, format_container, lines
from docc.symbolic import Cond

__all__ = ["SDFG", "Container", "dense_strides", "may_overlap"]

#: How many nodes a notebook or IPython shows.
_DISPLAYED = 200


def may_overlap(containers: Mapping[str, Container], first: str, second: str) -> bool:
    """Whether two containers are the same or may share memory."""
    return (
        first == second
        or second in containers[first].overlaps
        or first in containers[second].overlaps
    )


@frozen
class SDFG:
    """A program. It is immutable: a pass returns a new one that shares what it left alone.

    `arguments` name containers and symbols, in the order of a call. `symbols` are all the integers
    known on entry; one that is not an argument is the extent or stride of an argument. The
    `assumptions` about them are checked on entry.

    The last arguments may be `constants`: read-only arrays whose data the program brings along, so
    that a call leaves them out. `functions` are what its `Call` nodes run.
    """

    name: str
    arguments: tuple[str, ...]
    symbols: tuple[str, ...]
    containers: Mapping[str, Container] = field(hash=False)
    body: Body
    assumptions: tuple[Cond, ...] = ()
    location: Location | None = field(default=None, eq=False, repr=False, kw_only=True)
    constants: Mapping[str, Constant] = field(factory=dict, hash=False, repr=False, kw_only=True)
    functions: tuple[SDFG, ...] = field(default=(), kw_only=True)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The arguments that a call gives."""
        return self.arguments[: len(self.arguments) - len(self.constants)]

    def __str__(self) -> str:
        arguments = (
            f"{name}: symbol" if name in self.symbols else format_container(name, self.containers)
            for name in self.parameters
        )
        head = f"def {self.name}({', '.join(arguments)}):"
        assumed = (f"{INDENT}assume {condition}" for condition in self.assumptions)
        constants = (
            f"{INDENT}constant {format_container(name, self.containers)}"
            for name in self.arguments[len(self.parameters) :]
        )
        text = "\n".join([head, *assumed, *constants, *lines(self.body, self.containers, INDENT)])
        return "\n\n".join([*map(str, self.functions), text])

    # IPython's two forms. Compiling draws nothing, so it does not wait for these imports.

    def _repr_svg_(self) -> str:
        from docc.drawing import to_svg

        return to_svg(self, limit=_DISPLAYED)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        from docc.drawing.parts import to_text

        printer.text(to_text(self, _DISPLAYED))
