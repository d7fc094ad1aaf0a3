"""A recipe taken again one step at a time, to see which loop each step names and what it does."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import docc
from docc.drawing.lettering import clipped
from docc.ir import For
from docc.nest import Nest
from docc.printing import format_body
from docc.recipe import Step
from docc.session import Report
from docc_sdk.pipeline.replay import transformation

__all__ = ["Change", "changes"]

#: Of the text that a step has touched, so many lines are compared, and so many are shown.
_MOST_COMPARED, _MOST_SHOWN, _LONGEST_LINE = 1000, 80, 240


@dataclass(frozen=True)
class Change:
    step: Step
    loop: For | None = None
    #: Lines of the SDFG's text, each after "+", "-" or " ". None if the step was not taken again.
    difference: list[str] | None = None


def changes(compiler: docc.Compiler, report: Report, *, strict: bool) -> Iterator[Change]:
    known = {each.name: each for each in compiler.provided("docc_transformations")}
    nest = Nest(report.unscheduled, strict) if report.unscheduled else None
    for number, step in enumerate(report.recipe.steps, 1):
        if nest is None or step.transformation not in known:
            nest = None
            yield Change(step)
            continue
        site = nest.find(step.parameters.get("loop", ()))
        result = transformation(step, number, known).attempt(nest)
        after = result if isinstance(result, Nest) else None
        difference = _difference(nest.sdfg, after.sdfg) if after else None
        yield Change(step, site.loop if site else None, difference)
        nest = after


def _difference(before: docc.SDFG, after: docc.SDFG) -> list[str]:
    shared = {*map(id, before.body)} & {*map(id, after.body)}

    def text(sdfg: docc.SDFG) -> list[str]:
        nodes = [node for node in sdfg.body if id(node) not in shared]
        return format_body(nodes, sdfg.containers).split("\n")[:_MOST_COMPARED] if nodes else []

    hunks = islice(difflib.unified_diff(text(before), text(after), n=2, lineterm=""), 3, None)
    gap = " \N{VERTICAL ELLIPSIS}"
    lines = [gap if line.startswith("@@") else clipped(line, _LONGEST_LINE) for line in hunks]
    return lines[:_MOST_SHOWN] + [gap] * (len(lines) > _MOST_SHOWN)
