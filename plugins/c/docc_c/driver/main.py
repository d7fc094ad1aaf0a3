"""The program ``docc-cc``, which stands in for cc."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from docc_c.driver.arguments import OWN_FLAGS, CommandLine
from docc_c.driver.compiler import Compiler
from docc_c.driver.compiling import compile_sources, report_obstacle
from docc_c.driver.flags import obstacle
from docc_c.driver.linking import kernel_libraries, takes_kernels
from docc_c.driver.messages import UsageError, say

_HELP = """Usage: docc cc [OPTIONS] FILES...

Stand in for the C compiler, and optimize the loop nests of C files. The real compiler is the one
that DOCC_CC names, or CC, or else cc, gcc or clang.

Example:
  make CC="docc cc" CFLAGS="-O2 -march=native -fdocc-report"

Options of docc:
{options}

All other options are those of the real compiler:
"""


class _Signalled(BaseException):
    """Unwinds the stack, so that children are stopped and temporary files removed."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)
    try:
        status = _drive(sys.argv[1:] if arguments is None else arguments)
    except _Signalled as signalled:
        status = -signalled.args[0]
    except (UsageError, OSError) as error:
        say(f"docc: error: {error}")
        status = 1
    if status < 0:  # make and the shell tell a program that was stopped from one that has failed.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def _drive(arguments: Sequence[str]) -> int:
    compiler = Compiler()
    line = CommandLine([*compiler.flags, *arguments])
    words = line.words
    if compiler.is_nested:
        return compiler.hand_over(words)
    if list(arguments) in (["--help"], ["-h"]):
        options = "\n".join(f"  {flag:<24} {text}" for flag, text in OWN_FLAGS.items())
        print(_HELP.format(options=options), flush=True)
        return compiler.hand_over([*words[:-1], "--help"])
    if line.mode == "link" and takes_kernels(compiler, line):
        words = [*words, *kernel_libraries(line)]
    if line.mode == "other" or not line.sources:
        return compiler.hand_over(words)
    if reason := obstacle(line):
        report_obstacle(line, reason)
        return compiler.hand_over(words)
    return compile_sources(compiler, line, words)


def _unwind(number: int, _frame: object) -> NoReturn:
    raise _Signalled(number)
