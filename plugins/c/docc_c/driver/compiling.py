"""A command with C sources: run it as it is, and then improve on its output if they have loops.

The diagnostics, the dependency files and the exit status are thus the real compiler's own.
"""

from __future__ import annotations

import gc
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from docc.settings import FATAL, is_on
from docc_c.driver.arguments import CommandLine, Input
from docc_c.driver.compiler import Compiler
from docc_c.driver.messages import StepError, describe, say, warn
from docc_c.driver.source import preprocess
from docc_c.driver.target import Target
from docc_c.syntax.text import Text


def compile_sources(compiler: Compiler, line: CommandLine, words: Sequence[str]) -> int:
    """The exit status of the user's command, which is `words`."""
    texts: dict[Input, Text] = {}
    faults = []
    with compiler.started(words) as process:
        for source in line.sources:
            try:
                text = preprocess(compiler, line, source.path)
            except (StepError, OSError) as error:
                faults.append(f"{source.path}: compiled as written: {describe(error)}")
            else:
                if text.loops:
                    texts[source] = text
        if status := process.wait():
            return status
    for fault in faults:
        warn(fault)
    if texts and not _rebuild_apart(compiler, line, texts):
        if is_on(FATAL):
            return 1
        again = compiler.capture(words)
        if again.returncode:
            say(again.stderr.decode(errors="replace").rstrip())
        return again.returncode
    return 0


def report_obstacle(line: CommandLine, reason: str) -> None:
    if line.reports:
        for source in line.sources:
            say(f"{source.path}: compiled as written: {reason}")


def _rebuild_apart(compiler: Compiler, line: CommandLine, texts: Mapping[Input, Text]) -> bool:
    """Whether the outputs are whole. In a child process, not even a crash can fail the build."""
    import tempfile  # Slow to import, and a file without loops does not need it.

    names = ", ".join(source.path for source in texts)
    try:
        with tempfile.TemporaryDirectory(prefix="docc-", ignore_cleanup_errors=True) as folder:
            child = os.fork()
            if not child:
                status = 1
                try:
                    _rebuild(compiler, line, texts, Path(folder))
                    status = 0
                except Exception as error:
                    _report(
                        f"{names}: compiled as written: {describe(error)}", compiler, line, error
                    )
                finally:
                    os._exit(status)
            status = _wait(child)
    except OSError as error:
        warn(f"{names}: compiled as written: {describe(error)}")
        return False
    if status < 0:
        message = f"{names}: compiled as written: the optimizer ended: {signal.strsignal(-status)}"
        _report(message, compiler, line, None, *texts.values())
    return status == 0


def _report(
    message: str, compiler: Compiler, line: CommandLine, error: Exception | None, *texts: Text
) -> None:
    import traceback  # These are slow to import, and seldom needed.

    from docc_c.driver.reproducers import report

    if is_on(FATAL):
        say("".join(traceback.format_exception(error)) if error else f"docc: error: {message}")
    else:
        report(message, compiler, line, texts, *filter(None, [error]))


def _rebuild(
    compiler: Compiler, line: CommandLine, texts: Mapping[Input, Text], folder: Path
) -> None:
    target = Target(compiler, line)
    if target.obstacle:
        report_obstacle(line, target.obstacle)
        return
    gc.set_threshold(100_000)  # Collections would take a sixth of this short process's time.
    from docc_c.driver.rebuilding import rebuild  # This imports the whole optimizer.

    rebuild(compiler, line, target, texts, folder)


def _wait(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGTERM)
        os.waitpid(child, 0)
        raise
