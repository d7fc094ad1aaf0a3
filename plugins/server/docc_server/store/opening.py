"""The server's store: one interface over either database."""

from __future__ import annotations

import re
from pathlib import Path

from docc_sdk.native.places import store_path
from docc_server.store.database import Database, Unavailable
from docc_server.store.jobs import Jobs
from docc_server.store.models import Models
from docc_server.store.records import Records
from docc_server.store.sqlite import SQLite
from docc_server.store.tokens import Tokens


class Store:
    """Opening it makes the tables, or brings them up to date."""

    def __init__(self, address: str = "") -> None:
        self.database = database = _connect(address)
        try:
            database.migrate()
            self.models = Models(database)
        except BaseException:
            database.close()
            raise
        self.records = Records(database, self.models)
        self.tokens, self.jobs = Tokens(database), Jobs(database)

    def close(self) -> None:
        self.database.close()


def is_postgres(address: str) -> bool:
    return address.startswith(("postgresql://", "postgres://"))


def _connect(address: str) -> Database:
    if is_postgres(address):
        from docc_server.store.postgres import PostgreSQL  # psycopg is slow to import.

        return PostgreSQL(address)
    path = address.removeprefix("sqlite:///")
    if scheme := re.match(r"[\w+]+://", path):
        remedy = "Give a postgresql:// URL, or the path of an SQLite file."
        raise Unavailable(f"a database at {scheme[0]} cannot be used", remedy=remedy)
    return SQLite(Path(path).expanduser() if path else store_path().with_name("server.sqlite"))
