"""The command line. Its modules import only click at the top, so that `--help` is quick."""

from cosa_lattice.cli.program import main

__all__ = ["main"]
