"""OpenMP's threads behind the helpers ``docc_threads`` and ``docc_fork``."""

from __future__ import annotations

from pathlib import Path

from docc.errors import ToolchainError
from docc_sdk.cgen import CEmitter
from docc_sdk.native.toolchain import find_toolchain

__all__ = ["REMEDY", "has_openmp", "provide_threads", "require_openmp"]

REMEDY = "Use gcc, or install clang's OpenMP runtime (on Debian: apt install libomp-dev)."

_SNIPPETS = Path(__file__).with_name("c")
_PROBE = "int omp_get_max_threads(void); int probe(void) { return omp_get_max_threads(); }"


def has_openmp() -> bool:
    return find_toolchain().supports("-fopenmp", "-Wl,-z,defs", source=_PROBE)


def require_openmp() -> None:
    if not has_openmp():
        version = find_toolchain().version
        raise ToolchainError(f"the C compiler ({version}) cannot build OpenMP code", remedy=REMEDY)


def provide_threads(emitter: CEmitter) -> None:
    # The team's threads run the code of the library that has started them, so it must stay.
    emitter.require("-fopenmp", link=["-Wl,-z,nodelete"])
    for name in ("jobs.c", "pace.c", "pthreads.c", "team.c"):
        emitter.snippets.include(_SNIPPETS / name)
