"""Maps whose iterations run in the lanes of vectors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from itertools import groupby

from attrs import define, field

from docc.analysis import Access, Facts, accesses, combined, effects, work
from docc.analysis.dependences import conflicts
from docc.analysis.effects import share_memory
from docc.analysis.facts import entry_conditions
from docc.ir import Allocate, Block, Body, Container, Define, DType, For, If, Map, Node
from docc.ir.traversal import bodies, declared, walk
from docc_host.columns import prefetches
from docc_host.masks import fixed_reads, misalignment
from docc_sdk.cgen import (
    CEmitter,
    CSchedule,
    Span,
    c_type,
    neutral,
    only_reduces,
    scalar_reductions,
)
from docc_sdk.transforms.editing import replace_memlets

__all__ = ["Simd"]

_PLAIN = frozenset([Allocate, Block, Define, For, If, Map])
#: Four vectors of 256 bits hide the latency of an addition.
_STRIP_BYTES = 128
#: A body that costs more than this many additions hides that latency itself.
_HEAVY = 24
#: No vector has more lanes.
_WIDEST = 64
_FARTHEST = 1 << 61


class Simd(CSchedule):
    """``host.simd``: run neighbouring iterations in the lanes of vectors.

    Options:
        lanes: the iterations in one strip; a power of two, unless there are inner loops and no
            reductions. By default they fill four vectors, or two if the body is heavy. In a flat
            body with no reductions it can only ask for narrower vectors.
        edges: "masked" runs the iterations that do not fill a strip as one more strip, under a
            mask. "aligned" does so at both ends of a flat loop, so that the strips between start
            on cache lines. A reduction gives the same result wherever its array lies, since
            turning its lanes round does not change which of them are combined.

    A flat body becomes one ``omp simd`` loop. With reductions, each lane of a strip has its own
    accumulator; an array counts if the map reduces into fixed elements of it, like ``y[i]`` in a
    map over ``j``. An inner loop whose bounds are the same in all lanes runs once for a strip,
    with the lanes innermost, which is unroll-and-jam:

        for j: s = 0; for k: s += a[k] * b[k, j]
        ->  for strip: s[:] = 0; for k: simd for j in strip: s[j - strip] += a[k] * b[k, j]

    Any other map (guards, jumps, a histogram, inner bounds that vary) becomes a plain loop.
    """

    name = "host.simd"
    level = "vector"

    def emit(self, emitter: CEmitter, loop: Map, span: Span) -> None:
        varying = _varying(loop, emitter.containers)
        if varying is None:
            emitter.plain_loop(loop, span)
            return
        emitter.require("-fopenmp-simd")
        with scalar_reductions(emitter, loop) as loop:
            lanes = _lanes(loop, emitter.containers)
            trips = loop.stop - loop.start
            is_nested = combined(loop.body).has_loops
            if any(emitter.containers[each.container].kind != "scalar" for each in loop.reductions):
                emitter.plain_loop(loop, span)
            elif edges := dict(loop.schedules[0].attributes).get("edges"):
                _Strips(emitter, loop, lanes, varying, emitter.local("strip")).masked(span, edges)
            elif not (loop.reductions or is_nested):
                if not _may_be_regrouped(loop.body, loop, emitter):
                    is_narrow = "lanes" in dict(loop.schedules[0].attributes) and lanes <= _WIDEST
                    emitter.line("#pragma omp simd" + f" simdlen({lanes})" * is_narrow)
                emitter.plain_loop(loop, span)
            elif not is_nested and (
                (trips.is_constant and trips.constant < lanes) or _is_plain_count(loop, emitter)
            ):
                emitter.plain_loop(loop, span)
            else:
                _Strips(emitter, loop, lanes, varying, emitter.local("strip")).emit(span)


def _may_be_regrouped(body: Body, loop: Map, emitter: CEmitter) -> bool:
    """Under ``omp simd``, gcc moves strided accesses together, past any that it cannot tell apart.

    It does so even within one iteration, where these may well be the same element. The `body`
    of a loop over lanes then gets no pragma, and gcc vectorizes it only as far as it can prove.
    """
    containers = emitter.containers

    def is_strided(access: Access) -> bool:
        step = (
            containers[access.container].offset(access.subscripts or ()).coefficient(loop.variable)
        )
        return step is not None and (not step.is_constant or abs(step.constant) > 1)

    if sum(isinstance(node, Block) for node in walk(body)) < 2:
        return False
    facts = Facts([*emitter.conditions, *entry_conditions(loop)])
    found = [each for each in accesses(body) if each.subscripts]
    return any(
        (each.source.container, each.source.subscripts)
        != (each.sink.container, each.sink.subscripts)
        for each in conflicts(filter(is_strided, found), found, (), [], facts, containers)
    )


def _is_plain_count(loop: Map, emitter: CEmitter) -> bool:
    """Compilers vectorize sums of integers themselves, down to lengths below one strip."""
    inside = combined(loop.body)
    return (
        inside.kinds == {Block}
        and inside.writes == {each.container for each in loop.reductions if each.operator == "add"}
        and not any(emitter.containers[name].dtype.is_inexact for name in inside.containers)
    )


def _varying(loop: Map, containers: Mapping[str, Container]) -> frozenset[str] | None:
    """The symbols that differ between lanes, or None if the map cannot run in lanes."""
    inside = combined(loop.body)
    if not inside.kinds <= _PLAIN or not only_reduces(loop, containers):
        return None
    if any(containers[name].kind != "scalar" for name in inside.declares & containers.keys()):
        return None
    varying = {loop.variable}

    def is_uniform(node: Node) -> bool:
        used = effects(node)
        if isinstance(node, Define):
            if used.symbols & varying or share_memory(used.reads, inside.writes, containers):
                varying.add(node.symbol)
        elif isinstance(node, For):
            if (node.start.symbols | node.stop.symbols) & varying:
                return False
        elif isinstance(node, If) and used.has_loops and node.condition.symbols & varying:
            return False
        return all(is_uniform(inner) for body in bodies(node) for inner in body)

    return frozenset(varying) if all(map(is_uniform, loop.body)) else None


def _innermost(body: Body) -> Iterator[Body]:
    if not combined(body).has_loops:
        yield body
    for node in body:
        for inner in bodies(node) if effects(node).has_loops else ():
            yield from _innermost(inner)


def _lanes(loop: Map, containers: Mapping[str, Container]) -> int:
    chosen = dict(loop.schedules[0].attributes).get("lanes")
    if isinstance(chosen, int) and 1 < chosen <= 1024:
        if chosen.bit_count() == 1 or (not loop.reductions and combined(loop.body).has_loops):
            return chosen
    hot = max(_innermost(loop.body), key=lambda body: work(body).constant, default=())
    inside = combined(hot)
    carried = [containers[name].dtype.itemsize for name in inside.writes - inside.declares]
    sizes = [containers[name].dtype.itemsize for name in inside.containers]
    is_heavy = work(hot).constant > _HEAVY or len(carried) > 2
    lanes = (_STRIP_BYTES >> is_heavy) // max(carried, default=8)
    # The narrowest type decides how many iterations one vector takes.
    lanes = max(lanes, 32 // min(sizes, default=8))
    trips = loop.stop - loop.start
    while trips.is_constant and lanes > max(trips.constant, 8):
        lanes //= 2
    return lanes


@define
class _Strips:
    """Prints a map strip by strip. A value that outlives a loop over the lanes gets an array."""

    emitter: CEmitter
    loop: Map
    lanes: int
    varying: frozenset[str]
    #: The C variable with the first iteration of the strip.
    first: str
    _arrays: dict[str, str] = field(factory=dict)
    #: In a strip under a mask, C for the first lane that runs and for the one after the last.
    _mask: tuple[str, str] | None = None

    def emit(self, span: Span) -> None:
        emitter, loop, lanes, first = self.emitter, self.loop, self.lanes, self.first
        is_nested = combined(loop.body).has_loops
        is_whole = f"{span.stop} - {first} >= {lanes}"
        with emitter.block():
            emitter.line(f"int64_t {first} = {span.start};")
            is_entered = f"{first} < {span.stop}"  # Else the difference might overflow.
            with emitter.block(f"if ({is_entered}{'' if is_nested else f' && {is_whole}'})"):
                self._clear()
                self._whole_strips(span)
                if is_nested:
                    with emitter.block(f"if ({first} < {span.stop})", *entry_conditions(loop)):
                        self._body(loop.body, span.stop)
                for each in loop.reductions:
                    self._combine(each.container, each.operator)
            if not is_nested:
                emitter.line("#pragma omp simd safelen(1) simdlen(1)")
                emitter.plain_loop(loop, Span(first, span.stop))

    def masked(self, span: Span, edges: object) -> None:
        emitter, loop, first = self.emitter, self.loop, self.first
        is_flat = not combined(loop.body).has_loops
        # Strips reach past both ends, which must not overflow. A single iteration has no other
        # to show that it leaves its `fixed_reads` alone.
        far = f"{span.start} < -{_FARTHEST} || {span.stop} > {_FARTHEST}"
        is_single = f" || {span.start} + 1 == {span.stop}" * self._may_write_fixed_reads()
        with emitter.block(f"if ({span.start} < {span.stop})"):
            with emitter.block(f"if (__builtin_expect({far}{is_single}, 0))"):
                if is_flat:
                    emitter.line("#pragma omp simd safelen(1) simdlen(1)")
                emitter.plain_loop(loop, span)
            with emitter.block("else"):
                emitter.line(f"int64_t {first} = {span.start};")
                self._clear()
                shift = (
                    edges == "aligned"
                    and is_flat
                    and misalignment(emitter, loop, self.lanes, first)
                )
                if shift:
                    emitter.line(f"{first} -= {shift};")
                    with emitter.block(f"while ({first} < {span.stop})"):
                        self._masked_strip(f"{span.start} - {first}", span)
                        emitter.line(f"{first} += {self.lanes};")
                        self._whole_strips(span)
                else:
                    self._whole_strips(span)
                    with emitter.block(f"if ({first} < {span.stop})"):
                        self._masked_strip("0", span)
                for each in loop.reductions:
                    self._combine(each.container, each.operator)

    def _may_write_fixed_reads(self) -> bool:
        blocks = tuple(node for node in walk(self.loop.body) if isinstance(node, Block))
        read = frozenset(each.container for each in fixed_reads(blocks, self.varying))
        return bool(share_memory(read, combined(blocks).writes, self.emitter.containers))

    def _clear(self) -> None:
        for each in self.loop.reductions:
            start = neutral(self.emitter, each.operator, self._dtype(each.container))
            array = self._expand(each.container)
            self.emitter.line(f"{_over_lanes(self.lanes)} {array}[docc_lane] = {start};")

    def _whole_strips(self, span: Span) -> None:
        loop, lanes, first = self.loop, self.lanes, self.first
        head = f"for (; {span.stop} - {first} >= {lanes}; {first} += {lanes})"
        with self.emitter.block(head, *entry_conditions(loop)):
            if combined(loop.body).has_loops:
                self.emitter.pay_for(loop, lanes)
            self._body(loop.body, f"{first} + {lanes}")

    def _masked_strip(self, low: str, span: Span) -> None:
        emitter, left = self.emitter, f"{span.stop} - {self.first}"
        self._mask = emitter.local("low"), emitter.local("high")
        with emitter.block("", *entry_conditions(self.loop)):
            emitter.line(f"const int {self._mask[0]} = {low} > 0 ? {low} : 0;")
            emitter.line(
                f"const int {self._mask[1]} = {left} < {self.lanes} ? {left} : {self.lanes};"
            )
            self._body(self.loop.body, "")
        self._mask = None

    def _dtype(self, name: str) -> DType:
        container = self.emitter.containers.get(name)
        return container.dtype if container else DType.INT64

    def _expand(self, name: str) -> str:
        array = self._arrays[name] = self.emitter.local(f"{self.emitter.names[name]}_lanes")
        self.emitter.line(f"{c_type(self._dtype(name))} {array}[{self.lanes}];")
        return array

    def _combine(self, name: str, operator: str) -> None:
        emitter, array, dtype = self.emitter, self._arrays[name], self._dtype(name)
        width = self.lanes
        while width := width // 2:
            pair = f"{array}[docc_lane]", f"{array}[docc_lane + {width}]"
            if width > 2:
                emitter.line("#pragma omp simd")
            emitter.line(
                f"{_over_lanes(width)} {pair[0]} = {emitter.apply(operator, dtype, *pair)};"
            )
        total = emitter.name(name)
        emitter.line(f"{total} = {emitter.apply(operator, dtype, total, f'{array}[0]')};")

    def _body(self, body: Body, stop: str) -> None:
        has_loops = combined(body).has_loops

        def is_shared(node: Node) -> bool:
            is_uniform = isinstance(node, Define) and node.symbol not in self.varying
            return effects(node).has_loops or (has_loops and is_uniform)

        groups = [(shared, tuple(nodes)) for shared, nodes in groupby(body, is_shared)]
        for index, (shared, nodes) in enumerate(groups):
            if shared:
                for node in nodes:
                    self._shared(node, stop)
                continue
            later = combined(node for _, rest in groups[index + 1 :] for node in rest)
            for name in map(declared, nodes):
                if name and (name in later.containers or name in later.symbols):
                    self._expand(name)
            self._lanewise(nodes, stop)

    def _shared(self, node: Node, stop: str) -> None:
        """A node that runs once for all lanes."""
        emitter = self.emitter
        emitter.locate(node)
        if isinstance(node, For):
            index, bounds = emitter.declare(node.variable), (node.start, node.stop)
            low, high = map(emitter.integer, bounds)
            head = f"for (int64_t {index} = {low}; {index} < {high}; ++{index})"
            with emitter.block(head, *entry_conditions(node)):
                emitter.pay_for(node, self.lanes)
                if "lanes" not in dict(self.loop.schedules[0].attributes):  # Else it is a tile.
                    strip = self.loop.variable, self.lanes, self.varying, self.first
                    for line in prefetches(emitter, node, *strip):
                        emitter.line(line)
                self._body(node.body, stop)
        elif isinstance(node, If):
            with emitter.block(f"if ({emitter.condition(node.condition)})", node.condition):
                self._body(node.then, stop)
            if node.otherwise:
                with emitter.block("else", ~node.condition):
                    self._body(node.otherwise, stop)
        else:
            emitter.statement(node)

    def _lanewise(self, nodes: Body, stop: str) -> None:
        emitter, inside = self.emitter, combined(nodes)
        index = emitter.declare(self.loop.variable)
        lane = f"[{index} - {self.first}]"
        head = f"for (int64_t {index} = {self.first}; {index} < {stop}; ++{index})"
        is_simd = not _may_be_regrouped(nodes, self.loop, emitter)
        if self._mask:
            # A counter as wide as the elements makes masks of their width.
            sizes = (self._dtype(name).itemsize for name in inside.containers)
            kind = "int64_t" if min(sizes, default=8) == 8 else "int"
            lane = "[docc_lane]"
            head = f"for ({kind} docc_lane = 0; docc_lane < {self.lanes}; ++docc_lane)"
            loaded = {
                each: emitter.variable(each.container, each.dtype, emitter.element(each))[()]
                for each in fixed_reads(nodes, self.varying)
            }
            nodes = replace_memlets(nodes, lambda each: loaded.get(each, each))
        if is_simd:
            emitter.line("#pragma omp simd")
        with emitter.block(head):
            for name, array in self._arrays.items():
                if name in (inside.containers | inside.symbols) - inside.declares:
                    kind = c_type(self._dtype(name))
                    emitter.line(f"{kind} {emitter.name(name)} = {array}{lane};")
            if self._mask:
                nodes = self._declared_first(nodes)
                emitter.line(f"const int64_t {index} = {self.first} + docc_lane;")
                test = "if ((docc_lane >= {}) & (docc_lane < {}))".format(*self._mask)
                with emitter.block(test):
                    emitter.body(nodes)
                    self._keep(inside.declares - inside.containers, lane)
                self._keep((inside.writes | inside.declares) & inside.containers, lane)
            else:
                emitter.body(nodes)
                self._keep(inside.writes | inside.declares, lane)

    def _declared_first(self, nodes: Body) -> Body:
        """Declare the scalars that outlive these nodes, so that all their lanes are stored."""
        emitter = self.emitter
        early = [n for n in nodes if isinstance(n, Allocate) and n.container in self._arrays]
        for name in (node.container for node in early):
            emitter.line(f"{c_type(self._dtype(name))} {emitter.declare(name)} = 0;")
        return tuple(node for node in nodes if node not in early)

    def _keep(self, names: Set[str], lane: str) -> None:
        for name, array in self._arrays.items():
            if name in names:
                self.emitter.line(f"{array}{lane} = {self.emitter.name(name)};")


def _over_lanes(count: int) -> str:
    return f"for (int docc_lane = 0; docc_lane < {count}; ++docc_lane)"
