import os

import pytest
from worker_tasks import exit_if, wait_for_stop

from cosa_lattice.workers.pool import ProcessPool, WorkerLost


def test_a_worker_that_dies_is_replaced_and_printing_does_no_harm():
    with ProcessPool(1) as pool:
        lost, printed, last = pool.submit(exit_if, True), pool.submit(print, "x"), pool.submit(exit_if, False)
    assert isinstance(lost.exception(), WorkerLost)
    assert printed.result() is None
    with pytest.raises(ProcessLookupError):
        os.kill(last.result(), 0)


def test_an_error_in_the_parent_ends_running_workers():
    with pytest.raises(KeyError), ProcessPool(1) as pool:
        worker = pool.submit(os.getpid).result()
        pool.submit(wait_for_stop, True)
        raise KeyError
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
