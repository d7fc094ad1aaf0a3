"""`docc serve` and `docc worker`. Every command of docc imports this, so it stays light."""

from __future__ import annotations

import logging
import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from docc.errors import CompileError

if TYPE_CHECKING:
    from docc_server.store.opening import Store
    from docc_server.store.tokens import Scope

_SERVE = """Run the shared recipe server. Compilers use it when DOCC_SERVER names it.

Writing needs a token, and so does reading unless the server listens on loopback.

\b
Examples:
  docc serve
  docc serve token create ci --scope write
  docc serve --database postgresql://docc@db/docc --host 0.0.0.0
"""
_WORKER = """Tune the nests that the server has queued for this kind of machine.

Timings need the machine to themselves. Several workers on one machine take turns.

\b
Example:
  docc worker --database postgresql://docc@db/docc
"""
_database_option = click.option(
    "--database",
    metavar="URL",
    help="A postgresql:// URL or an SQLite file. The default is DOCC_DATABASE, "
    "or else server.sqlite beside your store.",
)
_FILE = click.Path(exists=True, dir_okay=False)


@click.group("serve", help=_SERVE, invoke_without_command=True)
@_database_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8765, type=click.IntRange(0, 65535), show_default=True, help="0 picks one."
)
@click.option("--private", is_flag=True, help="Ask for a token on loopback too, as behind a proxy.")
@click.option(
    "--rate",
    default=6000,
    type=click.IntRange(1),
    show_default=True,
    help="The most requests in a minute, for each token or address.",
)
@click.option("--tls-certificate", type=_FILE, help="Serve HTTPS, with this PEM file.")
@click.option("--tls-key", type=_FILE, help="The certificate's key, if not in the same file.")
@click.pass_context
def serve(
    context: click.Context,
    database: str | None,
    host: str,
    port: int,
    private: bool,
    rate: int,
    tls_certificate: str | None,
    tls_key: str | None,
) -> None:
    if context.invoked_subcommand:
        context.meta["docc.database"] = database
        return
    if tls_key and not tls_certificate:
        raise click.UsageError("--tls-key needs --tls-certificate")
    from docc_server.api.gate import Policy, is_loopback
    from docc_server.api.listening import listen

    _show_log()
    policy = Policy(is_loopback(host) and not private, rate)
    listen(_open(database), policy, host, port, tls_certificate, tls_key)


@serve.group("token", epilog="Example: docc serve token create ci --scope write")
def token() -> None:
    """Create, list and revoke tokens. The server need not run, or restart."""


@token.command("create", epilog="Example: docc serve token create ci --scope write")
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["read", "write", "admin"]),
    default="read",
    show_default=True,
    help="Each allows what those before it do.",
)
@_database_option
def create(name: str, scope: Scope, database: str | None) -> None:
    """Print a new token, for DOCC_TOKEN. It cannot be shown again."""
    click.echo(_open(database).tokens.create(name, scope)[1])


@token.command("list", epilog="Example: docc serve token list")
@_database_option
def list_tokens(database: str | None) -> None:
    """List the tokens, without their secrets."""
    from docc_tune.text import table

    rows = [
        [each.id, each.name, each.scope, _day(each.created), _day(each.revoked)]
        for each in _open(database).tokens.all()
    ]
    click.echo(table(["id", "name", "scope", "created", "revoked"], rows))


@token.command("revoke", epilog="Example: docc serve token revoke 3fa91c07d2be")
@click.argument("identifier", metavar="ID")
@_database_option
def revoke(identifier: str, database: str | None) -> None:
    """Refuse a token from now on."""
    if not (identifier.isascii() and _open(database).tokens.revoke(identifier)):
        remedy = "`docc serve token list` has the ids."
        raise CompileError(f"there is no token with the id {identifier!r}", remedy=remedy)
    click.echo(f"revoked {identifier}")


@serve.command("train", epilog="Example: docc serve train")
@_database_option
def train(database: str | None) -> None:
    """Train a model now, and use it if it is better on held-out nests."""
    from docc_server.retraining import retrain

    store = _open(database)
    click.echo("training", err=True)
    click.echo(retrain(store))


@click.command("worker", help=_WORKER, context_settings={"show_default": True})
@click.option("--database", metavar="URL", help="The server's postgresql:// URL, or DOCC_DATABASE.")
@click.option("--budget", default=60.0, type=click.FloatRange(1, 86400), help="Seconds for a nest.")
@click.option("--trials", default=200, type=click.IntRange(1), help="The most trials for a nest.")
@click.option(
    "--memory", default=16.0, type=click.FloatRange(2, 1e6), help="GiB for each process of a job."
)
@click.option(
    "--stalled",
    default=60.0,
    type=click.FloatRange(1, 86400),
    help="The seconds of silence after which a worker's job goes to another.",
)
@click.option(
    "--train", "training", default="17 * * * *", metavar="CRON", help="When to train; '' for never."
)
@click.option(
    "--lock",
    default="/tmp/docc-worker.lock",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file with which the workers of one machine take turns.",
)
@click.option("--drain", is_flag=True, help="Stop when no job is ready.")
def worker(
    database: str | None,
    budget: float,
    trials: int,
    memory: float,
    stalled: float,
    training: str,
    lock: Path,
    drain: bool,
) -> None:
    import asyncio

    from croniter import croniter

    from docc_sdk.native.toolchain import find_toolchain
    from docc_server.farm.job import Limits
    from docc_server.farm.worker import Schedule, Worker
    from docc_server.store.opening import is_postgres

    if not is_postgres(address := _address(database)):
        raise click.UsageError("the farm needs PostgreSQL: give the server's --database URL")
    if training and not croniter.is_valid(training):
        raise click.BadParameter("it must look like '17 * * * *'", param_hint="--train")
    find_toolchain()  # Without a compiler, every job would fail.
    _show_log()
    limits = Limits(budget, trials, int(memory * 2**30), lock.absolute())
    asyncio.run(Worker(_open(address), address, limits, Schedule(stalled, training, drain)).run())


def _address(given: str | None) -> str:
    above = click.get_current_context().meta.get("docc.database")
    return given or above or os.environ.get("DOCC_DATABASE", "")


def _open(given: str | None) -> Store:
    from docc_server.store.opening import Store

    return click.get_current_context().with_resource(closing(Store(_address(given))))


def _show_log() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("docc").setLevel(logging.INFO)
    for name in ("procrastinate", "psycopg"):  # What matters of theirs is said in one line.
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _day(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment)) if moment else ""
