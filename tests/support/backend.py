"""Building SDFGs as they are, with no optimizer between a test and the C back end."""

import functools
import os
import shutil
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

import docc
from docc.compiler import default_compiler
from docc.ir import Map, Reduction, Schedule
from docc_sdk.native.target import NativeTarget
from docc_sdk.pipeline.lowering import ExpandLibraries
from support.shares import in_turn

CLANG = shutil.which("clang") or shutil.which("clang-19")
SIMD = Schedule("host.simd")
THREADS = Schedule("openmp.parallel", (("force", 1),))

_COMPILERS = [
    pytest.param("gcc", id="gcc"),
    pytest.param(CLANG, id="clang", marks=pytest.mark.skipif(not CLANG, reason="no clang")),
]

each_compiler = pytest.mark.parametrize("cc", _COMPILERS)


def compilers_in_turn(name, cases):
    pairs = in_turn(cases, _COMPILERS)
    values = [pytest.param(x, *cc.values, id=f"{x}-{cc.id}", marks=cc.marks) for x, cc in pairs]
    return pytest.mark.parametrize((name, "cc"), values)


class Verbatim(NativeTarget):
    def __init__(self, name):
        self.name, self.like = f"verbatim {name}", default_compiler().target(name)

    def passes(self, session):
        return [ExpandLibraries()]

    def emitter(self, sdfg, session):
        return self.like.emitter(sdfg, session)


@functools.cache
def _compiler():
    targets = docc.hookimpl(lambda: [Verbatim("host"), Verbatim("openmp")])
    return docc.Compiler({"test": SimpleNamespace(DOCC_API=1, docc_targets=targets)})


def build(b, cc="gcc", target="host", strict=False, flags=""):
    """The kernel of a builder's SDFG. Any warning of the C compiler is an error."""
    flags = f"-Wall -Werror {os.environ.get('DOCC_CFLAGS', '')} {flags}"
    with mock.patch.dict(os.environ, CC=cc, DOCC_CFLAGS=flags):
        return _compiler().compile(b.finish(), f"verbatim {target}", strict=strict)


@contextmanager
def mapped(b, name, start, stop, *schedules, reductions=()):
    """Like `b.loop`, for a map. `reductions` are pairs of a container and an operator."""
    with b.loop(name, start, stop) as index:
        yield index
    loop = b.scopes[-1].nodes.pop()
    reduced = tuple(Reduction(container.name, operator) for container, operator in reductions)
    b.append(Map(loop.variable, loop.start, loop.stop, loop.body, reduced, schedules))
