"""Calls for the workers' tests, in a module that a worker can import."""

import os
import time
import warnings

from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.stopping import stop_requested


def exit_if(asked):
    return os._exit(3) if asked else os.getpid()


def exit_at_first(folder, times):
    """Ends its process, until it has been called so many times before."""
    before = len(list(folder.iterdir()))
    (folder / str(before)).touch()
    return exit_if(before < times)


def wait_for_stop(asked):
    while asked and not stop_requested():
        time.sleep(0.01)
    return asked


def warn(text, then=None):
    warnings.warn(text, SolverWarning, stacklevel=1)
    return then and then()


def refuse():
    raise InputError("too large")
