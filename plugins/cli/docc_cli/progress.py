"""Saying on standard error what a command is busy with, once that has taken a while."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

__all__ = ["working"]

#: In seconds: how often a terminal's line is renewed, and when a log gets its one line.
TICK, PATIENCE = 1.0, 5.0
_ERASE = "\x1b[K"


@contextmanager
def working(activity: str) -> Iterator[None]:
    """It takes a thread, so it is not for work that is timed or that forks."""
    stream, start, done = sys.stderr, time.monotonic(), threading.Event()

    def tick() -> None:
        shown = False
        while not done.wait(TICK):
            # The cursor goes back to the start, so that a warning overwrites the line.
            line = f"{activity}... {time.monotonic() - start:.0f} s{_ERASE}\r"
            shown = True
            print(line, end="", file=stream, flush=True)
        print(_ERASE * shown, end="", file=stream, flush=True)

    def report() -> None:
        with suppress(OSError):
            if stream.isatty():
                tick()
            elif not done.wait(PATIENCE):
                print(f"{activity}...", file=stream, flush=True)

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
