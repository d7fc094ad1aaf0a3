"""The C emitter for RV64GCV, and the schedule of its vector loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from docc.errors import CompileError
from docc.ir import SDFG, For, Map, Op
from docc.session import Session
from docc_riscv.vector.lanes import StripLanes
from docc_sdk.cgen import CEmitter, CSchedule, Span, scalar_reductions
from docc_sdk.cgen.lanes import parts

__all__ = ["SNIPPETS", "Emitter", "Strips"]

SNIPPETS = Path(__file__).with_name("c")

#: These make integers of floats. The compiler would do so in vectors with `vfcvt.rtz`, which
#: stops QEMU 7.
_TRUNCATING = frozenset(["trunc", "truncmod", "mod", "floordiv", "pow", "ldexp"])


class Emitter(CEmitter):
    def __init__(self, sdfg: SDFG, session: Session) -> None:
        super().__init__(sdfg, session)
        self.snippets.include(SNIPPETS / "scalars.c")

    def require(
        self,
        *flags: str,
        link: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Without OpenMP, for which clang has no runtime here, the threads are POSIX ones."""
        own = (flag for flag in flags if flag != "-fopenmp")
        super().require(*own, link=link, environment=environment)

    def schedule(self, loop: For) -> CSchedule | None:
        """A recipe that was written for another processor's vectors gets these."""
        kind = super().schedule(loop)
        return Strips() if kind and kind.level == "vector" else kind


class Strips(CSchedule):
    """``riscv.vector``: run as many neighbouring iterations at once as ``vsetvl`` grants.

    Branches run under masks, and so do inner loops that lanes leave at different times. The options
    of other vector schedules are ignored: the hardware decides the lanes, and there are no edges.
    """

    name = "riscv.vector"
    level = "vector"

    def emit(self, emitter: CEmitter, loop: Map, span: Span) -> None:
        from docc_riscv.vector.loops import StripPrinter  # Every compiler loads the kinds.

        if not isinstance(emitter, Emitter):
            raise CompileError(f"only the target 'riscv' has the schedule {self.name!r}")
        with scalar_reductions(emitter, loop) as loop:
            lanes = StripLanes(loop, emitter)
            if reason := lanes.obstacle():
                message = f"loop `{loop.variable}` is left to the C compiler: {reason}"
                emitter.session.remark(message, loop.location)
                if not (loop.reductions or emitter.session.options.strict or _truncates(loop)):
                    emitter.line("#pragma clang loop vectorize(enable)")
                emitter.plain_loop(loop, span)
            else:
                StripPrinter(emitter, loop, lanes).emit(span)


def _truncates(loop: Map) -> bool:
    return any(
        each.args[0].dtype.is_inexact and (each.name in _TRUNCATING or each.dtype.is_integer)
        for each in parts(loop.body)
        if isinstance(each, Op)
    )
