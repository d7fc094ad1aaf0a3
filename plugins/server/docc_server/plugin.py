"""The entry point: `docc serve` and `docc worker`."""

from __future__ import annotations

from typing import Any

from docc.hooks import hookimpl

DOCC_API = 1


@hookimpl
def docc_commands() -> list[Any]:
    from docc_server.commands import serve, worker

    return [serve, worker]
