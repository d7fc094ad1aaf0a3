"""Kinds of machine, and how far apart two of them are."""

from __future__ import annotations

import math
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from attrs import astuple, frozen

from docc.errors import ToolchainError
from docc_sdk.native.cache import digest
from docc_sdk.native.machine import Machine
from docc_sdk.native.places import thread_count
from docc_sdk.native.toolchain import find_toolchain


@frozen
class Descriptor:
    """Machines with equal descriptors are of one kind."""

    processor: str
    architecture: str
    threads: int
    vector_bytes: int
    vector_registers: int
    caches: tuple[int, ...]
    #: The C compiler, with the flags that the user has added.
    compiler: str

    @property
    def key(self) -> str:
        return digest(repr(astuple(self)))[:16]

    def cache(self, level: int) -> int:
        """The bytes of a level of cache, from 1, or else of the last."""
        return self.caches[min(level, len(self.caches)) - 1]

    @property
    def coordinates(self) -> list[float]:
        """The part of `distance` that its numbers make."""
        amounts = [
            (1.0, self.threads),
            (0.7, self.vector_bytes),
            (0.5, self.vector_registers),
            *((0.6 / level, self.cache(level)) for level in (1, 2, 3)),
        ]
        return [weight * math.log2(amount) for weight, amount in amounts]

    def distance(self, other: Descriptor) -> float:
        """0 for one kind; about 1 for twice the threads, or for vectors twice as wide."""
        return math.hypot(
            math.dist(self.coordinates, other.coordinates),
            1.0 * (self.architecture != other.architecture),
            0.3 * (self.processor != other.processor),
            0.2 * (self.compiler != other.compiler),
        )

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return f"{self.processor}, {threads}, {8 * self.vector_bytes}-bit vectors"


def this_machine() -> Descriptor:
    host, processor, compiler = Machine.host(), platform.machine(), ""
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as stream:
        if found := re.search(r"^model name\s*:\s*(.*)", stream.read(8192), re.MULTILINE):
            processor = found[1]
    with suppress(ToolchainError):
        version = find_toolchain().version
        number = re.findall(r"(\d+)\.\d+\.\d+", version)[-1:]
        compiler = " ".join(["clang" if "clang" in version else "gcc", *number])
    return Descriptor(
        processor,
        platform.machine(),
        thread_count(),
        host.vector_bytes,
        host.vector_registers,
        host.caches,
        f"{compiler} {os.environ.get('DOCC_CFLAGS', '')}".strip(),
    )
