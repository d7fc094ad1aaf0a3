"""Optimizing a program, and perhaps running it, to have all that its page shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docc
from docc.extensions import Optimized
from docc.recipe import as_recipe
from docc.session import Options, Remark, Session
from docc.tuning import find_tuner
from docc_cli.programs import Program, timed_call
from docc_cli.progress import working
from docc_cli.remarks import explained, schedule_levels

__all__ = ["Study", "study"]


@dataclass(frozen=True)
class Study:
    """A whole C file has a kernel for each nest that was lifted. Other programs have one."""

    name: str
    program: Program
    options: Options
    kernels: Sequence[Optimized]
    remarks: Sequence[Remark]
    #: The level of each kind of schedule.
    levels: Mapping[str, str]
    #: The tuner's regions, the hottest first, if the program was run.
    regions: Sequence[Any] | None = None


def study(
    compiler: docc.Compiler,
    program: Program,
    target: str,
    *,
    strict: bool,
    recipe: Path | None,
    profile: bool,
) -> Study:
    options, levels = Options(target, strict, recipe=as_recipe(recipe)), schedule_levels(compiler)
    with working(f"compiling {program.name}"):
        is_plain = target == "auto" and not (recipe or profile)
        if is_plain and (whole := program.rewritten(compiler, strict=strict)):
            return Study(program.name, program, options, whole.kernels, whole.remarks, levels)
        if profile:
            workload = program.workload(compiler, target, strict=strict)
            kernel = find_tuner(compiler).profile(workload, options.recipe)
            sdfg, report = workload.sdfg, kernel.report
        else:
            sdfg = program.sdfg(compiler)
            report = compiler.optimize(sdfg, target, strict=strict, recipe=options.recipe)
        session = Session(options, compiler.provided)
        files = compiler.target(target).emit(report.sdfg, session)
        remarks = [*explained(report, levels, program.sizes(sdfg), strict=strict), *session.remarks]
    regions = None
    if profile:
        timed_call(kernel, workload.arguments, program.name)
        regions = kernel.profile.regions
    kernels = [Optimized(sdfg, report, files)]
    return Study(program.name, program, options, kernels, remarks, levels, regions)
