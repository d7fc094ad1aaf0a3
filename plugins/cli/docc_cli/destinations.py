"""The files that commands write."""

import os
from pathlib import Path

import click

__all__ = ["STANDARD_OUTPUT", "check_destination", "write"]

STANDARD_OUTPUT = Path("-")


def check_destination(path: Path | None, **inputs: Path | None) -> None:
    """Make its folder. Refuse what cannot be written or is an input, before the work is done."""
    if path is None or path == STANDARD_OUTPUT:
        return
    for name, each in inputs.items():
        if each and path.exists() and each.exists() and path.samefile(each):
            raise click.UsageError(f"writing {path} would overwrite the {name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.UsageError(f"cannot make the folder {path.parent}: {error.strerror}") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise click.UsageError(f"you may not write {path}")


def write(path: Path, data: bytes) -> None:
    if path == STANDARD_OUTPUT:
        click.echo(data, nl=not data.endswith(b"\n"))
        return
    path.write_bytes(data)
    click.echo(f"wrote {path}", err=True)
