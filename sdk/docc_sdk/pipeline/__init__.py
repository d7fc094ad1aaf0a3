"""The pipelines that targets start from."""

from __future__ import annotations

from docc.session import Pass
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.lowering import ExpandLibraries
from docc_sdk.pipeline.models import LowerProducts, Outline
from docc_sdk.pipeline.replay import Replay
from docc_sdk.pipeline.scheduler import Schedule
from docc_sdk.pipeline.simplify import Simplify

__all__ = ["cpu_pipeline", "plain_pipeline"]


def plain_pipeline() -> list[Pass]:
    """No optimization: library nodes become plain loops."""
    return [ExpandLibraries(everything=True)]


def cpu_pipeline(
    *, thread: str | None = None, vector: str | None = None, machine: Machine | None = None
) -> list[Pass]:
    """Simplify and schedule, onto the schedule kinds of these names and by default for this CPU."""
    machine = machine or Machine.host()
    scheduler = Replay(Schedule(thread, vector, machine), thread, vector)
    passes = (ExpandLibraries(), Simplify(), scheduler, ExpandLibraries())
    return [LowerProducts(machine, thread, vector), Outline(passes), *passes]
