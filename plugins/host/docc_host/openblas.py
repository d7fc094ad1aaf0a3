"""Library nodes that run through the OpenBLAS of scipy-openblas32, which also holds LAPACK."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from docc.ir import SDFG, DType, Library, Memlet, const
from docc.session import Session
from docc.symbolic import product
from docc_sdk.cgen import CEmitter, CImplementation, c_type, suffix
from docc_sdk.cgen.operands import Operand, matrices

__all__ = ["Matmul", "OpenBLASImplementation", "find_openblas"]

_SNIPPETS = Path(__file__).with_name("c")
_DTYPES = (DType.FLOAT32, DType.FLOAT64, DType.COMPLEX64, DType.COMPLEX128)
#: Loops of constant bounds are faster than a call for up to so many multiplications.
_FEW_PRODUCTS = 2048


@cache
def find_openblas() -> Path | None:
    """The library's file. Importing its package would load it, and start its pool of threads."""
    spec = find_spec("scipy_openblas32")
    folders = spec.submodule_search_locations if spec else None
    found = (file for each in folders or () for file in Path(each, "lib").glob("libscipy*.so"))
    return min(found, default=None)


class OpenBLASImplementation(CImplementation):
    """The base of the implementations that call OpenBLAS.

    A subclass names a file of `snippets` in the folder ``c``. Its `emit` calls `link`, and then a
    helper of that file on the results of `matrix`. ``c/matrices.c`` has what such helpers share.
    """

    snippets: str
    links = True

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        memlets = (*node.inputs, *node.outputs)
        return (
            find_openblas() is not None
            and all(memlet.dtype in _DTYPES for memlet in memlets)
            and all(sdfg.containers[memlet.container].storage == "host" for memlet in memlets)
        )

    def link(self, emitter: CEmitter) -> None:
        library = find_openblas()
        assert library is not None
        emitter.snippets.include(_SNIPPETS / "matrices.c")
        emitter.snippets.include(_SNIPPETS / self.snippets)
        emitter.require(
            link=[str(library), "-Xlinker", "-rpath", "-Xlinker", str(library.parent)],
            environment={"OPENBLAS_NUM_THREADS": "1"},
        )

    def matrix(self, emitter: CEmitter, node: Library, memlet: Memlet, axes: Sequence[int]) -> str:
        """A ``docc_matrix`` whose rows and columns follow the two indices of these numbers."""
        operand = Operand(node, memlet, emitter.containers)
        extents = (node.indices[axis][1] for axis in axes)
        numbers = map(emitter.integer, [*extents, *operand.strides(axes)])
        fields = ", ".join([operand.start(emitter), *numbers])
        return f"(docc_matrix_{suffix(memlet.dtype)}){{{fields}}}"


class Matmul(OpenBLASImplementation):
    """Matrix products through gemm, gemv or syrk, as the sizes and strides of each call allow."""

    name = "openblas.matmul"
    kind = "matmul"
    snippets = "matmul.c"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        if session.options.strict or not super().accepts(node, sdfg, session):
            return False
        count = product(extent for _, extent in node.indices)
        if count.is_constant and count.constant <= _FEW_PRODUCTS:
            return False
        return all(
            Operand(node, memlet, sdfg.containers).follows(axes)
            for memlet, axes in [*matrices(node), *((scale, ()) for scale in node.inputs[2:])]
        )

    def emit(self, emitter: CEmitter, node: Library) -> None:
        self.link(emitter)
        emitter.provide_threads(emitter)
        dtype = node.outputs[0].dtype
        alpha = emitter.scalar(node.inputs[2] if node.inputs[2:] else const(1, dtype))
        beta = int(bool(dict(node.attributes).get("accumulate")))
        operands = [self.matrix(emitter, node, *operand) for operand in matrices(node)]
        fields = ",\n        ".join([*operands, f"({c_type(dtype)})({alpha}), {beta}"])
        emitter.check(f"docc_matmul_{suffix(dtype)}(docc_state,\n        {fields})")
