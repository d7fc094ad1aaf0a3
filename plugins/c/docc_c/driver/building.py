"""From a translation to one object, or one file of assembly.

The program and its kernels are compiled apart, since each needs flags that would harm the other.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from attrs import frozen

from docc_c.driver import flags
from docc_c.driver.arguments import CommandLine
from docc_c.driver.compiler import Compiler
from docc_c.driver.target import Target
from docc_c.translation import Translation
from docc_sdk.native.flags import tuning_flags

_LOCAL_LABEL = re.compile(rb"(?<![\w.])\.L(?=[\w.])")


@frozen
class Builder:
    compiler: Compiler
    line: CommandLine
    target: Target

    def build(self, translation: Translation, folder: Path) -> Path:
        """Make a file in the folder that can stand for the compiler's own output."""
        if self.line.mode == "assembly":
            return self._assembly(translation, folder)
        program, kernels, merged = (folder / f"{name}.o" for name in ("program", "kernels", "all"))
        self._program(translation, "-c", program)
        self._kernels(translation, ["-c", "-o", str(kernels)])
        words = [*self.line.only(flags.FOR_TOOLS), "-r", "-nostdlib", "-Wl,--build-id=none"]
        self.compiler.run(
            "merging objects", [*words, str(program), str(kernels), "-o", str(merged)]
        )
        return merged

    def check(self, kernels: str, flags: tuple[str, ...]) -> None:
        """Raise StepError unless a file of kernels compiles."""
        self._kernels(Translation(b"", kernels, flags), ["-c", "-o", os.devnull])

    def _assembly(self, translation: Translation, folder: Path) -> Path:
        program, kernels, merged = (folder / f"{name}.s" for name in ("program", "kernels", "all"))
        self._program(translation, "-S", program)
        # One file of assembly has one table of lines, and that is the program's.
        self._kernels(translation, ["-g0", "-S", "-o", str(kernels)])
        renamed = _LOCAL_LABEL.sub(b".Ldocc", kernels.read_bytes())
        merged.write_bytes(program.read_bytes() + renamed)
        check = [*self.line.only(flags.FOR_KERNELS), "-g0", "-c", str(merged)]
        self.compiler.run("merging assembly", [*check, "-o", str(folder / "all.o")])
        return merged

    def _program(self, translation: Translation, mode: str, output: Path) -> None:
        # The compiler names the unit after the first line marker of the file.
        source = output.with_suffix(".i")
        source.write_bytes(translation.program)
        words = self.line.without(flags.NOT_FOR_PREPROCESSED)
        if self.target.is_clang:  # It would expand names such as `unix` a second time.
            words += ["-Xclang", "-undef"]
        words += [mode, str(source), "-o", str(output)]
        self.compiler.run("compiling the rewritten file", words)

    def _kernels(self, translation: Translation, output: list[str]) -> None:
        line, settings = self.line, self.target.settings
        is_cross = bool(line.last("-target|--target=.*|--sysroot.*"))
        tuning = tuning_flags(
            is_clang=self.target.is_clang,
            is_x86=self.target.architecture == "x86_64",
            vector_bytes=settings.vector_bytes,
            may_use_libmvec=not (settings.strict or is_cross),
        )
        words = ["-O3", *tuning, *line.only(flags.FOR_KERNELS), *translation.flags]
        if line.last("-ffp-contract=.*") == "-ffp-contract=off":
            words.append("-ffp-contract=off")
        # From standard input, so that no temporary name reaches the debug information.
        text = _pinned(translation.kernels).encode(errors="surrogateescape")
        self.compiler.run("compiling the kernels", [*words, *output, "-x", "c", "-"], text)


def _pinned(source: str) -> str:
    """Keep generated lines on the user's line that they come from. They would count on from it."""
    own = '#line 1 "<docc>"'
    lines, place = [own], ""
    for line in source.split("\n"):
        if line.lstrip().startswith("#line "):
            place = line
            continue
        lines += [place, line] if place else [line]
        if place and line == "}":
            lines.append(own)
            place = ""
    return "\n".join(lines)
