"""Tasks for the workers' tests, in a module that a worker can import."""

import os
import time

from cosa_lattice.stopping import stop_requested


def exit_if(asked):
    return os._exit(3) if asked else os.getpid()


def wait_for_stop(asked):
    while asked and not stop_requested():
        time.sleep(0.01)
    return asked
