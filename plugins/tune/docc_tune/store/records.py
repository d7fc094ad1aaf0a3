"""What the store keeps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from attrs import evolve, field, frozen

from docc.choices import Choices
from docc.recipe import Recipe
from docc_sdk.transforms.when_sized import Sizes
from docc_tune.machines import Descriptor

Status: TypeAlias = Literal["ok", "refused", "unbuilt", "crashed", "timeout", "memory", "wrong"]


@frozen
class Trial:
    """One candidate, measured beside the default. Failures are kept too."""

    #: The choices that differ from the default; None for a recipe that a plugin has proposed.
    choices: Choices | None = field(hash=False)
    recipe: Recipe | None = None
    status: Status = "ok"
    seconds: float | None = None
    #: The default's time over the candidate's.
    speedup: float | None = None
    #: Why it has failed.
    detail: str = ""

    @property
    def gain(self) -> float:
        """The speedup, and 0 for a failure."""
        return self.speedup or 0.0

    def without_data(self) -> Trial:
        """A wrong result is told with its values, and a failed build with lines of the code."""
        if self.status == "wrong":
            return evolve(self, detail="its effects differ from the default's")
        return evolve(self, detail=self.detail.partition("\n")[0])


@frozen
class NestRecord:
    """A region in one class of sizes on one kind of machine, with its trials."""

    key: str
    #: The digest of the normal form, which is the same at all sizes and on all machines.
    form: str
    name: str
    machine: Descriptor
    target: str
    strict: bool
    sizes: Mapping[str, int] = field(hash=False)
    #: By name, so that any later model can embed the nest again.
    features: Mapping[str, float] = field(hash=False)
    #: The kind of algorithm, if it is known. Evaluations leave one out at a time.
    family: str = ""
    trials: tuple[Trial, ...] = ()

    @property
    def winners(self) -> list[Trial]:
        """The trials that have beaten the default, the best first."""
        return sorted((each for each in self.trials if each.gain > 1), key=lambda t: -t.gain)


@frozen
class Verdict:
    """The guard's outcome for a whole program, in one class of sizes on one kind of machine."""

    program: str
    machine: Descriptor
    sizes: Sizes
    name: str
    #: The sizes in words.
    label: str
    #: It is empty if nothing has beaten the default.
    recipe: Recipe
    speedup: float
    #: Seconds since 1970.
    time: float


@frozen
class Contents:
    nests: tuple[NestRecord, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
