"""The base of targets whose kernels run on a device with a memory of its own."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen

from docc.analysis import parallelism
from docc.builder import SDFGBuilder
from docc.compiler import Compiler, default_compiler
from docc.errors import CompileError
from docc.ir import SDFG, Body, Container, For, Library, Map, Node, While
from docc.ir.traversal import bodies, walk
from docc.nest import Nest
from docc.session import Pass, Session
from docc_sdk.cgen import Program, generate
from docc_sdk.native.target import NativeTarget
from docc_sdk.offload import dlpack
from docc_sdk.offload.arrays import DeviceArray
from docc_sdk.offload.device import Device
from docc_sdk.offload.elimination import HoistTransfers, RemoveTransfers
from docc_sdk.offload.emitter import HostEmitter
from docc_sdk.offload.kernel import OffloadKernel
from docc_sdk.offload.placement import Place
from docc_sdk.offload.scheduler import DeviceSchedule
from docc_sdk.offload.transfers import InsertTransfers
from docc_sdk.pipeline.lowering import ExpandLibraries
from docc_sdk.pipeline.replay import Replay, Scheduler
from docc_sdk.pipeline.scheduler.costs import is_short
from docc_sdk.pipeline.simplify import Simplify

__all__ = ["OffloadTarget", "to_device"]


class OffloadTarget(NativeTarget):
    """A subclass gives its `name`, its `runtime` and `launch`. The rest has defaults."""

    #: C snippets that define the six functions which c/offload.c describes.
    runtime: Path
    #: The schedule kind of kernels; by default ``NAME.grid``.
    grid: str | None = None
    #: If threads come in groups that share memory: the kind of the maps that a group shares.
    block: str | None = None
    #: The number of the device's kind in DLPack.
    dlpack_device: int = dlpack.OTHER
    kernel: type[OffloadKernel] = OffloadKernel

    @abstractmethod
    def launch(self, host: HostEmitter, loop: Map) -> None:
        """Make a kernel of a map, and print the host's code that starts it.

        All its arrays are on the device by then, at `host.device_pointer`. The scalars and symbols
        that it takes are never written.
        """

    def refuses(self, node: Node, containers: Mapping[str, Container]) -> str | None:
        """Why the device cannot run a statement or a map. It then stays on the host."""
        return None

    def has_routine(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        """Whether `call` takes a library node. Any other is expanded into loops."""
        return False

    def call(self, host: HostEmitter, node: Library) -> None:
        """Print the host's code that runs a library node on the device."""
        raise NotImplementedError

    def device(self) -> Device:
        return Device(self.grid or f"{self.name}.grid", self.block, self.refuses)

    def scheduler(self, device: Device) -> Scheduler:
        """What makes kernels of loops when there is no recipe."""
        return DeviceSchedule(device, self.has_routine)

    def passes(self, session: Session) -> Sequence[Pass]:
        device = self.device()
        kinds = tuple(filter(None, (device.grid, device.block)))
        return [
            _Expand(self, is_final=False),
            Simplify(),
            Replay(self.scheduler(device), device=kinds),
            _Expand(self, is_final=True),
            Place(device),
            InsertTransfers(device),
            HoistTransfers(),
            RemoveTransfers(),
        ]

    def shortfall(self, lowered: SDFG) -> str | None:
        """The failure may be why a loop is on the host, and the user has asked for the device."""
        if loop := next(_host_loops(lowered.body, self.device()), None):
            line = f" on line {loop.location.line}" if loop.location else ""
            return f"without an optimization that fails, the loop{line} would run on the host"
        return None

    def emitter(self, sdfg: SDFG, session: Session) -> HostEmitter:
        return HostEmitter(sdfg, session, self)

    def emit(self, sdfg: SDFG, session: Session) -> Program:
        return self.program(self.emitter(sdfg, session))

    def program(self, host: HostEmitter) -> Program:
        """Print the host's part. A back end that has files of its own adds them to the result."""
        program = generate(host)
        manifest = {**program.manifest, "device": (self.name, self.dlpack_device)}
        return evolve(program, manifest=manifest, has_halves=False)


@frozen
class _Expand(Pass):
    """Library nodes become loops, but for those that the host can hand to the device's library."""

    target: OffloadTarget
    #: Whether the loops have been mapped.
    is_final: bool

    @property
    def name(self) -> str:
        return "ExpandLibraries"

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        device, nest = self.target.device(), Nest(sdfg, session.options.strict)
        nodes = (node for node in walk(sdfg.body) if isinstance(node, Library))
        kept = {node for node in nodes if self.target.has_routine(node, sdfg, session)}
        for _, site in nest.loops() if kept else ():
            inside = kept.intersection(n for n in walk(site.loop.body) if isinstance(n, Library))
            if self.is_final or not inside:
                kept -= inside if device.runs(site.loop) else set()
            elif not parallelism(site.loop, site.facts, nest.containers, nest.strict).obstacle:
                kept -= inside  # Many small calls are better as one kernel.
        sdfg = ExpandLibraries(everything=True, keeps=kept.__contains__).run(sdfg, session)
        for node in walk(sdfg.body) if self.is_final else ():
            if isinstance(node, Map) and device.runs(node):
                if reason := device.obstacle(node, sdfg.containers):
                    message = f"loop `{node.variable}` cannot run on the device: {reason}"
                    raise CompileError(message, node.location)
        return sdfg


def _host_loops(body: Body, device: Device) -> Iterator[Node]:
    """The long loops that start no kernel."""
    for node in body:
        is_long = isinstance(node, While) or (isinstance(node, For) and not is_short(node))
        if is_long and not device.is_used_in(node):
            yield node
        elif not device.runs(node):
            for inner in bodies(node):
                yield from _host_loops(inner, device)


def to_device(array: Any, target: str, *, compiler: Compiler | None = None) -> DeviceArray:
    """A copy of an array in the memory of a target's device."""
    compiler = compiler or default_compiler()
    if not isinstance(compiler.target(target), OffloadTarget):
        raise CompileError(f"the target {target!r} has no device with a memory of its own")
    host = np.asarray(array, order="C")
    if host.dtype.kind not in "biufc" or not host.dtype.isnative:
        raise TypeError(f"an array of {host.dtype} cannot go to a device")
    kernel = compiler.compile(SDFGBuilder("memory").finish(), target)
    assert isinstance(kernel, OffloadKernel)
    allocation = kernel.memory.copy_of(host.ctypes.data, host.nbytes)
    layout = dlpack.layout_at(allocation.address, host, allocation, is_writable=True)
    return DeviceArray(layout, kernel.memory)
