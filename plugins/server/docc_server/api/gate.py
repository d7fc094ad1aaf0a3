"""What a request passes before its route sees it: a token, a rate, a size and a depth."""

from __future__ import annotations

import base64
import ipaddress
import re
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from attrs import frozen
from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from docc_server.store.tokens import Scope, Tokens

#: The most bytes in a body, and the most brackets that may be open in it.
LARGEST, DEEPEST = 4 << 20, 200

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


@frozen
class Policy:
    #: Whether reading needs no token. It holds only for requests that come from this host.
    is_open: bool = False
    #: Requests in a minute, for each token and for each address without one.
    rate: int = 6000


class Gate:
    def __init__(self, tokens: Tokens, policy: Policy) -> None:
        self._tokens, self._policy = tokens, policy
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._rate = RateLimitItemPerMinute(policy.rate)

    async def admit(self, request: Request, scope: Scope, *, is_page: bool) -> None:
        """A browser sends a password by itself, so only pages, which change nothing, take one."""
        header = request.headers.get("authorization")
        secret = header and _secret(header, is_page)
        token = await run_in_threadpool(self._tokens.find, secret) if secret else None
        caller = token.id if token else request.client.host if request.client else ""
        if not self._limiter.hit(self._rate, caller):
            detail = f"over {self._policy.rate} requests in a minute"
            raise HTTPException(429, detail, {"Retry-After": "60"})
        if token is None:
            if header is None and scope == "read" and self._policy.is_open and _is_local(request):
                return
            detail = "the token is unknown or revoked" if header else "a token is needed"
            challenge = 'Basic realm="docc: a token is the password"' if is_page else "Bearer"
            raise HTTPException(401, detail, {"WWW-Authenticate": challenge})
        if not token.allows(scope):
            raise HTTPException(403, f"this needs a token for {scope}, not for {token.scope}")


class BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            too_large, data = HTTPException(413, f"the body has over {LARGEST} bytes"), bytearray()
            if int(self.headers.get("content-length", 0)) > LARGEST:
                raise too_large
            async for chunk in self.stream():
                if len(data) + len(chunk) > LARGEST:
                    raise too_large
                data += chunk
            self._body = bytes(data)
        return self._body

    async def json(self) -> Any:
        """Unlike Python's own parser, this refuses NaN and lone surrogates."""
        if _depth(data := await self.body()) > DEEPEST:
            raise HTTPException(422, f"the body is nested over {DEEPEST} deep")
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError as error:
            raise HTTPException(400, f"the body is not JSON: {error}") from None


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def _is_local(request: Request) -> bool:
    """Not through a proxy, nor from a page whose own name has been pointed at this host."""
    if any(name in request.headers for name in _PROXY_HEADERS) or not request.client:
        return False
    name = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]")
    return is_loopback(request.client.host) and is_loopback(name)


def _secret(header: str, takes_password: bool) -> str:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "basic" and takes_password:
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def _depth(data: bytes) -> int:
    if data.count(b"[") + data.count(b"{") <= DEEPEST:
        return 0
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(b"".join(unescaped.split(b'"')[::2]), np.uint8)
    steps = np.isin(codes, list(b"[{")).astype(np.int32) - np.isin(codes, list(b"]}"))
    return int(steps.cumsum().max(initial=0))
