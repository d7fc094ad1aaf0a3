"""What crosses between Python and the child that runs kernels, and what happens when it fails."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import docc
from docc import DType, SDFGBuilder
from docc.errors import ArgumentError, DeviceError, ToolchainError
from docc_riscv import settings
from docc_sdk.model.products import matmul
from docc_sdk.native.cache import Cache
from support.models import assert_close, build, floats
from support.oracle import compare
from support.riscv import children


def shift(source, target, at, factor):
    target[:] = source * factor
    fresh = source + target
    return target[1::2], fresh, fresh[::-1], source[at]


SHIFT = docc.native(shift, target="riscv")


def spin(x, rounds):
    for _ in range(rounds):
        x[0] = x[0] * 0.5 + 1
    return x[0]


SPIN = docc.native(spin, target="riscv")


def test_arguments_mutations_views_and_errors_cross():
    base = np.arange(60.0)
    frozen = base[:20].copy()[::-2]
    frozen.flags.writeable = False
    compare(shift, SHIFT, (base[3:33:3], base[30:0:-3], -2, 1.5))
    compare(shift, SHIFT, (frozen, base[:20:2], 3, 2.0))
    pids = children()
    with pytest.raises(IndexError, match=r"test_riscv_launcher.py:\d+: .*77.*10"):
        SHIFT(frozen, base[:20:2], 77, 2.0)
    assert children() == pids


def test_arguments_that_do_not_fit_are_explained():
    b = SDFGBuilder("fill")
    x, value = b.argument("x", DType.UINT64, [3]), b.argument("value", DType.UINT64)
    b.assign(x[0], value[()])
    kernel, good = docc.compile(b.finish(), "riscv"), np.zeros(3, np.uint64)
    kernel(good, 2**64 - 1)
    assert good.tolist() == [2**64 - 1, 0, 0]
    for arguments, cause in [
        (([0, 0, 0], 1), "of type list"),
        ((good.astype(">u8"), 1), "native byte order"),
        ((np.zeros(25, np.uint8)[1:].view(np.uint64), 1), "aligned"),
        ((good[:2], 1), "extent 3"),
        ((np.broadcast_to(good, (3,)), 1), "writable"),
        ((good, -1), "uint64 holds"),
    ]:
        with pytest.raises(ArgumentError, match=cause):
            kernel(*arguments)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=lambda each: each.name)
def test_a_crash_is_an_error_and_the_next_call_works(number):
    assert SPIN(np.ones(1), 1) == 1.5
    (pid,) = children()
    threading.Timer(0.2, os.kill, (pid, number)).start()
    with pytest.raises(DeviceError, match=f"ended with signal {int(number)}"):
        SPIN(np.ones(1), 10**15)
    assert SPIN(np.ones(1), 2) == 1.75


def test_an_interrupt_ends_the_child():
    SPIN(np.ones(1), 1)
    own, done = threading.get_ident(), threading.Event()

    def interrupt():
        pauses = iter([0.2] + [20] * 5)  # Python drops one that comes during a finalizer.
        while not done.wait(next(pauses)):
            signal.pthread_kill(own, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.siginterrupt(signal.SIGINT, False)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            SPIN(np.ones(1), 10**15)
    finally:
        done.set()
        signal.signal(signal.SIGINT, before)
    assert not children() and SPIN(np.ones(1), 2) == 1.75


def test_threads_and_forks_get_children_of_their_own(monkeypatch):
    x = np.arange(8.0)
    SPIN(np.ones(1), 1)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda k: SPIN(x[k : k + 1], 10**5), range(8))) == [2] * 8
    pids = children()
    if not (forked := os.fork()):
        try:
            os._exit(int(SPIN(np.ones(1), 2) != 1.75 or bool({*children()} & {*pids})))
        finally:
            os._exit(2)
    assert os.waitpid(forked, 0)[1] == 0 and (x == 2).all()
    monkeypatch.setenv("DOCC_RISCV_VLEN", "512")  # Another setting ends the idle ones.
    assert SPIN(np.ones(1), 2) == 1.75 and len(children()) == 1


def test_a_ticket_reopens_a_kernel_with_its_constants(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CACHE_DIR", str(tmp_path / "cache"))
    x, w = floats(5, 8), floats(8, 3)
    kernel = docc.compile(build(lambda b, x: matmul(b, x, b.constant(w)), x), "riscv")
    np.save(tmp_path / "x.npy", x)
    script = f"""
import sys, numpy as np
from docc.runtime import reopen
np.save("y.npy", reopen({dict(kernel.ticket)})(np.load("x.npy"))[0])
assert not {{"islpy", "docc_sdk.cgen", "docc_riscv.toolchain"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "y.npy"), x @ w)
    Cache().clear()
    monkeypatch.setenv("DOCC_RISCV_VLEN", "1024")
    assert_close(kernel(x)[0], x @ w)


def test_the_launcher_is_a_setting(tmp_path, monkeypatch):
    script, log = tmp_path / "my launcher", tmp_path / "log"
    script.write_text(
        f'#!/bin/sh\necho "$1" > {log}\nshift\n{" ".join(settings.launcher())} "$@"\n'
    )
    script.chmod(0o755)
    kernel = SPIN.compile(np.ones(1), 1)
    monkeypatch.setenv("DOCC_RISCV_LAUNCHER", f"'{script}' board")
    assert kernel(np.ones(1), 1) == 1.5 and log.read_text() == "board\n"


@pytest.mark.parametrize(
    "variable, value, cause",
    [
        ("LAUNCHER", "no-such-emulator", "`no-such-emulator` cannot be run"),
        ("LAUNCHER", "sh -c 'echo no board >&2; exit 3'", "status 3\nno board"),
        ("LAUNCHER", "echo", "prints text of its own"),
        ("VLEN", "100", "DOCC_RISCV_VLEN is '100'"),
        ("CC", "no-such-clang", "`no-such-clang`, which DOCC_RISCV_CC names"),
        ("CC", "gcc", "cannot build for RV64GCV"),
    ],
)
def test_what_is_missing_is_named_by_a_call_and_by_the_doctor(variable, value, cause, monkeypatch):
    target, b = docc.Compiler().target("riscv"), SDFGBuilder("nothing")
    assert [each.ok for each in target.diagnose()] == [True, True]
    monkeypatch.setenv(f"DOCC_RISCV_{variable}", value)
    with pytest.raises(ToolchainError, match=cause):
        docc.compile(b.finish(), "riscv")()
    *_, finding = target.diagnose()
    assert not finding.ok and not finding.required and cause in finding.detail and finding.remedy


def test_times_under_a_launcher_come_with_a_caveat(monkeypatch):
    target = docc.Compiler().target("riscv")
    assert "launcher `qemu-riscv64`" in target.timing_caveat()
    monkeypatch.setattr(settings, "launcher", tuple)
    assert target.timing_caveat() is None


def test_a_processor_without_vectors_is_named(monkeypatch):
    kernel = docc.native(lambda x: x + 1, target="riscv").compile(np.ones(9))
    monkeypatch.setenv("DOCC_RISCV_LAUNCHER", " ".join([*settings.launcher()[:-1], "rv64,v=false"]))
    with pytest.raises(DeviceError, match="must have the vector extension"):
        kernel(np.ones(9))


@pytest.mark.parametrize(
    "isa, is_native", [("rv64imafdcv_zicsr", True), ("rv64imafdc_svpbmt", False)]
)
def test_a_host_with_vectors_needs_no_launcher(isa, is_native, monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(["Linux", "", "", "", "riscv64"]))
    monkeypatch.setattr(settings.Path, "read_text", lambda *_, **__: f"hart\t: 0\nisa\t\t: {isa}\n")
    assert (settings.launcher() == ()) == is_native
