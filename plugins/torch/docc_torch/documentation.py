"""The page of supported operators: ``python -m docc_torch.documentation`` prints it."""

from __future__ import annotations

import textwrap
from collections import defaultdict

from docc_torch.formulas import FORMULAS
from docc_torch.operators import OPERATORS

__all__ = ["operator_page"]

_HEAD = """\
# PyTorch's operators

`python -m docc_torch.documentation > docs/torch-operators.md` writes this page from the front
end's tables. The names are those of ATen, without their overloads. [Models](models.md#pytorch)
says what happens to an operator that is not here.

## Translated

A star marks an operator that also takes complex tensors. A dagger marks one that refuses some
arguments, with an error that says which.

| family | operators |
| --- | --- |
"""
_DECOMPOSED = """
## Decomposed

PyTorch's own decompositions, which vary with its version, reduce some hundreds of others to those
above while a graph is traced: activations, losses, upsampling, and most gradients. docc adds these:

"""


def operator_page() -> str:
    families: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, entry in OPERATORS.items():
        if name.startswith("aten.") or entry.family == "control":
            marks = "\\*" * entry.complex + "†" * bool(entry.unless)
            families[entry.family].setdefault(_stem(name), marks)
    rows = (
        f"| {family} | {', '.join(f'`{name}`{marks}' for name, marks in sorted(names.items()))} |\n"
        for family, names in sorted(families.items())
    )
    formulas = ", ".join(f"`{name}`" for name in sorted({_stem(str(each)) for each in FORMULAS}))
    return f"{_HEAD}{''.join(rows)}{_DECOMPOSED}{textwrap.fill(formulas, 100)}.\n"


def _stem(name: str) -> str:
    return name.removeprefix("aten.").partition(".")[0]


if __name__ == "__main__":
    print(operator_page(), end="")
