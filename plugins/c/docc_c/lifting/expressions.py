"""Expressions."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from attrs import evolve

from docc.builder import SDFGBuilder
from docc.ir import DType, Scalar, symbolic
from docc.symbolic import FALSE, TRUE, ZERO, Cond, equal, expr
from docc_c.lifting import arithmetic
from docc_c.lifting.arithmetic import COMPARISONS, common_type, literal, negated, promoted
from docc_c.lifting.memory import NULL, first_element, leaves, member_of
from docc_c.lifting.values import Either, Number, Place, Pointer, Struct, Unliftable, Value
from docc_c.lifting.variables import Variables
from docc_c.settings import Settings
from docc_c.syntax.text import Text
from docc_c.syntax.tree import Node, Type, Variable
from docc_c.syntax.usage import Usages

_LVALUES = ("variable", "index", "member")


class Expressions(Variables, ABC):
    def __init__(
        self,
        builder: SDFGBuilder,
        settings: Settings,
        unsafe: set[object],
        text: Text,
        usages: Usages,
    ) -> None:
        super().__init__(builder, settings, unsafe)
        self.text, self.usages = text, usages
        #: The scalar variables that are treated as memory, because their addresses are used.
        self.in_memory: frozenset[Variable] = frozenset()
        #: The variables in memory that the region has to itself.
        self.locals: dict[Variable, Place] = {}

    @abstractmethod
    def call(self, node: Node) -> Value | None: ...

    @contextmanager
    def located(self, node: Node) -> Iterator[None]:
        """New nodes and refusals get the place of this one."""
        before, self.builder.location = self.builder.location, self.text.location(node.start)
        try:
            yield
        except Unliftable as error:
            error.location = error.location or self.builder.location
            raise
        finally:
            self.builder.location = before

    def is_register(self, variable: Variable) -> bool:
        return variable.is_scalar and variable not in self.in_memory

    def effect(self, node: Node) -> None:
        """Evaluate an expression whose value is not used."""
        if node.kind in ("assign", "increment"):
            self._update(node, is_used=False)
        elif node.kind == "cast" or (node.kind, node.text) == ("binary", ","):
            for part in node.children:
                self.effect(part)
        elif node.kind == "call":
            self.call(node)
        elif node.kind == "conditional":
            test, then, otherwise = node.children
            self.choose(self.test(test), lambda: self.effect(then), lambda: self.effect(otherwise))
        elif node.kind != "empty":
            self.value(node)

    def value(self, node: Node) -> Value:
        kind, parts = node.kind, node.children
        if kind == "number":
            return literal(node.value, node.type.dtype)
        if kind in _LVALUES or (kind, node.text) == ("unary", "*"):
            return self.fetch(self.lvalue(node))
        if kind == "cast":
            return self.converted(self.value(parts[0]), node.type)
        if kind == "unary":
            return self._unary(node)
        if kind == "binary":
            return self._binary(node)
        if kind in ("assign", "increment"):
            return self._update(node, is_used=True)
        if kind == "list" and node.type.kind == "struct":
            self.initialize(place := self.declare("literal", node.type), node)
            return Struct(place)
        if kind == "conditional":
            test = self.test(parts[0])
            then, otherwise = (
                lambda p=p: self.converted(self.value(p), node.type) for p in parts[1:]
            )
            result = self.choose(test, then, otherwise)
        elif kind == "call":
            result = self.call(node)
        else:
            raise Unliftable(f"{node.text or 'this expression'} cannot be lifted")
        if result is None:
            raise Unliftable("an expression has no value")
        return result

    def number(self, node: Node) -> Number:
        value = self.value(node)
        if not isinstance(value, Number):
            raise Unliftable("a pointer is used as a number")
        return self.convert(value, node.type.dtype) if node.type.kind == "number" else value

    def pointer(self, node: Node) -> Pointer:
        value = self.value(node)
        if not isinstance(value, Place | Either):
            raise Unliftable("a number is used as a pointer")
        return value

    def test(self, node: Node) -> Scalar:
        return symbolic(TRUE) if node.kind == "empty" else self._truth(self.value(node))

    def converted(self, value: Value, kind: Type) -> Value:
        if kind.kind == "number" and isinstance(value, Number):
            return self.convert(value, kind.dtype)
        if kind.kind == "number" and kind.dtype is DType.BOOL:
            return Number(self._truth(value))
        if kind.kind == "struct" and isinstance(value, Struct):
            return value
        if kind.kind in ("pointer", "array"):  # libclang shows a parameter as it was written.
            if isinstance(value, Place | Either):
                return _mapped(value, lambda place: self._pointing(place, kind.target))
            if isinstance(value, Number) and value == literal(0, value.dtype):
                return NULL
        raise Unliftable(f"a conversion to {kind.spelling} cannot be lifted")

    # Objects.

    def lvalue(self, node: Node) -> Variable | Pointer:
        if variable := node.variable:
            if self.is_register(variable):
                return variable
            return self.locals.get(variable) or self.object_of(variable)
        if node.kind == "index":
            return self._sum("+", *map(self.value, node.children))
        if node.kind == "member":
            struct = (
                self.pointer(node.children[0]) if node.value else self._struct(node.children[0])
            )
            return _mapped(struct, lambda place: member_of(place, node.text))
        if (node.kind, node.text) == ("unary", "*"):
            return self.pointer(node.children[0])
        raise Unliftable(f"{node.text or 'this expression'} cannot be lifted")

    def fetch(self, source: Variable | Pointer) -> Value:
        if isinstance(source, Variable):
            return self.read(source)
        if isinstance(source, Either):
            value = self._through(source, self.fetch)
            assert value is not None
            return value
        if source.type.kind == "array":
            return first_element(source)
        return Struct(source) if source.type.kind == "struct" else self.load(source)

    def store(self, target: Variable | Pointer, value: Value) -> None:
        if isinstance(target, Variable):
            self.assign(target, self.converted(value, target.type))
        elif isinstance(target, Either):
            value = self.held(value)
            self._through(target, lambda place: self.store(place, value))
        elif isinstance(value, Struct):
            pairs = (leaves(place, every=True) for place in (target, value.place))
            for to, source in zip(*pairs, strict=True):
                self.store(to, self.load(source))
        elif isinstance(value, Number):
            memlet = self.element(target, True)
            self.builder.assign(memlet, self.convert(value, memlet.dtype).scalar)
        else:
            raise Unliftable(f"a pointer is stored in `{target.base.name}`")

    def initialize(self, place: Place, given: Node) -> None:
        if given.kind != "list":
            self.store(place, self.value(given))
            return
        if place.type.kind == "struct":
            parts = [member_of(place, name) for name in place.type.members()]
        elif place.type.kind == "array":
            count = len(leaves(place, every=True)) // len(leaves(first_element(place), every=True))
            parts = [first_element(place).at(expr(index)) for index in range(count)]
        else:
            parts = [place]
        items = () if _is_zero(given) else given.children
        for number, part in enumerate(parts):
            if number >= len(items):
                for leaf in leaves(part, every=True):
                    self.store(leaf, literal(0, leaf.type.dtype))
            elif items[number].kind == "list" or part.type.matches(items[number].type):
                self.initialize(part, items[number])
            else:
                raise Unliftable("an initializer has designators, or leaves out inner braces")

    def _struct(self, node: Node) -> Pointer:
        if node.kind in _LVALUES or (node.kind, node.text) == ("unary", "*"):
            place = self.lvalue(node)
            assert not isinstance(place, Variable)
            return place
        value = self.value(node)
        if not isinstance(value, Struct):
            raise Unliftable("a union cannot be lifted")
        return value.place

    def _through(self, pointer: Either, use: Callable[[Pointer], Value | None]) -> Value | None:
        test = symbolic(pointer.condition)
        return self.choose(test, lambda: use(pointer.then), lambda: use(pointer.otherwise))

    def _pointing(self, place: Place, kind: Type) -> Place:
        if place.base is NULL.base:
            return place
        if kind.is_volatile or (kind.inner and kind.kind == "array" and kind.inner.is_volatile):
            raise Unliftable(f"`{place.base.name}` is reached through a volatile pointer")
        if not place.type.matches(kind):
            return self.retyped(place, kind)
        own = place.type
        while own.inner and kind.inner:
            if (
                own.count
                and kind.count
                and not self.require([equal(own.count, kind.count)], always=True)
            ):
                raise Unliftable("a pointer is cast to rows of another length")
            own, kind = own.inner, kind.inner
        return place

    # Operators.

    def _truth(self, value: Value) -> Scalar:
        if isinstance(value, Struct):
            raise Unliftable("a struct is used as a condition")
        return self.truth(value) if isinstance(value, Number) else symbolic(self._is_set(value))

    def _is_set(self, pointer: Pointer) -> Cond:
        if isinstance(pointer, Place):
            return self.is_set(pointer)
        first, second = self._is_set(pointer.then), self._is_set(pointer.otherwise)
        return (pointer.condition & first) | (~pointer.condition & second)

    def _unary(self, node: Node) -> Value:
        sign, operand = node.text, node.children[0]
        if sign == "&":
            place = self.lvalue(operand)
            assert not isinstance(place, Variable)
            return place
        if sign == "!":
            return Number(negated(self.test(operand)))
        return self.number(operand) if sign == "+" else self.unary(sign, self.number(operand))

    def _binary(self, node: Node) -> Value:
        sign, (first, second) = node.text, node.children
        if sign == ",":
            self.effect(first)
            return self.value(second)
        if sign in ("&&", "||"):
            arms = [
                lambda: Number(self.test(second)),
                lambda: Number(symbolic(FALSE if sign == "&&" else TRUE)),
            ]
            then, otherwise = arms if sign == "&&" else arms[::-1]
            result = self.choose(self.test(first), then, otherwise)
            assert result is not None
            return result
        return self._operation(sign, self.value(first), self.value(second))

    def _operation(self, sign: str, left: Value, right: Value) -> Value:
        if not (isinstance(left, Number) and isinstance(right, Number)):
            if isinstance(left, Number) or isinstance(right, Number):
                return self._sum(sign, left, right)
            return self._between_pointers(sign, left, right)
        is_shift = sign in ("<<", ">>")
        dtype = promoted(left.dtype) if is_shift else common_type(left.dtype, right.dtype)
        left, right = self.convert(left, dtype), self.convert(right, dtype)
        if sign in COMPARISONS:
            return Number(self.compare(sign, left, right))
        return self.binary(sign, left, right)

    def _sum(self, sign: str, left: Value, right: Value) -> Pointer:
        pointer, count = (right, left) if isinstance(left, Number) else (left, right)
        if sign not in ("+", "-") or isinstance(pointer, Number | Struct):
            raise Unliftable("a vector is indexed, or a pointer is compared with a number")
        assert isinstance(count, Number)
        steps = self.integer(count, modular=True) * (1 if sign == "+" else -1)
        return _mapped(pointer, lambda place: place.at(place.position + steps))

    def _between_pointers(self, sign: str, left: Value, right: Value) -> Number:
        if sign in ("==", "!=") and NULL in (left, right):
            is_set = self._truth(left if right == NULL else right)
            return Number(is_set if sign == "!=" else negated(is_set))
        if not (isinstance(left, Place) and isinstance(right, Place)):
            raise Unliftable("a pointer that depends on a condition is compared")
        gap = self.distance(left, right)
        if sign == "-":
            return arithmetic.from_expression(gap, DType.INT64)
        return Number(symbolic(COMPARISONS[sign][1](gap, ZERO)))

    def _update(self, node: Node, *, is_used: bool) -> Value:
        is_step, (written, *given) = node.kind == "increment", node.children
        value = literal(1, DType.INT32) if is_step else self.value(given[0])
        if self.usages[written].writes or self.usages[written].stores:
            value = self.held(value)
        target = self.lvalue(written)
        is_after, old = is_used and is_step and node.value, value
        if node.text:
            old = self.held(self.fetch(target)) if is_after else self.fetch(target)
            value = self._operation(node.text[0] if is_step else node.text, old, value)
        value = self.converted(value, written.type)
        if is_used and not is_after:
            value = self.held(value)
        self.store(target, value)
        return old if is_after else value


def _mapped(pointer: Pointer, change: Callable[[Place], Place]) -> Pointer:
    if isinstance(pointer, Place):
        return change(pointer)
    then, otherwise = (_mapped(each, change) for each in (pointer.then, pointer.otherwise))
    return evolve(pointer, then=then, otherwise=otherwise)


def _is_zero(node: Node) -> bool:
    if node.kind in ("list", "cast"):
        return all(map(_is_zero, node.children))
    return node.kind == "number" and not node.value and math.copysign(1, node.value) > 0
