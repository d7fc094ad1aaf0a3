"""What makes models fast on a CPU: fused and tiled products, shared functions, and one arena."""

from docc_sdk.pipeline.models.lowering import LowerProducts
from docc_sdk.pipeline.models.regions import Outline

__all__ = ["LowerProducts", "Outline"]
