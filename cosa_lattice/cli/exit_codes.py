"""The exit codes, and the end of a command that has a result."""

from __future__ import annotations

import sys

from cosa_lattice.cli.output import say
from cosa_lattice.stopping import interrupted_exit_code, stop_requested

NO_RESULT = 1
BAD_INPUT = 2


def finish(interrupted: bool, complete: bool = True, results: str = "best results") -> None:
    """Exits with the signal's code after an interrupt, or with 1 if some part has no result."""
    if interrupted or stop_requested():
        say("interrupted", f"these are the {results} so far")
        sys.exit(interrupted_exit_code())
    if not complete:
        sys.exit(NO_RESULT)
