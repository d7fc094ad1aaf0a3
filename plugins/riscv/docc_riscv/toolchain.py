"""The compiler for RV64GCV, and the programs beside it."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from docc.errors import ToolchainError
from docc_sdk.native.cache import Cache, digest
from docc_sdk.native.programs import words
from docc_sdk.native.toolchain import Toolchain

__all__ = ["ARCHITECTURE", "build_server", "find_archiver", "find_compiler"]

ARCHITECTURE = "-march=rv64gcv"

_REMEDY = (
    "On Debian: apt install clang-19 lld-19 g++-riscv64-linux-gnu. "
    "Or name a clang of version 19 or later in DOCC_RISCV_CC."
)
_CLANGS = (*(f"clang-{version}" for version in range(25, 18, -1)), "clang")
_CROSS = ("--target=riscv64-linux-gnu", "-fuse-ld=lld")
_PROBE = """#include <stdlib.h>
#include <riscv_vector.h>
void *f(vfloat32m2_t a) { return malloc(__riscv_vmv_x(__riscv_vfcvt_x(a, __RISCV_FRM_RTZ, 1))); }
"""
_SERVER = Path(__file__).with_name("c") / "server.c"


def find_compiler() -> Toolchain:
    """The clang that ``DOCC_RISCV_CC`` names, or else the newest that builds vector code."""
    tried = []
    for toolchain in _candidates():
        if toolchain.supports(ARCHITECTURE, source=_PROBE):
            return toolchain
        tried.append(f"`{toolchain.command[0]}`")
    if not tried:
        raise ToolchainError("the target 'riscv' needs clang, and none is on PATH", remedy=_REMEDY)
    raise ToolchainError(
        f"{' and '.join(tried)} cannot build for RV64GCV, which takes the RVV intrinsics, lld, "
        "and the C library for riscv64",
        remedy=_REMEDY,
    )


def _candidates() -> Iterator[Toolchain]:
    chosen = words("DOCC_RISCV_CC")
    if chosen and not shutil.which(chosen[0]):
        message = f"the C compiler `{chosen[0]}`, which DOCC_RISCV_CC names, was not found"
        raise ToolchainError(message, remedy=_REMEDY)
    for program, *rest in [chosen] if chosen else ([n] for n in _CLANGS if shutil.which(n)):
        yield evolve(
            Toolchain.of([program, *_CROSS, *rest]),
            user_flags=tuple(words("DOCC_RISCV_CFLAGS")),
            settings="DOCC_RISCV_CC and DOCC_RISCV_CFLAGS",
        )


def find_archiver() -> str:
    llvm = (name.replace("clang", "llvm-ar") for name in _CLANGS)
    for name in ("riscv64-linux-gnu-ar", *llvm, "ar"):
        if program := shutil.which(name):
            return program
    raise ToolchainError("no `ar` was found to make a static library", remedy=_REMEDY)


def build_server() -> str:
    """The cache key of the program that loads and calls kernels under a launcher."""
    toolchain = find_compiler()
    key = digest("riscv server", toolchain.identity, _SERVER.read_bytes())

    def fill(folder: Path) -> None:
        # Without vectors, so that it starts even where a kernel would not run.
        toolchain.link(_SERVER, folder / "server", ["-march=rv64gc", "-O2"], ["-ldl"])

    if not Cache().lookup(key):
        Cache().store(key, fill)
    return key
