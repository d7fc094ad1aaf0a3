"""Running the operations of a kernel at the sizes of one launch."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from docc_tenstorrent import chip
from docc_tenstorrent.runtime import process, records
from docc_tenstorrent.runtime.descriptions import KernelSpec, OperationSpec, TensorSpec
from docc_tenstorrent.runtime.memory import Layout, Memory, Tensor, merged
from docc_tenstorrent.runtime.process import Mode, Worker
from docc_tenstorrent.traffic import DEPTH, EACH_STEP, LAST_STEP, Traffic, Work, choose, predict

_ONE_TILE = (chip.TILE, chip.TILE)


class Device:
    def __init__(self, mode: Mode) -> None:
        self.memory = Memory(mode)
        #: Held for all but `memory.free`.
        self.lock = threading.RLock()
        self._checker: Worker | None = None
        os.register_at_fork(after_in_child=self._forked)

    def launch(
        self, source: str, kernel: KernelSpec, words: list[int], numbers: Sequence[float]
    ) -> None:
        own: list[int] = []
        try:
            for place, size in kernel.scratch:
                own.append(self.memory.allocate(max(words[size], 0)))
                words[place] = own[-1]
            for operation in kernel.operations:
                self._run(source, operation, words, numbers)
        finally:
            for address in own:
                self.memory.free(address)

    def _run(
        self, source: str, spec: OperationSpec, words: list[int], numbers: Sequence[float]
    ) -> None:
        batch = tuple(max(words[each], 0) for each in spec.batch)
        rows, columns, depth = (math.prod(max(words[n], 0) for n in side) for side in spec.sides)
        if not (rows and columns and all(batch)):
            return
        is_masked = any(when == LAST_STEP for _, when in spec.demands.streams)
        down, across, deep = (-(-each // chip.TILE) for each in (rows, columns, depth))
        work = Work(math.prod(batch), down, across, deep, is_masked and depth % chip.TILE > 0)
        plan = choose(spec.demands, work, spec.settings)
        options = {"work": tuple(map(int, work)), "batch": batch, **plan._asdict()}
        memory, tensors, own = self.memory, list[Tensor](), list[Tensor]()
        try:
            for each, (_, when) in zip(spec.tensors[:-1], spec.demands.streams, strict=False):
                if each.kind == "array" and (depth or when != EACH_STEP):
                    tensors.append(memory.operand(*_place(each, words)))
                else:
                    own.append(self._constant(each, depth, numbers))
                    tensors.append(own[-1])
            address, layout = _place(spec.tensors[-1], words)
            own.append(result := memory.tensor(layout.dtype, layout.padded))
            keys = [each.key for each in (*tensors, result)]
            is_compiled = memory.mode == "card"
            if not is_compiled and os.environ.get(process.CHECK):
                is_compiled = self._check(source, spec.function, options, [*tensors, result])
            counts = memory.worker.ask("run", source, spec.function, options, keys)
            memory.adopt(address, layout, result)
            own.pop()
        finally:
            for tensor in own:
                memory.release(tensor)
        predicted, counted = predict(spec.demands, work, plan), counts and Traffic(*counts)
        for record in records.OPEN.get():
            record.runs.append(records.Run(spec.function, plan, predicted, counted, is_compiled))

    def _constant(self, spec: TensorSpec, depth: int, numbers: Sequence[float]) -> Tensor:
        if spec.kind == "number":
            values = np.full(_ONE_TILE, numbers[spec.place], np.float32)
        elif spec.kind == "mask" and depth:
            line = np.where(np.arange(depth + -depth % chip.TILE) < depth, np.inf, 0)
            values = np.tile(line.astype(np.float32), (chip.TILE, 1))
            values = values.T if spec.sides[0] == DEPTH else values
        else:  # An operand of an empty reduction, which is never read.
            return self.memory.tensor(spec.dtype, _ONE_TILE)
        return self.memory.tensor(spec.dtype, (values.shape[0], values.shape[1]), values)

    def _check(self, source: str, function: str, options: Any, tensors: list[Tensor]) -> bool:
        """Have the vendor's compiler take an operation as it would for a card."""
        if not (self._checker and self._checker.is_alive):
            self._checker = Worker("compiler")
        for key, tensor in enumerate(tensors):
            self._checker.tell("put", key, tensor.dtype, tensor.shape, None)
        self._checker.ask("run", source, function, options, list(range(len(tensors))))
        return True

    def _forked(self) -> None:
        self.lock = threading.RLock()


def _place(spec: TensorSpec, words: list[int]) -> tuple[int, Layout]:
    groups = (merged(tuple((max(words[n], 0), words[s]) for n, s in each)) for each in spec.axes)
    address = words[spec.place] + words[spec.offset] * chip.ITEMSIZES[spec.dtype]
    return address, Layout(0, spec.dtype, *groups)


@cache
def device(mode: Mode) -> Device:
    return Device(mode)
