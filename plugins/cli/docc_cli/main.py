"""The `docc` program: it collects subcommands from the plugins and reports their errors."""

import sys
import warnings
from importlib.metadata import version
from typing import Any

import click

import docc
from docc_cli.errors import INTERRUPTED, InputError

__all__ = ["main"]

_HELP = """An optimizing compiler for numeric programs.

The exit status is 0 on success, 1 if a program is refused or fails, 2 for a mistake on the command
line, and 130 after Ctrl-C. `docc COMMAND --help` explains a command.

\b
Examples:
  docc demo
  docc view heat.py:step 'float64[100,100]' 0.1 --open
  docc compile heat.py:step 'float64[100,100]' 0.1 -o step.c
"""


class _Program(click.Group):
    """Prints what is wrong with the user's input without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # As in `docc compile ... | head`: click ends quietly.
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except (docc.CompileError, docc.ArgumentError, InputError) as error:
            click.echo(str(error), err=True)
        except OSError as error:
            click.echo(f"{error.filename}: {error.strerror}" if error.filename else error, err=True)
        ctx.exit(1)


def command_line(compiler: docc.Compiler) -> click.Group:
    """The program for one compiler, which subcommands receive through `click.pass_obj`."""
    settings = {"obj": compiler, "help_option_names": ["-h", "--help"], "max_content_width": 100}
    commands = compiler.provided("docc_commands")
    program = _Program("docc", commands, help=_HELP, context_settings=settings)
    _summarize(program)
    return click.version_option(version("docc-cli"), prog_name="docc")(program)


def _summarize(group: click.Group) -> None:
    """List each command with its whole first sentence, which click would cut to fit a line."""
    for each in group.commands.values():
        each.short_help = each.get_short_help_str(limit=200)
        if isinstance(each, click.Group):
            _summarize(each)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    warnings.showwarning = _show_warning
    command_line(docc.Compiler()).main(prog_name="docc")
