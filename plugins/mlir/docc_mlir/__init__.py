"""The MLIR front end of docc: ``docc.load("model.mlir", function="main")``."""
