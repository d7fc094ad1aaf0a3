"""The flags that make generated code fast, and keep compilers from miscompiling it."""

from __future__ import annotations

import platform

__all__ = ["safety_flags", "tuning_flags"]

_GCC_FLAGS = (
    # These passes turn selections into branches, which vectorize badly or not at all.
    "-fno-tree-sink",
    "-fno-split-paths",
    "-fno-thread-jumps",
    # This one compiles a function again for each constant argument.
    "-fno-ipa-cp-clone",
)
#: gcc would clear a few vectors with `rep stos`, which takes dozens of cycles to start.
_GCC_X86_FLAGS = ("-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign",)


def safety_flags(*, is_clang: bool) -> list[str]:
    """What a compiler needs at -O3 to keep the meaning of generated code."""
    # gcc 12 splits a loop whose accesses run in opposite directions and meet in the middle.
    return [] if is_clang else ["-fno-tree-loop-distribution"]


def tuning_flags(
    *, is_clang: bool, is_x86: bool, vector_bytes: int, may_use_libmvec: bool
) -> list[str]:
    """What a compiler needs, beside -O3 and the name of the CPU, to make generated code fast."""
    # Tiles are cut for the widest vectors, but for Intel's CPUs compilers would take halves.
    flags = ["-mprefer-vector-width=512"] * (is_x86 and vector_bytes == 64)
    flags += safety_flags(is_clang=is_clang)
    if not is_clang:
        return [*flags, *_GCC_FLAGS, *_GCC_X86_FLAGS * is_x86]
    has_libmvec = is_x86 and platform.libc_ver()[0] == "glibc"
    return flags + ["-fveclib=libmvec"] * (has_libmvec and may_use_libmvec)
