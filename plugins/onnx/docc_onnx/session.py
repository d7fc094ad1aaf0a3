"""A model that runs. A warm start imports this, so onnx is imported only to compile."""

from __future__ import annotations

import ctypes
import gc
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from docc.errors import ArgumentError, CompileError
from docc.runtime import reopen
from docc_onnx.files import ModelFiles
from docc_onnx.interface import Feed, InputError, Interface, NodeArg, Port, arguments, listed
from docc_onnx.variants import KEPT, Calling, Variant
from docc_sdk.native.cache import digest
from docc_sdk.native.contents import release_pages
from docc_sdk.native.environment import environment
from docc_sdk.native.locking import compiling
from docc_sdk.native.records import read_record, write_record

if TYPE_CHECKING:
    from docc.recipe import Recipe, RecipeLike
    from docc.tuning import Workload
    from docc_onnx.importer import Importer, Program

__all__ = ["InferenceSession"]

_CPU = "CPUExecutionProvider"
#: The memory that compiling has used is given back to the system if the model has more bytes.
_LARGE = 1 << 22


class InferenceSession:
    """An ONNX model, compiled, behind the interface of ONNX Runtime's class of this name.

    Args:
        path_or_bytes: a file, its bytes, or a ModelProto.
        sess_options: ignored, as `provider_options` is. ``OMP_NUM_THREADS`` sets the threads.
        providers: ignored too, with a warning if it leaves out the CPU and no target is given.
        target: the machine to compile for; by default ``DOCC_TARGET``, or else ``"auto"``.
        strict: neither reorder sums of floats nor fuse multiply-adds.
        recipe: a recipe, or the path of one, in place of the default scheduler.
    """

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Any = None,
        *,
        target: str | None = None,
        strict: bool = False,
        recipe: RecipeLike | None = None,
    ) -> None:
        if isinstance(sess_options, str):
            raise TypeError(f"give the target by name: target={sess_options!r}")
        names = [each if isinstance(each, str) else each[0] for each in providers or [_CPU]]
        if _CPU not in names and not target:
            warnings.warn(f"docc ignores the providers {listed(names)}: use target=", stacklevel=2)
        self._target = target or os.environ.get("DOCC_TARGET") or "auto"
        self._strict = strict
        self._recipe: Recipe | None = None
        if recipe is not None:
            from docc.recipe import as_recipe

            self._recipe = as_recipe(recipe)
        self._files = ModelFiles(path_or_bytes)
        self._parsed: Importer | None = None
        self._has_compiled = False
        #: The oldest first. Replaced, never changed, so that calls need no lock.
        self._variants: tuple[Variant, ...] = ()
        with self._compiling():
            self._interface, self._labels = self._outline()
            self._start()

    def get_inputs(self) -> list[NodeArg]:
        return [port.described() for port in self._interface.inputs if not port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [port.described() for port in self._interface.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model."""
        return [port.described() for port in self._interface.inputs if port.has_default]

    def get_providers(self) -> list[str]:
        return [_CPU]

    @property
    def source(self) -> str | None:
        """The generated code of the latest variant. None if the first call is yet to compile."""
        return self._variants[-1].kernel.source if self._variants else None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The outputs of these names, or else all. Several threads may call it at once."""
        names = [port.name for port in self._interface.outputs]
        if isinstance(output_names, str):
            raise InputError(f"the names of the outputs must be a list: [{output_names!r}]")
        if unknown := [name for name in output_names or () if name not in names]:
            raise InputError(
                f"there is no output {listed(unknown)}; the outputs are {listed(names)}"
            )
        results = self._results(self._interface.checked(input_feed))
        return [results[names.index(name)] for name in output_names] if output_names else results

    def workload(self, input_feed: Mapping[str, Any]) -> Workload:
        """What ``docc.tune(session, inputs)`` works on."""
        from docc.compiler import default_compiler
        from docc.tuning import Workload

        if self._recipe is not None:
            raise CompileError("the session has a recipe of its own, so it is not tuned")
        feed = self._interface.checked(input_feed)
        with self._compiling():
            program = self._importer().preferred(feed)

        def adopt(recipe: Recipe | None) -> None:
            with self._compiling():
                others = (each for each in self._variants if each.calling != program.calling)
                self._variants = (*others, self._build(program, recipe))

        given, compiler = tuple(arguments(feed, program.calling.fixed)), default_compiler()
        return Workload(program.sdfg, given, compiler, self._target, self._strict, adopt=adopt)

    def _results(self, feed: Feed) -> list[Any]:
        tried = [*self._variants]
        for variant in tried:
            if (results := self._attempt(variant, feed)) is not None:
                return results
        while True:
            with self._compiling():
                found = self._untried(feed, tried)
                variant = found or self._compile(self._importer().program(feed))
            if (results := self._attempt(variant, feed)) is not None:
                return results
            if not found:
                reason = variant.kernel.mismatch(*arguments(feed, variant.calling.fixed))
                raise ArgumentError(f"cannot run {self._files.name}: {reason}")
            tried.append(variant)

    def _attempt(self, variant: Variant, feed: Feed) -> list[Any] | None:
        try:
            return variant.attempt(feed)
        except Exception as error:
            # A kernel's errors start with the number of a node, in the place of a line.
            if found := re.match(r"<model>:(\d+): ", text := str(next(iter(error.args), ""))):
                node = self._labels[int(found[1]) - 1 : int(found[1])]
                error.args = (": ".join([self._files.name, *node, text[found.end() :]]),)
            raise

    def _untried(self, feed: Feed, tried: Sequence[Variant]) -> Variant | None:
        """One that another thread has added in the meantime, or one from the cache."""
        for variant in self._variants:
            if variant not in tried and variant.calling.takes(feed):
                return variant
        known = [(each.calling, each.kernel.ticket) for each in (*self._variants, *tried)]
        for fields, ticket, _ in read_record(self._key()) or ():
            calling = Calling(*fields)
            if (calling, ticket) not in known and calling.takes(feed):
                if kernel := reopen(ticket):
                    return self._keep(Variant(calling, kernel))
        return None

    def _outline(self) -> tuple[Interface, Sequence[str]]:
        """The model's inputs and outputs and the labels of its nodes. It opens the weights."""
        key = digest("onnx outline", environment(), self._files.main.digest)
        if record := read_record(key):
            *sides, labels, locations = record
            self._files.open_all(locations)
            return Interface(*(tuple(Port(*port) for port in side) for side in sides)), labels
        importer = self._importer()
        sides = [[tuple(port) for port in side] for side in importer.interface]
        write_record(key, (*sides, importer.labels(), list(self._files.weights)))
        return importer.interface, importer.labels()

    def _start(self) -> None:
        """Load or compile the variant that most calls will take, if the model tells which."""
        records = read_record(self._key())
        general = [(fields, ticket) for fields, ticket, is_general in records or () if is_general]
        if general and (kernel := reopen(general[0][1])):
            self._keep(Variant(Calling(*general[0][0]), kernel))
        elif general or records is None:
            if program := self._importer().general():
                self._compile(program, is_general=True)
            else:
                from docc.compiler import default_compiler

                default_compiler().target(self._target)
                write_record(self._key(), [])

    def _compile(self, program: Program, *, is_general: bool = False) -> Variant:
        key, variant = self._key(), self._build(program, self._recipe)
        if (ticket := variant.kernel.ticket) and not variant.kernel.is_degraded:
            # If two processes add a record at once, one may be lost, and is then compiled again.
            row = (tuple(variant.calling), dict(ticket), is_general)
            rows = [old for old in read_record(key) or () if not (is_general and old[2])]
            rows = [old for old in rows if old[:2] != row[:2]] + [row]
            write_record(key, [old for old in rows[:-KEPT] if old[2]] + rows[-KEPT:])
        return self._keep(variant)

    def _build(self, program: Program, recipe: Recipe | None) -> Variant:
        from docc.compiler import compile

        self._parsed = None
        kernel = compile(program.sdfg, self._target, strict=self._strict, recipe=recipe)
        kernel.report = None  # It holds the SDFG, and so the weights.
        return Variant(program.calling, kernel)

    def _keep(self, variant: Variant) -> Variant:
        """The first one stays, as the likeliest to be needed."""
        if is_full := len(self._variants) >= KEPT:
            fixed = variant.calling.fixed
            cause = f"values of {listed(fixed)}" if fixed else "shapes of its inputs"
            message = f"{self._files.name} has been compiled over {KEPT} times, for new {cause}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        self._variants = (*self._variants[:1], *self._variants[1 + is_full :], variant)
        return variant

    def _key(self) -> str:
        options = repr((self._target, self._strict, self._recipe and self._recipe.dumps()))
        return digest("onnx", environment(), options, *(each.digest for each in self._files.all))

    def _importer(self) -> Importer:
        from docc_onnx.importer import Importer

        self._parsed = self._parsed or Importer(self._files)
        self._has_compiled = True
        return self._parsed

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        with compiling.lock:
            self._has_compiled = False
            try:
                yield
            finally:
                self._parsed = None
                if self._has_compiled and sum(len(each.data) for each in self._files.all) > _LARGE:
                    _give_back_memory()


def _give_back_memory() -> None:
    release_pages()
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
