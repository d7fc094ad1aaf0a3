"""Replace what the user's command has made with a build in which loop nests are kernels."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from docc.failures import summary
from docc.settings import FATAL, is_on
from docc_c.driver.arguments import CommandLine, Input
from docc_c.driver.building import Builder
from docc_c.driver.compiler import Compiler
from docc_c.driver.flags import NOT_FOR_RELINKING
from docc_c.driver.linking import kernel_libraries
from docc_c.driver.messages import StepError, describe, say, warn
from docc_c.driver.reproducers import report
from docc_c.driver.target import Target
from docc_c.syntax.text import Text
from docc_c.translation import translate


def rebuild(
    compiler: Compiler, line: CommandLine, target: Target, texts: Mapping[Input, Text], folder: Path
) -> None:
    """A source that fails keeps its output. After an exception, the outputs may be damaged."""
    builder = Builder(compiler, line, target)
    built: dict[Input, Path] = {}
    for number, (source, text) in enumerate(texts.items()):
        try:
            if output := _lifted(builder, text, folder / str(number)):
                built[source] = output
        except Exception as error:
            if is_on(FATAL):
                raise
            message = f"{source.path}: compiled as written: {describe(error)}"
            report(message, compiler, line, [text], error)
    if line.mode != "link":
        for source, output in built.items():
            shutil.copyfile(output, line.output_of(source))
    elif built:
        words = line.with_objects(built, NOT_FOR_RELINKING)
        compiler.run("linking", [*words, *kernel_libraries(line)])


def _lifted(builder: Builder, text: Text, folder: Path) -> Path | None:
    folder.mkdir()
    translation = translate(text, builder.target.settings)
    try:
        output = builder.build(translation, folder) if translation.kernels else None
    except StepError:
        if is_on(FATAL):
            raise
        translation = translate(text, builder.target.settings, check=builder.check)
        output = builder.build(translation, folder) if translation.kernels else None
    for warning in translation.warnings:
        warn(warning)
    if failures := translation.failures:
        errors = (each.error for each in failures)
        report("; ".join(summary(failures)), builder.compiler, builder.line, [text], *errors)
    if builder.line.reports:
        for verdict in translation.verdicts:
            say(verdict)
    return output
