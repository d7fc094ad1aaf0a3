"""The scf dialect. A tensor that a loop carries is one array, which is updated in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TypeAlias

from docc.analysis import combined
from docc.ir import Break, Memlet, Scalar, cast, const, symbolic
from docc.ir.scalars import memlets
from docc.symbolic import TRUE, ZERO, Cond, Expr, all_of, equal, maximum
from docc_mlir.builder import Again, FunctionBuilder
from docc_mlir.frames import Frame, Result, translates
from docc_mlir.operations.arithmetic import unsigned
from docc_mlir.syntax import Block, Operation, Value
from docc_mlir.values import Array, Item
from docc_sdk.model.branching import Step, choose, iterate
from docc_sdk.tensor import Tensor, splat
from docc_sdk.tensor.stores import store

#: From a frame, the number of the iteration and what is carried, to what is carried next and
#: whether there is a next iteration.
Iteration: TypeAlias = Callable[[Frame, Expr, Sequence[Result]], tuple[Sequence[Item], Cond]]


@translates("scf.execute_region")
def _region(f: Frame, op: Operation) -> list[Item]:
    return f.child().run(op.bodies[0])


@translates("scf.if")
def _if(f: Frame, op: Operation, test: Scalar) -> Sequence[Result]:
    then, *otherwise = op.bodies
    return _cases(f, op, [(f.b.condition(test), then)], otherwise[0] if otherwise else None)


@translates("scf.index_switch")
def _switch(f: Frame, op: Operation, value: Scalar) -> Sequence[Result]:
    number, (default, *bodies) = f.b.integer(value), op.bodies
    tests = (equal(number, each) for each in op.attributes["cases"])
    return _cases(f, op, list(zip(tests, bodies, strict=True)), default)


def _cases(
    f: Frame, op: Operation, cases: Sequence[tuple[Cond, Block]], default: Block | None
) -> Sequence[Result]:
    if not cases:
        return f.child().run(default) if default else []
    b, (test, body) = f.b, cases[0]
    branches = partial(_cases, f, op, [], body), partial(_cases, f, op, cases[1:], default)
    if (known := b.decide(test)) is not None:
        return branches[not known]()
    if any(each.type.shape is not None for each in op.results):
        then, otherwise = (partial(lambda run: _as_tensors(b, run()), run) for run in branches)
        return _from_tensors(op.results, choose(b, test, then, otherwise))
    cells = [b.variable("chosen", const(0, each.type.dtype)) for each in op.results]
    for branch, run in zip((b.when(test), b.otherwise()), branches, strict=True):
        with branch:
            for cell, item in zip(cells, run(), strict=True):
                assert isinstance(item, Scalar)
                b.assign(cell, item)
    return cells


@translates("scf.for")
def _for(f: Frame, op: Operation, *items: Item) -> Sequence[Result]:
    b, dtype = f.b, op.operands[0].type.dtype
    bounds = [f.scalar(each) for each in op.operands[:3]]
    is_unsigned = op.attributes.get("unsignedCmp")
    start, stop, step = (b.integer(unsigned(each) if is_unsigned else each) for each in bounds)
    b.require(step > 0, "ValueError", "the step of a loop must be positive, and is {}", step)
    count = b.facts.simplify(maximum((stop - 1 - start) // step + 1, 0))

    def iteration(frame: Frame, i: Expr, carried: Sequence[Result]) -> tuple[Sequence[Item], Cond]:
        position = start + i * step
        b.learn(position >= start, position < stop)
        return frame.run(op.bodies[0], [cast(symbolic(position), dtype), *carried]), TRUE

    reused = [f.may_overwrite(each, op) for each in op.operands[3:]]
    return _loop(f, op, count, TRUE, list(zip(items[3:], reused, strict=True)), iteration)


@translates("scf.while")
def _while(f: Frame, op: Operation, *items: Item) -> Sequence[Result]:
    """The test runs once before the loop, and then at the end of each iteration."""
    before, after = op.bodies

    def test(frame: Frame, arguments: Sequence[Item]) -> tuple[Sequence[Item], Cond]:
        goes_on, *passed = frame.child().run(before, arguments)
        assert isinstance(goes_on, Scalar)
        return passed, f.b.condition(goes_on)

    def iteration(frame: Frame, _: Expr, carried: Sequence[Result]) -> tuple[Sequence[Item], Cond]:
        return test(frame, frame.run(after, carried))

    initial, starts = test(f, items)
    return _loop(f, op, None, starts, [(item, False) for item in initial], iteration)


def _loop(
    f: Frame,
    op: Operation,
    count: Expr | None,
    starts: Cond,
    initial: Sequence[tuple[Item, bool]],
    iteration: Iteration,
) -> Sequence[Result]:
    """Each initial item comes with whether its array may be overwritten."""
    b, around = f.b, f.before_loops(op)
    if op in b.findings.changing:

        def step(i: Expr, carried: list[Tensor]) -> Step:
            items, goes_on = iteration(around.child(), i, _from_tensors(op.results, carried))
            return Step(_as_tensors(b, items), (), goes_on)

        first = _as_tensors(b, [item for item, _ in initial])
        return _from_tensors(op.results, iterate(b, count, first, step, starts)[0])

    state: list[Tensor | Memlet] = []
    for item, is_reused in initial:
        if isinstance(item, Scalar):
            state.append(b.variable("carried", item))
        else:
            state.append(item.source if is_reused else b.copy(item.tensor(b), "carried"))
    entered: AbstractContextManager[None] = nullcontext() if starts is TRUE else b.when(starts)
    with entered, b.repeat() if count is None else b.loop("step", 0, count) as i:
        frame, arguments = around.child(), op.bodies[-1].arguments
        frame.owned.update(each for each in arguments if each.type.shape is not None)
        carried = [b.hold(each) if isinstance(each, Memlet) else each for each in state]
        items, goes_on = iteration(frame, i or ZERO, carried)
        if not _advance(b, state, items):
            b.findings.changing.add(op)
            raise Again
        if goes_on is not TRUE:
            with b.when(~goes_on):
                b.append(Break())
    f.owned.update(each for each in op.results if each.type.shape is not None)
    return state


def _advance(b: FunctionBuilder, state: Sequence[Tensor | Memlet], items: Sequence[Item]) -> bool:
    """Set all that a loop carries at once. False if a shape may change."""
    moves = []
    for goal, item in zip(state, items, strict=True):
        if isinstance(goal, Tensor) and isinstance(item, Array):
            if not b.expect(all_of(map(equal, goal.shape, item.shape))):
                return False
            moves.append((goal, item.tensor(b)))
    ready = []
    for number, (goal, value) in enumerate(moves):
        probe = b.probe(value)
        if probe.nodes or probe.element != goal.element(probe.index):
            read = {*combined(probe.nodes).reads, *(m.container for m in memlets(probe.element))}
            earlier = (each.container.name for each, _ in moves[:number] if each.container)
            is_apart = all(read.isdisjoint(b.overlapping(name)) for name in earlier)
            ready.append((goal, value if is_apart else b.copy(value, "next")))
    for goal, value in ready:
        store(b, goal, value)
    for cell, item in zip(state, items, strict=True):
        if isinstance(cell, Memlet) and isinstance(item, Scalar):
            b.assign(cell, item)
    return True


def _as_tensors(b: FunctionBuilder, items: Sequence[Result]) -> list[Tensor]:
    return [
        splat(item)
        if isinstance(item, Scalar)
        else item.tensor(b)
        if isinstance(item, Array)
        else item
        for item in items
    ]


def _from_tensors(like: Sequence[Value], tensors: Sequence[Tensor]) -> list[Result]:
    pairs = zip(like, tensors, strict=True)
    return [each.at() if value.type.shape is None else each for value, each in pairs]
