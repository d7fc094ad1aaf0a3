"""The hooks of the C front end."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from docc.hooks import hookimpl

if TYPE_CHECKING:
    from docc.extensions import Frontend

DOCC_API = 1


@hookimpl
def docc_frontends() -> list[Frontend]:
    from docc_c.frontend import CFiles

    return [CFiles()]


@hookimpl
def docc_commands() -> list[Any]:
    from docc_c.driver.command import command

    return [command]
