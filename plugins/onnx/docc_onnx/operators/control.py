"""If, Loop, Scan and SequenceMap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from docc.errors import CompileError
from docc.ir import DType, const, symbolic
from docc.symbolic import FALSE, TRUE, ZERO, Cond, Expr, equal, expr, maximum
from docc_onnx.operators.table import Node, Tensors, Unfit, Value, operator
from docc_sdk.model.branching import Step, Unlike, choose, iterate
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import axis_of, concatenate, pad
from docc_sdk.tensor import Tensor, flip, narrow, pick, rearrange, splat

#: A loop that carries sequences is unrolled, up to so many iterations.
_MOST_UNROLLED = 1024

#: Gives the carried values and the collected tensors of an iteration, and whether to go on.
_Body: TypeAlias = Callable[
    [Expr, Sequence[Value]], tuple[list[Value], list[Tensor], Tensor | None]
]


@operator("If")
def if_(node: Node) -> Sequence[Value]:
    b, flag = node.b, _single(node.b, node[0], "the condition")
    graphs = [node.attributes["then_branch"], node.attributes["else_branch"]]
    if any(len(graph.output) != len(node.wanted) for graph in graphs):
        raise CompileError(f"each of its branches must have {len(node.wanted)} outputs")
    condition = b.condition(flag.at())
    # A test of the inputs' sizes is settled now, so that the shapes after it stay exact.
    holds = b.decide(condition) if condition.symbols <= b.samples.keys() else None
    if holds is None:
        with suppress(Unlike):
            return _either(node, condition, graphs)
        holds = bool(b.fixed(flag, "the condition of branches that differ in rank or length"))
    return node.subgraph(graphs[not holds], [])


def _either(node: Node, condition: Cond, graphs: Sequence[Any]) -> list[Value]:
    b, failures = node.b, list[Unfit]()
    seen: list[list[Value]] = []

    def branch(graph: Any) -> list[Tensor] | None:
        try:
            values = node.subgraph(graph, [])
        except Unfit as error:
            if failures:
                raise failures[0] from None
            failures.append(error)
            b.guard(FALSE, "ValueError", error.message.replace("{}", "{ }"))
            return None
        seen.append([each if node.wants(n) else None for n, each in enumerate(values)])
        if [*map(_form, seen[0])] != [*map(_form, seen[-1])]:
            raise Unlike("the branches give sequences of different lengths")
        return [tensor for each in seen[-1] for tensor in _tensors(each)]

    rest = iter(choose(b, condition, *(partial(branch, graph) for graph in graphs)))
    return [_like(each, rest) for each in seen[0]]


@operator("Loop")
def loop(node: Node) -> Sequence[Value]:
    b, graph, initial = node.b, node.attributes["body"], node.inputs[2:]
    limit, flag = node.optional(0), node.optional(1)
    limit, flag = (
        limit and _single(b, limit, "the count"),
        flag and _single(b, flag, "the condition"),
    )
    if len(graph.output) <= len(initial):
        raise CompileError(f"its body must have at least {len(initial) + 1} outputs")

    def body(step: Expr, carried: Sequence[Value]) -> tuple[list[Value], list[Tensor], Tensor]:
        given = [b.listed([step], ()), splat(const(True, DType.BOOL)), *carried]
        # The two may be declared as lists of one element.
        for number, info in enumerate(graph.input[:2]):
            given[number] = rearrange(_tensor(given[number]), [None] * _rank(info))
        goes_on, *results = node.subgraph(graph, given)
        collected = [_tensor(each) for each in results[len(initial) :]]
        return results[: len(initial)], collected, _single(b, _tensor(goes_on), "the condition")

    count = b.facts.simplify(maximum(b.integer(limit.at(), "count"), 0)) if limit else None
    return _run(b, count, flag, initial, body)


@operator("Scan")
def scan(node: Node) -> Sequence[Value]:
    inputs = [node[n] for n in range(node.version < 9, len(node.inputs))]
    states = len(inputs) - node.attributes["num_scan_inputs"]
    if not 0 <= states < len(inputs) or len(node.attributes["body"].output) < states:
        raise CompileError("num_scan_inputs does not fit its inputs and its body")
    if node.version < 9:
        return _scan_batches(node, inputs[:states], inputs[states:])
    axes = _each(node, "scan_input_axes", len(inputs) - states)
    scanned = [_moved(x, axis_of(a, x.ndim), 0) for x, a in zip(inputs[states:], axes, strict=True)]
    results = _scan(node, inputs[:states], scanned, "scan_input_directions")
    count = len(results) - states
    ways = _each(node, "scan_output_axes", count), _each(node, "scan_output_directions", count)
    for number, (axis, is_reversed) in enumerate(zip(*ways, strict=True), states):
        stack = flip(results[number], 0) if is_reversed else results[number]
        results[number] = _moved(stack, 0, axis_of(axis, stack.ndim))
    return results


def _scan(node: Node, states: Sequence[Tensor], xs: Sequence[Tensor], ways: str) -> list[Tensor]:
    """Along the first axes. The attribute `ways` says which inputs are read backwards."""
    length = _common_length(node.b, xs, "the scanned inputs")
    xs = [flip(x, 0) if way else x for x, way in zip(xs, _each(node, ways, len(xs)), strict=True)]

    def body(step: Expr, carried: Sequence[Value]) -> tuple[list[Value], list[Tensor], None]:
        given = [*carried, *(pick(x, 0, step) for x in xs)]
        results = node.subgraph(node.attributes["body"], given)
        return results[: len(states)], [_tensor(each) for each in results[len(states) :]], None

    return [_tensor(each) for each in _run(node.b, length, None, states, body)]


def _scan_batches(node: Node, states: Sequence[Tensor], xs: Sequence[Tensor]) -> list[Tensor]:
    """Opset 8 has a batch axis, and a length for each of its entries."""
    b, lengths = node.b, node.optional(0)
    if any(x.ndim < 2 for x in xs) or (lengths and lengths.ndim != 1):
        raise CompileError(
            "it needs inputs with a batch and a sequence axis, and a list of lengths"
        )
    batch = _common_length(b, [*states, *xs, *filter(None, [lengths])], "the batches")
    longest = _common_length(b, [_moved(x, 1, 0) for x in xs], "the scanned inputs")

    def entry(row: Expr, _: Sequence[Tensor]) -> Step:
        length = b.integer(lengths.at(row), "length") if lengths else longest
        fits = (length >= 0) & (length <= longest)
        b.guard(fits, "ValueError", "a length of {} is not from 0 to {}", length, longest)
        rows = [narrow(pick(x, 0, row), 0, ZERO, length) for x in xs]
        results = _scan(node, [pick(each, 0, row) for each in states], rows, "directions")
        for number, stack in enumerate(results[len(states) :] if lengths else (), len(states)):
            widths = [(ZERO, longest - length), *[(ZERO, ZERO)] * (stack.ndim - 1)]
            results[number] = pad(b, stack, widths, const(0, stack.dtype))
        return Step((), results)

    return iterate(b, batch, [], entry)[1]


@operator("SequenceMap")
def sequence_map(node: Node) -> Sequence[Value]:
    graph, first = node.attributes["body"], node.inputs[0]
    if not isinstance(first, Tensors):
        raise CompileError("its first input must be a sequence")
    if any(isinstance(x, Tensors) and len(x.items) != len(first.items) for x in node.inputs):
        raise Unfit("its sequences differ in length")
    rows = [
        node.subgraph(graph, [x.items[n] if isinstance(x, Tensors) else x for x in node.inputs])
        for n in range(len(first.items))
    ]
    return [Tensors(tuple(_tensor(row[n]) for row in rows)) for n in range(len(graph.output))]


def _run(
    b: ModelBuilder, count: Expr | None, flag: Tensor | None, initial: Sequence[Value], body: _Body
) -> list[Value]:
    """The carried values at the end, and then the stacks."""

    def step(index: Expr, carried: Sequence[Tensor]) -> Step:
        results, collected, goes_on = body(index, carried)
        if not all(isinstance(each, Tensor) for each in results):
            raise Unlike("a carried tensor becomes a sequence or nothing")
        holds = b.condition(goes_on.at()) if goes_on else TRUE
        return Step([_tensor(each) for each in results], collected, holds)

    if all(isinstance(each, Tensor) for each in initial):
        starts = b.condition(flag.at()) if flag else TRUE
        with suppress(Unlike):
            carried, stacks = iterate(b, count, [_tensor(x) for x in initial], step, starts)
            return [*carried, *stacks]
    return _unrolled(b, count, flag, initial, body)


def _unrolled(
    b: ModelBuilder, count: Expr | None, flag: Tensor | None, carried: Sequence[Value], body: _Body
) -> list[Value]:
    subject = "a loop whose carried values are sequences or change their rank"
    most = None if count is None else _constant(b, count, f"the count of {subject}")
    rows: list[list[Tensor]] = []
    while len(rows) != most and (not flag or _holds(b, flag, f"the condition of {subject}")):
        if len(rows) == _MOST_UNROLLED:
            raise CompileError(f"{subject} may run at most {_MOST_UNROLLED} times")
        carried, collected, flag = body(expr(len(rows)), carried)
        rows.append(collected)
    if not rows:
        since = b.clock
        with b.scope():
            collected = body(ZERO, carried)[1]
        shapes = (
            [n if all(b.predates(name, since) for name in n.symbols) else ZERO for n in each.shape]
            for each in collected
        )
        pairs = zip(collected, shapes, strict=True)
        return [*carried, *(splat(const(0, each.dtype), (ZERO, *shape)) for each, shape in pairs)]
    columns = ([rearrange(x, [None, *range(x.ndim)]) for x in c] for c in zip(*rows, strict=True))
    return [*carried, *(concatenate(b, parts, 0) for parts in columns)]


def _constant(b: ModelBuilder, value: Expr, what: str) -> int:
    known = value.constant if value.is_constant else b.specialize(value)
    return int(b.fixed(splat(symbolic(value)), what)) if known is None else known


def _holds(b: ModelBuilder, flag: Tensor, what: str) -> bool:
    found = b.symbolic_values(flag)
    known = b.decide(found[0]) if found and isinstance(found[0], Cond) else None
    return bool(b.fixed(flag, what)) if known is None else known


def _single(b: ModelBuilder, value: Tensor, what: str) -> Tensor:
    b.require(equal(value.size, 1), "ValueError", f"{what} has {{}} elements, not 1", value.size)
    return rearrange(value, [])


def _common_length(b: ModelBuilder, values: Sequence[Tensor], what: str) -> Expr:
    first, *others = (each.shape[axis_of(0, each.ndim)] for each in values)
    for other in others:
        b.require(
            equal(first, other), "ValueError", f"{what} have lengths {{}} and {{}}", first, other
        )
    return first


def _each(node: Node, name: str, count: int) -> list[int]:
    values: list[int] = node.attributes.get(name) or [0] * count
    if len(values) != count or ("directions" in name and not {*values} <= {0, 1}):
        raise CompileError(f"{name} is {values}, which does not fit {count} tensors")
    return values


def _moved(value: Tensor, source: int, goal: int) -> Tensor:
    axes = [axis for axis in range(value.ndim) if axis != source]
    return rearrange(value, [*axes[:goal], source, *axes[goal:]])


def _rank(info: Any) -> int:
    return len(info.type.tensor_type.shape.dim)


def _tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor):
        raise CompileError("its body gives a sequence or nothing where a tensor is needed")
    return value


def _tensors(value: Value) -> Sequence[Tensor]:
    return value.items if isinstance(value, Tensors) else [value] if value else []


def _form(value: Value) -> tuple[type, int]:
    return type(value), len(_tensors(value))


def _like(model: Value, rest: Iterator[Tensor]) -> Value:
    if isinstance(model, Tensors):
        return Tensors(tuple(next(rest) for _ in model.items))
    return model and next(rest)
