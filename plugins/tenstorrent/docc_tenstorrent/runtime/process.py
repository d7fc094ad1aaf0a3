"""Starting the worker, and talking to it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Literal

from docc.errors import DeviceError

Mode = Literal["simulator", "card", "compiler"]
Request = tuple[Any, ...]

#: Names the Python that has the vendor's compiler. It cannot be one that has the simulator.
PYTHON = "DOCC_TENSTORRENT_PYTHON"
#: Set, it has that compiler check each operation that the simulator runs.
CHECK = "DOCC_TENSTORRENT_CHECK"
_CARDS = Path("/dev/tenstorrent")
_HERE = Path(__file__).parent
_VENDOR = {
    # The matrix unit would round the operands of a plain sum or product to TF32.
    "TTLANG_COMPILER_OPTIONS": "--no-ttl-fpu-binary-ops",
    # The vendor's run time would open a port for its debugger.
    "TT_METAL_INSPECTOR": "0",
    "TT_METAL_INSPECTOR_RPC": "0",
}
_NO_CARD = {
    "TTLANG_COMPILE_ONLY": "1",
    "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(_HERE / "no-card.yaml"),
    "TT_METAL_SLOW_DISPATCH_MODE": "1",
}
_REMEDIES = {
    "simulator": "Install tt-lang-sim 1.1.6, as the extra `sim` of docc-tenstorrent does.",
    "card": f"Install tt-lang 1.1.1 for Python 3.12, and name that Python in {PYTHON}.",
}


def has_card() -> bool:
    return any(_CARDS.glob("[0-9]*"))


def require_card() -> None:
    if not has_card():
        raise DeviceError(
            f"no Tenstorrent card was found: there is no device in {_CARDS}. "
            "The target `tenstorrent-sim` runs the same kernels without one."
        )


class Worker:
    """It lives until this process ends. Requests that need no answer go with the next that does."""

    def __init__(self, mode: Mode) -> None:
        self._mode, self._parent = mode, os.getpid()
        self._folder = Path(tempfile.mkdtemp(prefix="docc-tenstorrent-"))
        self._waiting: list[Request] = []
        self._is_busy = False
        python = sys.executable if mode == "simulator" else os.environ.get(PYTHON, sys.executable)
        # With one of these left over, a card would give results without computing them.
        variables = {k: v for k, v in os.environ.items() if k not in _NO_CARD}
        if python != sys.executable:
            variables.pop("PYTHONPATH", None)
        variables |= {**_VENDOR, **(_NO_CARD if mode == "compiler" else {})}
        self._connection, theirs = Pipe()
        python = str(Path(shutil.which(python) or python).absolute())
        try:
            with theirs, (self._folder / "log").open("wb") as log:
                self._process = subprocess.Popen(
                    [python, "-P", _HERE / "worker.py", str(theirs.fileno()), mode],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self._folder,
                    env=variables,
                    pass_fds=[theirs.fileno()],
                    process_group=0,  # Ctrl-C is for the caller alone.
                )
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise DeviceError(
                f"{python} cannot be started: {error.strerror}. Check {PYTHON}."
            ) from None

    @property
    def is_alive(self) -> bool:
        return self._parent == os.getpid() and self._process.poll() is None

    def tell(self, *request: Any) -> None:
        self._waiting.append(request)

    def ask(self, *request: Any) -> Any:
        if self._is_busy:  # Ctrl-C has ended the wait for an earlier answer.
            self._answer()
        requests, self._waiting = [*self._waiting, request], []
        self._guarded(self._connection.send, requests)
        self._is_busy = True
        status, answer = self._answer()
        if status in ("ImportError", "ModuleNotFoundError"):
            self._stop()
            remedy = _REMEDIES.get(self._mode, _REMEDIES["card"])
            raise DeviceError(f"TT-Lang cannot be loaded: {answer}. {remedy}")
        if status != "ok":
            if self._mode != "compiler":
                self._stop()  # Nobody knows which of the requests it has served.
            raise DeviceError(f"Tenstorrent's {self._mode} has failed with {status}: {answer}")
        return answer

    def _answer(self) -> Any:
        self._connection.poll(None)
        answer = self._guarded(self._connection.recv)
        self._is_busy = False
        return answer

    def _guarded(self, action: Any, *arguments: Any) -> Any:
        """Half a message cannot be taken back, so any failure ends the worker."""
        try:
            return action(*arguments)
        except (EOFError, OSError):
            last = (self._folder / "log").read_text(errors="replace").strip()[-200:]
            self._stop()
            raise DeviceError(
                f"the process of Tenstorrent's {self._mode} has ended. {last}"
            ) from None
        except BaseException:
            self._stop()
            raise

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        shutil.rmtree(self._folder, ignore_errors=True)
