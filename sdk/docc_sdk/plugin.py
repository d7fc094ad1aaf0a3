"""What the SDK itself adds to a compiler: the standard library nodes and the transformations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import LibraryKind
    from docc.nest import Transformation

DOCC_API = 1


@hookimpl
def docc_library_kinds() -> list[LibraryKind]:
    from docc_sdk.model.kinds import CONTRACTION, SOFTMAX
    from docc_sdk.offload.nodes import KINDS
    from docc_sdk.tensor.contraction import MATMUL
    from docc_sdk.tensor.factorizations import CHOLESKY, LU, LU_SOLVE
    from docc_sdk.tensor.fourier import FFT
    from docc_sdk.tensor.hints import PREFETCH
    from docc_sdk.tensor.scans import SCAN
    from docc_sdk.tensor.sorting import ARGSORT, SORT
    from docc_sdk.tensor.spectra import EIGH, SVD

    of_arrays = [ARGSORT, SORT, FFT, EIGH, SVD, CHOLESKY, LU, LU_SOLVE, MATMUL, PREFETCH, SCAN]
    return [*of_arrays, CONTRACTION, SOFTMAX, *KINDS]


@hookimpl
def docc_transformations() -> list[type[Transformation]]:
    from docc.nest import Transformation
    from docc_sdk import transforms
    from docc_sdk.pipeline.normalize import Normalize
    from docc_sdk.pipeline.simplify import Tidy

    exported = (getattr(transforms, name) for name in transforms.__all__)
    classes = (each for each in exported if isinstance(each, type) and hasattr(each, "name"))
    return [Normalize, Tidy, *(each for each in classes if issubclass(each, Transformation))]
