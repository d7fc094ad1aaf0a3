"""Which of the user's flags each of docc's own steps gets, and which rule out lifting.

The patterns match whole flags. Most calls use few of them, so they are compiled on first use.
"""

from __future__ import annotations

import re
from pathlib import Path

from docc_c.driver.arguments import CommandLine

#: The user's own command has written these files and messages already.
_SIDE_EFFECTS = (
    r"-M.*|-Wp(,-M(M?D|[FQT]),[^,]*|,-MP)+|--write-(user-)?dependencies|--?save-temps.*"
    r"|--?serialize-diagnostics|-aux-info|-dump(base|base-ext|dir)|-v|--verbose|-H|-fanalyzer"
    r"|-Werror.*|--?pedantic.*|-Wa,(.*,)?-a[cdghlmns]*(=.*|,.*)?"
)
_LINKING = r"-[lLTuez]|-Wl,.*|-Xlinker|-shared|-static.*|-rdynamic|-rpath|-r|-s"
#: These shape the output of the preprocessor, which must be plain C with line markers.
_LISTING = r"-P|-CC?|-d[DIMNU]|-fuse-line-directives|-fdebug-cpp|-fpch-preprocess"
_TARGET = r"-target|--target=.*|--sysroot.*|-isysroot|-B.*|--gcc-.*|--config.*|-resource-dir.*"

NOT_FOR_RELINKING = _SIDE_EFFECTS
# With -g3, gcc leaves the definitions of macros in the text.
NOT_FOR_PREPROCESSING = rf"-c|-S|{_SIDE_EFFECTS}|{_LINKING}|{_LISTING}|-g(gdb)?3"
NOT_FOR_PREPROCESSED = (
    rf"-c|-S|{_SIDE_EFFECTS}|{_LINKING}|{_LISTING}|-finput-charset=.*|-traditional-cpp"
    r"|--?include|--?imacros|-flto.*|-f(no-)?fat-lto-objects|-fwhole-program(-vtables)?"
)
#: What kernels share with the code around them: the CPU, the ABI and hardening.
FOR_MACHINE = (
    r"-m.*|-f(fixed|call-used|call-saved)-.*|-fzero-call-used-regs=.*"
    r"|-f(no-)?(pic|PIC|pie|PIE|plt|cf-protection.*|stack-protector.*|stack-clash-protection"
    r"|omit-frame-pointer|(function|data)-sections|(asynchronous-)?unwind-tables|integrated-as)"
)
FOR_KERNELS = (
    rf"{_TARGET}|{FOR_MACHINE}|-g.*|-Xassembler|-f(file|debug)-(prefix-map|compilation-dir).*"
    r"|-Wa(?!(,.*)?,-a[cdghlmns]*([=,]|$)),.*"
)
FOR_TOOLS = rf"{_TARGET}|-m64|-mabi=.*|-fuse-ld=.*|--ld-path=.*"

_OBSTACLES = {
    r"-fsanitize(-coverage)?=.*|--?coverage|-f(cs-)?profile-.*|-ftest-coverage|-fauto-profile.*"
    r"|-fbranch-probabilities|-pg?|-finstrument-functions.*": "observes the code as it was written",
    r"-frounding-math|-fsignaling-nans|-ftrapv|-fsingle-precision-constant|-fnon-call-exceptions"
    r"|-ffp-model=strict|-ffp-exception-behavior=(strict|maytrap)"
    r"|-ffp-eval-method=(double|extended)": "changes the rules of arithmetic",
    r"-ffreestanding|-fno-hosted|-nostdlib|-nodefaultlibs|-nolibc": "leaves out the C library",
    r"-fexec-charset=.*|-fsso-struct=.*|-fplan9-extensions|-mabi=ms|-fsplit-stack"
    r"|-fdirectives-only|-fpreprocessed|-frewrite-includes": "is not supported",
    r"-gsplit-dwarf.*|-emit-llvm": "asks for output that cannot be merged with kernels",
}
_STREAM = re.compile(r"-|/dev/(stdin|stdout|stderr|fd/.*)|/proc/.*")


def optimization_level(line: CommandLine) -> int:
    """0 also for the levels that ask for small or debuggable code."""
    flag = line.last(r"-O([0-9]*|fast|g|s|z)")
    level = {"-O": "1", "-Ofast": "3"}.get(flag, flag[2:])
    return int(level.lstrip("0")[:2] or 0) if level.isdecimal() else 0


def flag_obstacle(line: CommandLine) -> str | None:
    """Why the flags give C a meaning, or the output a form, that kernels would not keep."""
    for pattern, reason in _OBSTACLES.items():
        if flag := line.last(pattern):
            return f"{flag} {reason}"
    return "a precompiled header of clang is in use" if "-include-pch" in line.words else None


def obstacle(line: CommandLine) -> str | None:
    """Why the sources of a command are compiled as they were written."""
    if not optimization_level(line):
        return "lifting needs -O1, -O2, -O3 or -Ofast"
    # Each file is read or written a second time.
    for each in line.inputs:
        if _STREAM.fullmatch(each.path) or not Path(each.path).is_file():
            return f"the input {each.path} is not a regular file"
    if line.output:
        output = Path(line.output)
        if _STREAM.fullmatch(line.output) or (output.exists() and not output.is_file()):
            return f"the output {line.output} is not a regular file"
    return flag_obstacle(line)
