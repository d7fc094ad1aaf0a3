"""The nodes of a structured SDFG.

A body is a tuple of nodes that run in order. What a node declares (`Allocate`, `View`, `Define`)
is in scope from there to the end of its body, so a container declared inside a loop is private to
one iteration. Every name is declared once in an SDFG.
"""

from __future__ import annotations

from typing import TypeAlias

from attrs import field, frozen

from docc.errors import Location
from docc.ir.scalars import Memlet, Scalar
from docc.symbolic import ZERO, Cond, Expr

Attributes: TypeAlias = tuple[tuple[str, int | str], ...]

#: What a guard may raise. AxisError and LinAlgError are NumPy's; the others are built in.
GUARD_ERRORS = frozenset(
    [
        "ArithmeticError",
        "AssertionError",
        "AxisError",
        "Exception",
        "FloatingPointError",
        "IndexError",
        "KeyError",
        "LinAlgError",
        "LookupError",
        "NotImplementedError",
        "OverflowError",
        "RuntimeError",
        "TypeError",
        "UnboundLocalError",
        "ValueError",
        "ZeroDivisionError",
    ]
)


@frozen(cache_hash=True)
class Node:
    location: Location | None = field(default=None, eq=False, repr=False, kw_only=True)


Body: TypeAlias = tuple[Node, ...]


@frozen(cache_hash=True)
class Block(Node):
    """Dataflow, stored compactly: memlets into one tasklet, and one memlet out of it."""

    target: Memlet
    value: Scalar


@frozen(cache_hash=True)
class Library(Node):
    """A whole-array operation, whose `kind` a plugin defines.

    `indices` are symbols with their extents, in scope in the memlets alone. The node reads all the
    elements that `inputs` name as the indices range from 0, and writes (and may read back) all
    that `outputs` name. No output shares memory with an input.
    """

    kind: str
    indices: tuple[tuple[str, Expr], ...]
    inputs: tuple[Memlet, ...]
    outputs: tuple[Memlet, ...]
    attributes: Attributes = ()


@frozen(cache_hash=True)
class Call(Node):
    """Run one of the SDFG's `functions`, which takes first the arrays and then the integers.

    It may read all of `arrays`, and write those that are also in `written`.
    """

    function: str
    arrays: tuple[str, ...]
    integers: tuple[Expr, ...] = ()
    written: tuple[str, ...] = ()


@frozen(cache_hash=True)
class Define(Node):
    """Declare a symbol that holds the value of an int64 expression, or of a bool as 0 or 1."""

    symbol: str
    value: Scalar


@frozen(cache_hash=True)
class Guard(Node):
    """Raise `error` unless `condition` holds. Each ``{}`` in the message shows one of `values`.

    Inside a map, a failure ends that iteration, and the error is raised after the map. Which
    writes were made before an error is unspecified.
    """

    condition: Cond
    error: str
    message: str
    values: tuple[Expr, ...] = ()


@frozen(cache_hash=True)
class Allocate(Node):
    """Declare a scalar, a handle, or an array with a new buffer. Its contents are unspecified."""

    container: str


@frozen(cache_hash=True)
class View(Node):
    """Declare an array over the memory of `base`, from `offset` elements on.

    The base is an array or a handle. The view keeps the memory that the handle has now.
    """

    container: str
    base: str
    offset: Expr = ZERO


@frozen(cache_hash=True)
class Bind(Node):
    """Point a handle `offset` elements into an array, whose buffer lives on while it is held."""

    handle: str
    source: str
    offset: Expr = ZERO


@frozen(cache_hash=True)
class For(Node):
    """Run the body for `variable` = start, ..., stop - 1. A stride is a factor in subscripts."""

    variable: str
    start: Expr
    stop: Expr
    body: Body


@frozen(cache_hash=True)
class Reduction:
    """A map only accumulates into `container`, with one of `operators.REDUCTIONS`."""

    container: str
    operator: str


@frozen(cache_hash=True)
class Schedule:
    """How a map runs at one level of the machine. A plugin defines the `kind`."""

    kind: str
    attributes: Attributes = ()


@frozen(cache_hash=True)
class Map(For):
    """A loop whose iterations are independent, apart from its reductions.

    `schedules` go from the outermost level (device, thread, vector); with none it runs in order.
    """

    reductions: tuple[Reduction, ...] = ()
    schedules: tuple[Schedule, ...] = ()


@frozen(cache_hash=True)
class While(Node):
    """Repeat the body until a `Break` or `Return` leaves it."""

    body: Body


@frozen(cache_hash=True)
class If(Node):
    condition: Cond
    then: Body
    otherwise: Body = ()


@frozen(cache_hash=True)
class Break(Node):
    """Leave the innermost loop."""


@frozen(cache_hash=True)
class Continue(Node):
    """Go on with the next iteration of the innermost loop."""


@frozen(cache_hash=True)
class ScalarResult:
    """A returned number; `builtin` asks for Python's bool, int, float or complex."""

    value: Scalar
    builtin: bool = False


@frozen(cache_hash=True)
class ArrayResult:
    """A returned view of an array, in elements. It shares ownership of the buffer."""

    container: str
    offset: Expr
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]


@frozen(cache_hash=True)
class Return(Node):
    """End the program. Each return may give results of its own number and type.

    `layout` is a Python literal that arranges them for the caller, in which an integer stands for
    the result of that number: ``"0"``, ``"(0, [1, 2])"``, ``"{'mean': 0}"``, ``"None"``.
    """

    results: tuple[ScalarResult | ArrayResult, ...] = ()
    layout: str = "None"
