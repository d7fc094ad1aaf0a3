"""Statements other than loops, and the calls that are inlined."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from attrs import evolve

from docc.symbolic import maximum
from docc_c.lifting.arithmetic import condition_of, literal, negated
from docc_c.lifting.expressions import Expressions
from docc_c.lifting.mathematics import standard_call
from docc_c.lifting.memory import NULL, require_plain
from docc_c.lifting.values import Number, Struct, Unliftable, Value
from docc_c.syntax.checks import is_check, is_failure, steps_of
from docc_c.syntax.tree import EMPTY, Function, Node, Type, Variable
from docc_c.syntax.usage import Needed, is_inlined

_REFUSED = {
    "goto": "it has a goto",
    "label": "it has a label",
    "case": "it has a label of a switch",
    "switch": "it has a switch",
}
#: How many statements one region may lift, with trials and inlined calls.
_BUDGET = 20_000


class Statements(Expressions):
    _lifted = 0

    @abstractmethod
    def loop(self, node: Node, needed: Needed) -> None: ...

    @abstractmethod
    def jump(self, node: Node) -> None: ...

    @cached_property
    def calls(self) -> list[Function]:
        """The functions that are being inlined, the outermost first."""
        return []

    @cached_property
    def library_calls(self) -> set[str]:
        return set()

    def statements(self, nodes: Sequence[Node], needed: Needed) -> None:
        for node, after in zip(nodes, self.usages.after_each(nodes, needed), strict=True):
            if not self.has_left:
                self.statement(node, after)
            elif not self.usages[node].jumps.isdisjoint(("label", "case")):
                raise Unliftable(_REFUSED["label"])

    def statement(self, node: Node, needed: Needed) -> None:
        self._lifted += 1
        if node.kind == "empty":
            return
        with self.located(node):
            if self._lifted > _BUDGET:
                raise Unliftable("it is too large")
            if node.kind == "block":
                self.statements(node.children, needed)
            elif is_check(node, self.usages):
                self._rule_out(node)
            elif node.kind == "declare":
                self._declaration(node)
            elif node.kind == "if":
                test, *sides = node.children
                then, otherwise = (lambda side=side: self.statement(side, needed) for side in sides)
                self.choose(self.test(test), then, otherwise, needed.after)
            elif node.kind in ("for", "do"):
                self.loop(node, needed)
            elif node.kind in ("break", "continue", "return"):
                self.jump(node)
            elif node.kind in _REFUSED:
                raise Unliftable(_REFUSED[node.kind])
            else:
                self.effect(node)

    def _rule_out(self, check: Node) -> None:
        """Make sure on entry that a check passes. If it may not, the original code runs."""
        for step in steps_of(check):
            test, then, otherwise = step.children
            holds = self.test(test)
            if not (is_failure(then) or is_failure(otherwise)):
                self.choose(
                    holds, partial(self._rule_out, then), partial(self._rule_out, otherwise)
                )
                continue
            passes, other = (negated(holds), otherwise) if is_failure(then) else (holds, then)
            condition = condition_of(passes)
            if is_failure(other) or condition is None or not self.require([condition]):
                raise Unliftable("it has a check that cannot be made before the loops")
            self._rule_out(other)

    def _may_return(self, node: Node) -> bool:
        return "return" in self.usages[node].jumps and not is_check(node, self.usages)

    def _declaration(self, node: Node) -> None:
        variable, given = node.variable, node.children[0]
        assert variable
        if (variable.storage == "static" and not variable.contents) or variable.has_attributes:
            kind = "is static" if variable.storage == "static" else "has an attribute"
            raise Unliftable(f"the variable `{variable.name}` {kind}")
        require_plain(variable.type, variable.name)
        if not self.is_register(variable):
            sized = self._with_counts(variable.type, node.children[1:])
            self.locals[variable] = self.declare(variable.name, sized)
            if given.kind != "empty":
                self.initialize(self.locals[variable], given)
            return
        while given.kind == "list":
            given = given.children[0] if given.children else EMPTY
        is_number = variable.type.kind == "number"
        self.bindings[variable] = literal(0, variable.type.dtype) if is_number else NULL
        if given.kind != "empty":
            self.store(variable, self.value(given))

    def _with_counts(self, kind: Type, lengths: Sequence[Node]) -> Type:
        if not lengths:
            return kind
        count = self.builder.facts.simplify(maximum(self.integer(self.number(lengths[0])), 0))
        return evolve(kind, count=count, inner=self._with_counts(kind.target, lengths[1:]))

    def call(self, node: Node) -> Value | None:
        if node.function is None or (
            self.text.is_system(node.function.start) and not is_inlined(node.function)
        ):
            return self._library_call(node)
        function = node.function
        if not is_inlined(function) or len(node.children) != len(function.parameters):
            reason = "may be replaced or is kept apart" if not function.is_final else "is not small"
            raise Unliftable(f"it calls `{node.text}`, which {reason}")
        if function in self.calls:
            raise Unliftable(f"`{node.text}` calls itself")
        if pragmas := self.text.pragmas(function.start, function.end):
            raise Unliftable(f"`{node.text}` has `#pragma {pragmas[0][1]}`")
        values = [self.value(each) for each in node.children]
        usage, count = self.usages[function.body], len(self.builder.scopes[-1].nodes)
        for parameter, value in zip(function.parameters, values, strict=True):
            if isinstance(value, Struct) and not usage.stores:
                self.locals[parameter] = value.place
            elif self.is_register(parameter):
                self.store(parameter, value)
            else:
                self.locals[parameter] = self.declare(parameter.name, parameter.type)
                self.store(self.locals[parameter], value)
        self.calls.append(function)
        result = self._inlined(function)
        self.calls.pop()
        for variable in (*function.parameters, *usage.declares):
            self.bindings.pop(variable, None)
        # What the caller evaluates next may write what the result reads.
        is_late = len(self.builder.scopes[-1].nodes) > count
        return self.held(result, function.name) if result and is_late else result

    def _inlined(self, function: Function) -> Value | None:
        *body, last = function.body.children or (EMPTY,)
        shared = frozenset(v for v in self.usages[function.body].writes if v.storage == "static")
        has_value = function.result.kind != "void"
        is_simple = last.kind == "return" and not any(map(self._may_return, body))
        if is_simple and function.result.kind in ("number", "pointer"):
            self.statements(body, Needed(shared).before(self.usages[last]))
            with self.located(last):
                return self.converted(self.value(last.children[0]), function.result)
        result = Variable(function.name, function.result)
        declaration = [Node("declare", (EMPTY,), variable=result, start=function.start)] * has_value
        statements = self._without_returns([*body, last], result)
        self.statements([*declaration, *statements], Needed(shared | {result}))
        if not has_value:
            return None
        value = self.fetch(self.lvalue(Node("variable", variable=result)))
        self.bindings.pop(result, None)
        return value

    def _without_returns(self, nodes: Sequence[Node], result: Variable) -> list[Node]:
        """What follows a branch that may return goes into its sides."""
        for number, node in enumerate(nodes):
            if not self._may_return(node):
                continue
            before, rest = list(nodes[:number]), nodes[number + 1 :]
            self._lifted += len(nodes)
            if node.kind == "block":
                return before + self._without_returns([*node.children, *rest], result)
            if node.kind == "do" and (steps := list(steps_of(node))) != [node]:
                return before + self._without_returns([*steps, *rest], result)
            if node.kind == "return":
                if result.type.kind == "void":
                    return [*before, node.children[0]]
                target = Node("variable", type=result.type, variable=result)
                return [*before, evolve(node, kind="assign", children=(target, *node.children))]
            if node.kind != "if" or self._lifted > _BUDGET:
                raise Unliftable(f"`{result.name}` returns from a loop or a switch")
            test, *sides = node.children
            blocks = (
                evolve(
                    node, kind="block", children=(*self._without_returns([side, *rest], result),)
                )
                for side in sides
            )
            return [*before, evolve(node, children=(test, *blocks))]
        return list(nodes)

    def _library_call(self, node: Node) -> Value:
        if node.text == "__builtin_expect":
            self.effect(node.children[1])
            return self.value(node.children[0])
        is_standard = self.settings.has_builtins or node.text.startswith("__builtin_")
        is_numeric = all(each.type.kind == "number" for each in (node, *node.children))
        if is_standard and is_numeric:
            args: list[Number] = [self.number(each) for each in node.children]
            result = standard_call(node.text, [arg.scalar for arg in args], node.type.dtype)
            if result is not None:
                self.library_calls.add(node.text)
                return self.from_data(result)
        raise Unliftable(f"it calls `{node.text}`, whose effects are not known")
