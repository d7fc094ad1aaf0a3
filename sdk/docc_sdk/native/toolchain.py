"""The C and C++ compilers: finding them, asking what they can do, and running them."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from docc.errors import BuildError, ToolchainError
from docc_sdk.native.cache import digest
from docc_sdk.native.places import processor
from docc_sdk.native.programs import installed_compilers, is_docc, words
from docc_sdk.native.records import read_record, write_record

__all__ = ["Toolchain", "find_cxx_toolchain", "find_toolchain"]

_VARIABLES = {"C": "CC", "C++": "CXX"}
_INSTALL = {
    "C": "Install gcc or clang (on Debian: apt install gcc), or name a C compiler in CC.",
    "C++": "Install g++ or clang (on Debian: apt install g++), or name a C++ compiler in CXX.",
}
_SHOWN_LINES = 20
#: By itself, clang allows fewer levels of nesting than docc does.
_DEEP = "-fbracket-depth=2048"

_answers: dict[str, str] = {}


@frozen
class Toolchain:
    """A compiler that takes the options of gcc."""

    command: tuple[str, ...]
    #: The words of ``DOCC_CFLAGS``. They come last, so they override the flags of docc.
    user_flags: tuple[str, ...]
    #: Changes when the compiler's files do.
    stamp: str
    language: Literal["C", "C++"] = "C"
    #: The variables that have chosen the compiler and its flags, if they are not the usual ones.
    settings: str = ""

    @staticmethod
    def of(command: Sequence[str]) -> Toolchain:
        """The C compiler that these words run."""
        return _toolchain([shutil.which(command[0]) or command[0], *command[1:]], "C")

    @property
    def version(self) -> str:
        """The first line that ``--version`` prints."""
        return self._remembered("version", lambda: self._run(["--version"]).partition("\n")[0])

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def identity(self) -> str:
        """A digest of all that built code depends on, apart from its source and flags."""
        paths = (
            os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
        )
        settings = repr((self.command, self.user_flags, self.language))
        return digest(settings, self.stamp, processor(), *paths)

    def supports(self, *flags: str, source: str = "") -> bool:
        """Whether the flags are known or, given a `source`, whether it links with them."""

        def probe() -> str:
            mode = ["-shared", "-fPIC"] if source else ["-E"]
            try:
                self._run(
                    [*flags, *mode, "-x", self.language.lower(), "-", "-o", os.devnull], text=source
                )
            except ToolchainError:
                return ""
            return "yes"

        # A refusal is not kept on disk, because installing a library may end it.
        return bool(self._remembered(repr((flags, source)), probe))

    def build(
        self, inputs: Sequence[Path], library: Path, flags: Sequence[str], link: Sequence[str]
    ) -> None:
        """Make a shared library of sources or objects in the same folder."""
        files = ["-o", library.name, *(f"./{each.name}" for each in inputs)]
        # With -Bsymbolic, no function of the process stands in for a kernel of the same name.
        options = ["-shared", "-fPIC", "-pipe", "-Wl,-Bsymbolic", *flags, *self.user_flags]
        options += [_DEEP] * self.is_clang
        if self.is_clang and inputs[0].suffix == ".o":
            options.append("-Qunused-arguments")
        self._run([*options, *files, *link, "-lm"], folder=library.parent)
        if not library.is_file():
            raise ToolchainError(f"{self._title} wrote no library", remedy=_INSTALL[self.language])

    def link(self, source: Path, program: Path, flags: Sequence[str], link: Sequence[str]) -> None:
        """Make an executable of one source file."""
        self._run([*flags, *self.user_flags, "-o", str(program), str(source), *link])

    def compile(
        self, source: Path, flags: Sequence[str], output: Path, *, is_header: bool = False
    ) -> None:
        """Make an object for a shared library, or a precompiled header for such objects."""
        name = f"./{source.name}" if source.parent == output.parent else str(source)
        files = ["-x", self.language.lower() + "-header" * is_header, name, "-o", output.name]
        options = ["-c", "-fPIC", "-pipe", *["-Qunused-arguments", _DEEP] * self.is_clang, *flags]
        self._run([*options, *self.user_flags, *files], folder=output.parent)

    def stamp_of_includes(self, header: Path, flags: Sequence[str] = ()) -> str:
        """Text that changes when a header does, or a file that it includes."""
        files = ["-M", "-MT", "all", "-x", self.language.lower(), str(header)]
        arguments = [*flags, *self.user_flags, *files]
        rule = self._remembered(repr([arguments, _stamp([header])]), lambda: self._run(arguments))
        words = re.findall(r"(?:\\.|[^\s\\])+", rule)[1:]
        try:
            return _stamp(Path(re.sub(r"\\(.)|\$(\$)", r"\1\2", word)) for word in words)
        except OSError:  # A file has gone, so the compiler must be asked again.
            return self._run(arguments)

    @property
    def _title(self) -> str:
        return f"the {self.language} compiler `{shlex.join(self.command)}`"

    def _remembered(self, question: str, ask: Callable[[], str]) -> str:
        key = digest("toolchain", self.identity, question)
        if key not in _answers:
            answer = read_record(key)
            if answer is None and (answer := ask()):
                write_record(key, answer)
            _answers[key] = answer
        return _answers[key]

    def _run(self, arguments: list[str], *, text: str = "", folder: Path | None = None) -> str:
        name = shlex.join(self.command)
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                input=text,
                cwd=folder,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise ToolchainError(
                f"{self._title} cannot be run: {error.strerror}", remedy=_INSTALL[self.language]
            ) from None
        if done.returncode:
            output = (done.stderr or done.stdout).splitlines()[:_SHOWN_LINES]
            head = f"{self._title} failed with status {done.returncode}"
            settings = self.settings or f"{_VARIABLES[self.language]} and DOCC_CFLAGS"
            raise BuildError(
                "\n".join([head, f"    {name} {shlex.join(arguments)}", *output]),
                remedy=f"Check {settings}; `docc doctor` tests the compiler.",
            )
        return done.stdout


def find_toolchain() -> Toolchain:
    """The compiler that ``CC`` names, or else the first of cc, gcc and clang that is installed.

    docc itself, which stands in for cc in builds of C projects, is passed over.
    """
    if chosen := _chosen("C"):
        return chosen
    program = next(installed_compilers(), None)
    if program is None:
        raise ToolchainError("no C compiler was found on PATH", remedy=_INSTALL["C"])
    return _toolchain([program], "C")


def find_cxx_toolchain() -> Toolchain:
    """The compiler that ``CXX`` names, or else the C compiler, which is told to read C++."""
    return _chosen("C++") or evolve(find_toolchain(), language="C++")


def _chosen(language: Literal["C", "C++"]) -> Toolchain | None:
    variable = _VARIABLES[language]
    chosen = os.environ.get(variable, "").strip()
    if not chosen:
        return None
    command = [chosen] if shutil.which(chosen) else words(variable)
    if is_docc(command):
        return None
    program = shutil.which(command[0])
    if program is None:
        raise ToolchainError(
            f"the {language} compiler `{command[0]}`, which {variable} names, was not found",
            remedy=_INSTALL[language],
        )
    return _toolchain([program, *command[1:]], language)


def _toolchain(given: list[str], language: Literal["C", "C++"]) -> Toolchain:
    command = (str(Path(given[0]).absolute()), *given[1:])
    # A wrapper such as ccache names the real compiler in a later word.
    stamp = _stamp(Path(path) for path in map(shutil.which, command) if path)
    return Toolchain(command, tuple(words("DOCC_CFLAGS")), stamp, language)


def _stamp(files: Iterable[Path]) -> str:
    return repr([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)])
