"""Access tokens. Only their hashes are kept."""

from __future__ import annotations

import hashlib
import json
import secrets
import time
from typing import Any, Literal, NamedTuple, get_args

from docc_server.store.database import Database

Scope = Literal["read", "write", "admin"]
#: Each allows all that those before it do.
SCOPES: tuple[Scope, ...] = get_args(Scope)

_SELECT = "SELECT id, name, scope, created, revoked FROM tokens"


class Token(NamedTuple):
    id: str
    name: str
    scope: Scope
    #: Seconds since 1970.
    created: float
    revoked: float | None

    def allows(self, scope: Scope) -> bool:
        return SCOPES.index(self.scope) >= SCOPES.index(scope)


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scope: Scope) -> tuple[Token, str]:
        """A new token and its secret, which cannot be had again."""
        token = Token(secrets.token_hex(6), name, scope, time.time(), None)
        secret = f"docc_{secrets.token_urlsafe(32)}"
        with self._database.writing() as db:
            # As JSON, since PostgreSQL's text cannot hold every character.
            row = token.id, _hash(secret), json.dumps(name), scope, token.created
            db.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)", *row)
        return token, secret

    def find(self, secret: str) -> Token | None:
        """None for an unknown or revoked one."""
        with self._database.reading() as db:
            rows = db.run(f"{_SELECT} WHERE hash = ? AND revoked IS NULL", _hash(secret))
        return _token(*rows[0]) if rows else None

    def all(self) -> list[Token]:
        with self._database.reading() as db:
            return [_token(*row) for row in db.run(f"{_SELECT} ORDER BY created")]

    def revoke(self, identifier: str) -> bool:
        """Gives whether there is such a token."""
        with self._database.writing() as db:
            statement = "UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ? RETURNING 1"
            return bool(db.run(statement, time.time(), identifier))


def _token(identifier: str, name: str, *rest: Any) -> Token:
    return Token(identifier, json.loads(name), *rest)


def _hash(secret: str) -> str:
    """A secret has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
