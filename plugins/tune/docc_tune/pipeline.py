"""A workload's way through its target, with the tuner's parts in place of stored recipes."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from docc.choices import Choice, Part
from docc.errors import CompileError
from docc.ir import SDFG
from docc.recipe import Recipe
from docc.runtime import Kernel
from docc.session import Options, Pass, Session
from docc.tuning import Workload
from docc_sdk.native.cache import digest
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.models import Outline
from docc_sdk.pipeline.replay import Replay
from docc_tune.machines import Descriptor, this_machine
from docc_tune.profiling.marks import Marks
from docc_tune.recall import Recall


@frozen
class Built:
    #: A digest of the generated files.
    code: str
    #: None if the code was known, and so not built again.
    ticket: Mapping[str, str] | None
    recipe: Recipe
    asked: Mapping[str, Choice]


class Pipeline:
    def __init__(self, workload: Workload) -> None:
        self.workload, self.target = workload, workload.compiler.target(workload.target)

    def session(self, parts: Sequence[Part] = (), recipe: Recipe | None = None) -> Session:
        workload = self.workload
        options = Options(workload.target, workload.strict, recipe=recipe, parts=tuple(parts))
        return Session(options, self._provided)

    @property
    def machine(self) -> Descriptor:
        """This machine, as far as the target uses it."""
        found, replay = this_machine(), self._passes(self.session())[1]
        used = getattr(replay.default, "machine", Machine.host())
        return evolve(
            found,
            threads=found.threads if replay.thread else 1,
            vector_bytes=used.vector_bytes,
            vector_registers=used.vector_registers,
        )

    def simplified(self) -> SDFG:
        """The workload's program as its scheduler gets it."""
        session = self.session()
        return session.run(self._passes(session)[0], self.workload.sdfg)

    def scheduled(self, simplified: SDFG, session: Session) -> SDFG:
        return self._passes(session)[1].run(simplified, session)

    def lowered(self, simplified: SDFG, session: Session) -> SDFG:
        _, replay, later = self._passes(session)
        result = session.run([replay, *later], simplified)
        session.check(result, "the optimizer")
        return result

    def outlined(self) -> SDFG | None:
        """A model as an ordinary compile leaves it, cut into functions. None for other programs."""
        session = self.session()
        passes = self._ordinary(session)
        ends = (number + 1 for number, each in enumerate(passes) if isinstance(each, Outline))
        sdfg = session.run(passes[: (end := next(ends, 0))], self.workload.sdfg)
        return session.run(passes[end:], sdfg) if sdfg.functions else None

    def build(self, simplified: SDFG, session: Session, known: Container[str] = ()) -> Built:
        return self.finish(self.lowered(simplified, session), session, known)

    def finish(self, lowered: SDFG, session: Session, known: Container[str] = ()) -> Built:
        files = self.target.emit(lowered, session)
        code, ticket = digest(*files.values()), None
        if code not in known:
            ticket = self.target.build(lowered, files, session).ticket
            if ticket is None:
                raise CompileError(
                    f"the target {self.target.name!r} cannot be timed: "
                    "its kernels cannot be loaded in another process"
                )
        return Built(code, ticket and dict(ticket), Recipe(session.steps), session.asked)

    def kernel(self, lowered: SDFG, session: Session) -> Kernel:
        kernel = self.target.build(lowered, self.target.emit(lowered, session), session)
        kernel.report = session.report(lowered)
        return kernel

    def _ordinary(self, session: Session) -> list[Pass]:
        own = [each for each in self._provided("docc_passes") if not isinstance(each, Recall)]
        return [*own, *self.target.passes(session)]

    def _passes(self, session: Session) -> tuple[list[Pass], Replay, list[Pass]]:
        passes = [each for each in self._ordinary(session) if not isinstance(each, Outline)]
        for position, each in enumerate(passes):
            if isinstance(each, Replay):
                return passes[:position], each, passes[position + 1 :]
        raise CompileError(f"the target {self.target.name!r} takes no recipe, so it is not tuned")

    def _provided(self, hook: str) -> list[Any]:
        found = self.workload.compiler.provided(hook)
        return [*found, Marks()] if hook == "docc_library_implementations" else found
