"""Applying a recipe, or a tuner's choices, in the place of the default scheduler."""

from __future__ import annotations

import difflib
import json
import warnings
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs
from attrs import evolve, frozen

from docc import missing
from docc.builder import used_containers
from docc.choices import Choices, Part
from docc.ir import SDFG, Map
from docc.ir.traversal import walk
from docc.nest import Nest, Refusal, Transformation
from docc.recipe import Recipe, RecipeError, Step
from docc.session import Pass, Session

__all__ = ["Replay", "Scheduler", "replay", "transformation"]

_WORDS = {int: "an integer", float: "a number", bool: "true or false", str: "a string"}


class Scheduler(Pass):
    """A default scheduler that a tuner can steer."""

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        nest = self.prepare(Nest(sdfg, session.options.strict), session)
        return used_containers(self.schedule(nest, session, None, 0, 0).sdfg)

    def prepare(self, nest: Nest, session: Session) -> Nest:
        """Take the steps that are about the whole program, before it is cut into parts."""
        return nest

    @abstractmethod
    def schedule(
        self, nest: Nest, session: Session, choices: Choices | None, before: int, after: int
    ) -> Nest:
        """Map all outermost loops but so many `before` and `after`, and add to `session.steps`.

        Unless `choices` is None, each choice that it comes to goes into `session.asked`.
        """


@frozen
class Replay(Pass):
    """The recipe of the compilation if it has one, or else the `default` pass.

    `thread` and `vector` are None if the target lacks that level. `device` names further kinds.
    """

    default: Pass
    thread: str | None = None
    vector: str | None = None
    device: tuple[str, ...] = ()
    is_optional = True

    @property
    def name(self) -> str:
        return self.default.name

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        options, session.unscheduled = session.options, sdfg
        nest = Nest(sdfg, options.strict)
        if options.recipe is not None:
            nest = replay(options.recipe, nest, session, self._kinds(session))
        elif options.parts:
            nest = self._by_parts(nest, session)
        else:
            return sdfg if sdfg.functions else self.default.run(sdfg, session)
        return used_containers(nest.sdfg)

    def _by_parts(self, nest: Nest, session: Session) -> Nest:
        before = 0
        if isinstance(self.default, Scheduler):
            nest = self.default.prepare(nest, session)
        for part in session.options.parts:
            after = len(nest.children()) - before if part.after is None else part.after
            if part.recipe is None:
                nest = self._schedule(nest, session, part.choices, before, after)
            elif replayed := session.attempt(
                "a tuned recipe",
                nest.sdfg.location,
                partial(self._replay_part, part, nest, session, before),
                may_refuse=True,
            ):
                nest = replayed
            else:
                continue
            before = len(nest.children()) - after
        if before < len(nest.children()):
            nest = self._schedule(nest, session, None, before, 0)
        return nest

    def _replay_part(self, part: Part, nest: Nest, session: Session, before: int) -> Nest | None:
        assert part.recipe is not None
        steps = [_shifted(step, before) for step in part.recipe.steps]
        known = len(session.steps), len(session.remarks)
        try:
            return replay(Recipe(steps), nest, session, self._kinds(session))
        except RecipeError as error:
            if not part.is_optional:
                raise
            del session.steps[known[0] :], session.remarks[known[1] :]
            message = f"a tuned recipe for `{nest.sdfg.name}` is not used: {error.message}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return None

    def _schedule(
        self, nest: Nest, session: Session, choices: Choices | None, before: int, after: int
    ) -> Nest:
        if isinstance(self.default, Scheduler):
            return self.default.schedule(nest, session, choices, before, after)
        if before or after:
            raise RecipeError(
                f"the target {session.options.target!r} schedules only whole programs"
            )
        return evolve(nest, sdfg=self.default.run(nest.sdfg, session))

    def _kinds(self, session: Session) -> list[str]:
        levels = {"thread": self.thread, "vector": self.vector}
        kinds = session.provided("docc_schedule_kinds")
        return [*self.device, *(kind.name for kind in kinds if levels.get(kind.level))]


def _shifted(step: Step, loops: int) -> Step:
    role = step.parameters.get("loop")
    if not (loops and isinstance(role, tuple) and role and isinstance(role[0], int)):
        return step
    return evolve(step, parameters={**step.parameters, "loop": (role[0] + loops, *role[1:])})


def replay(recipe: Recipe, nest: Nest, session: Session, kinds: Iterable[str]) -> Nest:
    """Prove and apply each step, or raise RecipeError. Maps may get schedules of these `kinds`."""
    known = {each.name: each for each in session.provided("docc_transformations")}
    allowed = {*kinds, *_schedule_kinds(nest)}
    steps = [transformation(step, number, known) for number, step in enumerate(recipe.steps, 1)]
    for number, (written, step) in enumerate(zip(recipe.steps, steps, strict=True), 1):
        role = getattr(step, "loop", None)
        site = nest.find(role) if role else None
        result = step.attempt(nest)
        if isinstance(result, Nest) and (foreign := _schedule_kinds(result) - allowed):
            target = session.options.target
            result = Refusal(f"the target {target!r} has no schedule {min(foreign)!r}")
            if min(foreign) not in {each.name for each in session.provided("docc_schedule_kinds")}:
                result = Refusal(f"{result.reason}. {missing.for_kind(min(foreign))}")
        if isinstance(result, Refusal):
            loops = "".join(f"\n  {line}" for line in nest.outline())
            raise RecipeError(
                f"step {number} of the recipe, {written}, is refused: {result.reason}",
                written.location or (site.loop.location if site else None),
                f"Before this step, the loops of `{nest.sdfg.name}` are:{loops}" if loops else "",
            )
        if site:
            message = f"loop `{site.loop.variable}` gets step {number}, {written}"
            session.remark(message, site.loop.location)
        nest = result
        session.steps.append(step.step)
        if session.options.verify:
            session.check(nest.sdfg, f"the step {written}")
    session.has_replayed = True
    return nest


def transformation(
    step: Step, number: int, known: dict[str, type[Transformation]]
) -> Transformation:
    """The transformation that the step of this number names, with its parameters checked."""

    def error(cause: str, remedy: str = "") -> RecipeError:
        return RecipeError(f"step {number} of the recipe: {cause}", step.location, remedy)

    name, given = step.transformation, step.parameters
    if name not in known and "." in name:  # The warning about a tuned recipe shows no remedy.
        raise error(f"there is no step {name!r}. {missing.for_kind(name)}")
    if name not in known:
        remedy = f"{_choices('steps', name, known)}\n{missing.for_kind(name)}"
        raise error(f"there is no step {name!r}", remedy)
    kind: Any = known[name]
    fields, types = attrs.fields_dict(kind), get_type_hints(kind)
    for key, value in given.items():
        if key not in fields:
            remedy = _choices("parameters", key, fields) if fields else "It takes none."
            raise error(f"{name} has no parameter {key!r}", remedy)
        if not _fits(value, types[key]):
            shown = json.dumps(value, default=repr)
            raise error(f"{key!r} of {name} must be {_described(types[key])}, not {shown}")
    for key, field in fields.items():
        if key not in given and field.default is attrs.NOTHING:
            raise error(f"{name} needs {key!r}, which is {_described(types[key])}")
    result: Transformation = kind(**given)
    return result


def _schedule_kinds(nest: Nest) -> set[str]:
    maps = (node for node in walk(nest.sdfg.body) if isinstance(node, Map))
    return {schedule.kind for node in maps for schedule in node.schedules}


def _choices(what: str, wrong: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(wrong.lower(), names, 1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}The {what} are: {', '.join(sorted(names))}."


def _fits(value: object, wanted: Any) -> bool:
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        parts = parts[:1] * len(value) if ... in parts else parts
        return len(parts) == len(value) and all(map(_fits, value, parts))
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    return type(value) is wanted or (wanted is float and type(value) is int)


def _described(wanted: Any) -> str:
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is tuple:
        return "a list of integers" if set(parts) <= {int, ...} else "a list"
    if origin is Literal:
        return " or ".join(map(json.dumps, parts))
    return " or ".join(map(_described, parts)) or _WORDS.get(wanted, "null")
