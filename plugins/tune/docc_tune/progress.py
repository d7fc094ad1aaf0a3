"""Showing how much of a budget is spent: a bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from docc_tune.text import printable

#: The least seconds between two lines of a log.
_PAUSE = 10.0


@contextmanager
def progress_bar(budget: float, is_shown: bool) -> Iterator[Callable[[str], None]]:
    """Gives a function that shows a status. No thread redraws it: that would be timed too."""
    if not is_shown:
        yield lambda status: None
        return
    if not sys.stderr.isatty():
        yield _logger(budget)
        return
    from rich.console import Console  # Slow to import.
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.completed:.0f}/{task.total:.0f} s"), BarColumn(20)
    status_column, start = TextColumn("{task.description}", markup=False), time.monotonic()
    with Progress(
        *columns,
        status_column,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=budget)

        def show(status: str) -> None:
            spent = min(time.monotonic() - start, budget)
            bar.update(task, completed=spent, description=printable(status), refresh=True)

        yield show


def _logger(budget: float) -> Callable[[str], None]:
    start = last = time.monotonic()

    def show(status: str) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= _PAUSE:
            last = now
            print(f"{now - start:.0f}/{budget:.0f} s {printable(status)}", file=sys.stderr)

    return show
