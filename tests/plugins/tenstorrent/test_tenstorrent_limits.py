"""What stays on the host, and what happens when the card or the simulator is missing or fails."""

import ast
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import docc
from docc import DType
from docc.errors import DeviceError
from docc_sdk.offload import resident, to_device
from docc_tenstorrent import HostWarning, PrecisionWarning, recording
from docc_tenstorrent.runtime import process
from docc_tenstorrent.runtime.device import device
from support.calls import function_of
from support.models import floats
from support.oracle import compare
from support.shares import IS_ALL
from support.tenstorrent import SIM

X = floats(40, 33)
MANY = {f"x{n}": X + n for n in range(33)}
ON_HOST = [
    ("x * 2", {"x": X.astype(np.float64)}, "is float64"),
    ("x.sum(1, dtype=np.float64).astype(np.float32)", {"x": X}, "is float64"),
    (" + ".join(MANY), MANY, "34 dataflow buffers, and a core has 32"),
    ("np.where(x > 0, x, 0)", {"x": np.where(X > 1, np.nan, X)}, "cannot compare or select"),
    ("(x.astype(np.float64) * 1e-50 * 1e50).astype(np.float32)", {"x": X}, "computes in float64"),
    ("np.fmax(x, 1)", {"x": X}, "no `fmax`"),
    ("x + x", {"x": X.astype(np.float16)}, "is float16"),
]


@pytest.mark.parametrize(("text", "values", "reason"), ON_HOST if IS_ALL else ON_HOST[:4])
def test_what_does_not_fit_stays_on_the_host(text, values, reason):
    function, args = function_of(f"return {text}", values)
    compiled = docc.native(function, target=SIM)
    with pytest.warns(HostWarning, match=reason), recording() as record:
        compare(function, compiled, args)
    assert not record.runs
    assert any(reason in remark.message for remark in compiled.compile(*args).report.remarks)


def test_strict_keeps_sums_on_the_host():
    with pytest.warns(HostWarning, match="strict mode keeps the order"):
        docc.native(lambda a: a @ a.T, target=SIM, strict=True).compile(X)


def doubling(name="x", index="i"):
    b = docc.SDFGBuilder("doubling")
    x = b.argument(name, DType.FLOAT32, [b.symbol("n")])
    with b.loop(index, 0, x.shape[0]) as i:
        b.assign(x[i], x[i] * 2.0)
    return b.finish()


def test_no_name_of_the_user_gets_into_the_kernels():
    source = docc.compile(doubling("ttl", "result_buffer"), SIM).source
    assert source == docc.compile(doubling(), SIM).source
    threads = [n.name for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)]
    assert threads == ["operation0", "run", "read", "compute", "write"]


def test_the_card_gets_the_same_source_and_is_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_CARDS", tmp_path)
    with pytest.warns(PrecisionWarning, match="10 bits"):
        kernel = docc.compile(doubling(), "tenstorrent")
    assert kernel.source == docc.compile(doubling(), SIM).source
    with pytest.raises(DeviceError, match=r"no Tenstorrent card was found.*`tenstorrent-sim`"):
        kernel(X[0].copy())
    assert not docc.Compiler().target("tenstorrent").diagnose()[-1].ok


def test_a_missing_python_for_the_vendors_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv(process.PYTHON, str(tmp_path / "python"))
    with pytest.raises(DeviceError, match="cannot be started.*DOCC_TENSTORRENT_PYTHON"):
        process.Worker("compiler")


def test_threads_share_one_simulator_and_leave_nothing_in_it():
    kernel, memory = docc.compile(doubling(), SIM), device("simulator").memory
    worker, buffers, rows = memory.worker, len(memory._buffers), X[:4].copy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(kernel, rows))
    assert (rows == 2 * X[:4]).all()
    assert memory.worker is worker
    assert len(memory._buffers) <= buffers


def test_ctrl_c_ends_a_call_but_not_the_simulator():
    kernel, worker = docc.compile(doubling(), SIM), device("simulator").memory.worker
    kernel(values := X[0].copy())
    os.kill(worker._process.pid, signal.SIGSTOP)
    threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            kernel(X[0].copy())
    finally:
        os.kill(worker._process.pid, signal.SIGCONT)
    kernel(values)
    assert (values == 4 * X[0]).all()
    assert device("simulator").memory.worker is worker


if IS_ALL:

    def test_a_simulator_that_has_died_loses_only_its_own_results():
        twice, weights = docc.native(lambda x: x * 2, target=SIM), resident(X)
        twice(weights)
        result = twice(to_device(X, SIM))
        device("simulator").memory.worker._stop()
        assert (twice(weights) == 2 * X).all()
        with pytest.raises(DeviceError, match="an array was lost"):
            result.numpy()
