"""Statements that only test for errors, as ``assert`` and the range checks of accessors do."""

from __future__ import annotations

from collections.abc import Iterator

from docc_c.syntax.tree import Node
from docc_c.syntax.usage import Usages, is_inlined

_FATAL = frozenset(
    ["__assert_fail", "abort", "exit", "_Exit", "_exit", "__builtin_trap", "__builtin_unreachable"]
)


def is_failure(node: Node) -> bool:
    """Whether a statement ends the program, or reports something and leaves its function."""
    steps = list(steps_of(node))
    calls = [each for each in steps if each.kind == "call" and not is_inlined(each.function)]
    return bool(calls) and (steps[-1].kind in ("return", "goto") or calls[-1].text in _FATAL)


def is_check(node: Node, usages: Usages) -> bool:
    """Whether a statement may fail, and does nothing if it does not."""

    def is_idle(step: Node) -> bool:
        if step.kind not in ("if", "conditional"):
            return False
        test, *sides = step.children
        return not (usages[test].writes or usages[test].stores) and all(
            is_failure(side) or all(map(is_idle, steps_of(side))) for side in sides
        )

    steps = list(steps_of(node))
    return bool(steps) and all(map(is_idle, steps)) and any(map(is_failure, node.walk()))


def steps_of(node: Node) -> Iterator[Node]:
    """What a statement does in turn, without the wrappings of macros."""
    if node.kind == "do" and not node.is_loop:
        if not any(each.kind in ("break", "continue") for each in node.walk()):
            yield from steps_of(node.children[3])
            return
    if node.kind in ("block", "cast") or (node.kind, node.text) == ("binary", ","):
        for part in node.children:
            yield from steps_of(part)
    elif node.kind not in ("empty", "number"):
        yield node
