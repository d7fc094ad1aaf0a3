"""What a benchmark process is asked to do, and what it reports."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "wrong", "error", "timeout", "skipped"]


@dataclass(frozen=True)
class Settings:
    """How each contender is measured. Times are in seconds."""

    target: str = "auto"
    small: bool = False
    repeat: int = 10
    budget: float = 3.0
    timeout: float = 120.0
    tolerance: float | None = None
    roofline: bool = False


@dataclass(frozen=True)
class Job:
    """One case under one contender. NumPy's job writes `reference`, and the others read it."""

    path: str
    name: str
    contender: str
    settings: Settings
    reference: str
    report: str


@dataclass(frozen=True)
class Measurement:
    """The outcome of a job. `first_call` includes compiling; `times` are the later calls.

    `peak_memory` is how many bytes the process grew by, at the most, during one later call. For
    a model, it is the most that the whole process has held.
    """

    status: Status
    message: str = ""
    version: str = ""
    first_call: float | None = None
    times: list[float] = field(default_factory=list)
    peak_memory: int | None = None

    @property
    def best(self) -> float | None:
        """The least time, if the answers were right."""
        return min(self.times) if self.status == "ok" else None


@dataclass(frozen=True)
class Peaks:
    """What this machine does in a second: operations by precision, and bytes to or from memory."""

    threads: int
    flops: dict[str, float]
    bandwidth: float


@dataclass(frozen=True)
class Work:
    """What one call must do. Where a count is None, `note` says why.

    `flops` are by precision. With `at_least`, branches on data may add to them.
    """

    flops: dict[str, int] | None = None
    compulsory_bytes: int | None = None
    at_least: bool = False
    note: str = ""


@dataclass(frozen=True)
class Row:
    """The measurements of one case, by contender."""

    path: str
    name: str
    measurements: dict[str, Measurement]
    work: Work | None = None

    def best(self, contender: str) -> float | None:
        measurement = self.measurements.get(contender)
        return measurement.best if measurement else None
