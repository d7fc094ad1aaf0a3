"""Routers whose routes all need one scope."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from docc_server.api.gate import BoundedRequest
from docc_server.api.schemas import Refusal
from docc_server.store.opening import Store
from docc_server.store.tokens import Scope

_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing, unknown or revoked.",
    403: "The token does not allow this.",
    404: "There is no such thing.",
    413: "The body is too large.",
    422: "The request breaks a rule.",
    429: "Too many requests.",
    503: "The database is out of reach. The request may be sent again.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": _REFUSALS[status]} for status in statuses}


def router(scope: Scope, *, is_page: bool = False) -> APIRouter:
    class Route(APIRoute):
        """FastAPI's dependencies run only after the body has been read, which is too late."""

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                await request.app.state.gate.admit(request, scope, is_page=is_page)
                return await handle(BoundedRequest(request.scope, request.receive))

            return guarded

    responses = refusals(*_REFUSALS)
    return APIRouter(
        route_class=Route, tags=[scope], responses=responses, include_in_schema=not is_page
    )


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


TheStore = Annotated[Store, Depends(_store)]
