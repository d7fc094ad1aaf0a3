"""From a lifted nest to the C of its kernel, and from all of these to one file."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import evolve, frozen

from docc.extensions import Optimized
from docc.failures import Failure
from docc.ir import SDFG, Container, Memlet
from docc.session import Options, Session
from docc.symbolic import ZERO
from docc_c.embedding.entry import Entry, member_offset
from docc_c.embedding.target import KernelCompiler, own_flags
from docc_c.lifting.nests import Lifted
from docc_c.lifting.values import Unliftable
from docc_c.settings import Settings
from docc_sdk.cgen import CEmitter, c_type
from docc_sdk.cgen.program import code_flags, common_declarations, static_kernel

#: The file may follow the user's preprocessed text, where no header can be included again.
_PREAMBLE = "\n".join(
    [
        "#if __has_include(<features.h>)\n#include <features.h>\n#endif",
        *(
            f"#define {name}_t __{name.upper()}_TYPE__"
            for name in (
                *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64, "ptr")),
                "size",
            )
        ),
        "#define INT64_MIN (-__INT64_MAX__ - 1)\n",
    ]
)

#: Compiles a file of kernels with its flags, and raises if the C compiler rejects it.
Check = Callable[[str, tuple[str, ...]], object]


@frozen
class Kernel:
    #: That of its entry point. Linkers keep one of those that have the same name.
    name: str
    entry: Entry
    text: str
    helpers: Sequence[str]
    flags: Sequence[str]
    optimized: Optimized
    is_tuned: bool


class _Emitter(CEmitter):
    """An array of rows is passed as its table of pointers."""

    is_interruptible = False

    def __init__(self, sdfg: SDFG, session: Session, lifted: Lifted) -> None:
        super().__init__(sdfg, session)
        self._lifted = lifted
        for name in ("entry.c", "recording.c"):
            self.snippets.include(Path(__file__).with_name("c") / name)

    def element(self, memlet: Memlet, *, is_read: bool = True) -> str:
        array = self._lifted.arrays.get(memlet.container)
        if array is None or array.base.kind != "rows":
            return super().element(memlet, is_read=is_read)
        row, *others = memlet.subscripts
        table, pitch = self.name(memlet.container), array.base.pitch
        start = f"*(char *const *)((const char *){table} + ({self.integer(row * pitch)}))"
        if (offset := member_offset(array)) is not ZERO:
            start += f" + {offset}"
        index = self.offset(evolve(memlet, subscripts=(ZERO, *others)))
        return f"(({c_type(memlet.dtype)} *)({start}))[{index}]"

    def may_copy(self, array: Container) -> bool:
        is_foreign = self.ownership.holder(array.name) in self._lifted.arrays
        return array.name in self._lifted.covered if is_foreign else super().may_copy(array)


def kernel_of(
    lifted: Lifted,
    settings: Settings,
    failures: list[Failure],
    record: Path | None = None,
    check: Check | None = None,
) -> Kernel:
    """The optimizations that are left out go into `failures`.

    With `record`, the kernel writes the inputs of its largest call to that file.
    """

    def finish(sdfg: SDFG, session: Session) -> Kernel:
        kernel = _printed(lifted, sdfg, session, settings, record)
        if check:
            check(*kernel_file([kernel], strict=settings.strict))
        return kernel

    compiler = KernelCompiler(settings)
    options = Options(compiler.kernel_target.name, settings.strict)
    outcome = compiler.try_lowering(lifted.sdfg, options, finish)
    failures += outcome.failures
    if outcome.error is not None:
        raise outcome.error
    kernel, session = outcome.result, outcome.session
    assert kernel is not None
    is_reordered = any(step.transformation == "interchange" for step in session.steps)
    is_reordered |= session.has_replayed or bool(record)  # It has been tuned, or is about to be.
    if settings.min_work and not (is_reordered or re.search(r"omp simd|docc_fork\(", kernel.text)):
        obstacles = [each.message for each in session.remarks if ": " in each.message]
        raise Unliftable(": ".join(["there is nothing to gain", *obstacles[:1]]))
    return kernel


def _printed(
    lifted: Lifted, sdfg: SDFG, session: Session, settings: Settings, record: Path | None
) -> Kernel:
    emitter = _Emitter(sdfg, session, lifted)
    text = static_kernel(emitter)
    entry = Entry(lifted, emitter.kernel_name, settings.min_work, record)
    body = "\n".join(entry.function.lines)
    identity = hashlib.sha256(
        repr((text, body, settings._replace(command=(), tunes=False))).encode()
    ).hexdigest()[:16]
    name = f"docc_{emitter.kernel_name}_{identity}"
    head = f'__attribute__((weak, visibility("hidden"))) int {name}(void *docc_given)'
    text += f"\n{head} {{\n    docc_word *const docc_words = docc_given;\n{body}\n}}\n"
    flags = own_flags(list(emitter.flags))
    helpers = emitter.snippets.needed_by(text)
    optimized = Optimized(lifted.sdfg, session.report(sdfg), {sdfg.name: text})
    return Kernel(name, entry, text, helpers, flags, optimized, session.has_replayed)


def kernel_file(kernels: Sequence[Kernel], *, strict: bool) -> tuple[str, tuple[str, ...]]:
    """The text of the file, and the flags that it needs."""
    helpers = dict.fromkeys(helper for kernel in kernels for helper in kernel.helpers)
    flags = dict.fromkeys(flag for kernel in kernels for flag in kernel.flags)
    parts = [_PREAMBLE, common_declarations(), *helpers, *(kernel.text for kernel in kernels)]
    return "\n".join(parts), (*code_flags(strict=strict), *flags)
