"""The program `cosa-lattice`: its list of commands, and its errors as messages and exit codes."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

import click

from cosa_lattice import __version__
from cosa_lattice.cli.allocation import allocate, rank, study
from cosa_lattice.cli.design import design
from cosa_lattice.cli.exit_codes import BAD_INPUT, NO_RESULT
from cosa_lattice.cli.output import say
from cosa_lattice.cli.replay import replay
from cosa_lattice.cli.scheduling import evaluate, schedule
from cosa_lattice.cli.show import list_builtins, show
from cosa_lattice.cli.streams import guard_streams, pipe_was_closed
from cosa_lattice.cli.sweep import sweep
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.stopping import exit_on_signals, interrupted_exit_code


class _Program(click.Group):
    """A group of commands that prints errors and warnings as one line each."""

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """Runs as the process's own program, which takes charge of its signals and its streams."""
        exit_on_signals()
        guard_streams()
        try:
            return super().__call__(*arguments, **settings)
        except InputError as error:  # from printing --help or --version
            say("error", str(error))
            sys.exit(BAD_INPUT)
        except SystemExit as ending:
            if not ending.code and pipe_was_closed():
                sys.exit(NO_RESULT)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The commands in the order in which they were given, and not by name."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs a command, and turns bad input and Ctrl-C into a message and an exit code."""
        # Nothing here multiplies large matrices, and idle BLAS threads cost start-up time on every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", InputWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except InputError as error:
            say("error", str(error))
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            say("interrupted", "stopped at once")
            ctx.exit(interrupted_exit_code())


def _show_warning(message: Warning | str, *details: object, **named_details: object) -> None:
    say("warning", str(message))


@click.group(
    cls=_Program,
    commands=[schedule, evaluate, sweep, design, allocate, replay, rank, study, show, list_builtins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="cosa-lattice", message="%(prog)s %(version)s")
def main() -> None:
    """Schedule layers on an accelerator, and allocate devices to requests, with proved bounds.

    An INPUT is a file, a folder or a built-in name. Inputs merge by what they hold, in any order.

    \b
      cosa-lattice schedule simba resnet50
      cosa-lattice allocate nodes.csv pods.csv

    Exit codes: 0 a result; 1 no result for some part, or a closed pipe; 2 bad input, or output that
    cannot be written; 130 Ctrl-C, 143 SIGTERM and 129 SIGHUP.
    """
