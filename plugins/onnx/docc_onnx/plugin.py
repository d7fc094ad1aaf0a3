"""The hooks of the ONNX front end."""

DOCC_API = 1
