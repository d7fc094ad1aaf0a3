"""The hooks of the MLIR front end."""

DOCC_API = 1
