"""Finds the variant for a call: in memory, in the cache, or by compiling.

A warm start imports this, so the front end and the compiler are imported only to compile.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from docc.errors import ArgumentError, CompileError
from docc.limits import deep_stack
from docc.runtime import MISMATCH
from docc_python.conditions import Call, Conditions, describe, inputs, is_number, sample
from docc_python.consulting import Consulting, has_server
from docc_python.entries import make_binder, make_entry
from docc_python.fingerprints import code_fingerprint
from docc_python.finishing import finishing
from docc_python.sources import Observation, Source, Trace
from docc_python.variants import Variant, read_records, spans
from docc_sdk.native.cache import digest
from docc_sdk.native.environment import environment
from docc_sdk.native.locking import compiling

if TYPE_CHECKING:
    from docc.compiler import Compiler
    from docc.ir import SDFG
    from docc.recipe import Recipe
    from docc.runtime import Kernel
    from docc.tuning import Tuner, Workload

__all__ = ["Settings", "Specializer"]

#: After so many variants that differ only in their assumptions, traces assume less.
_SPECULATIONS = 4
#: So many variants are kept in memory; a function that needs more gets a warning.
_VARIANTS_KEPT = 32

#: While plain Python is the reference, the native functions that it calls are not compiled.
_is_verifying = ContextVar("is_verifying", default=False)


class Settings(NamedTuple):
    """The options of `native`."""

    target: str
    strict: bool
    fallback: bool
    compiler: Compiler | None
    recipe: Recipe | None = None
    profile: bool = False
    tune: str | None = None

    def compile(self, sdfg: SDFG) -> Kernel:
        return self._compiler().compile(sdfg, self.target, strict=self.strict, recipe=self.recipe)

    def workload(self, sdfg: SDFG, arguments: Sequence[Any] = ()) -> Workload:
        from docc.tuning import Workload

        return Workload(sdfg, tuple(arguments), self._compiler(), self.target, self.strict)

    def consults(self, kernel: Kernel) -> bool:
        """Whether to ask the recipe server, which is not for a kernel that runs on a device."""
        is_plain = self.recipe is None and not self.profile and not kernel.takes_device_arrays
        return is_plain and has_server()

    def tuner(self) -> Tuner:
        from docc.tuning import find_tuner

        return find_tuner(self._compiler())

    def _compiler(self) -> Compiler:
        from docc.compiler import default_compiler

        return self.compiler or default_compiler()


class Specializer:
    """The variants of a function for as long as it keeps its code and its defaults."""

    def __init__(self, function: FunctionType, settings: Settings) -> None:
        self.function = function
        self.settings = settings
        self.code = function.__code__
        self.defaults = function.__defaults__
        self.keyword_defaults = function.__kwdefaults__
        #: The oldest first, because later ones may be more general. Replaced, never changed, so
        #: that calls need no lock.
        self.entries: tuple[tuple[Callable[..., Any], Variant], ...] = ()
        self.last: Variant | None = None
        self.profile: Any = None
        self._bind = make_binder(function)
        self._dynamic: frozenset[Source] = frozenset()
        self._refused: set[str] = set()
        self._warned: set[str] = set()

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make a call that no entry has taken."""
        if _is_verifying.get():
            return self.function(*args, **kwargs)
        with _on_the_host(args, kwargs) as (ours, named, is_lent):
            for entry, variant in self.entries if is_lent else ():
                if _takes_stand_ins(variant) and (result := entry(*ours, **named)) is not MISMATCH:
                    self.last = variant
                    return result
            call = Call(self.function, self._bind(*ours, **named))
            tried: list[Variant] = []
            while found := self._find_or_refuse(call, tried):
                variant, seen = found
                if is_lent and not _takes_stand_ins(variant):
                    raise ArgumentError(
                        f"cannot call `{self.code.co_name}` with an array on a device: that needs "
                        f"the device's target and neither tune= nor profile=; it is compiled for "
                        f"{self.settings.target!r}"
                    )
                if variant.is_unchecked:
                    self._verify(variant, seen, call, is_lent)
                result = finishing(variant.attempt, seen)(*inputs(seen))
                if result is not MISMATCH:
                    return result
                if variant.sample == sample(seen):  # Another trace would give the same kernel.
                    reason = variant.kernel.mismatch(*inputs(seen))
                    raise ArgumentError(f"cannot call `{self.code.co_name}`: {reason}")
                tried.append(variant)
        return self.function(*args, **kwargs)

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Variant:
        """A variant that fits a call, without making the call."""
        with _on_the_host(args, kwargs) as (ours, named, _):
            return self._prepare(ours, named)[0]

    def workload(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Workload:
        from attrs import evolve

        if self.settings.recipe is not None:
            raise CompileError(f"`{self.code.co_name}` has a recipe of its own, so it is not tuned")
        variant, seen = self._prepare(args, kwargs)

        def adopt(recipe: Recipe | None) -> None:
            with compiling.lock:
                variant.kernel = self._kernel(variant.sdfg, recipe)
                variant.attempt = variant.kernel.attempt
                self._enter(variant, seen)

        return evolve(self.settings.workload(variant.sdfg, inputs(seen)), adopt=adopt)

    def _consult(self, variant: Variant, arguments: tuple[Any, ...]) -> float:
        from attrs import evolve

        def adopt(recipe: Recipe | None) -> None:
            with compiling.lock:
                variant.kernel = self._kernel(variant.sdfg, recipe)

        workload = evolve(self.settings.workload(variant.sdfg, arguments), adopt=adopt)
        return self.settings.tuner().consult(workload)

    def _verify(self, variant: Variant, seen: list[Observation], call: Call, is_lent: bool) -> None:
        from docc_python.verifying import verify

        if is_lent:
            self._warn("is not verified for arrays on a device; call it once with NumPy's")
            return
        token = _is_verifying.set(True)
        try:
            if verify(call, seen, finishing(variant.kernel.attempt, seen)):
                variant.is_unchecked = False
                with compiling.lock:
                    self._enter(variant, seen)
        finally:
            _is_verifying.reset(token)

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Variant, list[Observation]]:
        call = Call(self.function, self._bind(*args, **kwargs))
        with compiling.lock:
            rivals = []
            for variant, seen in self._candidates(call):
                if variant.sample == sample(seen):
                    break
                rivals.append(variant)
            else:
                variant, seen = self._compile(call, rivals)
            self._enter(variant, seen)
        return variant, seen

    def _find_or_refuse(
        self, call: Call, tried: list[Variant]
    ) -> tuple[Variant, list[Observation]] | None:
        """The next variant to try, or None if the call is to fall back to Python."""
        if self._refused and call.signature() in self._refused:
            return None
        with compiling.lock:
            try:
                untried = (each for each in self._candidates(call) if each[0] not in tried)
                found = next(untried, None) or self._compile(call, tried)
            except CompileError as error:
                if not self.settings.fallback:
                    raise
                self._warn(f"runs in Python, because it cannot be compiled:\n{error}")
                self._refused.add(call.signature())
                return None
            self._enter(*found)
        return found

    def _candidates(self, call: Call) -> Iterator[tuple[Variant, list[Observation]]]:
        """The variants whose conditions hold. Only their kernels can test their assumptions."""
        known = [variant for _, variant in self.entries]
        for variant in known:
            if (seen := variant.conditions.observe(call)) is not None:
                yield variant, _checked(seen)
        for record in read_records(key) if (key := self._key(call)) else ():
            seen = None if any(map(record.describes, known)) else record.conditions.observe(call)
            if seen is not None and (loaded := record.open()):
                yield loaded, _checked(seen)

    def _key(self, call: Call) -> str | None:
        # A compiler's plugins are arbitrary objects, which no key can cover.
        if self.settings.compiler or self.settings.profile:
            return None
        recipe = self.settings.recipe and self.settings.recipe.dumps()
        options = repr((self.settings.target, self.settings.strict, recipe))
        return digest(environment(), options, code_fingerprint(self.code), call.signature())

    @deep_stack("the function")
    def _compile(self, call: Call, rivals: list[Variant]) -> tuple[Variant, list[Observation]]:
        key = self._key(call)
        sdfg, observations = self._trace(call, general=len(rivals) >= _SPECULATIONS)
        seen = _checked(list(observations))
        conditions = Conditions.of(seen)
        for rival in rivals:
            if rival.conditions == conditions and rival.sdfg == sdfg:
                rival.sample = sample(seen)
                return rival, seen
        kernel = self._kernel(sdfg, self.settings.recipe)
        variant = Variant(conditions, sample(seen), spans(self.function, seen), kernel, sdfg)
        if key:
            variant.save(key)
        if len(self.entries) >= _VARIANTS_KEPT:
            changed = ", ".join(map(describe, self.entries[-1][1].conditions.changed(call)))
            self._warn(
                f"has been compiled over {_VARIANTS_KEPT} times, last for new "
                + (f"values of {changed}" if changed else "types or layouts of its arguments"),
                topic="recompiling",
            )
        return variant, seen

    def _kernel(self, sdfg: SDFG, recipe: Recipe | None) -> Kernel:
        settings = self.settings
        if not settings.profile:
            return settings._replace(recipe=recipe).compile(sdfg)
        profiled = settings.tuner().profile(settings.workload(sdfg), recipe, self.profile)
        self.profile = profiled.profile
        kernel: Kernel = profiled
        return kernel

    def _trace(self, call: Call, *, general: bool) -> Trace:
        from docc_python.frontend import trace

        # A number that has changed becomes an input, unless the function needs it as a constant.
        changed = {source for _, each in self.entries for source in each.conditions.changed(call)}
        wanted = frozenset(each for each in self._dynamic | changed if is_number(call.read(each)))
        choices = list(dict.fromkeys([wanted, wanted & self._dynamic, frozenset()]))
        while True:
            dynamic = choices.pop(0)
            try:
                result = trace(self.function, call.arguments, dynamic=dynamic, general=general)
            except CompileError:
                if not choices:
                    raise
            else:
                self._dynamic |= dynamic
                return result

    def _enter(self, variant: Variant, seen: list[Observation]) -> None:
        variant.move(spans(self.function, seen))
        if (mode := self.settings.tune) and variant.attempt is variant.kernel.attempt:
            workload = self.settings.workload(variant.sdfg)
            variant.attempt = self.settings.tuner().watch(workload, variant.kernel, mode)
        elif variant.attempt is variant.kernel.attempt and self.settings.consults(variant.kernel):
            variant.attempt = Consulting(variant, partial(self._consult, variant))
        entries = {each: entry for entry, each in self.entries}
        attempt = (lambda *_: MISMATCH) if variant.is_unchecked else variant.attempt
        entries[variant] = make_entry(self.function, variant.conditions, seen, attempt)
        self.entries = tuple((entry, each) for each, entry in entries.items())[-_VARIANTS_KEPT:]
        self.last = variant

    def _warn(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._warned:
            warnings.warn_explicit(
                f"`{self.code.co_name}` {message}",
                RuntimeWarning,
                self.code.co_filename,
                self.code.co_firstlineno,
            )
            self._warned.add(topic or message)


@contextmanager
def _on_the_host(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[tuple[tuple[Any, ...], dict[str, Any], bool]]:
    """The arguments, with stand-ins for the arrays on a device, and whether there are any."""
    values = [*args, *kwargs.values()]
    if all(isinstance(v, np.ndarray) or not hasattr(type(v), "__dlpack_device__") for v in values):
        yield args, kwargs, False
        return
    from docc_sdk.offload import lending

    with lending(values) as others:
        is_lent = any(ours is not theirs for ours, theirs in zip(others, values, strict=True))
        named = dict(zip(kwargs, others[len(args) :], strict=True))
        yield tuple(others[: len(args)]), named, is_lent


def _takes_stand_ins(variant: Variant) -> bool:
    """A tuner that stands before the kernel would copy their meaningless elements."""
    return variant.kernel.takes_device_arrays and variant.attempt is variant.kernel.attempt


def _checked(seen: list[Observation]) -> list[Observation]:
    for source, role, value in seen:
        if role == "input" and type(value) is int and not is_number(value):
            raise OverflowError(f"`{describe(source)}` does not fit in a 64-bit integer")
    return seen
