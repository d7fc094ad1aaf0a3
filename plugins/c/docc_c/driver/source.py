"""A C file as the user's compiler sees it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from docc.errors import CompileError, ToolchainError
from docc.limits import C_BYTES
from docc_c.driver.arguments import CommandLine
from docc_c.driver.compiler import Compiler
from docc_c.driver.flags import NOT_FOR_PREPROCESSING, flag_obstacle
from docc_c.driver.messages import StepError, UsageError
from docc_c.driver.target import Target
from docc_c.settings import Settings
from docc_c.syntax.text import Text


def preprocess(compiler: Compiler, line: CommandLine, path: str) -> Text:
    words = [*line.without(NOT_FOR_PREPROCESSING), "-E", "-x", "c", path]
    return Text(compiler.run("preprocessing", words))


def read_source(path: Path, flags: Sequence[str]) -> tuple[Text, Settings]:
    """Check and preprocess a file as ``docc cc -O2`` would with these further flags."""
    name = f"./{path}" if str(path).startswith(("-", "@")) else str(path)
    if path.is_file():
        C_BYTES.check(path.stat().st_size, f"{path}: the file")
    try:
        compiler = Compiler()
        line = CommandLine(["-O2", *compiler.flags, *flags])
        if line.lacks_value:
            raise CompileError(f"{path}: the flag {line.words[-1]} needs a value")
        if line.inputs:
            raise CompileError(f"{line.inputs[0].path} is not a flag of the C compiler")
        check = [*line.without(NOT_FOR_PREPROCESSING), "-fsyntax-only", "-x", "c", name]
        done = compiler.capture(check)
        if done.returncode:
            message = done.stderr.decode(errors="replace").rstrip()
            raise CompileError(message or f"{path}: the C compiler failed without a message")
        target = Target(compiler, line)
        if reason := flag_obstacle(line) or target.obstacle:
            raise CompileError(f"{path}: nothing can be lifted: {reason}")
        return preprocess(compiler, line, name), target.settings
    except (UsageError, StepError, OSError) as error:
        raise ToolchainError(str(error)) from None
