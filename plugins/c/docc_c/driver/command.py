"""`docc cc` as a command of click. The `docc` script goes straight to ``docc-cc`` instead."""

from __future__ import annotations

import click

from docc_c.driver.main import main


class _Verbatim(click.Command):
    """Every word belongs to the compiler, `--help` and `--` too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["words"] = args
        return []


@click.command("cc", cls=_Verbatim)
def command(words: list[str]) -> None:
    """Stand in for the C compiler, and optimize loop nests."""
    main(words)
