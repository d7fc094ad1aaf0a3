"""Factorizations through the LAPACK in OpenBLAS."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from docc.ir import SDFG, Library, Memlet
from docc.session import Session
from docc.symbolic import ONE
from docc_host.openblas import OpenBLASImplementation, find_openblas
from docc_sdk.cgen import CEmitter, suffix
from docc_sdk.cgen.operands import Operand

__all__ = ["lapack_implementations"]

#: Loops of constant bounds are faster than a call for matrices of up to so many rows.
_FEW_ROWS = 8


@frozen
class _Layout:
    """The numbers of the indices that an operand follows, and of one that must have stride 1."""

    axes: Sequence[int]
    contiguous: int | None = None


_ANY, _BY_COLUMNS, _BY_ROWS = _Layout((0, 1)), _Layout((0, 1), 0), _Layout((0, 1), 1)
_VECTOR = _Layout((0,), 0)
#: The inputs and then the outputs of each kind of node.
_LAYOUTS = {
    "lu": (_ANY, _BY_COLUMNS, _VECTOR),
    "lu_solve": (_BY_COLUMNS, _VECTOR, _Layout((0, 2)), _Layout((0, 2), 0)),
    "cholesky": (_ANY, _BY_ROWS),
    "eigh": (_ANY, _VECTOR, _ANY),
    "svd": (_ANY, _Layout((2,), 0), _Layout((0, 3), 0), _Layout((4, 1), 0)),
}
#: These always go through LAPACK, so that their vectors have the signs that NumPy's have.
_SPECTRAL = ("eigh", "svd")


class _Routine(OpenBLASImplementation):
    """Calls the helper of ``c/lapack.c`` that has the name of the node's kind."""

    snippets = "lapack.c"

    def __init__(self, kind: str) -> None:
        self.kind, self.name = kind, f"lapack.{kind}"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        rows = node.indices[0][1]
        is_small = rows.is_constant and rows.constant <= _FEW_ROWS
        if (session.options.strict or is_small) and self.kind not in _SPECTRAL:
            return False
        if find_openblas() is None or node.inputs[0].dtype.real.bits != 64:
            return False
        for memlet, layout in self._layouts(node):
            operand = Operand(node, memlet, sdfg.containers)
            if sdfg.containers[memlet.container].storage != "host":
                return False
            if not operand.follows(layout.axes):
                return False
            strides = operand.strides(layout.axes)
            if layout.contiguous is not None and strides[layout.contiguous] is not ONE:
                return False
        return True

    def emit(self, emitter: CEmitter, node: Library) -> None:
        self.link(emitter)
        emitter.snippets.include(Path(__file__).with_name("c") / "matmul.c")
        emitter.provide_threads(emitter)
        fields = ["docc_state"]
        for memlet, layout in self._layouts(node):
            if len(layout.axes) == 2:
                fields.append(self.matrix(emitter, node, memlet, layout.axes))
            else:
                fields.append(Operand(node, memlet, emitter.containers).start(emitter))
        ending = suffix(node.inputs[0].dtype)
        fields += [f"(docc_matrix_{ending}){{0}}"] * (len(_LAYOUTS[self.kind]) + 1 - len(fields))
        arguments = ",\n        ".join(fields)
        emitter.check(f"docc_{self.kind}_{ending}({arguments})")

    def _layouts(self, node: Library) -> list[tuple[Memlet, _Layout]]:
        return list(zip((*node.inputs, *node.outputs), _LAYOUTS[self.kind], strict=False))


def lapack_implementations() -> list[OpenBLASImplementation]:
    return [_Routine(kind) for kind in _LAYOUTS]
