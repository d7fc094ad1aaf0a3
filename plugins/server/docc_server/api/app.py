"""The application: its routes, and how errors become answers."""

import logging
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from prometheus_client import generate_latest

from docc_server.api import farm, recipes, schemas, tokens
from docc_server.api.gate import Gate, Policy
from docc_server.api.metrics import Counting, Metrics
from docc_server.api.routing import TheStore, refusals, router
from docc_server.page import rendering
from docc_server.store.database import Unavailable
from docc_server.store.opening import Store

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger("docc.server")
_open, _reading, _pages = APIRouter(), router("read"), router("read", is_page=True)


def create_app(store: Store, policy: Policy) -> FastAPI:
    # The usual pages for the schema load their scripts from other hosts.
    app = FastAPI(title="docc recipe server", version=version("docc-server"), openapi_url=None)
    app.state.store, app.state.gate = store, Gate(store.tokens, policy)
    app.state.metrics = Metrics(store)
    for each in (
        *(recipes.reading, recipes.writing),
        *(farm.reading, farm.writing, farm.administration, tokens.administration),
        *(_open, _reading, _pages),
    ):
        app.include_router(each)
    app.add_middleware(Counting, metrics=app.state.metrics)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(Unavailable, _unavailable)
    return app


@_open.get("/healthz", responses=refusals(503), openapi_extra={"security": []})
def health(store: TheStore) -> schemas.Health:
    """Whether the database answers. This is the one route that never needs a token."""
    with store.database.reading() as db:
        db.run("SELECT version FROM docc_version")
    return schemas.Health(status="ok")


@_reading.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    data = generate_latest(request.app.state.metrics.registry)
    return Response(data, media_type="text/plain; version=0.0.4; charset=utf-8")


@_pages.get("/openapi.json")
def description(request: Request) -> Any:
    found = request.app.openapi()
    found["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return JSONResponse(found | {"security": [{"token": []}]})


@_pages.get("/")
def page(store: TheStore) -> Response:
    return HTMLResponse(rendering.render(store), headers=_PAGE_HEADERS)


async def _invalid(request: Request, error: Exception) -> Response:
    """Only the place and the cause: the input may be large, or no valid JSON value."""
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return JSONResponse({"detail": f"at {place:.200}: {first['msg']}"}, 422)


async def _unavailable(request: Request, error: Exception) -> Response:
    _log.warning("%s", error)
    return JSONResponse({"detail": "the database is out of reach"}, 503, {"Retry-After": "5"})
