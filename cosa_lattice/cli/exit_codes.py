"""The exit codes, and the end of a command that has a result."""

from __future__ import annotations

import sys

from cosa_lattice.cli.output import say

NO_RESULT = 1
BAD_INPUT = 2
INTERRUPTED = 130


def finish(interrupted: bool, complete: bool = True) -> None:
    """Exits with 130 after Ctrl-C, or with 1 if some part has no result. Otherwise it returns."""
    if interrupted:
        say("interrupted", "these are the best results so far")
        sys.exit(INTERRUPTED)
    if not complete:
        sys.exit(NO_RESULT)
