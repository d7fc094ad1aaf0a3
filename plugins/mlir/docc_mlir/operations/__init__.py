"""The operations that are supported, one family in each module."""

from docc_mlir.frames import OPERATIONS
from docc_mlir.operations import arithmetic, control, extensions, linalg, program, slices, tensors

__all__ = [
    "OPERATIONS",
    "arithmetic",
    "control",
    "extensions",
    "linalg",
    "program",
    "slices",
    "tensors",
]
