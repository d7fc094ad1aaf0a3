"""PostgreSQL, with pgvector's HNSW index for neighbours and procrastinate's tables for jobs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import procrastinate
import psycopg
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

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

#: The name of the farm's task. Its queue is the key of a kind of machine.
TUNING = "docc.tune"

_CONNECTIONS, _WAITING_SECONDS, _BATCH = 8, 5.0, 5000
#: How many candidates a search of the index keeps. More raise the recall, and take longer.
_SEARCH_WIDTH = 100


class _Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    def run(self, statement: str, *values: object) -> list[Any]:
        cursor = self.connection.execute(statement.replace("?", "%s"), values)
        return cursor.fetchall() if cursor.description else []

    def script(self, statements: str) -> None:
        self.connection.execute(statements, prepare=False)


class PostgreSQL(Database):
    locking = " FOR NO KEY UPDATE"
    job_states = """(
        SELECT jobs.*, coalesce(attempts, 0) AS attempts, CASE
            WHEN status = 'todo' THEN 'waiting' WHEN status = 'doing' THEN 'running'
            WHEN status = 'succeeded' THEN 'done' ELSE 'failed' END AS state
        FROM jobs LEFT JOIN procrastinate_jobs ON procrastinate_jobs.id = queued)"""

    def __init__(self, address: str) -> None:
        self.address, self.name = address, "PostgreSQL"
        try:
            parts = conninfo_to_dict(address)
        except psycopg.Error:  # Its message would show the password.
            raise Unavailable("the database's address is no valid postgresql:// URL") from None
        self.name = f"PostgreSQL ({parts.get('dbname', '')} on {parts.get('host', 'this host')})"
        with self._explained():  # A pool would only say that it has timed out.
            psycopg.connect(address, connect_timeout=10).close()
        self._pool = ConnectionPool(
            address,
            kwargs={"autocommit": True, "connect_timeout": 10},
            min_size=1,
            max_size=_CONNECTIONS,
            timeout=_WAITING_SECONDS,
            reconnect_timeout=_WAITING_SECONDS,
            configure=_configure,
            open=True,
        )
        self._queue = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())

    @contextmanager
    def reading(self) -> Iterator[_Session]:
        with self._explained():
            connection = self._pool.getconn()
            try:
                yield _Session(connection)
            finally:
                is_broken = connection.broken
                self._pool.putconn(connection)
                if is_broken:  # So are the others, if the database has restarted.
                    self._pool.check()

    @contextmanager
    def writing(self, *, is_durable: bool = True) -> Iterator[Session]:
        with self.reading() as db, db.connection.transaction():
            if not is_durable:
                db.run("SET LOCAL synchronous_commit = off")
            yield db

    def migration(self, version: int) -> Iterable[str]:
        return [SchemaManager.get_schema()] * (version == 1) + migration_files(
            version, "postgresql"
        )

    def tables(self, db: Session) -> set[str]:
        rows = db.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def exclude(self, db: Session, topic: str) -> None:
        db.run("SELECT pg_advisory_xact_lock(hashtext(?))", f"docc {topic}")

    def close(self) -> None:
        self._pool.close(timeout=1)

    def hold_points(self, db: Session) -> None:
        db.run("LOCK points IN ROW EXCLUSIVE MODE")

    def add_point(self, db: Session, nest: str, model: int, vector: Vector) -> None:
        statement = "INSERT INTO points VALUES (?, ?, ?::vector) ON CONFLICT DO NOTHING"
        db.run(statement, nest, model, _text(vector))

    def nearest(self, db: Session, vector: Vector, count: int) -> list[Near]:
        query = (
            "SELECT distance, model, (SELECT summary FROM nests WHERE key = nest) FROM"
            " (SELECT nest, model, vector <-> ?::vector AS distance FROM points"
            f" ORDER BY distance LIMIT {count:d}) AS near ORDER BY distance"
        )
        return [Near(*row) for row in db.run(query, _text(vector))]

    def points(self, db: Session, nests: Sequence[str]) -> dict[str, Vector]:
        rows = db.run(f"SELECT nest, vector::text FROM points WHERE nest IN {marks(nests)}", *nests)
        return {nest: np.array(json.loads(text), np.float32) for nest, text in rows}

    def replace_points(self, db: Session, model: int, embed: Embed) -> None:
        """Queries and new measurements go on while the new index is built beside the old one."""
        assert isinstance(db, _Session)
        db.script("CREATE TABLE next_points (LIKE points)")
        self._place_missing(db, model, embed)
        ((count,),) = db.run("SELECT count(*) FROM next_points")
        # The index is built many times faster if all of it fits into memory.
        db.run("SELECT set_config('maintenance_work_mem', ?, true)", f"{64 + count // 900}MB")
        db.script(
            "ALTER TABLE next_points ADD PRIMARY KEY (nest);"
            "CREATE INDEX next_by_distance ON next_points USING hnsw (vector vector_l2_ops);"
            "ANALYZE next_points;"
            "LOCK points IN EXCLUSIVE MODE"
        )
        self._place_missing(db, model, embed)
        db.script(
            "DROP TABLE points;"
            "ALTER TABLE next_points RENAME TO points;"
            "ALTER INDEX next_points_pkey RENAME TO points_pkey;"
            "ALTER INDEX next_by_distance RENAME TO points_by_distance"
        )

    def enqueue(self, db: Session, problem: str, machine: str, asks: int) -> int | None:
        assert isinstance(db, _Session)
        task = self._queue.configure_task(
            TUNING, queue=machine, priority=asks, connection=db.connection
        )
        return task.defer(problem=problem)

    def prioritize(self, db: Session, queued: int, asks: int) -> None:
        # procrastinate has no call for this. A job that a worker is just taking is passed over.
        waiting = "SELECT id FROM procrastinate_jobs WHERE id = ? AND status = 'todo'"
        statement = f"UPDATE procrastinate_jobs SET priority = ? WHERE id = ({waiting}"
        db.run(f"{statement} FOR UPDATE SKIP LOCKED)", asks, queued)

    def _place_missing(self, db: _Session, model: int, embed: Embed) -> None:
        with db.connection.cursor("missing") as missing:
            missing.execute(
                "SELECT record FROM points JOIN nests ON key = nest"
                " WHERE NOT EXISTS (SELECT FROM next_points WHERE next_points.nest = points.nest)"
            )
            while rows := missing.fetchmany(_BATCH):
                with db.connection.cursor().copy("COPY next_points FROM STDIN") as copy:
                    for nest, vector in embed([record for (record,) in rows]):
                        copy.write_row((nest, model, _text(vector)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, procrastinate.exceptions.ConnectorException) as error:
            cause = " ".join(str(error.__cause__ or error).split())
            remedy = 'Install pgvector, and have a superuser run "CREATE EXTENSION vector".'
            raise Unavailable(
                f"{self.name}: {cause}", remedy=remedy * ('"vector"' in cause)
            ) from error


def _configure(connection: psycopg.Connection[Any]) -> None:
    # An acknowledged measurement must be on disk, whatever the database's own setting.
    connection.execute(f"SET synchronous_commit = on; SET hnsw.ef_search = {_SEARCH_WIDTH}")


def _text(vector: Vector) -> str:
    return f"[{','.join(map('{:.7g}'.format, vector.tolist()))}]"
