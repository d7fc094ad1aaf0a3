"""Running the application under uvicorn."""

from __future__ import annotations

import logging
import socket

import uvicorn

from docc.errors import CompileError
from docc_server.api.app import create_app
from docc_server.api.gate import Policy, is_loopback
from docc_server.store.opening import Store
from docc_tune.blas import one_blas_thread

_log = logging.getLogger("docc.server")


def listen(
    store: Store, policy: Policy, host: str, port: int, certificate: str | None, key: str | None
) -> None:
    config = uvicorn.Config(
        create_app(store, policy),
        log_config=None,
        access_log=False,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        limit_concurrency=1000,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except OSError as error:
        raise CompileError(f"{certificate}: not a certificate with its key: {error}") from None
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise CompileError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it has made. Without it an answer waits for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    place = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    _log.info("serving %s at http%s://%s", store.database.name, "s" * bool(certificate), place)
    if not (certificate or is_loopback(host)):
        _log.warning("without TLS, here or in a proxy, tokens cross the network as they are")
    with one_blas_thread():
        uvicorn.Server(config).run([listener])
