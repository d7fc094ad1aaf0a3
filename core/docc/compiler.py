"""The compiler: a set of plugins, and the way from a file or an SDFG to a kernel."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar, cast

import pluggy
from attrs import evolve, frozen

from docc import limits, missing
from docc.collecting import seldom_collecting
from docc.errors import CompileError, InternalError
from docc.extensions import Target
from docc.failures import cause_of, summary
from docc.files import read
from docc.hooks import API, Hooks
from docc.ir import SDFG
from docc.recipe import RecipeError, RecipeLike, as_recipe
from docc.recovery import Outcome, recovering
from docc.runtime import Kernel
from docc.session import Options, Report, Session
from docc.settings import VERIFY_PASSES, is_on
from docc.validation import validate

__all__ = ["Compiler", "PluginInfo", "compile", "load"]

T = TypeVar("T")


@frozen
class PluginInfo:
    """A plugin that was found; `problem` says why it is not in use."""

    name: str
    distribution: str = ""
    version: str = ""
    problem: str = ""


class Compiler:
    """Owns its plugins, so that a program can hold several compilers that differ.

    `plugins` maps names to modules or objects. With `discover`, installed plugins are added too,
    apart from those named in `without`.
    """

    def __init__(
        self,
        plugins: Mapping[str, object] | None = None,
        *,
        discover: bool = True,
        without: Iterable[str] = (),
    ) -> None:
        without = tuple(without)
        self._arguments = dict(plugins or {}), discover, without
        self._manager = pluggy.PluginManager("docc")
        self._manager.add_hookspecs(Hooks)
        self._provided: dict[str, list[Any]] = {}
        self.plugins: list[PluginInfo] = []
        for name, plugin in (plugins or {}).items():
            self._note(PluginInfo(name, problem=self._register(name, plugin)))
        skipped = {*without, *(plugins or ())}
        for point in sorted(entry_points(group="docc"), key=lambda p: p.name) if discover else ():
            if point.name not in skipped:
                try:
                    problem = self._register(point.name, point.load())
                except Exception as error:  # One broken plugin must not stop the others.
                    problem = f"it failed to load: {type(error).__name__}: {error}"
                origin = (point.dist.name, point.dist.version) if point.dist else ("", "")
                self._note(PluginInfo(point.name, *origin, problem))

    @property
    def hook(self) -> pluggy.HookRelay:
        return self._manager.hook

    def provided(self, hook: str) -> list[Any]:
        """What the plugins give through a hook: for each name, the item of the highest priority."""
        if hook not in self._provided:
            offers = [
                (-getattr(item, "priority", 0), item.name, plugin, item)
                for plugin, items in self.offers(hook).items()
                for item in items
            ]
            winners: dict[str, tuple[int, str, Any]] = {}
            for rank, name, plugin, item in sorted(offers, key=lambda offer: offer[:3]):
                best = winners.setdefault(name, (rank, plugin, item))
                if best[0] == rank and best[1] != plugin:
                    warnings.warn(
                        f"docc plugins {best[1]!r} and {plugin!r} both provide {name!r} through "
                        f"{hook} at one priority; that of {best[1]!r} is used",
                        stacklevel=2,
                    )
            self._provided[hook] = [item for _, _, item in winners.values()]
        return self._provided[hook]

    def offers(self, hook: str) -> dict[str, list[Any]]:
        """What each plugin gives through a hook that takes no arguments."""
        found = {}
        for implementation in getattr(self.hook, hook).get_hookimpls():
            name = implementation.plugin_name
            try:
                found[name] = list(implementation.function() or ())
            except Exception as error:  # One broken plugin must not stop the others.
                warnings.warn(f"docc plugin {name!r} failed in {hook}: {error!r}", stacklevel=2)
        return found

    def target(self, name: str) -> Target:
        targets: dict[str, Target] = {each.name: each for each in self.provided("docc_targets")}
        if name not in targets:
            raise CompileError(
                f"no installed plugin provides the target {name!r}",
                remedy=f"The targets are: {', '.join(sorted(targets))}. {missing.for_target(name)}"
                if targets
                else "Install a back end, such as docc-host or docc-openmp.",
            )
        return targets[name]

    def load(self, path: str | os.PathLike[str], **options: Any) -> SDFG:
        """The SDFG of a JSON file, or of any file that a front end claims."""
        file = Path(path)
        if not file.is_file():
            raise CompileError(f"{file}: no such file")
        for frontend in self.provided("docc_frontends"):
            if frontend.claims(file):
                with limits.deep_stack(f"{file}: the program"):
                    sdfg: SDFG = frontend.load(file, **options)
                return sdfg
        if file.suffix.lower() not in (".json", ".sdfg"):
            raise CompileError(
                f"{file}: no installed front end reads this kind of file",
                remedy=missing.for_file(file),
            )
        from docc.serialization import loads  # cattrs is slow to import, and compiling needs none.

        try:
            data = read(file, limits.SDFG_BYTES)
        except OSError as error:
            raise CompileError(f"{file}: cannot be read: {error.strerror}") from None
        return loads(data, source=str(file), folder=file.parent)

    def optimize(
        self,
        sdfg: SDFG,
        target: str = "auto",
        *,
        strict: bool = False,
        recipe: RecipeLike | None = None,
    ) -> Report:
        """Run a target's passes. A `recipe`, or the path of one, replaces its scheduler."""
        options = _options(target, strict, recipe)
        return self.lower(sdfg, options, lambda lowered, session: session.report(lowered))

    def emit(
        self,
        sdfg: SDFG,
        target: str = "auto",
        *,
        strict: bool = False,
        recipe: RecipeLike | None = None,
    ) -> Mapping[str, str]:
        """Optimize, and give the source files by name without building them."""
        return self.lower(sdfg, _options(target, strict, recipe), self.target(target).emit)

    def compile(
        self,
        sdfg: SDFG,
        target: str = "auto",
        *,
        strict: bool = False,
        recipe: RecipeLike | None = None,
    ) -> Kernel:
        """Optimize, emit, build and load."""
        outcome = self._outcome(sdfg, _options(target, strict, recipe), self.build)
        assert outcome.result is not None
        outcome.result.is_degraded = bool(outcome.failures)
        return outcome.result

    def lower(self, sdfg: SDFG, options: Options, finish: Callable[[SDFG, Session], T]) -> T:
        """Run a target's passes, and give what `finish` makes of the result.

        If an optimization fails, both may run again without it, and a warning says so.
        """
        return cast(T, self._outcome(sdfg, options, finish).result)

    def build(self, lowered: SDFG, session: Session) -> Kernel:
        """Emit, build and load what the passes of a session's target have left."""
        backend = self.target(session.options.target)
        with session.timed("emit"):
            files = backend.emit(lowered, session)
        with session.timed("build"):
            kernel = backend.build(lowered, files, session)
        kernel.report = session.report(lowered)
        return kernel

    @limits.deep_stack("the program")
    @seldom_collecting()
    def try_lowering(
        self, sdfg: SDFG, options: Options, finish: Callable[[SDFG, Session], T]
    ) -> Outcome[T]:
        """Like `lower`, for a caller that reports failures in its own way."""
        self.target(options.target)
        start = Session(options, self.provided)
        start.analysis(validate, sdfg)
        return recovering(start, lambda session: finish(self._lowered(sdfg, session), session))

    def _outcome(
        self, sdfg: SDFG, options: Options, finish: Callable[[SDFG, Session], T]
    ) -> Outcome[T]:
        outcome = self.try_lowering(sdfg, options, finish)
        errors = [each.error for each in outcome.failures]
        if outcome.error is not None:
            errors.append(outcome.error)
        if not errors:
            return outcome
        from docc import reproducers  # Slow to import, and seldom needed.

        options = evolve(options, verify=outcome.session.options.verify)
        plugins, builds = reproducers.Plugins(*self._arguments), finish == self.build
        reproducer = reproducers.save(sdfg, options, plugins, errors, builds=builds)
        if outcome.error is None:
            reproducers.warn(sdfg, outcome.failures, reproducer)
            return outcome
        head = f"docc has failed on `{sdfg.name}`: {cause_of(outcome.error)}"
        raise InternalError(
            "\n  ".join([head, *summary(outcome.failures)]),
            sdfg.location,
            f"This is a fault of docc or of a plugin; please report it. {reproducer}",
        ) from errors[0]

    def _lowered(self, sdfg: SDFG, session: Session) -> SDFG:
        backend = self.target(session.options.target)
        lowered = session.run(self.provided("docc_passes"), sdfg, are_optional=True)
        lowered = session.run(backend.passes(session), lowered)
        if session.options.recipe and session.options.recipe.steps and not session.has_replayed:
            raise RecipeError(f"the target {backend.name!r} takes no recipe")
        session.check(lowered, f"the pipeline of the target {backend.name!r}")
        this = session.current_try
        if this and this.has_left_out and (reason := backend.shortfall(lowered)):
            raise InternalError(reason)
        return lowered

    def _register(self, name: str, plugin: object) -> str:
        version = getattr(plugin, "DOCC_API", None)
        if version != API:
            return f"it sets DOCC_API = {version}, and this docc has API {API}"
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            self._manager.unregister(name=name)
            return str(error)
        return ""

    def _note(self, info: PluginInfo) -> None:
        self.plugins.append(info)
        if info.problem:
            warnings.warn(f"docc plugin {info.name!r} is not used: {info.problem}", stacklevel=3)


def _options(target: str, strict: bool, recipe: RecipeLike | None) -> Options:
    return Options(target, strict, is_on(VERIFY_PASSES), as_recipe(recipe))


@cache
def default_compiler() -> Compiler:
    """The compiler with all installed plugins."""
    return Compiler()


def compile(
    sdfg: SDFG, target: str = "auto", *, strict: bool = False, recipe: RecipeLike | None = None
) -> Kernel:
    """Compile an SDFG to a callable kernel, with the installed plugins."""
    return default_compiler().compile(sdfg, target, strict=strict, recipe=recipe)


def load(path: str | os.PathLike[str], **options: Any) -> SDFG:
    """The SDFG of a JSON file, or of any file that an installed front end claims."""
    return default_compiler().load(path, **options)
