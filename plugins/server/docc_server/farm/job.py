"""One job, from the worker's side: it starts the child, and keeps what that measures."""

from __future__ import annotations

import asyncio
import base64
import fcntl
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve, frozen

from docc_server.farm.child import PREPARING_SECONDS
from docc_server.store.database import Unavailable
from docc_server.store.opening import Store
from docc_tune.store.coding import decode, encode
from docc_tune.store.records import Contents, NestRecord, Trial

T = TypeVar("T")

#: The settings that a child gets. It must not learn the database's password.
_SETTINGS = ("PATH", "LANG", "CC", "CXX", "CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "DOCC_CFLAGS")
_PREFIXES = ("OMP_", "CUDA_", "PYTHON")
_NEIGHBOURS, _LONGEST_LINE = 24, 16 << 20


@frozen
class Limits:
    #: The seconds of a search, its most candidates, and the bytes that a process may map.
    seconds: float
    trials: int
    memory: int
    #: The file that the workers of one machine take turns with.
    lock: Path


class Refused(Exception):
    """The nest itself is at fault, so another attempt would end the same way."""


class Crashed(Exception):
    pass


async def patiently(call: Callable[[], T]) -> T:
    """Wait for a database that is out of reach, however long it takes."""
    while True:
        with suppress(Unavailable):
            return await asyncio.to_thread(call)
        await asyncio.sleep(1)


@asynccontextmanager
async def machine_to_itself(path: Path) -> AsyncIterator[int]:
    """Gives a descriptor. A process that inherits it keeps others waiting until it ends."""
    try:
        descriptor = os.open(path, os.O_RDONLY)  # In /tmp, only its owner may open it to create it.
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.2)
        yield descriptor
    finally:
        os.close(descriptor)


async def run_job(store: Store, key: str, limits: Limits) -> str:
    """Gives the outcome in words. Raises Refused or Crashed."""
    problem = await patiently(lambda: store.jobs.problem(key))
    async with machine_to_itself(limits.lock) as lock:
        with (
            tempfile.TemporaryDirectory(prefix="docc-job-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as log,
        ):
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "docc_server.farm.child"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env=_environment(folder),
                pass_fds=[lock],
                start_new_session=True,
                limit=_LONGEST_LINE,
            )
            try:
                return await _Talk(store, child, limits).run(problem)
            except (ValueError, LookupError, TypeError, ConnectionError):
                await _stop(child)
                log.seek(0)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise Crashed(last or f"its process has ended with {child.returncode}") from None
            finally:
                await _stop(child)


class _Talk:
    """child.py has the messages."""

    def __init__(self, store: Store, child: asyncio.subprocess.Process, limits: Limits) -> None:
        self._store, self._child, self._limits = store, child, limits

    async def run(self, problem: object) -> str:
        limits, store = self._limits, self._store
        await self._send(
            problem=problem, seconds=limits.seconds, trials=limits.trials, memory=limits.memory
        )
        nest = decode((await self._receive())["nest"], NestRecord)
        known, weights = await patiently(lambda: (self._known(nest), store.models.latest()[1]))
        await self._send(known=list(map(encode, known)), model=base64.b64encode(weights).decode())
        while "done" not in (message := await self._receive()):
            trials = tuple(decode(each, Trial) for each in message["trials"])
            # What an earlier attempt has measured is not recorded again.
            contents = Contents((evolve(nest, trials=trials),))
            await patiently(partial(store.records.add, contents, repeats=False))
        return str(message["done"])

    def _known(self, nest: NestRecord) -> list[NestRecord]:
        records, asked = self._store.records, [(nest.key, nest.features)]
        with self._store.database.reading() as db:
            (found,) = records.find(db, asked, nest.machine, nest.target, _NEIGHBOURS)
            keys = [json.loads(each.summary)["key"] for each in found.neighbours]
            return records.whole(db, [nest.key, *keys])

    async def _send(self, **message: object) -> None:
        assert self._child.stdin
        self._child.stdin.write(json.dumps(message).encode() + b"\n")
        await self._child.stdin.drain()

    async def _receive(self) -> dict[str, Any]:
        assert self._child.stdout
        seconds = PREPARING_SECONDS + self._limits.seconds + 30
        try:
            line = await asyncio.wait_for(self._child.stdout.readline(), seconds)
        except TimeoutError:
            raise Refused(f"it has made no progress in {seconds:.0f} s") from None
        message: dict[str, Any] = json.loads(line)
        if "refused" in message:
            raise Refused(message["refused"])
        return message


def _environment(folder: str) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if k in _SETTINGS or k.startswith(_PREFIXES)}
    own = dict.fromkeys(["HOME", "TMPDIR"], folder)
    # Each thread of NumPy's OpenBLAS maps memory, which would count against the limit.
    return kept | own | {"OPENBLAS_NUM_THREADS": "1"}


async def _stop(child: asyncio.subprocess.Process) -> None:
    for end in (child.terminate, child.kill):
        with suppress(ProcessLookupError, TimeoutError):
            end()
            await asyncio.wait_for(child.wait(), 5)
