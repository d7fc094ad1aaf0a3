"""PyTorch's symbolic integers, as docc's."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from docc.errors import CompileError
from docc.symbolic import Expr, expr, maximum, minimum, product, total
from docc_torch.nodes import formula

__all__ = ["Sizes"]

_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "Add": lambda *terms: total(terms),
    "Mul": lambda *factors: product(factors),
    "FloorDiv": Expr.__floordiv__,
    "CleanDiv": Expr.__floordiv__,
    "Mod": Expr.__mod__,
    "PythonMod": Expr.__mod__,
    "Max": maximum,
    "Min": minimum,
}


class Sizes:
    """The values of SymPy's symbols, and of expressions whose symbols are not known one by one."""

    def __init__(self) -> None:
        self._known: dict[Any, Expr | None] = {}

    def copy(self) -> Sizes:
        result = Sizes()
        result._known = dict(self._known)
        return result

    def bind(self, size: Any, value: Expr) -> None:
        self._known = {key: each for key, each in self._known.items() if each is not None}
        self._known[formula(size)] = value

    def find(self, size: Any) -> Expr | None:
        return self._converted(formula(size))

    def all(self, sizes: Iterable[Any]) -> list[Expr]:
        found = []
        for size in sizes:
            if (value := self.find(size)) is None:
                raise CompileError(f"the size {formula(size)} does not follow from the inputs")
            found.append(value)
        return found

    def _converted(self, size: Any) -> Expr | None:
        if isinstance(size, int) or size.is_Integer:
            return expr(int(size))
        if size not in self._known:
            self._known[size] = self._composed(type(size).__name__, size.args)
        return self._known[size]

    def _composed(self, name: str, args: tuple[Any, ...]) -> Expr | None:
        if name in ("Pow", "PowByNatural") and args[1].is_Integer and args[1] >= 0:
            name, args = "Mul", args[:1] * int(args[1])
        if name not in _FUNCTIONS:
            return None
        operands = [self._converted(each) for each in args]
        return None if None in operands else _FUNCTIONS[name](*operands)
