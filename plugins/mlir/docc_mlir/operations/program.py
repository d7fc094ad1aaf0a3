"""Constants, globals, calls, assertions and affine maps."""

from __future__ import annotations

from docc.ir import Scalar, const, symbolic
from docc.symbolic import maximum, minimum
from docc_mlir.frames import Frame, Result, translates
from docc_mlir.syntax import Operation
from docc_mlir.values import Item


@translates("arith.constant", "util.unfoldable_constant", "flow.tensor.constant")
@translates("util.global.load", "ml_program.global_load", "ml_program.global_load_const")
def _constant(f: Frame, op: Operation) -> Result:
    kind, data = op.results[0].type, op.attributes["value"]
    if kind.shape is None:
        return const(data, kind.dtype)
    return f.b.constant(data, dtype=kind.dtype)


@translates("func.call", "util.call")
def _call(f: Frame, op: Operation, *arguments: Item) -> list[Item]:
    return f.child().run(op.bodies[0], arguments)


@translates("util.optimization_barrier", "util.assume.int", "flow.tensor.tie_shape", "tensor.cast")
def _unchanged(f: Frame, op: Operation, *items: Item) -> tuple[Item, ...]:
    return items[: len(op.results)]


@translates("cf.assert")
def _assert(f: Frame, op: Operation, holds: Scalar) -> None:
    message = op.attributes["msg"].replace("{", "(").replace("}", ")")
    f.b.check(f.b.condition(holds), "AssertionError", message)


@translates("affine.apply", "affine.min", "affine.max")
def _affine(f: Frame, op: Operation, *operands: Scalar) -> Scalar:
    results = op.attributes["map"](*map(f.b.integer, operands))
    return symbolic((minimum if op.name == "affine.min" else maximum)(*results))
