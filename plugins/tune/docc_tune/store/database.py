"""The user's store, in SQLite. Each change is one transaction, so a kill loses only that change."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve

from docc.errors import CompileError
from docc_sdk.native.cache import digest
from docc_sdk.native.places import store_path
from docc_tune.machines import Descriptor
from docc_tune.store.records import Contents, NestRecord, Trial, Verdict

T = TypeVar("T")

#: The version of the tables, and the number that marks the file as a store ("docc").
VERSION, _APPLICATION = 1, 0x646F6363
#: How many seconds a compile waits for a lock, and how many a writer does.
_READER_WAITS, _WRITER_WAITS = 0.5, 10.0
_TABLES = (
    "CREATE TABLE nests (key TEXT PRIMARY KEY, record TEXT NOT NULL, time REAL NOT NULL)",
    "CREATE TABLE trials (nest TEXT NOT NULL REFERENCES nests ON DELETE CASCADE,"
    " digest TEXT NOT NULL, record TEXT NOT NULL, UNIQUE (nest, digest))",
    "CREATE TABLE verdicts (program TEXT NOT NULL, machine TEXT NOT NULL, sizes TEXT NOT NULL,"
    " record TEXT NOT NULL, time REAL NOT NULL, PRIMARY KEY (program, machine, sizes))",
    "CREATE TABLE models (weights BLOB NOT NULL, time REAL NOT NULL)",
)


class StoreError(CompileError):
    """The store is damaged, locked, too new or out of reach. It has been left as it was."""


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self.path = connection, path

    @staticmethod
    @contextmanager
    def open(path: Path | None = None) -> Iterator[Store | None]:
        """For reading. None if nothing has been stored yet."""
        path = path or store_path()
        with _explained(path):
            if not path.exists():
                yield None
                return
            with _connected(path, "rw", _READER_WAITS) as store:
                yield store if store._has_tables() else None

    @staticmethod
    @contextmanager
    def changing(path: Path | None = None, *, is_checked: bool = False) -> Iterator[Store]:
        """One transaction. Unless the file `is_checked` already, all its pages are read first."""
        path = path or store_path()
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with _connected(path, "rwc", _WRITER_WAITS) as store:
                store._run("BEGIN IMMEDIATE")
                if not store._has_tables():
                    for statement in _TABLES:
                        store._run(statement)
                    store._run(f"PRAGMA application_id = {_APPLICATION}")
                    store._run(f"PRAGMA user_version = {VERSION}")
                elif not is_checked and (found := store._one("PRAGMA quick_check(1)")) != "ok":
                    raise sqlite3.DatabaseError(" ".join(str(found).split()))
                yield store
                store._run("COMMIT")

    def verdicts(self, program: str, machine: Callable[[], Descriptor]) -> list[Verdict]:
        """The latest first. Most programs have none, so the machine is described only if needed."""
        query = "SELECT machine, record FROM verdicts WHERE program = ? ORDER BY time DESC"
        rows = self._run(query, program)
        kind = machine().key if rows else ""
        return [self._decoded(record, Verdict) for key, record in rows if key == kind]

    def contents(self) -> Contents:
        is_alone = not self._connection.in_transaction
        if is_alone:
            self._run("BEGIN")
        nests = self._run("SELECT key, record FROM nests ORDER BY time DESC, key")
        rows = self._run("SELECT nest, record FROM trials ORDER BY rowid")
        verdicts = self._run("SELECT record FROM verdicts ORDER BY time DESC")
        if is_alone:
            self._run("COMMIT")
        trials: dict[str, list[Trial]] = {}
        for key, record in rows:
            trials.setdefault(key, []).append(self._decoded(record, Trial))
        return Contents(
            tuple(
                evolve(self._decoded(record, NestRecord), trials=tuple(trials.get(key, ())))
                for key, record in nests
            ),
            tuple(self._decoded(record, Verdict) for (record,) in verdicts),
        )

    def model(self) -> bytes | None:
        weights: bytes | None = self._one("SELECT weights FROM models ORDER BY time DESC LIMIT 1")
        return weights

    def add(self, nest: NestRecord, trials: Iterable[Trial]) -> int:
        """Gives how many of the trials are new."""
        self._run(
            "INSERT INTO nests VALUES (?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET time = excluded.time",
            nest.key,
            _text(evolve(nest, trials=())),
            time.time(),
        )
        before = self._connection.total_changes
        for text in map(_text, trials):
            self._run("INSERT OR IGNORE INTO trials VALUES (?, ?, ?)", nest.key, digest(text), text)
        return self._connection.total_changes - before

    def settle(self, verdict: Verdict, replaced: Sequence[Verdict] = ()) -> None:
        """Keep a verdict, unless there is a later one for the very same sizes."""
        for each in replaced:
            query = "DELETE FROM verdicts WHERE program = ? AND machine = ? AND sizes = ?"
            self._run(query, *_place(each))
        self._run(
            "INSERT INTO verdicts VALUES (?, ?, ?, ?, ?) ON CONFLICT (program, machine, sizes)"
            " DO UPDATE SET record = excluded.record, time = excluded.time"
            " WHERE excluded.time > time",
            *_place(verdict),
            _text(verdict),
            verdict.time,
        )

    def keep_model(self, weights: bytes) -> None:
        self._run("DELETE FROM models")
        self._run("INSERT INTO models VALUES (?, ?)", weights, time.time())

    def prune(self, before: float, processor: str | None = None) -> tuple[int, int]:
        """Drop what is older or from another processor. Gives the numbers of nests and verdicts."""
        counts = []
        for table, kind in (("nests", NestRecord), ("verdicts", Verdict)):
            rows = self._run(f"SELECT rowid, time, record FROM {table}")
            dropped = [
                row
                for row, when, record in rows
                if when < before or processor not in (None, self._processor(record, kind))
            ]
            for row in dropped:
                self._run(f"DELETE FROM {table} WHERE rowid = ?", row)
            counts.append(len(dropped))
        return counts[0], counts[1]

    def _processor(self, text: str, kind: type[Any]) -> str:
        return str(self._decoded(text, kind).machine.processor)

    def _has_tables(self) -> bool:
        # One statement, so that another process cannot make the tables between its parts.
        ((application, version, tables),) = self._run(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if not (application or tables) and self.path.stat().st_size != 1:  # SQLite ignores 1 byte.
            return False
        if application != _APPLICATION:
            raise StoreError(f"{self.path}: this is not a store of docc", remedy=_REMEDY)
        if version > VERSION:
            message = f"the store has version {version}, and this docc reads up to {VERSION}"
            raise StoreError(f"{self.path}: {message}", remedy="Upgrade docc-tune.")
        return True

    def _decoded(self, text: str, kind: type[T]) -> T:
        from docc_tune.store.coding import from_text  # cattrs is slow to import.

        try:
            return from_text(text, kind)
        except (ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(f"a record cannot be read: {error}") from None

    def _run(self, statement: str, *values: object) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def _one(self, statement: str) -> Any:
        rows = self._run(statement)
        return rows[0][0] if rows else None


_REMEDY = "Move the file away, or name another in DOCC_STORE."


@contextmanager
def _connected(path: Path, mode: str, patience: float) -> Iterator[Store]:
    # Even a reader opens the file for writing if it may, to roll back what a killed writer began.
    address = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)
    with closing(connection):
        connection.execute("PRAGMA foreign_keys = ON")
        yield Store(connection, path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise StoreError(f"{path}: the store is locked by another process") from None
        is_damaged = isinstance(error, sqlite3.Error) and not isinstance(
            error, sqlite3.OperationalError
        )
        state = "is damaged" if is_damaged else "cannot be used"
        raise StoreError(f"{path}: the store {state}: {error}", remedy=_REMEDY) from None


def _place(verdict: Verdict) -> tuple[str, str, str]:
    return verdict.program, verdict.machine.key, json.dumps(verdict.sizes)


def _text(record: object) -> str:
    from docc_tune.store.coding import as_text  # cattrs is slow to import, and seldom needed.

    return as_text(record)
