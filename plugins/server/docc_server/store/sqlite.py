"""One file, for a small team. Neighbours are found by a scan in memory, and there is no farm."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from docc_server.store.database import (
    Database,
    Embed,
    Near,
    Session,
    Unavailable,
    Vector,
    marks,
    migration_files,
)

_WAITING_SECONDS, _BATCH = 20.0, 2000


class _Session:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *values: object) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def script(self, statements: str) -> None:
        pending = ""  # executescript would end the transaction.
        for line in statements.splitlines(keepends=True):
            if sqlite3.complete_statement(pending := pending + line):
                self.run(pending)
                pending = ""


class SQLite(Database):
    locking = ""
    job_states = "(SELECT jobs.*, 'waiting' AS state, 0 AS attempts FROM jobs)"

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._lock = threading.Lock()
        #: The rows of `points` so far: their model, the last number, the nests and the vectors.
        self._model, self._last = -1, 0
        self._nests: list[str] = []
        self._vectors: Vector = np.empty((0, 0), np.float32)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, timeout=_WAITING_SECONDS, isolation_level=None)
            with closing(connection):
                yield _Session(connection)
        except (sqlite3.DatabaseError, OSError) as error:
            raise Unavailable(f"{self.name}: the database cannot be used: {error}") from error

    @contextmanager
    def writing(self, *, is_durable: bool = True) -> Iterator[Session]:
        with self.reading() as db:
            db.run("PRAGMA foreign_keys = ON")
            db.run("BEGIN IMMEDIATE")
            yield db
            db.run("COMMIT")

    def migrate(self) -> None:
        super().migrate()
        with self.reading() as db:
            db.run("PRAGMA journal_mode = WAL")  # Readers then never wait for a writer.

    def migration(self, version: int) -> Iterable[str]:
        return migration_files(version, "sqlite")

    def tables(self, db: Session) -> set[str]:
        return {name for (name,) in db.run("SELECT name FROM sqlite_master")}

    def exclude(self, db: Session, topic: str) -> None:
        """There is only one writer at a time."""

    def hold_points(self, db: Session) -> None:
        """There is only one writer at a time."""

    def close(self) -> None:
        """No connection is kept open."""

    def add_point(self, db: Session, nest: str, model: int, vector: Vector) -> None:
        statement = "INSERT OR IGNORE INTO points (nest, model, vector) VALUES (?, ?, ?)"
        db.run(statement, nest, model, vector.tobytes())

    def nearest(self, db: Session, vector: Vector, count: int) -> list[Near]:
        with self._lock:
            self._catch_up(db)
            model, nests, vectors = self._model, self._nests, self._vectors
        if not len(vectors):
            return []
        distances = np.linalg.norm(vectors - vector, axis=1)
        near = np.argpartition(distances, min(count, len(vectors)) - 1)[:count]
        found = {nests[number]: float(distances[number]) for number in near}
        rows = db.run(f"SELECT key, summary FROM nests WHERE key IN {marks([*found])}", *found)
        return sorted(Near(found[key], model, summary) for key, summary in rows)

    def points(self, db: Session, nests: Sequence[str]) -> dict[str, Vector]:
        rows = db.run(f"SELECT nest, vector FROM points WHERE nest IN {marks(nests)}", *nests)
        return {nest: np.frombuffer(data, np.float32) for nest, data in rows}

    def replace_points(self, db: Session, model: int, embed: Embed) -> None:
        nests = [nest for (nest,) in db.run("DELETE FROM points RETURNING nest")]
        for start in range(0, len(nests), _BATCH):
            keys = nests[start : start + _BATCH]
            rows = db.run(f"SELECT record FROM nests WHERE key IN {marks(keys)}", *keys)
            for nest, vector in embed([record for (record,) in rows]):
                self.add_point(db, nest, model, vector)

    def enqueue(self, db: Session, problem: str, machine: str, asks: int) -> int | None:
        return None

    def prioritize(self, db: Session, queued: int, asks: int) -> None:
        """No job is queued."""

    def _catch_up(self, db: Session) -> None:
        query = "SELECT number, model, nest, vector FROM points WHERE number > ? ORDER BY number"
        if rows := db.run(query, self._last):
            added = np.array([np.frombuffer(row[3], np.float32) for row in rows])
            is_same = rows[0][1] == self._model  # A new model's rows replace all others.
            self._vectors = np.vstack([self._vectors, added]) if is_same else added
            self._nests = self._nests * is_same + [row[2] for row in rows]
            self._last, self._model = rows[-1][:2]
