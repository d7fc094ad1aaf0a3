"""Measurements: adding them once, finding the nearest, and reading them all."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from docc_sdk.native.cache import digest
from docc_server.store.database import Database, Near, Session, marks
from docc_server.store.models import Models
from docc_tune.learning.transfer import best_winners
from docc_tune.machines import Descriptor
from docc_tune.store.coding import as_text, from_text
from docc_tune.store.records import Contents, NestRecord, Trial, Verdict

#: With so many trials, a nest counts as searched. A transfer has about three.
SEARCHED_TRIALS = 8


class Found(NamedTuple):
    """What is known of one nest. Summaries are JSON, so that an answer needs no decoding."""

    own: str | None
    trials: int
    neighbours: list[Near]


class Records:
    def __init__(self, database: Database, models: Models) -> None:
        self._database, self._models = database, models

    def add(self, contents: Contents, *, repeats: bool = True) -> int:
        """Keep all of it or nothing, and give how many trials are new.

        Without `repeats`, a trial is dropped if its nest has one of the same candidate.
        """
        with self._database.writing() as db:
            self._database.hold_points(db)
            # Rows are locked in one order, so that two writers never wait for each other.
            for machine in sorted({n.machine for n in contents.nests}, key=lambda m: m.key):
                add_machine(db, machine)
            nests = sorted(contents.nests, key=lambda each: each.key)
            new = sum(self._add(db, nest, repeats) for nest in nests)
            for verdict in sorted(contents.verdicts, key=_verdict_key):
                db.run(
                    "INSERT INTO verdicts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET"
                    " time = excluded.time, record = excluded.record"
                    " WHERE excluded.time > verdicts.time",
                    *(_verdict_key(verdict), verdict.time, as_text(verdict)),
                )
        return new

    def find(
        self,
        db: Session,
        nests: Sequence[tuple[str, Mapping[str, float]]],
        machine: Descriptor,
        target: str,
        count: int,
    ) -> list[Found]:
        """For nests by key and features. Only nests that have a winner are neighbours."""
        keys = [key for key, _ in nests]
        query = f"SELECT key, summary, trials FROM nests WHERE key IN {marks(keys)}"
        own = {key: (summary, trials) for key, summary, trials in db.run(query, *keys)}
        embedding = self._models.known
        while True:
            vectors = embedding.place([features for _, features in nests], machine, target)
            near = [self._database.nearest(db, vector, count) for vector in vectors]
            if all(each.model == embedding.version for found in near for each in found):
                pairs = zip(keys, near, strict=True)
                return [Found(*own.get(key, (None, 0)), found) for key, found in pairs]
            embedding = self._models.current(db)

    def whole(self, db: Session, keys: Sequence[str]) -> list[NestRecord]:
        """With all their trials, in the order of the keys."""
        trials: dict[str, list[Trial]] = {key: [] for key in keys}
        query = f"SELECT nest, record FROM trials WHERE nest IN {marks(keys)} ORDER BY position"
        for key, text in db.run(query, *keys):
            trials[key].append(from_text(text, Trial))
        texts = dict(db.run(f"SELECT key, record FROM nests WHERE key IN {marks(keys)}", *keys))
        return [
            evolve(from_text(texts[key], NestRecord), trials=tuple(own))
            for key, own in trials.items()
            if key in texts
        ]

    def nests_after(self, key: str, count: int) -> tuple[list[NestRecord], str | None]:
        """A page in the order of keys, and the key after which the next page starts."""
        with self._database.reading() as db:
            query = "SELECT key FROM nests WHERE key > ? ORDER BY key LIMIT ?"
            keys = [each for (each,) in db.run(query, key, count)]
            return self.whole(db, keys), keys[-1] if len(keys) == count else None

    def verdicts_after(self, key: str, count: int) -> tuple[list[Verdict], str | None]:
        with self._database.reading() as db:
            query = "SELECT key, record FROM verdicts WHERE key > ? ORDER BY key LIMIT ?"
            rows = db.run(query, key, count)
        verdicts = [from_text(text, Verdict) for _, text in rows]
        return verdicts, rows[-1][0] if len(rows) == count else None

    def latest(self, count: int) -> list[NestRecord]:
        with self._database.reading() as db:
            rows = db.run("SELECT key FROM nests ORDER BY time DESC LIMIT ?", count)
            return self.whole(db, [key for (key,) in rows])

    def totals(self) -> tuple[int, int]:
        """The numbers of nests and of trials."""
        with self._database.reading() as db:
            ((nests, trials),) = db.run("SELECT count(*), coalesce(sum(trials), 0) FROM nests")
        return nests, trials

    def _add(self, db: Session, nest: NestRecord, repeats: bool) -> int:
        bare, now = evolve(nest, trials=()), time.time()
        db.run(
            "INSERT INTO nests VALUES (?, ?, ?, 1, 0, ?, ?) ON CONFLICT DO NOTHING",
            *(nest.key, nest.machine.key, as_text(summary(bare)), now, as_text(bare)),
        )
        query = f"SELECT summary, trials, record FROM nests WHERE key = ?{self._database.locking}"
        ((text, count, record),) = db.run(query, nest.key)
        trials, added = nest.trials, list[Trial]()
        if not repeats:
            tried = [_candidate(each) for each in self.whole(db, [nest.key])[0].trials]
            trials = tuple(each for each in trials if _candidate(each) not in tried)
        for trial in trials:
            row = nest.key, digest(own := as_text(trial)), count + len(added), own
            insert = "INSERT INTO trials VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
            added += [trial] * len(db.run(insert, *row))
        if added:
            before = from_text(text, NestRecord)
            after = summary(evolve(before, trials=(*before.trials, *added)))
            best = max((each.gain for each in after.trials), default=1.0)
            db.run(
                "UPDATE nests SET summary = ?, best = ?, trials = ?, time = ? WHERE key = ?",
                *(as_text(after), best, count + len(added), now, nest.key),
            )
            if after.trials and not before.trials:
                embedding = self._models.current(db)
                ((_, vector),) = embedding.place_records([record])
                self._database.add_point(db, nest.key, embedding.version, vector)
        return len(added)


def add_machine(db: Session, machine: Descriptor) -> None:
    statement = "INSERT INTO machines VALUES (?, ?, NULL) ON CONFLICT DO NOTHING"
    db.run(statement, machine.key, as_text(machine))


def summary(nest: NestRecord) -> NestRecord:
    """What a client needs to adapt the winners. Choices stand for the recipe that they led to."""
    distinct = {_candidate(each): each for each in reversed(nest.winners)}
    winners = best_winners(evolve(nest, trials=tuple(distinct.values())))
    lean = (each if each.choices is None else evolve(each, recipe=None) for each in winners)
    features = {name: value for name, value in nest.features.items() if name == "itemsize"}
    return evolve(nest, features=features, trials=tuple(lean))


def _candidate(trial: Trial) -> str:
    return str(trial.recipe) if trial.choices is None else repr(sorted(trial.choices.items()))


def _verdict_key(verdict: Verdict) -> str:
    return digest(json.dumps([verdict.program, verdict.machine.key, verdict.sizes]))
