"""A plugin that breaks the compiler in the way that the variable BREAK names.

`install` makes it an installed plugin for child processes, so that reproducers meet it too.
"""

import os
from pathlib import Path

from attrs import evolve

from docc import hookimpl
from docc.ir import Break
from docc.session import Pass

DOCC_API = 1


def install(folder):
    """Gives the PYTHONPATH with which a process finds the plugin."""
    info = folder / "faults-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: faults\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[docc]\nfaults = support.faults\n")
    return os.pathsep.join([str(folder), str(Path(__file__).parents[1])])


def on_line(line, action):
    """Spoil what `vectorize` makes of the loop on one line. Gives (class, name, replacement)."""
    from docc_sdk.transforms import Vectorize

    rewritten = Vectorize.rewritten

    def spoiled(self, nest, site):
        result = rewritten(self, nest, site)
        return action(result) if site.loop.location.line == line else result

    return Vectorize, "rewritten", spoiled


def bad_code_on_line(line):
    from docc_sdk.cgen import CEmitter

    iterate = CEmitter.iterate

    def spoiled(self, loop, span):
        schedule = self.schedule(loop)
        if schedule and schedule.level == "vector" and loop.location.line == line:
            self.line("this is not C;")
        iterate(self, loop, span)

    return CEmitter, "iterate", spoiled


def crash(*_):
    raise KeyError("boom")


def invalid(nest):
    return evolve(nest, sdfg=evolve(nest.sdfg, body=(Break(), *nest.sdfg.body)))


STEPS = {
    "raises": lambda line: on_line(line, crash),
    "invalid": lambda line: on_line(line, invalid),
    "rejected": bad_code_on_line,
}


class Crash(Pass):
    run = crash


@hookimpl
def docc_passes():
    how, _, line = os.environ.get("BREAK", "").partition(":")
    if line:
        setattr(*STEPS[how](int(line)))
    return [Crash()] if how == "pass" else []
