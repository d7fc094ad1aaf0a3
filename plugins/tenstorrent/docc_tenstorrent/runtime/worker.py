"""The process that holds tiled tensors and runs TT-Lang. It ends when its parent hangs up.

It is a script that needs only the vendor's packages, since those may be in another environment.
Its arguments are a connection and a mode: ``simulator``, ``card`` or ``compiler``.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import runpy
import shutil
import sys
import warnings
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

#: The side of the tensors that give buffers their dtypes: that of the largest block.
_LIKE = 16 * 32


class Card:
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.ttnn: Any = self._vendor()
        self._device = self.ttnn.open_device(device_id=0)
        self._tensors: dict[int, Any] = {}
        self._modules: dict[str, dict[str, Any]] = {}
        self._operations: dict[str, Any] = {}
        self._like = [self._tensor(each, (_LIKE, _LIKE), None) for each in ("float32", "bfloat16")]

    def put(self, key: int, dtype: str, shape: tuple[int, int], data: bytes | None) -> None:
        self._tensors[key] = self._tensor(dtype, shape, data)

    def get(self, key: int) -> bytes:
        found = self.ttnn.to_torch(self._tensors[key]).contiguous()
        return bytes(found.view(self.torch.uint8).numpy())

    def drop(self, keys: list[int]) -> None:
        for key in keys:
            self._tensors.pop(key, None)

    def run(self, source: str, function: str, options: dict[str, Any], keys: list[int]) -> Any:
        if source not in self._modules:
            # TT-Lang reads the text of a thread from its file.
            path = Path(f"kernels{len(self._modules)}.py").absolute()
            path.write_text(source, encoding="utf-8")
            self._modules[source] = runpy.run_path(str(path))
        name = repr((id(self._modules[source]), function, options))
        if name not in self._operations:
            self._operations[name] = self._modules[source][function](**options)
        self._operations[name](*(self._tensors[key] for key in keys), *self._like)

    def close(self) -> None:
        self.ttnn.close_device(self._device)

    def _vendor(self) -> Any:
        ttl = importlib.import_module("ttl")
        if ttl.__version__ != "1.1.1" or not hasattr(ttl, "operation"):
            raise ImportError(f"the kernels are written for tt-lang 1.1.1, not {ttl.__version__}")
        return importlib.import_module("ttnn")

    def _tensor(self, dtype: str, shape: tuple[int, int], data: bytes | None) -> Any:
        torch, ttnn, kind = self.torch, self.ttnn, getattr(self.torch, dtype)
        if data is None:  # A tile that no core writes then shows.
            values = torch.full(shape, float("nan"), dtype=kind)
        else:
            values = torch.frombuffer(bytearray(data), dtype=kind).reshape(shape)
        return ttnn.from_torch(
            values, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=self._device
        )


class Simulator(Card):
    def run(self, source: str, function: str, options: dict[str, Any], keys: list[int]) -> Any:
        """Gives the tiles read, written and received, and those of the busiest core."""
        events = self._module("context").get_context().trace_events
        events.clear()
        with warnings.catch_warnings():
            # The simulator only warns of what a core cannot hold.
            warnings.filterwarnings("error", ".*(DataflowBuffer capacity|dataflow buffers)")
            super().run(source, function, options, keys)
        kinds, cores = Counter[str](), Counter[str]()
        for event in events:
            kind = event.data.get("direction") if event.event == "copy_end" else event.event
            if kind in ("read", "write", "pipe_send", "pipe_recv"):
                kinds[kind] += event.data["tiles"]
                cores[event.kernel.partition("-")[0]] += event.data["tiles"]
        return kinds["read"], kinds["write"], kinds["pipe_recv"], max(cores.values())

    def _module(self, name: str) -> Any:
        return self._parts[name]

    def _vendor(self) -> Any:
        names = ("context", "dfb", "trace", "ttlang_sim", "ttnnsim")
        self._parts = {name: importlib.import_module(f"ttl.sim.{name}") for name in names}
        self.torch.set_num_threads(1)
        self._module("ttnnsim").set_disable_float32_promotion(True)
        self._module("trace").set_tracing(frozenset(["copy", "pipe"]))
        self._module("ttlang_sim").setup_simulator_imports()
        self._respell(sys.modules["ttl"], sys.modules["ttnn"])
        return sys.modules["ttnn"]

    def _respell(self, ttl: Any, ttnn: Any) -> None:
        """Give the simulator, of version 1.1.6, the compiler's signatures for six functions."""
        dfb, torch = self._module("dfb"), self.torch

        def block(values: Any, *sources: Any) -> Any:
            result = dfb.Block.from_tensor(ttnn.Tensor(values))
            dfb.track_source_blocks(result, *sources)
            return result

        def fill(like: Any, value: float) -> Any:
            return block(torch.full_like(like.to_tensor().to_torch(), value))

        def typecast(value: Any, dtype: Any) -> Any:
            return block(value.to_tensor().to_torch().to(dtype), value)

        def broadcast(value: Any, like: Any, *, dims: list[int]) -> Any:
            return ttl.block.broadcast(value, dims, like.shape)

        def scaled(reduce: Any) -> Any:
            def reduction(value: Any, scaler: Any, *, dims: list[int]) -> Any:
                shape = tuple(1 if axis in dims else n for axis, n in enumerate(value.shape))
                return reduce(value, dims, shape) * ttl.block.broadcast(scaler, [0, 1], shape)

            return reduction

        math = ttl.math
        math.fill, math.typecast, math.broadcast = fill, typecast, broadcast
        math.reduce_sum, math.reduce_max = scaled(math.reduce_sum), scaled(math.reduce_max)
        math.transpose = ttl.block.transpose


def main() -> None:
    connection, folder = Connection(int(sys.argv[1])), Path.cwd()
    device = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            requests, answer = connection.recv(), None
            try:
                with contextlib.redirect_stdout(io.StringIO()):  # The compiler prints its C++.
                    device = device or (Simulator if sys.argv[2] == "simulator" else Card)()
                    for name, *arguments in requests:
                        answer = getattr(device, name)(*arguments)
                reply = "ok", answer
            except Exception as error:
                reply = type(error).__name__, str(error.__cause__ or error)
            connection.send(reply)
    if device:
        device.close()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
