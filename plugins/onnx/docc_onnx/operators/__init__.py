"""ONNX's operators, one module for each family. Importing this package fills the table.

Take the table from here: after an import that has failed, that of `table` is only a part.
"""

import importlib
import pkgutil

from docc_onnx.operators.table import OPERATORS, SCHEMAS

__all__ = ["OPERATORS", "SCHEMAS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
