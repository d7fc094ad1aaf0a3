"""Matrix products and the tiles of contractions, through the micro-kernel of ``c/products.c``."""

from __future__ import annotations

from collections.abc import Mapping

from docc.ir import SDFG, Container, DType, Library, const
from docc.session import Session
from docc.symbolic import ONE, ZERO, Expr, product
from docc_riscv.emitter import SNIPPETS
from docc_sdk.cgen import CEmitter, CImplementation, c_type, suffix
from docc_sdk.cgen.operands import Operand, matrices
from docc_sdk.model.kinds import Contraction

__all__ = ["Matmul", "Tile"]

_DTYPES = (DType.FLOAT32, DType.FLOAT64)
#: Loops of constant bounds do up to so many multiplications in place.
_FEW_PRODUCTS = 2048
#: As in products.c.
_AXES = 4


def _operands(node: Library, containers: Mapping[str, Container]) -> list[Operand]:
    return [Operand(node, each, containers) for each in (*node.outputs, *node.inputs)]


class Matmul(CImplementation):
    name = "riscv.matmul"
    kind = "matmul"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        count = product(extent for _, extent in node.indices)
        if session.options.strict or (count.is_constant and count.constant <= _FEW_PRODUCTS):
            return False
        followed = [*matrices(node), *((scale, ()) for scale in node.inputs[2:])]
        return node.outputs[0].dtype in _DTYPES and all(
            Operand(node, memlet, sdfg.containers).follows(axes) for memlet, axes in followed
        )

    def emit(self, emitter: CEmitter, node: Library) -> None:
        emitter.snippets.include(SNIPPETS / "products.c")
        emitter.provide_threads(emitter)
        (i, j, k), dtype = dict(node.indices), node.outputs[0].dtype
        result, left, right, *_ = _operands(node, emitter.containers)
        fields = [", ".join(emitter.integer(extent) for _, extent in node.indices)]
        for each, axes in ((left, (i, k)), (right, (k, j)), (result, (i, j))):
            steps = (emitter.integer(each.step(name)) for name in axes)
            fields.append(f"{{{', '.join([each.start(emitter), *steps])}}}")
        scale = emitter.scalar(node.inputs[2] if node.inputs[2:] else const(1, dtype))
        fields.append(f"{scale}, {int(bool(dict(node.attributes).get('accumulate')))}")
        t, text = suffix(dtype), ",\n        ".join(fields)
        emitter.check(f"docc_rvv_matmul_{t}(docc_state, &(docc_rvv_product_{t}){{{text}}})")


class Tile(CImplementation):
    """A contraction that the SDK has cut for the registers: it has ``width`` and ``most_rows``."""

    name = "riscv.tile"
    kind = "contraction"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        parts = Contraction.of(node)
        if "width" not in dict(node.attributes) or parts.batch or len(parts.rows) != 1:
            return False
        result, left, right = _operands(node, sdfg.containers)
        return (
            len(parts.depth) <= _AXES
            and all(each.has_step(name) for each in (left, right) for name, _ in parts.depth)
            and all(result.has_step(name) for name, _ in (*parts.rows, parts.column))
            and right.has_step(parts.column[0])
        )

    def emit(self, emitter: CEmitter, node: Library) -> None:
        emitter.snippets.include(SNIPPETS / "products.c")
        options, parts = dict(node.attributes), Contraction.of(node)
        (row, rows), (column, columns), dtype = parts.rows[0], parts.column, parts.result.dtype
        result, left, right = _operands(node, emitter.containers)
        axes = [(extent, left.step(name), right.step(name)) for name, extent in parts.depth]
        if all(extent.is_constant for extent, _, _ in axes):  # The longest loop goes innermost.
            axes.sort(key=lambda axis: axis[0].constant)
        axes = [(ONE, ZERO, ZERO)] * (_AXES - len(axes)) + axes

        def numbers(*values: Expr) -> str:
            return ", ".join(map(emitter.integer, values))

        starts, count, t = emitter.local("starts"), emitter.integer(rows), suffix(dtype)
        with emitter.block():
            emitter.line(f"const {c_type(dtype)} *{starts}[{max(int(options['most_rows']), 1)}];")
            index = emitter.declare(row)
            with emitter.block(f"for (int64_t {index} = 0; {index} < {count}; ++{index})"):
                emitter.line(f"{starts}[{index}] = {left.start(emitter, but=row)};")
            form = "dense" if right.step(column) is ONE else "strided"
            emitter.line(f"docc_rvv_{form}_{t}(&(docc_rvv_tile_{t}){{")
            for field in (
                f"{starts}, {count}",
                "{" + ", ".join(f"{{{numbers(*axis)}}}" for axis in axes) + "}",
                f"{right.start(emitter)}, {numbers(right.step(column), columns)}",
                f"{result.start(emitter)}, {numbers(result.step(row), result.step(column))}",
                f"1, {int(options.get('accumulate', 0))}",
            ):
                emitter.line(f"    {field},")
            emitter.line("});")
