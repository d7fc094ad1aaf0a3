"""What the two databases have in common, and what each does in its own way."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from importlib import resources
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from docc.errors import CompileError

Vector = NDArray[np.float32]
#: Gives the keys and the vectors of nests from their records.
Embed = Callable[[Sequence[str]], Iterable[tuple[str, Vector]]]

#: The version of the tables. Each has its files in migrations/.
VERSION = 1


class Unavailable(CompileError):
    """The database is out of reach, or cannot be used."""


class Session(Protocol):
    """A connection. In a statement, ``?`` stands for a value."""

    def run(self, statement: str, *values: object) -> list[Any]: ...

    def script(self, statements: str) -> None: ...


class Near(NamedTuple):
    distance: float
    #: The version of the model that has placed it.
    model: int
    summary: str


class Database(ABC):
    name: str
    #: What follows a SELECT to keep other writers from its rows.
    locking: str
    #: The table `jobs` with the columns `state` and `attempts` added.
    job_states: str

    @abstractmethod
    def reading(self) -> AbstractContextManager[Session]:
        """Each statement stands alone."""

    @abstractmethod
    def writing(self, *, is_durable: bool = True) -> AbstractContextManager[Session]:
        """One transaction. Unless it `is_durable`, a crash may undo it after it has ended."""

    @abstractmethod
    def exclude(self, db: Session, topic: str) -> None:
        """Have other transactions on this topic wait until this one has ended."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def tables(self, db: Session) -> set[str]: ...

    @abstractmethod
    def hold_points(self, db: Session) -> None:
        """Keep the current model in place until the transaction ends."""

    @abstractmethod
    def add_point(self, db: Session, nest: str, model: int, vector: Vector) -> None: ...

    @abstractmethod
    def nearest(self, db: Session, vector: Vector, count: int) -> list[Near]: ...

    @abstractmethod
    def points(self, db: Session, nests: Sequence[str]) -> dict[str, Vector]: ...

    @abstractmethod
    def replace_points(self, db: Session, model: int, embed: Embed) -> None:
        """Place all nests again."""

    @abstractmethod
    def enqueue(self, db: Session, problem: str, machine: str, asks: int) -> int | None:
        """Hand a job to the farm, if there is one, and give its number there."""

    @abstractmethod
    def prioritize(self, db: Session, queued: int, asks: int) -> None: ...

    def migrate(self) -> None:
        """Bring the tables up to this version, in one transaction."""
        with self.writing() as db:
            self.exclude(db, "migration")
            if "docc_version" not in (tables := self.tables(db)):
                if "nests" in tables:
                    message = f"{self.name}: this is not the database of a server"
                    raise Unavailable(message, remedy="`docc db push` sends a store to a server.")
                db.script("CREATE TABLE docc_version (version INTEGER NOT NULL);")
            ((found,),) = db.run("SELECT coalesce(max(version), 0) FROM docc_version")
            if found > VERSION:
                message = f"its tables have version {found}, and this docc reads up to {VERSION}"
                raise Unavailable(f"{self.name}: {message}", remedy="Upgrade docc-server.")
            for version in range(found + 1, VERSION + 1):
                for script in self.migration(version):
                    db.script(script)
                db.run("INSERT INTO docc_version VALUES (?)", version)

    @abstractmethod
    def migration(self, version: int) -> Iterable[str]: ...


def migration_files(version: int, dialect: str) -> list[str]:
    folder = resources.files("docc_server.store") / "migrations"
    files = (folder / f"{version}.sql", folder / f"{version}.{dialect}.sql")
    return [each.read_text(encoding="utf-8") for each in files if each.is_file()]


def marks(values: Sequence[object]) -> str:
    """The list of an ``IN``. An empty one matches nothing."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"
