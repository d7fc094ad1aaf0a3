"""One trace, from a function and a sample call to an SDFG."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from docc.collecting import seldom_collecting
from docc.errors import CompileError, InternalError, Location
from docc.failures import cause_of, is_fault
from docc.limits import deep_stack
from docc.settings import FATAL, is_on
from docc_python.definitions import definition
from docc_python.frontend import calls, statements
from docc_python.frontend.context import Context
from docc_python.frontend.frames import Frame
from docc_python.frontend.frozen import without_marks
from docc_python.frontend.jumps import placed
from docc_python.frontend.liveness import Live
from docc_python.frontend.outside import Observer
from docc_python.frontend.plans import NeedsPlanError, Plan, Site
from docc_python.frontend.values import Function, Value
from docc_python.sources import Source, Trace


class _Tracer(Context):
    observer: Observer

    def source_of(self, kind: type) -> Source | None:
        return self.observer.classes.get(kind)

    def finishing(self, kind: type | None = None) -> int:
        return self.observer.finishing(kind)

    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value:
        return calls.call(self, function, args, kwargs)

    def run(self, frame: Frame, body: Sequence[ast.stmt], live: Live) -> bool:
        return statements.run(self, frame, body, live)

    def read(self, source: Source | None, value: Any) -> Value:
        return self.observer.read(source, value)


@deep_stack("the function")
@seldom_collecting()
def trace(
    function: FunctionType,
    arguments: Mapping[str, Any],
    *,
    dynamic: frozenset[Source] = frozenset(),
    general: bool = False,
) -> Trace:
    """The SDFG of a function for calls like this one, or a CompileError with all refusals.

    The numbers that `dynamic` leads to become inputs, where they would be compiled in. With
    `general`, less is assumed about sizes.
    """
    plans: dict[Site, Plan] = {}
    while True:
        b = _once(function, arguments, dynamic, general, plans)
        wanted = [error.site for error in b.errors if isinstance(error, NeedsPlanError)]
        plans.update((site, Plan()) for site in wanted)
        if not (wanted or b.replanned):
            break
    if b.errors:
        first, *others = b.errors
        raise CompileError(first.message, first.location, first.remedy, others)
    b.scopes[0].nodes[:0] = b.prologue
    body = without_marks(tuple(b.scopes[0].nodes), b.marks, b.list_memory) if b.marks else None
    return Trace(b.finish(body), tuple(b.observer.observations))


def _once(
    function: FunctionType,
    arguments: Mapping[str, Any],
    dynamic: frozenset[Source],
    general: bool,
    plans: dict[Site, Plan],
) -> _Tracer:
    node, file = definition(function)
    name = function.__name__ if function.__name__.isidentifier() else "function"
    b = _Tracer(name, Location(file, node.lineno), general, plans)
    b.observer = Observer(b, function, dynamic)
    main = Function(node, file, function, (("function", ""),))
    body = [*calls.body_of(main), placed(ast.Return(None), node)]
    frame = calls.new_frame(main, body)
    b.frames.append(frame)
    for parameter, value in arguments.items():
        try:
            frame.variables[frame.key(parameter)] = b.read((("argument", parameter),), value)
        except CompileError as error:
            message = f"the argument `{parameter}`: {error.message}"
            raise CompileError(message, error.location, error.remedy) from None
    try:
        b.run(frame, body, Live())
    except Exception as error:
        if is_on(FATAL) or isinstance(error, RecursionError) or not is_fault(error):
            raise
        raise InternalError(
            f"docc has failed on this: {cause_of(error)}",
            b.location,
            "This is a fault of docc; please report it. Until then, write it in another way, or "
            f"pass fallback=True to run all of `{name}` in Python.",
        ) from error
    return b
