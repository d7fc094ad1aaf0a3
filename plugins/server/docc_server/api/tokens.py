"""The routes for tokens."""

from typing import Annotated

from fastapi import HTTPException, Path

from docc_server.api import schemas
from docc_server.api.routing import TheStore, router

administration = router("admin")


@administration.post("/v1/tokens", status_code=201)
def create_token(given: schemas.TokenRequest, store: TheStore) -> schemas.NewToken:
    token, secret = store.tokens.create(given.name, given.scope)
    return schemas.NewToken(**token._asdict(), secret=secret)


@administration.get("/v1/tokens")
def tokens(store: TheStore) -> list[schemas.Token]:
    return [schemas.Token(**each._asdict()) for each in store.tokens.all()]


@administration.delete("/v1/tokens/{id}", status_code=204)
def revoke_token(id: Annotated[str, Path(pattern="^[0-9a-f]{12}$")], store: TheStore) -> None:
    """It is refused from the next request on."""
    if not store.tokens.revoke(id):
        raise HTTPException(404, "there is no such token")
