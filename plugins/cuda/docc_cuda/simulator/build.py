"""Compiling the stand-in driver, and kernels for it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from docc_sdk.native.cache import Cache, digest
from docc_sdk.native.toolchain import find_cxx_toolchain, find_toolchain

__all__ = ["driver_library", "identity", "kernel_object"]

_FOLDER = Path(__file__).absolute().parent
_DRIVER_FLAGS = ("-std=gnu11", "-O2", "-ftree-vectorize", "-D_GNU_SOURCE", "-fvisibility=hidden")
_KERNEL_FLAGS = (
    "-std=c++17",
    "-O1",
    "-DDOCC_KERNELS_ONLY",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
)
_LAUNCH_BOUND = re.compile(r"__launch_bounds__\(\s*(\d+)\s*(?:,[^()]*)?\)\s*(\w+)\s*\(")


def identity() -> str:
    """A digest of all that `kernel_object` depends on, apart from its arguments."""
    return digest(_sources_digest(), find_cxx_toolchain().identity)


def driver_library(soname: str) -> Path:
    """The stand-in library in the cache, which is built if it is not there."""
    toolchain = find_toolchain()

    def fill(folder: Path) -> None:
        # As one unit, the driver builds faster and the scheduler can inline across its files.
        unit = folder / "driver.c"
        names = [file.name for file in sorted(_FOLDER.glob("driver/*.c"))]
        unit.write_text("".join(f"#include <driver/{name}>\n" for name in names), encoding="utf-8")
        link = [f"-Wl,-soname,{soname}", "-pthread", "-ldl"]
        flags = [*_DRIVER_FLAGS, f"-I{_FOLDER}"]
        flags += filter(toolchain.supports, ["-march=native"])  # For the matrix products.
        toolchain.build([unit], folder / soname, flags, link)

    key = digest("cuda-sim", soname, _sources_digest(), toolchain.identity)
    return (Cache().lookup(key) or Cache().store(key, fill)) / soname


def kernel_object(source: Path, kernels: Sequence[str], output: Path, *, strict: bool) -> None:
    """Compile the simulator's header, `source` and a table of its `kernels` into one object."""
    flags = [*_KERNEL_FLAGS, *["-ffp-contract=off"] * strict]
    # clang pastes these paths between quotes, so the cache's own stays out of them.
    near = os.path.relpath(source.resolve(), output.parent.resolve())
    flags += ["-include", str(_FOLDER / "include" / "device.hpp"), "-include", near]
    table = output.with_name(f"{output.name}.table.cpp")
    table.write_text(_table(source.read_text("utf-8", "replace"), kernels), encoding="utf-8")
    try:
        find_cxx_toolchain().compile(table, flags, output)
    finally:
        table.unlink()


def _table(source: str, kernels: Sequence[str]) -> str:
    # No attribute of gcc carries a number to a template, so the bounds are read from the text.
    bounds = {name: bound for bound, name in _LAUNCH_BOUND.findall(source)}
    entries = "".join(
        f'    docc_sim::describe<docc_kernels::{name}>("{name}", {bounds.get(name, 1024)}),\n'
        for name in kernels
    )
    return (
        f"static constexpr docc_sim_kernel docc_sim_kernels[] = {{\n{entries}    {{}},\n}};\n"
        'extern "C" const docc_sim_image docc_image = {\n'
        "    DOCC_SIM_MAGIC, docc_sim_kernels, &docc_sim::registers};\n"
    )


@cache
def _sources_digest() -> str:
    files = [Path(__file__), *sorted(_FOLDER.glob("*/*.[ch]")), *sorted(_FOLDER.glob("*/*.hpp"))]
    return digest(*(file.read_bytes() for file in files))
