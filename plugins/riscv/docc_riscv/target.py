"""The target: the CPU pipeline, with RVV for the vectors and POSIX threads."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from attrs import evolve

from docc.errors import ToolchainError
from docc.extensions import Diagnosis, LibraryImplementation
from docc.ir import SDFG
from docc.runtime import Kernel
from docc.session import Pass, Session
from docc_riscv import settings
from docc_riscv.choice import UseStrips
from docc_riscv.emitter import SNIPPETS, Emitter, Strips
from docc_riscv.launch.child import Child
from docc_riscv.launch.kernel import RiscvKernel
from docc_riscv.products import Matmul, Tile
from docc_riscv.toolchain import ARCHITECTURE, build_server, find_archiver, find_compiler
from docc_sdk.cgen import CEmitter, Program, generate
from docc_sdk.native.machine import Machine
from docc_sdk.native.target import NativeTarget
from docc_sdk.native.toolchain import Toolchain
from docc_sdk.pipeline import cpu_pipeline

__all__ = ["RiscV"]

_THREADS = "openmp.parallel"
#: Tiles are cut for this machine. The code is right on any other.
_MACHINE = Machine(cores=4, vector_bytes=32, vector_registers=32)


class RiscV(NativeTarget):
    name = "riscv"
    description = "RV64GCV with threads: on a RISC-V host, or else under QEMU or another launcher"
    kernel = RiscvKernel
    is_cross = True

    def passes(self, session: Session) -> Sequence[Pass]:
        has_threads = any(k.name == _THREADS for k in session.provided("docc_schedule_kinds"))
        if not has_threads:
            session.remark("docc-openmp is not in use, so one thread runs", None)
        thread = _THREADS if has_threads else None
        *scheduling, last = cpu_pipeline(thread=thread, vector=Strips.name, machine=_MACHINE)
        return [*scheduling, UseStrips(), last]

    def implementations(
        self, offered: Sequence[LibraryImplementation]
    ) -> Sequence[LibraryImplementation]:
        return [Matmul(), Tile(), *(each for each in offered if each.portable)]

    def emitter(self, sdfg: SDFG, session: Session) -> CEmitter:
        emitter = Emitter(sdfg, session)
        for target in session.provided("docc_targets"):
            if target.name == "openmp" and isinstance(target, NativeTarget):
                emitter.provide_threads = target.emitter(sdfg, session).provide_threads
        return emitter

    def emit(self, sdfg: SDFG, session: Session) -> Program:
        emitter = self.emitter(sdfg, session)
        program = generate(emitter)
        name, source = next(iter(program.items()))
        written = [each in emitter.ownership.written for each in sdfg.arguments]
        files = {**program.files, name: source + _entry(emitter, program, source)}
        return evolve(program, files=files, manifest={**program.manifest, "written": written})

    def toolchain(self) -> Toolchain:
        return find_compiler()

    def flags(self, toolchain: Toolchain, session: Session) -> list[str]:
        # The vector code is explicit. Left on, the vectorizers would also make `vfcvt.rtz`.
        return [ARCHITECTURE, "-O3", "-fno-vectorize", "-fno-slp-vectorize"]

    def build(self, sdfg: SDFG, files: Mapping[str, str], session: Session) -> Kernel:
        program = files if isinstance(files, Program) else self.emit(sdfg, session)
        manifest = {**program.manifest, "server": build_server()}
        return super().build(sdfg, evolve(program, manifest=manifest), session)

    def archiver(self) -> str:
        return find_archiver()

    def timing_caveat(self) -> str | None:
        if not (command := settings.launcher()):
            return None
        return (
            f"The times are those of the launcher `{command[0]}` and of the copies to it, "
            "not of the kernel alone on a RISC-V processor."
        )

    def diagnose(self) -> Sequence[Diagnosis]:
        subject = "RISC-V compiler"
        try:
            toolchain = find_compiler()
            found = [Diagnosis(subject, True, f"{toolchain.version} ({toolchain.command[0]})")]
            subject = "RISC-V launcher"
        except ToolchainError as error:
            return [Diagnosis(subject, False, error.message, error.remedy, required=False)]
        try:
            if command := settings.launcher():
                Child(command, build_server()).close()
            detail = shlex.join(command) if command else "none: kernels run in this process"
        except ToolchainError as error:
            return [*found, Diagnosis(subject, False, error.message, error.remedy, required=False)]
        return [*found, Diagnosis(subject, True, detail)]


def _entry(emitter: CEmitter, program: Program, source: str) -> str:
    """The function that `server.c` calls. It takes each parameter of ``docc_enter`` as a word."""
    emitter.snippets.include(SNIPPETS / "entry.c")
    passed = [*program.manifest["passed"], *["void *"] * bool(program.manifest["sites"])]
    operands = ["&docc_host"]
    for number, kind in enumerate(passed, 1):
        word = f"docc_words[{number}]"
        forms = {"uintptr_t": f"docc_stand_in({word})", "double": f"docc_as_double({word})"}
        operands.append(forms.get(kind, f"({kind}){word}"))
    lines = [
        "int64_t docc_enter_words(const int64_t *docc_words, int (*docc_ask)(void)) {",
        "    docc_python docc_host = docc_stand_in_host(docc_ask, docc_words[0]);",
        "    return docc_enter({});".format(",\n        ".join(operands)),
        "}",
    ]
    text = "\n".join(lines)
    helpers = [each for each in emitter.snippets.needed_by(text) if each not in source]
    head = "#if defined DOCC_PYTHON && (!defined DOCC_HALVES || DOCC_HALVES & 1)"
    return "\n".join([head, *helpers, text, "#endif\n"])
