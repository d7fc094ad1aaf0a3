"""Records for tests of the tuner, and a target on which it is known which candidate wins."""

import time

import numpy as np

import docc
from docc_host.targets import Host
from docc_sdk.pipeline import cpu_pipeline
from docc_tune.machines import Descriptor
from docc_tune.store.records import NestRecord, Trial, Verdict

MACHINE = Descriptor("Some CPU", "x86_64", 2, 32, 16, (32 << 10, 1 << 20, 32 << 20), "gcc 12")
RECIPE = docc.Recipe().then("tile", loop=[0], size=16)


def trial(speedup, **choices):
    return Trial({k.replace("_", "."): v for k, v in choices.items()}, None, "ok", 0.1, speedup)


def nest(key, *trials, family="", form=None, machine=MACHINE, **features):
    names = key, form or f"form of {key}", f"name of {key}"
    return NestRecord(*names, machine, "auto", False, {"n": 100}, features, family, trials)


def verdict(program="p", sizes=((0, 70, 140),), speedup=1.5, when=None):
    return Verdict(
        program, MACHINE, sizes, "f", "n = 70 to 140", RECIPE, speedup, when or time.time()
    )


def blur(a, b):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            b[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]


def blur_inputs(size=60):
    return np.random.default_rng(size).random((size, size + 3)), np.zeros((size, size + 3))


def check(function, size=60):
    """That a compiled `blur` is right."""
    (a, b), (_, expected) = blur_inputs(size), blur_inputs(size)
    function(a, b)
    blur(a, expected)
    np.testing.assert_allclose(b, expected, rtol=1e-14)


class Rigged(Host):
    """Runs some C first in each call. Which, depends on the steps that the code has come from."""

    name = "rigged"

    def __init__(self, statement):
        self.statement = statement

    def passes(self, session):
        return cpu_pipeline(thread=None, vector="host.simd")

    def emitter(self, sdfg, session):
        emitter = super().emitter(sdfg, session)
        statement, body = self.statement(session.steps), emitter.body

        def first(nodes):
            del emitter.body
            emitter.line(statement)
            body(nodes)

        emitter.body = first
        return emitter


def sleep(microseconds):
    return f'{{ extern int nap(unsigned) __asm__("usleep"); nap({microseconds}); }}'


def has(steps, name, **parameters):
    return any(
        each.transformation == name and parameters.items() <= each.parameters.items()
        for each in steps
    )


def rigged(statement, proposals=(), measured=None):
    """A compiler with the target `rigged`, and a plugin that proposes these recipes."""

    class Plugin:
        DOCC_API = 1

        @docc.hookimpl
        def docc_targets(self):
            return [Rigged(statement)]

        @docc.hookimpl
        def docc_propose_recipes(self):
            return list(proposals)

        @docc.hookimpl
        def docc_measured(self, recipe, seconds):
            if measured is not None:
                measured.append((recipe, seconds))

    return docc.Compiler({"rigged": Plugin()})


def tiled(size):
    return docc.Recipe().then("tile", loop=[0], size=size)
