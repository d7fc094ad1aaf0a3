"""`docc db`: look into the store, and keep it."""

from __future__ import annotations

import sys
import time
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from docc.errors import CompileError
from docc_tune.text import describe_choices, duration, printable, table

if TYPE_CHECKING:
    from docc_tune.sharing.connection import Server
    from docc_tune.store.records import Contents, NestRecord, Verdict

_HELP = """Look into the store of measured recipes, and keep it.

It is the file that DOCC_STORE names, or else docc/store.sqlite in your data folder.

\b
Examples:
  docc db list
  docc db export tuned.jsonl
"""
_seed_option = click.option(
    "--seed", is_flag=True, help="Read the seed that ships with docc instead."
)
_server_option = click.option(
    "--server", "address", metavar="URL", default="", help="The server, if not that in DOCC_SERVER."
)


@click.group("db", help=_HELP)
def db() -> None:
    pass


@db.command("list", epilog="Example: docc db list")
@_seed_option
def list_records(seed: bool) -> None:
    """List the nests that were measured, and the guard's verdicts on programs."""
    from docc_sdk.native.places import store_path

    contents = _contents(seed)
    if not (contents.nests or contents.verdicts):
        click.echo(f"Nothing is stored in {store_path()}. `docc tune` measures a program.")
    nests = [
        [n.key[:8], n.name, _sizes(n), str(n.machine), str(len(n.trials)), f"{_best(n):.2f}x"]
        for n in contents.nests
    ]
    verdicts = [
        [v.program[:8], v.name, v.label, str(v.machine), f"{v.speedup:.2f}x"]
        for v in contents.verdicts
    ]
    tables = [table(["nest", "in", "sizes", "machine", "trials", "best"], nests, 4)] * bool(nests)
    tables += [table(["program", "name", "sizes", "machine", "gain"], verdicts, 4)] * bool(verdicts)
    if tables:
        click.echo("\n\n".join(tables))


@db.command("show", epilog="Example: docc db show 3fa91c")
@click.argument("key")
@_seed_option
def show(key: str, seed: bool) -> None:
    """Show trials and recipes. KEY is a name, or the start of a key that `list` prints."""
    contents = _contents(seed)
    parts = [_nest(n) for n in contents.nests if n.key.startswith(key) or n.name == key]
    parts += (_verdict(v) for v in contents.verdicts if v.program.startswith(key) or v.name == key)
    if not parts:
        raise CompileError(
            f"nothing is stored under {key!r}", remedy="`docc db list` has the keys."
        )
    click.echo("\n\n".join(parts))


@db.command("export", epilog="Example: docc db export tuned.jsonl.gz")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_seed_option
def export(file: Path, seed: bool) -> None:
    """Write all records to FILE as JSON Lines, compressed if its name ends in .gz."""
    from docc_sdk.native.places import store_path
    from docc_tune.store import files

    if file.exists() and store_path().exists() and file.samefile(store_path()):
        raise click.BadParameter("this is the store itself", param_hint="FILE")
    contents = _contents(seed)
    files.save(contents, file)
    click.echo(f"wrote {_counts(contents)} to {file}")


@db.command("import", epilog="Example: docc db import tuned.jsonl")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_file(file: Path) -> None:
    """Add the records of an export: all of them, or none if the file has a fault."""
    from docc_tune.store import files

    _add(files.load(file))


@db.command("push", epilog="Example: docc db push --server https://recipes.example.org")
@_server_option
def push(address: str) -> None:
    """Send all records to a server, with the token in DOCC_TOKEN. None is added twice."""
    from docc_tune.sharing import mirroring
    from docc_tune.sharing.client import deliveries
    from docc_tune.sharing.outbox import Outbox

    server, contents = _server(address), _contents(False)
    total = len(contents.nests) + len(contents.verdicts)
    with click.progressbar(length=total, label="sending", file=sys.stderr) as bar:
        new = mirroring.push(server, contents, bar.update)
    list(deliveries(server, Outbox(server.address), lambda: mirroring.SECONDS))
    click.echo(f"sent {_counts(contents)}; {new} trials are new to the server")


@db.command("pull", epilog="Example: docc db pull --server https://recipes.example.org")
@_server_option
@click.option("--model", is_flag=True, help="Take the server's network too.")
def pull(address: str, model: bool) -> None:
    """Add all records of a server, as `import` adds those of a file."""
    from docc_tune.learning.network import Model
    from docc_tune.sharing import mirroring

    server, weights = _server(address), None
    with click.progressbar(count(), label="receiving", show_pos=True, file=sys.stderr) as bar:
        contents = mirroring.pull(server, bar.update)
    try:
        if model:
            Model.loads(weights := server.fetch("/v1/model", seconds=mirroring.SECONDS))
    except ValueError as error:
        raise server.error(f"has sent a faulty model: {error}") from None
    _add(contents, weights)


@db.command("prune", epilog="Example: docc db prune --older-than 90")
@click.option(
    "--older-than",
    type=click.FloatRange(0),
    metavar="DAYS",
    help="Drop what was last measured earlier. 0 drops everything.",
)
@click.option("--other-machines", is_flag=True, help="Drop what other processors have measured.")
def prune(older_than: float | None, other_machines: bool) -> None:
    """Drop records."""
    from docc_sdk.native.places import store_path
    from docc_tune.machines import this_machine
    from docc_tune.store.database import Store

    if older_than is None and not other_machines:
        raise click.UsageError("say what to drop, with --older-than or --other-machines")
    nests = verdicts = 0
    if store_path().exists():
        before = 0 if older_than is None else time.time() - older_than * 86400
        with Store.changing() as store:
            nests, verdicts = store.prune(
                before, this_machine().processor if other_machines else None
            )
    click.echo(f"dropped {nests} nests and {verdicts} verdicts")


@db.command("train", epilog="Example: docc db train")
def train() -> None:
    """Train the network on the store and the seed. Later transfers use the new weights."""
    from docc_tune.learning import training
    from docc_tune.learning.transfer import seed_nests
    from docc_tune.store.database import Store

    nests, start = [*_contents(False).nests, *seed_nests()], time.monotonic()
    with click.progressbar(length=100, label="training", file=sys.stderr) as bar:
        model = training.train(nests, progress=lambda share: bar.update(int(100 * share) - bar.pos))
    with Store.changing() as store:
        store.keep_model(model.dumps())
    trials, seconds = sum(len(each.trials) for each in nests), time.monotonic() - start
    click.echo(f"trained on {trials} trials of {len(nests)} nests in {duration(seconds)}")


def _add(contents: Contents, weights: bytes | None = None) -> None:
    from docc_tune.store.database import Store

    with Store.changing() as store:
        added = sum(store.add(nest, nest.trials) for nest in reversed(contents.nests))
        for verdict in contents.verdicts:
            store.settle(verdict)
        if weights:
            store.keep_model(weights)
    click.echo(f"read {_counts(contents)}; {added} trials are new")


def _counts(contents: Contents) -> str:
    return f"{len(contents.nests)} nests and {len(contents.verdicts)} verdicts"


def _server(address: str) -> Server:
    from docc_tune.sharing.connection import Server

    if server := Server.named(address):
        return server
    raise click.UsageError("name the server, with --server or DOCC_SERVER")


def _contents(is_seed: bool) -> Contents:
    from docc_tune.learning.transfer import seed_nests
    from docc_tune.store.database import Store
    from docc_tune.store.records import Contents

    if is_seed:
        return Contents(seed_nests())
    with Store.open() as store:
        return store.contents() if store else Contents()


def _best(nest: NestRecord) -> float:
    return max([1.0, *(each.gain for each in nest.trials)])


def _sizes(nest: NestRecord) -> str:
    return " ".join(f"{name}={size}" for name, size in nest.sizes.items()) or "fixed"


def _nest(nest: NestRecord) -> str:
    rows = [
        [f"{t.gain:.2f}x" if t.gain else t.status, describe_choices(t.choices), t.detail]
        for t in sorted(nest.trials, key=lambda each: -each.gain)
    ]
    head = f"nest {nest.key} in `{nest.name}`, {_sizes(nest)}, for {nest.target} on {nest.machine}"
    lines = [printable(head), table(["gain", "choices", ""], rows)]
    for recipe in [each.recipe for each in nest.winners[:1] if each.recipe]:
        lines += ["The best recipe:", *(printable(f"  {step}") for step in recipe.steps)]
    return "\n".join(lines)


def _verdict(verdict: Verdict) -> str:
    head = (
        f"program {verdict.program[:16]}, `{verdict.name}` for {verdict.label} on {verdict.machine}"
    )
    outcome = f"{verdict.speedup:.2f}x with:" if verdict.recipe.steps else "the default stays"
    return "\n".join(
        map(printable, [f"{head}: {outcome}", *(f"  {s}" for s in verdict.recipe.steps)])
    )
