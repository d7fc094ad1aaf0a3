"""``docc.load``, ``docc compile`` and ``docc explain`` for C files."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from docc.errors import CompileError
from docc.extensions import Frontend, Rewritten
from docc.ir import SDFG

if TYPE_CHECKING:
    from docc.tuning import Workload

__all__ = ["CFiles"]

Flags: TypeAlias = str | Sequence[str | os.PathLike[str]] | None
#: What a file may use, with the flag of kernels that would then change its meaning.
_OBSERVERS = {b"(*__errno_location": "-fno-math-errno", b"fetestexcept": "-fno-trapping-math"}


class CFiles(Frontend):
    """``docc.load("heat.c", function="step", flags=["-DN=100"])``.

    `function` may be left out if only one has loops. `flags` are those of a C compiler.
    """

    name = "c"

    def claims(self, path: Path) -> bool:
        return path.suffix == ".c"

    def load(
        self, path: Path, *, function: str | None = None, flags: Flags = None, **unknown: Any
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
        self, path: Path, *, strict: bool = False, flags: Flags = None, **unknown: Any
    ) -> Rewritten:
        from docc_c.driver.arguments import CommandLine
        from docc_c.driver.source import read_source
        from docc_c.translation import translate
        from docc_sdk.native.flags import safety_flags

        own = _checked(path, flags, unknown)
        given = ["-O2", *["-fdocc-strict"] * strict, *own]
        text, settings = read_source(path, given)
        result = translate(text, settings)
        if result.failures:
            from docc_c.driver.reproducers import warn_in_python

            warn_in_python(result.failures, given, text)
        source = result.program
        if result.kernels:
            source += b'\n#line 1 "<docc>"\n' + result.kernels.encode()
        # The text is preprocessed, and the flags of kernels now reach all of it.
        kept = CommandLine(own).without(r"-[DU].*|--?include|--?imacros|-O.*")
        harmful = {flag for name, flag in _OBSERVERS.items() if name in text.data}
        needed = [flag for flag in result.flags if flag not in harmful]
        needed += safety_flags(is_clang=settings.is_clang)
        words = shlex.join(["-O3", *needed, *kept, "-lm", "-pthread"]).replace("*/", "*''/")
        head = f"/* Optimized by docc. Build it, by the same compiler, with: {words} */\n"
        remarks = (*result.verdicts, *result.remarks)
        return Rewritten(os.fsencode(head) + source, remarks, result.optimized)

    def workloads(
        self,
        path: Path,
        *,
        strict: bool = False,
        function: str | None = None,
        flags: Flags = None,
        words: Sequence[str] = (),
        **unknown: Any,
    ) -> Sequence[Workload]:
        from docc_c.tuning.recording import record

        own = [*["-fdocc-strict"] * strict, *_checked(path, flags, unknown)]
        return record(path, own, words, function)


def _checked(path: Path, flags: Flags, unknown: dict[str, Any]) -> Sequence[str]:
    if unknown:
        raise CompileError(
            f"{path}: C files take no option {', '.join(map(repr, unknown))}",
            remedy="Their options are function and flags.",
        )
    try:
        return shlex.split(flags) if isinstance(flags, str) else [*map(os.fsdecode, flags or ())]
    except (TypeError, ValueError) as error:
        raise CompileError(f"{path}: the flags {flags!r} cannot be read: {error}") from None
