"""The current embedding model, which a new server takes from docc-tune."""

from __future__ import annotations

import time

from docc_server.store.database import Database, Session
from docc_server.store.embedding import Embedding
from docc_tune.learning.network import Model
from docc_tune.learning.transfer import SEED_MODEL

_INSERT = "INSERT INTO models VALUES (?, ?, ?, ?)"


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.writing() as db:
            seed = 1, SEED_MODEL.read_bytes(), "the seed's", time.time()
            db.run(f"{_INSERT} ON CONFLICT DO NOTHING", *seed)
            #: The model as this process has last seen it.
            self.known = self._load(db)

    def current(self, db: Session) -> Embedding:
        if db.run("SELECT max(version) FROM models") != [(self.known.version,)]:
            self.known = self._load(db)
        return self.known

    def latest(self) -> tuple[int, bytes, str]:
        """Its version, its weights as a file, and how it came about."""
        with self._database.reading() as db:
            return self._latest(db)

    def replace(self, old: Embedding, model: Model, note: str) -> bool:
        """Place all nests by a new model, unless another has replaced the old one meanwhile."""
        weights = model.dumps()
        new = Embedding(old.version + 1, Model.loads(weights))
        with self._database.writing() as db:
            self._database.exclude(db, "model")
            if self.current(db).version != old.version:
                return False
            db.run(_INSERT, new.version, weights, note, time.time())
            self._database.replace_points(db, new.version, new.place_records)
        return True

    def _load(self, db: Session) -> Embedding:
        version, weights, _ = self._latest(db)
        return Embedding(version, Model.loads(weights))

    def _latest(self, db: Session) -> tuple[int, bytes, str]:
        query = "SELECT version, weights, note FROM models ORDER BY version DESC LIMIT 1"
        ((version, weights, note),) = db.run(query)
        return version, bytes(weights), note
