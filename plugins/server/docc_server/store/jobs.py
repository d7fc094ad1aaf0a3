"""The farm's work: each known problem, once on each kind of machine that has a worker."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from docc_server.store.database import Database, Session, marks
from docc_server.store.records import add_machine
from docc_tune.machines import Descriptor
from docc_tune.store.coding import from_text

State = Literal["waiting", "running", "done", "failed"]
STATES: tuple[State, ...] = get_args(State)

#: A kind of machine gets new jobs if one of its workers was seen within so many seconds.
_ABSENCE = 7 * 86400.0
_MOST_ASKS = 2**30


class Job(NamedTuple):
    problem: str
    machine: str
    name: str
    state: State
    asks: int
    attempts: int
    detail: str


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, key: str, name: str, problem: Mapping[str, Any], machine: Descriptor) -> int:
        """Queue a problem for this kind of machine and for all that have workers.

        Gives how many jobs are new. The first problem under a key stays.
        """
        with self._database.writing() as db:
            self._database.exclude(db, "jobs")
            add_machine(db, machine)
            insert = "INSERT INTO problems VALUES (?, ?, 1, ?) ON CONFLICT DO NOTHING"
            db.run(insert, key, json.dumps(name), json.dumps(problem))
            workers = self._workers(db)
            served = _served_by(machine, workers)
            kinds = sorted({machine.key, *workers})
            return sum(self._queue(db, key, kind, int(kind in served)) for kind in kinds)

    def register(self, machine: Descriptor) -> int:
        """Note a worker, and queue the problems that its kind has no job for. Gives how many."""
        with self._database.writing() as db:
            self._database.exclude(db, "jobs")
            add_machine(db, machine)
            self._touch(db, machine)
            missing = db.run(
                "SELECT key, asks FROM problems WHERE NOT EXISTS"
                " (SELECT 1 FROM jobs WHERE problem = key AND machine = ?) ORDER BY key",
                machine.key,
            )
            return sum(self._queue(db, key, machine.key, asks) for key, asks in missing)

    def touch(self, machine: Descriptor) -> None:
        with self._database.writing(is_durable=False) as db:
            self._touch(db, machine)

    def known(self, db: Session, problems: Sequence[str], machine: Descriptor) -> dict[str, bool]:
        """Those that have been submitted, each with whether this kind of machine has done it."""
        query = (
            f"SELECT key, (SELECT state FROM {self._database.job_states} AS own"
            f" WHERE problem = key AND machine = ?) FROM problems WHERE key IN {marks(problems)}"
        )
        return {key: state == "done" for key, state in db.run(query, machine.key, *problems)}

    def note_misses(self, problems: Sequence[str], machine: Descriptor) -> None:
        """Move their jobs ahead, on this kind of machine or else on the nearest with a worker."""
        more = f"SET asks = asks + 1 WHERE asks < {_MOST_ASKS}"
        with self._database.writing(is_durable=False) as db:
            served = sorted(_served_by(machine, self._workers(db)))
            for key in sorted(set(problems)):
                db.run(f"UPDATE problems {more} AND key = ?", key)
                for queued, asks in db.run(
                    f"UPDATE jobs {more} AND problem = ? AND machine IN {marks(served)}"
                    " RETURNING queued, asks",
                    *(key, *served),
                ):
                    self._database.prioritize(db, queued, asks)

    def problem(self, key: str) -> dict[str, Any]:
        with self._database.reading() as db:
            ((text,),) = db.run("SELECT record FROM problems WHERE key = ?", key)
        found: dict[str, Any] = json.loads(text)
        return found

    def explain(self, problem: str, machine: str, detail: str) -> None:
        """Say how the last attempt has ended."""
        with self._database.writing() as db:
            statement = "UPDATE jobs SET detail = ?, time = ? WHERE problem = ? AND machine = ?"
            db.run(statement, json.dumps(detail[:500]), time.time(), problem, machine)

    def retry(self, problem: str, machine: str) -> Job | None:
        """Queue a job that has ended once more. One that has not stays as it is."""
        with self._database.writing() as db:
            self._database.exclude(db, "jobs")
            for job in self._list(db, "problem = ? AND machine = ?", problem, machine, 1, 0):
                if job.state in ("done", "failed"):
                    self._enqueue(db, problem, machine, job.asks)
                    return job._replace(state="waiting", attempts=0)
                return job
        return None

    def all(self, state: State | None = None, count: int = 100, skipped: int = 0) -> list[Job]:
        """Running ones first, then the waiting in their order, then the latest to end."""
        with self._database.reading() as db:
            return self._list(db, "state = coalesce(?, state)", state, count, skipped)

    def totals(self) -> dict[tuple[str, State], int]:
        """By kind of machine and state."""
        table = self._database.job_states
        with self._database.reading() as db:
            rows = db.run(f"SELECT machine, state, count(*) FROM {table} AS own GROUP BY 1, 2")
        return {(machine, state): count for machine, state, count in rows}

    def _list(self, db: Session, condition: str, *values: object) -> list[Job]:
        rows = db.run(
            "SELECT problem, machine, name, state, own.asks, attempts, detail"
            f" FROM {self._database.job_states} AS own JOIN problems ON key = problem"
            f" WHERE {condition} ORDER BY state = 'running' DESC,"
            " CASE WHEN state = 'waiting' THEN own.asks ELSE -1 END DESC, time DESC, problem"
            " LIMIT ? OFFSET ?",
            *values,
        )
        jobs = (Job(*row) for row in rows)
        return [j._replace(name=json.loads(j.name), detail=json.loads(j.detail)) for j in jobs]

    def _queue(self, db: Session, problem: str, machine: str, asks: int) -> bool:
        insert = "INSERT INTO jobs VALUES (?, ?, ?, NULL, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        if is_new := bool(db.run(insert, problem, machine, asks, '""', time.time())):
            self._enqueue(db, problem, machine, asks)
        return is_new

    def _enqueue(self, db: Session, problem: str, machine: str, asks: int) -> None:
        queued = self._database.enqueue(db, problem, machine, asks)
        statement = "UPDATE jobs SET queued = ? WHERE problem = ? AND machine = ?"
        db.run(statement, queued, problem, machine)

    def _touch(self, db: Session, machine: Descriptor) -> None:
        db.run("UPDATE machines SET worker_seen = ? WHERE key = ?", time.time(), machine.key)

    def _workers(self, db: Session) -> dict[str, Descriptor]:
        query = "SELECT key, record FROM machines WHERE worker_seen > ?"
        return {k: from_text(text, Descriptor) for k, text in db.run(query, time.time() - _ABSENCE)}


def _served_by(machine: Descriptor, workers: Mapping[str, Descriptor]) -> set[str]:
    nearest = min(workers, key=lambda key: machine.distance(workers[key]), default=machine.key)
    return {machine.key, nearest}
