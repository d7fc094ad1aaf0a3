"""From the files of a program to a shared library, with several compilers at once if that helps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from docc_sdk.cgen import CxxUnit, Program
from docc_sdk.native.cache import Cache, digest
from docc_sdk.native.places import core_count
from docc_sdk.native.toolchain import Toolchain, find_cxx_toolchain, find_toolchain

__all__ = ["Build"]


class Build:
    """`tuning` gives the flags with which a compiler optimizes."""

    def __init__(
        self,
        program: Program,
        tuning: Callable[[Toolchain], Sequence[str]],
        toolchain: Toolchain | None = None,
    ) -> None:
        self._program = program
        self._c = toolchain or find_toolchain()
        self._flags = [*tuning(self._c), *program.flags, "-DDOCC_PYTHON"]
        self._cxx = find_cxx_toolchain() if program.units else self._c
        self._units = {
            name: (unit, [*tuning(self._cxx), *unit.flags]) for name, unit in program.units.items()
        }

    @property
    def identity(self) -> str:
        """A digest of all that the library depends on, apart from the program's files."""
        units = [self._header_key(*each) for each in self._units.values()]
        return digest(self._c.identity, repr((self._flags, self._program.libraries)), *units)

    def run(self, source: Path, library: Path) -> None:
        """Build from the C file and the others, which lie in the folder of the library."""
        program, folder = self._program, library.parent
        jobs = self.jobs(source)
        if len(jobs) == 1:
            self._c.build([source], library, self._flags, program.libraries)
            return
        from concurrent.futures import ThreadPoolExecutor  # Slow to import, and seldom needed.

        objects = [folder / f"{number}.o" for number in range(len(jobs))]
        with ThreadPoolExecutor(core_count()) as pool:
            list(pool.map(lambda job, output: job(output), jobs, objects))
        self._c.build(objects, library, self._flags, program.libraries)
        for each in objects:
            each.unlink()

    def jobs(self, source: Path) -> list[Callable[[Path], None]]:
        """Each makes an object at the path that it is given. A subclass may add its own."""
        jobs: list[Callable[[Path], None]] = [
            partial(self._compile_unit, source.with_name(name), unit, flags)
            for name, (unit, flags) in self._units.items()
        ]
        for halves in (1, 2) if self._program.has_halves and core_count() > 1 else (3,):
            jobs.append(partial(self._c.compile, source, [*self._flags, f"-DDOCC_HALVES={halves}"]))
        return jobs

    def _compile_unit(self, source: Path, unit: CxxUnit, flags: list[str], output: Path) -> None:
        self._cxx.compile(source, [*flags, *self._precompiled(unit, flags)], output)

    def _header_key(self, unit: CxxUnit, flags: list[str]) -> str:
        included = self._cxx.stamp_of_includes(unit.header, flags)
        return digest("header", self._cxx.identity, repr(flags), included)

    def _precompiled(self, unit: CxxUnit, flags: list[str]) -> list[str]:
        """The flags that include a unit's header in its precompiled form."""
        key, name = self._header_key(unit, flags), unit.header.name

        def fill(folder: Path) -> None:
            (folder / name).write_bytes(unit.header.read_bytes())
            self._cxx.compile(unit.header, flags, folder / f"{name}.gch", is_header=True)

        folder = Cache().lookup(key) or Cache().store(key, fill)
        if self._cxx.is_clang:
            return ["-include-pch", str(folder / f"{name}.gch")]
        return ["-include", str(folder / name)]
