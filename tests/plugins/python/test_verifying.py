"""``DOCC_VERIFY=1``, against a plugin that miscompiles on purpose."""

import dataclasses
import threading

import numpy as np
import pytest
from attrs import evolve

import docc
from docc.errors import VerificationError
from docc.ir import Block, Guard
from docc.ir.traversal import rewrite
from docc.session import Pass
from docc_python import verifying

TOTALS = np.zeros(4)


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """The names of the functions that have been checked."""
    monkeypatch.setenv("DOCC_VERIFY", "1")
    made, verify = [], verifying.verify

    def spy(call, *rest):
        made.append(call.function.__name__)
        return verify(call, *rest)

    monkeypatch.setattr(verifying, "verify", spy)
    return made


class Drop(Pass):
    """A plugin too."""

    DOCC_API = 1

    def __init__(self, kind):
        self.kind = kind

    @docc.hookimpl
    def docc_passes(self):
        return [self]

    def run(self, sdfg, session):
        return evolve(sdfg, body=rewrite(sdfg.body, lambda n: [n] * (type(n) is not self.kind)))


def without(kind, function):
    return docc.native(function, "none", compiler=docc.Compiler({"drop": Drop(kind)}))


def scale(u, k):
    u[1:] *= 2
    assert k > 0
    return u.sum(), k


def test_it_says_what_differs_and_leaves_the_arguments_alone(monkeypatch):
    wrong, u = without(Block, scale), np.arange(4.0)
    wrong.compile(u, 1)
    for _ in range(2):
        with pytest.raises(VerificationError) as caught:
            wrong(u, k=1)
    assert str(caught.value).splitlines()[:3] == [
        f"{__file__}:{scale.__code__.co_firstlineno}: compiled `scale` differs from Python:",
        "  the result[0] is 0.0, expected 12.0",
        "  `u` differs in 3 of 4 elements: [1] is 1.0, expected 2.0",
    ]
    assert u.tolist() == [0, 1, 2, 3]
    for bad in "loose", "nan", "-1":
        monkeypatch.setenv("DOCC_VERIFY_TOLERANCE", bad)
        with pytest.raises(docc.CompileError, match="not a number such as"):
            wrong(u, 1)
    monkeypatch.setenv("DOCC_VERIFY_TOLERANCE", "2")
    assert wrong(u, 1) == (0, 1)


def test_views_must_agree(monkeypatch):
    def parts(z):
        return z[1:], z.copy(), z.real

    function, z = docc.native(parts, "none"), np.arange(4) * 1j
    kernel = function.compile(z)._variant.kernel
    attempt = kernel.attempt
    for wrong, words in (
        (lambda z: [each.copy() for each in attempt(z)], "is not a view of `z`"),
        (lambda z: (z[1:], z, z.real), "is a view of `z`"),
    ):
        with monkeypatch.context() as patch, pytest.raises(VerificationError, match=words):
            patch.setattr(kernel, "attempt", wrong)
            function(z)
    assert function(z)[0].base is z


def test_errors_must_agree():
    def checked(k):
        if k < 0:
            raise ValueError("negative")
        return k * k

    with pytest.raises(VerificationError, match=r"it returns, where Python raises ValueError\(neg"):
        without(Guard, checked)(-1)
    with pytest.raises(ValueError, match="negative"):
        docc.native(checked, "none")(-1)
    with pytest.raises(VerificationError, match="it raises OverflowError.*where Python returns"):
        docc.native(checked, "none")(2**40)


def test_each_variant_is_checked_once_in_each_process_and_only_if_asked(checks, monkeypatch):
    for expected in 2, 4:  # The second comes from the cache.
        function = docc.native(scale, "none")
        for dtype in "dfdf":
            u = np.ones(3, dtype)
            assert function(u, 1)[0] == 5 and u.tolist() == [1, 2, 2]
        assert len(checks) == expected
    assert function._specializer.last.kernel.report is None
    monkeypatch.setenv("DOCC_VERIFY", "0")
    docc.native(scale, "none")(np.ones(3), 1)
    assert len(checks) == 4


@dataclasses.dataclass(slots=True)
class Pair:
    low: np.ndarray
    high: np.ndarray


class Model:
    def __init__(self, pair):
        self.pair, self.lock = pair, threading.Lock()


@docc.native(target="none")
def add_up(values):
    TOTALS[:] += values[:4]


def tangled(model, view, *rest, empty, fixed):
    for i in range(len(model.pair.high)):
        model.pair.high[i] += model.pair.low[i] + fixed[i]
    add_up(rest[0]["all"])
    view += TOTALS[0]
    total = 0
    for x in empty:
        total += x
    return Pair(view, TOTALS[::-1]), total


def test_overlaps_globals_and_objects_give_no_false_alarm_and_change_once(checks):
    def state(function):
        TOTALS[:], data = 1, np.arange(10.0)
        model, fixed = Model(Pair(data[:-1], data[1:])), np.broadcast_to(2.0, 9)
        pair, _ = function(model, TOTALS[2:], {"all": data[::-1]}, empty=data[3:3], fixed=fixed)
        return data.tolist(), TOTALS.tolist(), pair.high.tolist()

    actual = state(docc.native(tangled, "none"))
    assert checks == ["tangled"]
    assert actual == state(tangled)
