"""`docc heat-map`: draw a benchmark run that was saved."""

import json
from pathlib import Path

import click

from docc_cli.destinations import check_destination, write
from docc_cli.options import svg_path


@click.command("heat-map")
@click.argument("saved", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    required=True,
    metavar="FILE.svg",
    callback=svg_path,
    help="Where to write the picture.",
)
def command(saved: Path, output: Path) -> None:
    """Draw the speedups in a file that `docc bench --json` wrote.

    \b
    Examples:
      docc heat-map times.json -o speedups.svg
    """
    from docc_cli.benchmark.heat_map import draw

    try:
        picture = draw(json.loads(saved.read_bytes()))
    except json.JSONDecodeError as error:
        raise click.ClickException(f"{saved}:{error.lineno}: not JSON: {error.msg}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise click.ClickException(
            f"{saved}: cannot be drawn as a run of `docc bench --json`: {cause}"
        ) from None
    check_destination(output)
    write(output, picture.encode())
