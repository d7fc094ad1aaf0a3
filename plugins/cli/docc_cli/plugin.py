"""The entry point: the built-in subcommands come through the same hook as any other plugin's."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from docc.hooks import hookimpl

DOCC_API = 1

_COMMANDS = (
    "bench",
    "cache",
    "compile",
    "demo",
    "doctor",
    "explain",
    "heat_map",
    "new_plugin",
    "plugins",
    "run",
    "tune",
    "view",
)


@hookimpl
def docc_commands() -> Iterable[Any]:
    return [import_module(f"docc_cli.commands.{name}").command for name in _COMMANDS]
