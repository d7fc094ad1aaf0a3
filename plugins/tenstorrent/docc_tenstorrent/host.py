"""The host's code that launches a kernel, and the description of it that the run time gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import evolve

from docc.ir import SDFG, Map, Scalar
from docc.session import Session
from docc.symbolic import ZERO, Expr
from docc_sdk.cgen import Program, footprint
from docc_sdk.offload import HostEmitter
from docc_tenstorrent.lowering.operations import Elements, Operation, Stream
from docc_tenstorrent.lowering.printer import HEADER, Printer
from docc_tenstorrent.lowering.regions import lower
from docc_tenstorrent.lowering.statements import Axes, Region
from docc_tenstorrent.placement import STAYS
from docc_tenstorrent.runtime.descriptions import (
    KernelSpec,
    OperationSpec,
    Steps,
    TensorSpec,
    flattened,
)
from docc_tenstorrent.runtime.kernel import SOURCE
from docc_tenstorrent.traffic import COLUMNS, DEPTH, ROWS

if TYPE_CHECKING:
    from docc_sdk.offload import OffloadTarget


class TileHost(HostEmitter):
    def __init__(self, sdfg: SDFG, session: Session, target: OffloadTarget) -> None:
        super().__init__(sdfg, session, target)
        self.kernels: list[KernelSpec] = []
        self._operations: dict[str, str] = {}

    def completed(self, program: Program) -> Program:
        """The host's program, with the kernels that it launches."""
        functions = (f"def {name}{text}" for text, name in self._operations.items())
        files = {**program.files, SOURCE: "\n\n".join([HEADER, *functions])}
        notes = [str(each) for each in self.session.remarks if STAYS in each.message]
        facts = {"kernels": flattened(tuple(self.kernels)), "on_host": notes}
        return evolve(program, files=files, manifest={**program.manifest, **facts})

    def launch(self, kernel: Map) -> None:
        region, printers = lower(kernel, self.containers)
        launch, operations = _Launch(self, region, len(self.kernels)), []
        for printer in printers:
            # Operations with one text share a function, as the layers of a model do.
            name = self._operations.setdefault(
                printer.function(), f"operation{len(self._operations)}"
            )
            operations.append(launch.operation(name, printer))
        numbers = [self.scalar(each) for each in launch.numbers]
        self.line(f"int64_t docc_words[] = {{{', '.join(launch.words)}}};")
        self.line(f"const float docc_numbers[] = {{{', '.join(numbers) or '0'}}};")
        self.check("docc_request(DOCC_LAUNCH, docc_words, docc_numbers)")
        counts = len(launch.words), len(numbers)
        self.kernels.append(KernelSpec(*counts, tuple(launch.scratch), tuple(operations)))


class _Launch:
    def __init__(self, host: TileHost, region: Region, number: int) -> None:
        self._host, self._region = host, region
        #: In C. The first says which kernel it is.
        self.words = [str(number)]
        self.numbers: dict[Scalar, int] = {}
        self.scratch: list[tuple[int, int]] = []
        self._places: dict[Expr | str, int] = {}

    def operation(self, function: str, printer: Printer) -> OperationSpec:
        operation = printer.operation
        sides = tuple(self._extents(operation.axes[side]) for side in (ROWS, COLUMNS, DEPTH))
        tensors = tuple(self._tensor(operation, stream) for stream in operation.streams)
        batch = self._extents(operation.batch)
        return OperationSpec(function, batch, sides, tensors, printer.demands, printer.settings)

    def _tensor(self, operation: Operation, stream: Stream) -> TensorSpec:
        source, form = stream.source, (stream.dtype, stream.sides)
        if source is None:
            return TensorSpec("mask", *form)
        if not isinstance(source, Elements):
            return TensorSpec("number", *form, self.numbers.setdefault(source, len(self.numbers)))
        strides = dict(source.strides)

        def steps(axes: Axes) -> Steps:
            return tuple((self._word(n), self._word(strides.get(name, ZERO))) for name, n in axes)

        batch = tuple(operation.batch[position] for position in operation.batch_of(stream))
        axes = tuple(map(steps, (batch, *(operation.axes[side] for side in stream.sides))))
        offset = source.offset
        if source.container in self._region.private:
            offset += footprint(self._region.containers[source.container])[0]
        return TensorSpec("array", *form, self._address(source.container), self._word(offset), axes)

    def _address(self, name: str) -> int:
        if name not in self._places:
            place = self._places[name] = len(self.words)
            if name in self._region.private:
                array = self._region.containers[name]
                self.words.append("0")
                self.scratch.append((place, self._word(footprint(array)[1] * array.dtype.itemsize)))
            else:
                self.words.append(f"(int64_t)(uintptr_t){self._host.device_pointer(name)}")
        return self._places[name]

    def _extents(self, axes: Axes) -> tuple[int, ...]:
        return tuple(self._word(extent) for _, extent in axes)

    def _word(self, value: Expr) -> int:
        if value not in self._places:
            self._places[value] = len(self.words)
            self.words.append(self._host.integer(value))
        return self._places[value]
