"""The processes that run ``c/server.c`` under the launcher. They stay alive between calls."""

from __future__ import annotations

import atexit
import os
import select
import shlex
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any

from docc.errors import DeviceError
from docc_sdk.native.cache import Cache

__all__ = ["Child", "borrowed"]

_Request = IntEnum("_Request", "ALLOCATE FREE WRITE READ LOAD CALL", start=0)
_GREETING = b"docc-rv1"
_REMEDY = (
    "Install QEMU (on Debian: apt install qemu-user libc6-riscv64-cross), "
    "or name another launcher in DOCC_RISCV_LAUNCHER."
)
_SHOWN_BYTES = 2000


class Child:
    """One such process. Addresses are its own. `server` is the program's key in the cache."""

    def __init__(self, command: tuple[str, ...], server: str) -> None:
        self._name = shlex.join(command)
        #: The entries of the libraries that it has loaded, by their keys.
        self.entries: dict[str, int] = {}
        #: The addresses of the constants that it holds, by weak references to their kernels.
        self.constants: dict[Any, int] = {}
        folder = Cache().lookup(server)
        if folder is None:
            from docc_riscv.toolchain import build_server  # A warm start does without.

            folder = Cache().lookup(build_server())
        if folder is None:
            raise DeviceError("the cache keeps nothing", remedy="Raise DOCC_CACHE_SIZE.")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as the process)
        try:
            # In a session of its own, it is not hit by a Ctrl-C that is meant for other work.
            self._process = subprocess.Popen(
                [*command, str(folder / "server")],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            message = f"the RISC-V launcher `{command[0]}` cannot be run: {error.strerror}"
            raise DeviceError(message, remedy=_REMEDY) from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._has_started = False
        try:
            self._receive(greeting := bytearray(len(_GREETING)))
            if greeting != _GREETING:
                text = greeting.decode("ascii", "replace")
                message = f"the RISC-V launcher `{self._name}` prints text of its own: {text!r}"
                raise DeviceError(message, remedy="It must pass standard input and output on.")
        except BaseException:
            self.close()
            raise
        self._has_started = True

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def allocate(self, size: int) -> int:
        """Memory that is aligned to 64 bytes, or 0."""
        return self._ask(_Request.ALLOCATE, 0, size)

    def free(self, address: int) -> None:
        self._tell(_Request.FREE, address, 0)

    def write(self, address: int, data: Any) -> None:
        self._tell(_Request.WRITE, address, len(data))
        self._send(data)

    def read(self, address: int, into: Any) -> None:
        self._tell(_Request.READ, address, len(into))
        self._receive(into)

    def load(self, address: int, size: int) -> int:
        """The entry of the library whose file has these bytes."""
        return self._ask(_Request.LOAD, address, size)

    def call(self, entry: int, words: int) -> int:
        return self._ask(_Request.CALL, words, entry)

    def close(self) -> None:
        if self._process.poll() is None:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Close this process's ends of the files."""
        for each in (self._input, self._output, self._log):
            each.close()

    def _tell(self, request: int, address: int, number: int) -> None:
        self._send(struct.pack("<3q", request, address, number))

    def _ask(self, request: int, address: int, number: int) -> int:
        self._tell(request, address, number)
        self._receive(word := bytearray(8))
        return int.from_bytes(word, "little", signed=True)

    def _send(self, data: Any) -> None:
        left = memoryview(data)
        try:
            while left:
                left = left[os.write(self._input.fileno(), left) :]
        except BrokenPipeError:
            raise self._ended() from None

    def _receive(self, into: Any) -> None:
        left, output = memoryview(into), select.poll()
        output.register(self._output, select.POLLIN)
        while left:
            # A read would outlast Ctrl-C once a library has had system calls restart after signals.
            while not output.poll(200):
                pass
            count = os.readv(self._output.fileno(), [left])
            if not count:
                raise self._ended()
            left = left[count:]

    def _ended(self) -> DeviceError:
        try:
            status = self._process.wait(5)
            how = f"has ended with status {status}"
            if status < 0:
                how = f"has ended with signal {-status} ({signal.strsignal(-status)})"
        except subprocess.TimeoutExpired:
            status, how = 0, "has closed its output"
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
        said = self._log.read().decode(errors="replace").strip()
        remedy = "The next call starts it again." if self._has_started else _REMEDY
        if status == -signal.SIGILL:
            remedy = "The processor must have the vector extension, in version 1.0."
        message = f"the RISC-V launcher `{self._name}` {how}"
        return DeviceError(f"{message}\n{said}".strip(), remedy=remedy)


#: All children, and those that no call is using, with what they were started for.
_all: set[Child] = set()
_idle: list[tuple[tuple[Any, ...], Child]] = []


@contextmanager
def borrowed(command: tuple[str, ...], server: str) -> Iterator[Child]:
    """A child that no other thread is using. After any exception, Ctrl-C too, it is ended."""
    wanted = command, server, os.environ.get("OMP_NUM_THREADS")
    child = _take(wanted) or Child(command, server)
    _all.add(child)
    try:
        yield child
    except BaseException:
        _end(child)
        raise
    _idle.append((wanted, child))


def _take(wanted: tuple[Any, ...]) -> Child | None:
    with suppress(IndexError):
        while True:
            purpose, child = _idle.pop()
            if purpose == wanted and child.is_alive:
                return child
            _end(child)
    return None


def _end(child: Child) -> None:
    _all.discard(child)
    child.close()


@atexit.register
def _end_idle() -> None:
    _take(())


def _after_fork() -> None:
    for child in _all:
        child.disown()
    _all.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_after_fork)
