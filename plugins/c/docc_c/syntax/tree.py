"""Types, variables and the nodes of functions. All compare by identity."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from attrs import define, field

from docc.ir import DType
from docc.symbolic import Expr, expr


class Member(NamedTuple):
    name: str
    offset: int
    type: Type


@define(eq=False)
class Type:
    """`other` stands for all that has no counterpart in an SDFG."""

    kind: Literal["number", "pointer", "array", "struct", "void", "other"]
    spelling: str = ""
    dtype: DType = DType.UINT64
    #: The size of anything but an array.
    bytes: int = 0
    #: What a pointer points to, or an array holds.
    inner: Type | None = None
    #: The length of an array, where it is known.
    count: Expr | None = None
    has_variable_length: bool = False
    #: Gives the members of a struct, which may refer back to it. Bit-fields are of kind `other`.
    members: Callable[[], dict[str, Member]] = dict
    is_const: bool = False
    is_volatile: bool = False
    is_restrict: bool = False

    @property
    def target(self) -> Type:
        assert self.inner
        return self.inner

    @property
    def size(self) -> Expr | None:
        if self.kind != "array":
            return expr(self.bytes) if self.bytes > 0 else None
        each = self.target.size
        return None if each is None or self.count is None else each * self.count

    @property
    def is_integer(self) -> bool:
        return self.kind == "number" and self.dtype.is_integer

    @property
    def is_variably_modified(self) -> bool:
        return self.has_variable_length or bool(self.inner and self.inner.is_variably_modified)

    def matches(self, other: Type) -> bool:
        """Whether two types are the same but for qualifiers and lengths that are not constant."""
        if self.kind != other.kind:
            return False
        if self.inner and other.inner:
            counts = [t.count for t in (self, other) if t.count and t.count.is_constant]
            return len(set(counts)) < 2 and self.inner.matches(other.inner)
        return self.dtype is other.dtype and self.members is other.members


VOID = Type("void", "void")


@define(eq=False)
class Variable:
    name: str
    type: Type
    #: `static` covers all that outlives a call.
    storage: Literal["automatic", "parameter", "static"] = "automatic"
    #: Where it is first declared, and whether that is outside all functions.
    position: int = 0
    is_global: bool = False
    has_attributes: bool = False
    #: Gives the initializer of a constant table.
    contents: Callable[[], Node] | None = None

    @property
    def is_scalar(self) -> bool:
        return self.type.kind in ("number", "pointer")


@define(eq=False)
class Node:
    """An expression or a statement.

    kind         children                  also
    number                                 value
    variable                               variable
    cast         operand
    unary        operand                   text: + - ~ ! * &
    increment    operand                   text: ++ or --, value: 1 if it comes after
    binary       left, right               text
    assign       left, right               text: the operator before the =, if any
    conditional  test, then, otherwise
    call         arguments                 text: the name, function: the definition
    index        array, index
    member       operand                   text: the name, value: 1 for ->
    list         items                     an initializer in braces
    block        statements
    declare      initializer or empty      variable; then the lengths of a variable-length array
    if           test, then, otherwise
    for          start, test, step, body   also for while
    do           empty, test, empty, body
    return       value or empty
    empty, break, continue, goto, label, switch, case
    other        all its parts             text: what it is, for people
    """

    kind: str
    children: tuple[Node, ...] = ()
    type: Type = VOID
    text: str = ""
    value: int | float = 0
    variable: Variable | None = None
    function: Function | None = None
    start: int = 0
    end: int = 0

    @property
    def is_loop(self) -> bool:
        """``do ... while (0)`` is none."""
        if self.kind == "do":
            return self.children[1].kind != "number" or bool(self.children[1].value)
        return self.kind == "for"

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


EMPTY = Node("empty")


@define(eq=False)
class Function:
    """A definition. Its tree is read on first use."""

    name: str
    start: int
    end: int
    #: Whether calls surely reach this definition, and pass it no more than its parameters.
    is_final: bool
    is_static: bool
    result: Type
    #: Why its tree cannot be trusted.
    problem: str
    _read: Callable[[], tuple[tuple[Variable, ...], Node]]
    _parts: tuple[tuple[Variable, ...], Node] | None = field(default=None, init=False)

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return self._tree()[0]

    @property
    def body(self) -> Node:
        return self._tree()[1]

    def _tree(self) -> tuple[tuple[Variable, ...], Node]:
        self._parts = self._parts or self._read()
        return self._parts
