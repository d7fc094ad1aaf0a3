"""``docc.load``, ``docc compile`` and ``docc explain`` for C files."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docc.errors import CompileError
from docc.extensions import Frontend, Rewritten
from docc.ir import SDFG

__all__ = ["CFiles"]


class CFiles(Frontend):
    """``docc.load("heat.c", function="step", flags=["-DN=100"])``.

    `function` may be left out if only one has loops. `flags` are those of a C compiler.
    """

    name = "c"

    def claims(self, path: Path) -> bool:
        return path.suffix == ".c"

    def load(
        self, path: Path, *, function: str | None = None, flags: Sequence[str] = (), **unknown: Any
    ) -> SDFG:
        from docc_c.driver.source import read_source
        from docc_c.lifting.functions import lift_function
        from docc_c.syntax.reading import read_functions

        text, settings = read_source(path, _checked(path, flags, unknown))
        own = {f.name: f for f in read_functions(text, settings) if not text.is_system(f.start)}
        names = [name for name, f in own.items() if text.has_loops(f.start, f.end)] or list(own)
        if function is None and len(names) == 1:
            function = names[0]
        if function not in own:
            cause = f"there is no function `{function}`" if function else "name a function"
            remedy = f"The choices are: {', '.join(own)}." if own else "The file defines none."
            raise CompileError(f"{path}: {cause}", remedy=remedy)
        return lift_function(own[function], text, settings)

    def rewrite(
        self, path: Path, *, strict: bool = False, flags: Sequence[str] = (), **unknown: Any
    ) -> Rewritten:
        from docc_c.driver.source import read_source
        from docc_c.translation import translate

        given = ["-O2", *["-fdocc-strict"] * strict, *_checked(path, flags, unknown)]
        result = translate(*read_source(path, given))
        source = result.program
        if result.kernels:
            needed = shlex.join(["-O3", *result.flags, "-lm", "-pthread"])
            head = f"/* Optimized by docc. Build it with: {needed} */\n"
            source = head.encode() + source + b'\n#line 1 "<docc>"\n' + result.kernels.encode()
        return Rewritten(source, (*result.verdicts, *result.remarks))


def _checked(path: Path, flags: Sequence[str], unknown: dict[str, Any]) -> Sequence[str]:
    if unknown:
        raise CompileError(
            f"{path}: C files take no option {', '.join(map(repr, unknown))}",
            remedy="Their options are function and flags.",
        )
    return shlex.split(flags) if isinstance(flags, str) else flags
