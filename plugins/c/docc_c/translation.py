"""From the preprocessed text of a file to that with its nests replaced by kernels."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from attrs import define, field, frozen

from docc.analysis import combined, work
from docc.errors import CompileError, Location
from docc.extensions import Optimized
from docc.failures import Failure, Optimization, cause_of
from docc.limits import LimitError, deep_stack
from docc.session import Remark
from docc.settings import FATAL, is_on
from docc_c.embedding import site
from docc_c.embedding.kernels import Check, Kernel, kernel_file, kernel_of
from docc_c.embedding.regions import Regions, extent
from docc_c.lifting.nests import Lifted, Region, lift_region
from docc_c.lifting.values import Unliftable
from docc_c.settings import Settings
from docc_c.syntax.reading import read_functions
from docc_c.syntax.text import Text
from docc_c.syntax.tree import Function, Node, Variable
from docc_c.syntax.usage import Usages

#: What makes code of a whole file, or of one function, differ from that of a separate kernel.
_FILE_PRAGMA = re.compile(
    r"STDC (FENV_ACCESS ON|FP_CONTRACT OFF)|GCC (optimize|target)|clang (attribute|fp|optimize)"
    r"|float_control|omp (begin )?declare target|acc routine|scalar_storage_order"
)
_ATTRIBUTE = re.compile(
    rb"[(,:]\s*_*(target\w*?|optimize|optnone|naked|interrupt|simd)_*\s*[(),\]]"
)
_ENVIRONMENT = re.compile(rb"\b(fe(?:test|clear|set|get|hold|enable)\w+|_mm_setcsr)\s*\(")


@frozen
class Translation:
    #: The preprocessed text, on the same lines, with calls of the kernels.
    program: bytes
    #: The kernels as a C file of its own, or nothing, and the flags that this file needs.
    kernels: str = ""
    flags: tuple[str, ...] = ()
    #: For each nest, whether it was lifted, or why not.
    verdicts: tuple[Remark, ...] = ()
    #: The decisions of the optimizer.
    remarks: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    lifted: tuple[Lifted, ...] = ()
    optimized: tuple[Optimized, ...] = ()
    #: Faults of docc itself, and what each has cost.
    failures: tuple[Failure, ...] = ()


@deep_stack("the file")
def translate(
    text: Text, settings: Settings, records: Path | None = None, check: Check | None = None
) -> Translation:
    """With `records`, each kernel writes its inputs to a file of its name in that folder.

    With `check`, each kernel does without the optimizations whose code the C compiler rejects.
    """
    try:
        functions = read_functions(text, settings)
    except CompileError as error:
        place = text.location(text.loops[0]) if text.loops else None
        return Translation(text.data, verdicts=(Remark(f"not lifted: {error.message}", place),))
    if any(not text.is_system(m.start()) for m in re.finditer(rb"may_alias", text.data)):
        settings = settings._replace(strict_aliasing=False)
    translator = _Translator(text, settings, functions, records, check)
    for function in functions:
        if text.has_loops(function.start, function.end):
            translator.function(function)
    return translator.result()


@define
class _Translator:
    text: Text
    settings: Settings
    _functions: Sequence[Function]
    _records: Path | None
    _check: Check | None
    _failures: list[Failure] = field(factory=list)
    _lifted: list[Lifted] = field(factory=list)
    _constants: dict[Variable, int] | None = None
    _usages: Usages = field(factory=Usages)
    _kernels: list[Kernel] = field(factory=list)
    _insertions: list[tuple[int, bytes]] = field(factory=list)
    _verdicts: list[Remark] = field(factory=list)
    _warnings: list[Remark] = field(factory=list)

    def function(self, function: Function) -> None:
        place = self.text.location(function.start)
        try:
            obstacle = self._obstacle(function)
            if not obstacle:
                Regions(function, self.text, self._usages, self._take, self._refuse).search()
        except RecursionError:
            obstacle = "it is nested too deeply"
        except LimitError as error:
            obstacle = error.message
        except Exception as error:  # A valid file must build, whatever is wrong with docc.
            obstacle = self._fault(error, place)
        if obstacle:
            self._verdicts.append(Remark(f"not lifted: in `{function.name}`, {obstacle}", place))

    def result(self) -> Translation:
        parts, position = [], 0
        for place, addition in sorted(self._insertions, key=lambda each: each[0]):
            parts += [self.text.data[position:place], addition]
            position = place
        kernels = self._kernels
        source, flags = kernel_file(kernels, strict=self.settings.strict) if kernels else ("", ())
        return Translation(
            b"".join([*parts, self.text.data[position:]]),
            source,
            flags,
            tuple(self._verdicts),
            tuple(remark for kernel in kernels for remark in kernel.optimized.report.remarks),
            tuple(self._warnings),
            tuple(self._lifted),
            tuple(kernel.optimized for kernel in kernels),
            tuple(self._failures),
        )

    def _obstacle(self, function: Function) -> str:
        text = self.text
        if function.problem:
            return f"libclang says: {function.problem}"
        for place, words in text.pragmas(0, function.end):
            if _FILE_PRAGMA.match(words) and not text.is_system(place):
                return f"`#pragma {words}` may be in force"
        head = max(text.data.rfind(mark, 0, function.start) for mark in (b";", b"}")) + 1
        if match := _ATTRIBUTE.search(text.data, head, function.body.start):
            if re.search(rb"__attribute|\[\[", text.data[head : match.end()]):
                return f"the attribute `{match[1].decode()}` is in force"
        if match := _ENVIRONMENT.search(text.data, function.start, function.end):
            return f"`{match[1].decode()}` uses the floating-point environment"
        return ""

    def _take(self, region: Region) -> None:
        place, least = self.text.location(region.statements[0].start), self.settings.min_work
        name = f"lifted_{region.function.name}_{len(self._kernels) + 1}"
        try:
            lifted = lift_region(
                re.sub(r"\W", "_", name), region, self.text, self._usages, self.settings
            )
            amount = work(lifted.sdfg.body)
            if (amount.is_constant and amount.constant < least) or not combined(
                lifted.sdfg.body
            ).has_loops:
                raise Unliftable("it has too little work")
            start, end = extent(region, self.text)
            with warnings.catch_warnings(record=True) as raised:
                warnings.simplefilter("always", RuntimeWarning)
                tuned = self._tune(lifted) if self.settings.tunes else ""
                record = self._records and self._records / lifted.sdfg.name
                kernel = kernel_of(lifted, self.settings, self._failures, record, self._check)
            said = {each.message for each in self._warnings}
            messages = dict.fromkeys(str(each.message) for each in raised)
            self._warnings += (Remark(each) for each in messages if each not in said)
        except Unliftable:
            raise
        except RecursionError:
            raise Unliftable("it is nested too deeply") from None
        except LimitError as error:
            raise Unliftable(error.message, error.location) from None
        except Exception as error:
            raise Unliftable(self._fault(error, place)) from None
        self._kernels.append(kernel)
        self._lifted.append(lifted)
        call = site.before(lifted, kernel, least, self.text.data)
        self._insertions += [(start, call), (end, site.AFTER)]
        verdict = "lifted" + ", with a tuned recipe" * kernel.is_tuned
        for loop in (each for each in region.statements if each.is_loop):
            self._verdicts.append(Remark(verdict, self.text.location(loop.start)))
        self._verdicts += [Remark(tuned, place)] * bool(tuned)

    def _tune(self, lifted: Lifted) -> str:
        """Leave a verdict in the store, where the compile finds it. Gives the outcome in words."""
        from docc.tuning import find_tuner  # These import NumPy, which other builds do not need.
        from docc_c.tuning import guessing

        if self._constants is None:
            own = [each for each in self._functions if not self.text.is_system(each.start)]
            self._constants = guessing.constants(own)
        try:
            workload = guessing.guess(lifted, self.settings, self._constants)
            if isinstance(workload, str):
                return f"not tuned: {workload}"
            return f"tuned: {find_tuner(workload.compiler).transfer(workload).summary}"
        except (CompileError, ValueError, TypeError, MemoryError) as error:
            warnings.warn(f"not tuned: {getattr(error, 'message', error)}", RuntimeWarning, 1)
            return ""

    def _refuse(self, node: Node, error: Unliftable) -> None:
        place, cause = self.text.location(node.start), error.location
        where = ""
        if cause and cause != place:
            where = f" (line {cause.line})" if cause.file == place.file else f" ({cause})"
        self._verdicts.append(Remark(f"not lifted: {error.message}{where}", place))

    def _fault(self, error: Exception, place: Location) -> str:
        if is_on(FATAL):
            raise error
        self._failures.append(Failure(Optimization("all optimization", place), error))
        return f"docc has failed: {cause_of(error)}"
