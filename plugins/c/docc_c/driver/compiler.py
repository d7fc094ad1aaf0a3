"""The real compiler: finding it without finding docc, and running it."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from docc_c.driver import responses
from docc_c.driver.messages import StepError, UsageError
from docc_sdk.native.programs import installed_compilers, is_docc

#: The compilers that the calls of docc further up have chosen, one a line. If docc finds this set,
#: they are wrappers that lead back to it.
_CALLERS = "DOCC_CC_CALLERS"
_LONGEST_LINE = 100_000
_REMEDY = "install gcc or clang, or name one in DOCC_CC"


class Compiler:
    def __init__(self) -> None:
        self._environment = _original_environment()
        callers = self._environment.get(_CALLERS, "").splitlines()
        #: Whether another call of docc has started this one, and does the lifting.
        self.is_nested = bool(callers)
        words = next((each for each in _candidates() if shlex.join(each) not in callers), None)
        if words is None:
            raise UsageError(f"no C compiler other than docc was found on PATH; {_REMEDY}")
        self._environment[_CALLERS] = "\n".join([*callers, shlex.join(words)])
        self.command = [words[0], *takewhile(lambda word: not word.startswith("-"), words[1:])]
        #: The flags that came with its name, as in CC="gcc -m64".
        self.flags = words[len(self.command) :]

    def hand_over(self, words: Sequence[str]) -> int:
        """Do nothing but run the user's command, in this very process if the line is short."""
        if sum(map(len, words)) < _LONGEST_LINE:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
                signal.signal(number, signal.SIG_DFL)
            os.execve(self.command[0], [*self.command, *words], self._environment)
        with self.started(words) as process:
            return process.wait()

    @contextmanager
    def started(self, words: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
        """The user's command, with all of this process's files: make's job server is among them."""
        with (
            self._spelled(words) as command,
            subprocess.Popen(command, env=self._environment, close_fds=False) as process,
        ):
            try:
                yield process
            except BaseException:
                process.terminate()
                raise

    def run(self, step: str, words: Sequence[str], text: bytes = b"") -> bytes:
        """The output of a step of docc's own, which prints nothing."""
        done = self.capture(["-w", *words], text)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            errors = [line for line in lines if "error" in line.lower() or "undefined" in line]
            cause = next(iter(errors or lines), f"exit status {done.returncode}")
            raise StepError(f"{step} failed: {cause}")
        return done.stdout

    def capture(
        self, words: Sequence[str], text: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        # These variables are another way to ask for a dependency file.
        unwanted = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")
        kept = {name: value for name, value in self._environment.items() if name not in unwanted}
        with self._spelled(words) as command:
            return subprocess.run(
                command, input=text, capture_output=True, env=kept, close_fds=False, check=False
            )

    @contextmanager
    def _spelled(self, words: Sequence[str]) -> Iterator[list[str]]:
        if sum(map(len, words)) < _LONGEST_LINE:
            yield [*self.command, *words]
            return
        import tempfile  # Slow to import, and seldom needed.

        with tempfile.NamedTemporaryFile(prefix="docc-", suffix=".rsp") as file:
            file.write(responses.contents(words))
            file.flush()
            yield [*self.command, f"@{file.name}"]


def _original_environment() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python sets when it starts in the C locale.

    That setting would change the quotation marks in a compiler's messages.
    """
    environment = dict(os.environ)
    with suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (entry.partition("=") for entry in entries):
            if name == "LC_CTYPE":
                environment[name] = value
    return environment


def _candidates() -> Iterator[list[str]]:
    for variable in ("DOCC_CC", "CC"):
        words = _words(variable)
        if is_docc(words):
            if variable == "DOCC_CC":
                raise UsageError("DOCC_CC names docc itself, but must name gcc or clang")
        elif words:
            program = shutil.which(words[0])
            if program is None:
                raise UsageError(
                    f"the C compiler `{words[0]}`, which {variable} names, was not found; {_REMEDY}"
                )
            yield [program, *words[1:]]
    yield from ([program] for program in installed_compilers())


def _words(variable: str) -> list[str]:
    text = os.environ.get(variable, "").strip()
    try:
        return [text] if text and shutil.which(text) else shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{variable} cannot be split into words: {error}") from None
