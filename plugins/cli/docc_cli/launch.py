"""The `docc` script. As with git, `docc NAME` runs a script `docc-NAME` that lies beside it.

Such a command does not wait for click and the plugins to be imported, nor for a second Python.
"""

import sys
from contextlib import suppress
from pathlib import Path

__all__ = ["main"]


def main() -> None:
    script, *words = sys.argv
    if words and (sibling := _sibling(Path(script).resolve(), words[0])):
        sys.argv[:2] = [str(sibling)]
        exec(compile(sibling.read_bytes(), sibling, "exec"), {"__name__": "__main__"})
    else:
        from docc_cli import main as program

        program.main()


def _sibling(script: Path, name: str) -> Path | None:
    """The script of a command, if it is one for the same interpreter."""
    with suppress(OSError, ValueError):
        sibling = script.with_name(f"docc-{name}")
        with script.open("rb") as own, sibling.open("rb") as other:
            return sibling if own.readline() == other.readline() else None
    return None
