"""The base of targets that print C, build it for this machine and load it."""

from __future__ import annotations

import marshal
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from docc.errors import ToolchainError
from docc.extensions import Diagnosis, Target
from docc.ir import SDFG
from docc.runtime import Kernel
from docc.session import Session
from docc_sdk.cgen import CEmitter, Program, generate
from docc_sdk.native import weights
from docc_sdk.native.building import Build
from docc_sdk.native.cache import Cache, digest
from docc_sdk.native.flags import tuning_flags
from docc_sdk.native.loader import LIBRARY, MANIFEST, NativeKernel
from docc_sdk.native.machine import Machine
from docc_sdk.native.toolchain import Toolchain, find_toolchain

__all__ = ["NativeTarget"]

_REBUILDS = 8


class NativeTarget(Target):
    """A subclass gives its `passes`, and may change the `emitter` and the `flags`."""

    #: What loads the built library.
    kernel: type[NativeKernel] = NativeKernel
    #: Whether the code is for another machine, so that it is handed over as a static library.
    is_cross = False

    def emitter(self, sdfg: SDFG, session: Session) -> CEmitter:
        return CEmitter(sdfg, session)

    def toolchain(self) -> Toolchain:
        return find_toolchain()

    def flags(self, toolchain: Toolchain, session: Session) -> list[str]:
        """How to optimize. The flags that the code needs are added to these."""
        flags = ["-O3", *["-march=native"] * toolchain.supports("-march=native")]
        return flags + tuning_flags(
            is_clang=toolchain.is_clang,
            is_x86=platform.machine() == "x86_64",
            vector_bytes=Machine.host().vector_bytes,
            may_use_libmvec=not session.options.strict,
        )

    def emit(self, sdfg: SDFG, session: Session) -> Program:
        return generate(self.emitter(sdfg, session))

    def builder(self, program: Program, session: Session) -> Build:
        return Build(program, lambda toolchain: self.flags(toolchain, session), self.toolchain())

    def build(self, sdfg: SDFG, files: Mapping[str, str], session: Session) -> Kernel:
        program = files if isinstance(files, Program) else self.emit(sdfg, session)
        build = self.builder(program, session)
        manifest = {**program.manifest, "files": list(files)}
        if sdfg.constants:
            with _reporting(sdfg):
                manifest["constants"] = weights.store(sdfg), weights.layout(sdfg)
        key = digest("kernel", build.identity, repr(manifest), *files.values())

        def fill(folder: Path) -> None:
            for name, text in files.items():
                (folder / name).write_text(text, encoding="utf-8")
            (folder / MANIFEST).write_bytes(marshal.dumps(manifest))
            build.run(folder / next(iter(files)), folder / LIBRARY)

        with _reporting(sdfg):
            return self.kernel.cached(key) or self._stored(key, fill)

    def _stored(self, key: str, fill: Callable[[Path], None]) -> Kernel:
        """Build and load. Another process that makes room may remove the entry in between."""
        for _ in range(_REBUILDS):
            folder = Cache().store(key, fill)
            try:
                return self.kernel(key, folder)
            except (OSError, ToolchainError):
                if folder.exists():
                    break
        return self.kernel(key, Cache().lookup(key) or Cache().store(key, fill))

    def archiver(self) -> str:
        """The program that makes static libraries."""
        return "ar"

    def diagnose(self) -> Sequence[Diagnosis]:
        try:
            toolchain = find_toolchain()
            return [Diagnosis("C compiler", True, f"{toolchain.version} ({toolchain.command[0]})")]
        except ToolchainError as error:
            return [Diagnosis("C compiler", False, error.message, error.remedy)]


@contextmanager
def _reporting(sdfg: SDFG) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolchainError(
            f"`{sdfg.name}` cannot be built: {error}",
            remedy="Set DOCC_CACHE_DIR to a folder with free space that only you can write.",
        ) from error
