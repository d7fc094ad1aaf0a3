"""One form for an algorithm, whatever the order of its loops and the way it was written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

from attrs import evolve, frozen

from docc.analysis import accesses, combined
from docc.builder import used_containers
from docc.ir import SDFG, Block, Body, For, Library, Map, Node, Op, Scalar
from docc.ir.scalars import memlets, transform
from docc.ir.traversal import declared, rewrite, walk
from docc.nest import LoopRole, Nest, Refusal, Transformation
from docc.session import Session
from docc.symbolic import ONE, ZERO, symbol
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.scheduler import fission, temporaries
from docc_sdk.pipeline.scheduler.costs import stride_cost
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.pipeline.simplify import Tidy
from docc_sdk.tensor.contraction import MATMUL
from docc_sdk.transforms import Interchange
from docc_sdk.transforms.editing import Editor, band, free_symbols

__all__ = ["Normalize"]


@frozen
class Normalize(Transformation):
    """Bring the whole program to its normal form, so that the steps after this fit all its kin.

    Matrix products are loops, loops start at 0, go forward and are cut between all statements that
    can be apart, the least stride is innermost, and names are numbered as they appear.
    """

    name = "normalize"

    def check(self, nest: Nest) -> Refusal | None:
        if Map in combined(nest.sdfg.body).kinds:
            return Refusal("the program is already mapped to threads or vectors")
        return None

    def apply(self, nest: Nest) -> Nest:
        plan = Plan(Tidy().apply(_plain_loops(nest)), Session(), None, None, Machine())
        plan.top_down(temporaries.privatize)
        plan.top_down(temporaries.inline)
        plan.top_down(_forward)
        _drop_copies(plan)
        plan.bottom_up(fission.cut)
        plan.tidy()
        plan.top_down(_sort)
        # By way of unused names, so that no old name stands for another thing meanwhile.
        return _numbered(_numbered(plan.nest, set(Editor.of(plan.nest).names)), set())


def _plain_loops(nest: Nest) -> Nest:
    editor, free = Editor.of(nest), free_symbols(nest)

    def change(node: Node) -> Iterable[Node]:
        if isinstance(node, Library) and node.kind == MATMUL.name:
            editor.location = node.location
            with editor.scope() as scope:
                MATMUL.expand(editor, node)
            return scope.nodes
        if isinstance(node, For) and node.start is not ZERO:
            # A length between bounds that may hold any value may not fit in 64 bits.
            if free.isdisjoint(node.start.symbols | node.stop.symbols):
                shifted = {node.variable: symbol(node.variable) + node.start}
                body = editor.substituted(node.body, shifted)
                return [evolve(node, start=ZERO, stop=node.stop - node.start, body=body)]
        return [node]

    body = rewrite(nest.sdfg.body, change)
    return evolve(nest, sdfg=evolve(nest.sdfg, body=body, containers=editor.containers))


def _forward(plan: Plan, role: LoopRole) -> None:
    """Turn a loop around that goes backward through its arrays, if its order is free."""
    site, editor = plan.nest.site(role), Editor.of(plan.nest)
    loop = site.loop
    found = sorted(accesses(loop.body), key=lambda access: not access.is_write)
    steps = (index.coefficient(loop.variable) for a in found for index in a.subscripts or ())
    step = next((each for each in steps if each is not ZERO), None)
    if step and step.is_constant and step.constant < 0 and loop.start is ZERO:
        if not combined(loop.body).may_raise and plan.is_parallel(site):
            body = editor.substituted(
                loop.body, {loop.variable: loop.stop - 1 - symbol(loop.variable)}
            )
            plan.nest = editor.put(plan.nest, site, [evolve(loop, body=body)])


def _drop_copies(plan: Plan) -> None:
    """Compute a temporary where it ends up, as is done for those of a loop's iteration."""

    def put(body: Body) -> None:
        plan.nest = evolve(plan.nest, sdfg=evolve(plan.nest.sdfg, body=body))

    put((For(Editor.of(plan.nest).fresh("once"), ZERO, ONE, plan.nest.sdfg.body),))
    fission.keep_in_place(plan, (0,))
    put(plan.nest.site((0,)).loop.body)


def _sort(plan: Plan, role: LoopRole) -> None:
    """Lift the loop with the longest strides as far out as it can go, then the next."""
    loops = band(plan.nest.site(role).loop)
    body = loops[-1].body
    found = sorted(accesses(body), key=lambda access: not access.is_write)
    indices = [index.symbols for access in found for index in access.subscripts or ()]

    def rank(level: int) -> tuple[float, int]:
        loop = loops[level]
        first = next((n for n, used in enumerate(indices) if loop.variable in used), -1)
        cost = stride_cost(loop, body, plan.nest.containers)
        return -cost if first >= 0 else -float("inf"), first

    for level in sorted(range(len(loops)), key=rank):
        with plan.all_or_nothing() as steps:
            swaps = (Interchange((*role, *[0] * each)) for each in reversed(range(level)))
            steps.ok = all(map(plan.take, swaps))
        if steps.ok:
            return


def _numbered(nest: Nest, avoided: set[str]) -> Nest:
    sdfg, editor = nest.sdfg, Editor.of(nest)
    taken = avoided | (editor.names - combined(sdfg.body).declares)
    supply = {stem: _names(stem, taken) for stem in "it"}
    names = {
        name: next(supply["t" if name in sdfg.containers else "i"])
        for node in walk(sdfg.body)
        for name in _declarations(node)
    }
    body = rewrite(editor.cloned(sdfg.body, names=names), lambda node: [_commuted(node)])
    result: SDFG = used_containers(evolve(sdfg, body=body, containers=editor.containers))
    return evolve(nest, sdfg=result)


def _names(stem: str, taken: set[str]) -> Iterator[str]:
    return (name for number in count() if (name := f"{stem}{number}") not in taken)


def _declarations(node: Node) -> list[str]:
    if isinstance(node, Library):
        return [name for name, _ in node.indices]
    name = node.variable if isinstance(node, For) else declared(node)
    return [name] if name else []


def _commuted(node: Node) -> Node:
    """In each sum and product the target comes first, and then the arrays by their names."""
    if not isinstance(node, Block):
        return node

    def rank(part: Scalar) -> tuple[bool, list[str]]:
        return part != node.target, [each.container for each in memlets(part)]

    def change(part: Scalar) -> Scalar:
        if isinstance(part, Op) and part.name in ("add", "mul"):
            return Op(part.name, tuple(sorted(part.args, key=rank)), part.dtype)
        return part

    return evolve(node, value=transform(node.value, change))
