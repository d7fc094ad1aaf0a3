"""Library nodes that run through C routines: sorts, Fourier transforms and prefetches."""

from __future__ import annotations

from pathlib import Path

from docc.ir import SDFG, Library, Memlet
from docc.session import Session
from docc_sdk.cgen import CEmitter, CImplementation, suffix
from docc_sdk.cgen.operands import Operand

__all__ = ["Fourier", "Prefetch", "RadixSort"]

_SNIPPETS = Path(__file__).with_name("c")


class _Routine(CImplementation):
    """For a node with one input and one output, which both follow all its indices."""

    portable = True

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        axes = range(len(node.indices))
        return all(
            sdfg.containers[memlet.container].storage == "host"
            and Operand(node, memlet, sdfg.containers).follows(axes)
            for memlet in (*node.inputs, *node.outputs)
        )

    def addressing(self, emitter: CEmitter, node: Library, memlet: Memlet) -> list[str]:
        """The pointer to an operand's first element, and its strides."""
        operand = Operand(node, memlet, emitter.containers)
        strides = operand.strides(range(len(node.indices)))
        return [operand.start(emitter), *map(emitter.integer, strides)]


class RadixSort(_Routine):
    def __init__(self, kind: str) -> None:
        self.kind, self.name = kind, f"radix.{kind}"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        dtype = node.inputs[0].dtype
        has_key = dtype.is_integer or (dtype.is_float and dtype.bits >= 32)
        return has_key and super().accepts(node, sdfg, session)

    def emit(self, emitter: CEmitter, node: Library) -> None:
        emitter.snippets.include(_SNIPPETS / "sort.c")
        emitter.provide_threads(emitter)
        fields = ["docc_state", emitter.integer(node.indices[0][1])]
        for memlet in (*node.inputs, *node.outputs):
            fields += self.addressing(emitter, node, memlet)
        emitter.check(f"docc_{self.kind}_{suffix(node.inputs[0].dtype)}({', '.join(fields)})")


class Fourier(_Routine):
    name = "stockham.fft"
    kind = "fft"

    def emit(self, emitter: CEmitter, node: Library) -> None:
        emitter.snippets.include(_SNIPPETS / "fft.c")
        emitter.provide_threads(emitter)
        source, *source_strides = self.addressing(emitter, node, node.inputs[0])
        target, *target_strides = self.addressing(emitter, node, node.outputs[0])
        extents = (emitter.integer(extent) for _, extent in node.indices)
        axes = zip(extents, source_strides, target_strides, strict=True)
        table = ", ".join(f"{{{', '.join(axis)}}}" for axis in axes)
        inverse = int(bool(dict(node.attributes).get("inverse")))
        emitter.check(
            f"docc_fft(docc_state, {source}, {target}, {inverse}, {len(node.indices)},\n"
            f"        (const int64_t[][3]){{{table}}})"
        )


class Prefetch(CImplementation):
    name = "builtin.prefetch"
    kind = "prefetch"
    portable = True

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        return sdfg.containers[node.inputs[0].container].storage == "host"

    def emit(self, emitter: CEmitter, node: Library) -> None:
        (wanted,) = node.inputs
        offset = emitter.containers[wanted.container].offset(wanted.subscripts)
        emitter.line(f"__builtin_prefetch({emitter.pointer(wanted.container, offset)});")
