"""Which variables are still needed after each statement of a function."""

from __future__ import annotations

from docc_c.syntax.tree import Node
from docc_c.syntax.usage import NONE, Needed, Usages, Variables


def statements_in(node: Node) -> tuple[Node, ...]:
    """The statements directly inside one."""
    if node.kind == "block":
        return node.children
    if node.kind == "if":
        return node.children[1:]
    return node.children[-1:] if node.kind in ("for", "do", "label", "case", "switch") else ()


def liveness(body: Node, usages: Usages) -> dict[Node, Needed]:
    """A goto is taken to lead to any label."""
    found: dict[Node, Needed] = {}

    def visit(node: Node, needed: Needed) -> Variables:
        """Gives what is needed at the labels inside."""
        found[node] = needed
        inner = statements_in(node)
        if not inner:
            return usages[body].reads if "label" in usages[node].jumps else NONE
        if node.kind == "block":
            after = usages.after_each(inner, needed)
        elif node.kind in ("for", "do"):
            after = [usages.in_loop(node, needed)]
        elif node.kind == "switch":
            after = [needed.leading("break", needed.after)]
        else:
            after = [needed] * len(inner)
        own = needed.before(usages[inner[0]]).after if node.kind == "label" else NONE
        return own.union(*map(visit, inner, after))

    at_labels = NONE
    while not (more := visit(body, Needed().leading("goto", at_labels))) <= at_labels:
        at_labels |= more
    return found
