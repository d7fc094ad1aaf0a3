"""The ONNX front end of docc."""

from docc_onnx.interface import InputError, NodeArg
from docc_onnx.session import InferenceSession

__all__ = ["InferenceSession", "InputError", "NodeArg"]
