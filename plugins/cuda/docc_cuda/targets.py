"""The targets `cuda` and `cuda-sim`. They print the same source, and differ in how it is built."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve

from docc.errors import ToolchainError
from docc.extensions import Diagnosis
from docc.ir import SDFG, Container, Library, Map, Node
from docc.runtime import Kernel
from docc.session import Session
from docc_cuda import compilers, dialect, layout, libraries, routines, simulator
from docc_cuda.host import CudaHost
from docc_cuda.loader import CUBIN, CudaKernel, SimulatedKernel
from docc_sdk.cgen import Program
from docc_sdk.native.building import Build
from docc_sdk.native.cache import digest
from docc_sdk.native.toolchain import Toolchain
from docc_sdk.offload import HostEmitter, OffloadTarget

__all__ = ["Cuda", "CudaSim"]

_IMAGE = f"""\
__asm__(".section .rodata\\n.balign 64\\n.globl docc_image\\n.hidden docc_image\\n"
        "docc_image: .incbin \\"{CUBIN}\\"\\n.previous");
"""
_KERNEL_NAME = re.compile(r'^extern "C" __global__ .*\n(\w+)\(', re.MULTILINE)


class _Base(OffloadTarget):
    runtime = dialect.C_FOLDER / "driver.c"
    grid, block = layout.GRID, layout.BLOCK
    #: What the host's part is compiled with, beside the usual flags.
    macros: tuple[str, ...] = ()

    @abstractmethod
    def identity(self) -> str:
        """What the image of the kernels depends on, apart from their source."""

    @abstractmethod
    def build_image(self, source: Path, output: Path, *, strict: bool) -> None:
        """Make the object that defines ``docc_image``."""

    def refuses(self, node: Node, containers: Mapping[str, Container]) -> str | None:
        return dialect.refusal(node, containers)

    def has_routine(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        return routines.has_routine(node, sdfg, session)

    def emitter(self, sdfg: SDFG, session: Session) -> CudaHost:
        return CudaHost(sdfg, session, self)

    def launch(self, host: HostEmitter, loop: Map) -> None:
        assert isinstance(host, CudaHost)
        host.launch(loop)

    def call(self, host: HostEmitter, node: Library) -> None:
        assert isinstance(host, CudaHost)
        routines.call(host, node)

    def program(self, host: HostEmitter) -> Program:
        assert isinstance(host, CudaHost)
        program = super().program(host)
        return evolve(program, files=host.joined(program.files))

    def builder(self, program: Program, session: Session) -> Build:
        return _Build(self, program, session)


class _Build(Build):
    """The file is compiled twice: as C for the host, and as CUDA for the kernels."""

    def __init__(self, target: _Base, program: Program, session: Session) -> None:
        def tuning(toolchain: Toolchain) -> list[str]:
            return [*target.flags(toolchain, session), *target.macros]

        super().__init__(program, tuning, target.toolchain())
        self._target, self._is_strict = target, session.options.strict

    @property
    def identity(self) -> str:
        return digest(super().identity, self._target.identity())

    def jobs(self, source: Path) -> list[Callable[[Path], None]]:
        image = partial(self._target.build_image, source, strict=self._is_strict)
        return [image, *super().jobs(source)]


class Cuda(_Base):
    name = "cuda"
    description = "an NVIDIA GPU"
    kernel = CudaKernel
    dlpack_device = 2

    def identity(self) -> str:
        return f"{compilers.identity()} {libraries.architecture()}"

    def build_image(self, source: Path, output: Path, *, strict: bool) -> None:
        image = compilers.cubin(source, libraries.architecture(), strict=strict)
        source.with_name(CUBIN).write_bytes(image)
        (wrapper := source.with_name("docc-image.c")).write_text(_IMAGE, encoding="utf-8")
        self.toolchain().compile(wrapper, [], output)
        wrapper.unlink()

    def build(self, sdfg: SDFG, files: Mapping[str, str], session: Session) -> Kernel:
        program = files if isinstance(files, Program) else self.emit(sdfg, session)
        facts = {
            "architecture": libraries.architecture(),
            "uses_cublas": "docc_gemm(" in next(iter(program.values())),
        }
        return super().build(sdfg, evolve(program, manifest={**program.manifest, **facts}), session)

    def diagnose(self) -> Sequence[Diagnosis]:
        try:
            compiler = Diagnosis("CUDA compiler", True, compilers.identity(), required=False)
        except ToolchainError as error:
            compiler = Diagnosis(
                "CUDA compiler", False, error.message, error.remedy, required=False
            )
        gpu, cublas = libraries.gpu(), libraries.find_cublas()
        described = f"{gpu[0]} ({gpu[1]})" if gpu else "no GPU with NVIDIA's driver was found"
        product = str(cublas or "not installed, so matrix products run as generated kernels")
        return [
            *super().diagnose(),
            compiler,
            Diagnosis("GPU", bool(gpu), described, "`cuda-sim` needs none.", required=False),
            Diagnosis("cuBLAS", bool(cublas), product, "pip install nvidia-cublas", required=False),
        ]


class CudaSim(_Base):
    name = "cuda-sim"
    description = "the source for `cuda`, run on this CPU to test it; it says nothing about speed"
    kernel = SimulatedKernel
    macros = tuple(f'-D{name}="{simulator.SONAME}"' for name in ("DOCC_CUDA_DRIVER", "DOCC_CUBLAS"))

    def identity(self) -> str:
        return simulator.identity()

    def build_image(self, source: Path, output: Path, *, strict: bool) -> None:
        names = _KERNEL_NAME.findall(source.read_text(encoding="utf-8"))
        simulator.compile_kernels(source, names, output, strict=strict)

    def flags(self, toolchain: Toolchain, session: Session) -> list[str]:
        return ["-O1"]

    def timing_caveat(self) -> str:
        return "The times are those of a simulator on this CPU, and say nothing about a GPU."
