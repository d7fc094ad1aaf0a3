"""Maps whose iterations are shared among threads."""

from __future__ import annotations

from contextlib import ExitStack

from attrs import evolve, frozen

from docc.analysis import effects, work
from docc.analysis.cost import is_uniform
from docc.errors import CompileError
from docc.ir import Container, Library, Map, While
from docc.ir.traversal import walk
from docc_openmp.threads import provide_threads
from docc_sdk.cgen import (
    CEmitter,
    CSchedule,
    Outlined,
    Span,
    c_type,
    neutral,
    only_reduces,
    scalar_reductions,
)

__all__ = ["Parallel"]

#: The least and the most parts for each thread; more work gets more parts.
_PARTS = {"static": (1, 8), "dynamic": (4, 32)}
#: How much longer an addition takes outside a vector, and how many are charged for each element
#: of a thread's copy of an array.
_SCALAR_FACTOR, _COPY_COST = 4, 24


class Parallel(CSchedule):
    """``openmp.parallel``: cut the iterations into contiguous parts, which threads share.

    Options:
        chunks: "static" for few parts, "dynamic" for many. The default is "dynamic" if the
            iterations differ in cost, as in a triangular nest. Either way each thread starts on
            its own run of parts, and then takes those that others have not begun.
        force: 1 to use all threads however little work there is.

    Whether threads pay is decided at run time, from `docc.analysis.work`. If not, or if a map
    around it is running in threads, the map costs one call. Further schedules apply to each part.

    Scalars and fixed elements are reduced through a partial result for each part, and dense arrays
    through a copy for each thread, if the work outweighs the copies; both are combined in order.
    A map that reduces into any other array runs serially. Of failed guards, the first is raised.
    """

    name = "openmp.parallel"
    level = "thread"

    def emit(self, emitter: CEmitter, loop: Map, span: Span) -> None:
        options = dict(loop.schedules[0].attributes)
        chunks = options.get("chunks", "static" if is_uniform(loop) else "dynamic")
        if chunks not in _PARTS:
            message = f"the chunks of {self.name} are 'static' or 'dynamic', not {chunks!r}"
            raise CompileError(message, loop.location)
        with scalar_reductions(emitter, evolve(loop, schedules=loop.schedules[1:])) as loop:
            if not _is_separable(emitter, loop):
                emitter.iterate(loop, span)
                return
            provide_threads(emitter)
            callee = emitter.outline(
                loop,
                lambda: emitter.iterate(loop, Span("docc_from", "docc_to")),
                ["int64_t docc_from", "int64_t docc_to"],
                "__attribute__((noinline))",
            )
            reduced = [(emitter.containers[r.container], r.operator) for r in loop.reductions]
            fork = _Fork(
                emitter, callee, span, [r for r in reduced if r[0].name in callee.arguments]
            )
            amount = "1e30" if options.get("force") else _amount(emitter, loop)
            fork.emit(amount, _PARTS[str(chunks)])


def _is_separable(emitter: CEmitter, loop: Map) -> bool:
    for reduction in loop.reductions:
        array = emitter.containers[reduction.container]
        # Multiplying by a complex 1 would turn an untouched infinity into NaN.
        has_neutral = not (array.dtype.is_complex and reduction.operator == "mul")
        if array.kind == "array" and not (emitter.may_copy(array) and has_neutral):
            return False
    return only_reduces(loop, emitter.containers)


def _amount(emitter: CEmitter, loop: Map) -> str:
    """The work of a map in vectorized additions, as a C expression."""
    kinds = effects(loop).kinds
    has_vectors = any(isinstance(node, Map) and node.schedules for node in walk([loop]))
    is_fast = (has_vectors or Library in kinds) and While not in kinds
    return emitter.estimate(work([loop]) * (1 if is_fast else _SCALAR_FACTOR))


@frozen
class _Fork:
    """The calls of a map's outlined function: one that is direct, and one for each part."""

    emitter: CEmitter
    callee: Outlined
    span: Span
    reduced: list[tuple[Container, str]]

    def emit(self, amount: str, parts_each: tuple[int, int]) -> None:
        emitter, (start, stop) = self.emitter, (self.span.start, self.span.stop)
        cost, threads, parts = map(emitter.local, ("work", "threads", "parts"))
        arrays = [array for array, _ in self.reduced if array.kind == "array"]
        emitter.function.fails = True
        with emitter.block():
            emitter.line(f"const double {cost} = {amount};")
            emitter.line(
                f"int {threads} = {start} + 1 < {stop} ? docc_threads(docc_state, {cost}) : 1;"
            )
            for array in arrays:
                size = emitter.estimate(array.size * _COPY_COST * parts_each[0])
                emitter.line(
                    f"while ({threads} > 1 && {threads} * ({size}) > {cost}) {threads} /= 2;"
                )
            with emitter.block(f"if ({threads} < 2)"):
                emitter.call(self.callee, start, stop)
            with emitter.block("else"):
                least, most = (parts_each[0],) * 2 if arrays else parts_each
                trips = f"(uint64_t)({stop}) - (uint64_t)({start})"
                emitter.line(
                    f"const int {parts} = docc_parts({threads}, {trips}, {cost}, {least}, {most});"
                )
                self._run(threads, parts)

    def _run(self, threads: str, parts: str) -> None:
        emitter, callee = self.emitter, self.callee
        scalars = {each.name for each, _ in self.reduced if each.kind == "scalar"}
        fields = {"int64_t docc_start": self.span.start, "int64_t docc_stop": self.span.stop}
        for name, text in callee.arguments.items():
            if name not in scalars:
                fields[emitter.parameter(name, name in callee.written, False)] = text
        with ExitStack() as scratches:
            partials = []
            for number, (container, _) in enumerate(self.reduced):
                kind = c_type(container.dtype)
                if container.kind == "scalar":
                    partial = emitter.local("partials")
                    emitter.line(f"{kind} {partial}[DOCC_MOST_PARTS];")
                else:
                    size = fields[f"int64_t docc_size{number}"] = emitter.integer(container.size)
                    count = f"(__int128)({parts} - 1) * {_padded(size)}"
                    partial = scratches.enter_context(emitter.scratch(container.dtype, count))
                fields[f"{kind} *docc_partials{number}"] = partial
                partials.append(partial)
            self._define_task(list(fields))
            context = emitter.local("shared")
            values = ", ".join(fields.values())
            emitter.line(f"const struct {callee.name}_shared {context} = {{{values}}};")
            with emitter.sharing_fuel(callee):
                task = f"{callee.name}_part, &{context}"
                emitter.check(f"docc_fork(docc_state, {task}, {parts}, {threads})")
            for (container, operator), partial in zip(self.reduced, partials, strict=True):
                self._combine(container, operator, partial, parts)

    def _combine(self, container: Container, operator: str, partials: str, parts: str) -> None:
        emitter, total = self.emitter, self.emitter.name(container.name)
        first, partial, inner = 0, f"{partials}[docc_p]", ""
        if container.kind == "array":  # The first part has worked on the array itself.
            size = emitter.integer(container.size)
            first, total = 1, f"{total}[docc_e]"
            partial = f"{partials}[(docc_p - 1) * {_padded(size)} + docc_e]"
            inner = f"for (int64_t docc_e = 0; docc_e < {size}; ++docc_e) "
        with emitter.block(f"for (int docc_p = {first}; docc_p < {parts}; ++docc_p)"):
            value = emitter.apply(operator, container.dtype, total, partial)
            emitter.line(f"{inner}{total} = {value};")

    def _define_task(self, fields: list[str]) -> None:
        emitter, callee = self.emitter, self.callee
        given = {name: f"docc_shared->{emitter.names[name]}" for name in callee.arguments}
        before, after = [], []
        for number, (container, operator) in enumerate(self.reduced):
            name, kind = emitter.names[container.name], c_type(container.dtype)
            start = neutral(emitter, operator, container.dtype)
            partials, size = (
                f"docc_shared->docc_partials{number}",
                f"docc_shared->docc_size{number}",
            )
            if container.kind == "scalar":
                before.append(f"{kind} {name} = {start};")
                after.append(f"{partials}[docc_part] = {name};")
                given[container.name] = f"&{name}"
                continue
            copy = f"{partials} + (docc_part - 1) * {_padded(size)}"
            before += [
                f"{kind} *{name} = docc_part ? {copy} : {given[container.name]};",
                f"const int64_t docc_fill{number} = docc_part ? {size} : 0;",
                f"for (int64_t docc_e = 0; docc_e < docc_fill{number}; ++docc_e)",
                f"    {name}[docc_e] = {start};",
            ]
            given[container.name] = name
        cut = "docc_cut(docc_shared->docc_start, docc_shared->docc_stop, {}, docc_count)"
        call = callee.call("docc_from", "docc_to", status="docc_state", given=given)
        body = [
            f"const struct {callee.name}_shared *docc_shared = docc_context;",
            f"const int64_t docc_from = {cut.format('docc_part')};",
            f"const int64_t docc_to = {cut.format('docc_part + 1')};",
            *before,
            f"const int docc_code = {call};",
            *after,
            "return docc_code;",
        ]
        lines = [
            f"struct {callee.name}_shared {{",
            *(f"    {field};" for field in fields),
            "};\n",
            f"static int {callee.name}_part(const void *docc_context, int docc_part,",
            "        int docc_count, docc_status *docc_state) {",
            *(f"    {line}" for line in body),
            "}\n",
        ]
        emitter.functions.append("\n".join(lines))


def _padded(size: str) -> str:
    """The distance between two copies, which then share no cache line."""
    return f"(({size} + 63) & -64)"
