"""The hooks of the single-threaded CPU back end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import LibraryImplementation, ScheduleKind, Target

DOCC_API = 1


@hookimpl
def docc_targets() -> list[Target]:
    from docc_host.targets import Host, Unoptimized

    return [Unoptimized(), Host("host"), Host("sequential"), Host("auto", priority=-10)]


@hookimpl
def docc_schedule_kinds() -> list[ScheduleKind]:
    from docc_host.simd import Simd

    return [Simd()]


@hookimpl
def docc_library_implementations() -> list[LibraryImplementation]:
    from docc_host.lapack import lapack_implementations
    from docc_host.openblas import Matmul
    from docc_host.routines import Fourier, Prefetch, RadixSort
    from docc_host.tiles import Tile

    own = [Fourier(), Prefetch(), RadixSort("sort"), RadixSort("argsort")]
    return [*own, *lapack_implementations(), Matmul(), Tile()]
