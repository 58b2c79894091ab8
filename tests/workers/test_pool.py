import math
import os
import signal
import subprocess
import sys

import pytest
from worker_tasks import exit_if, wait_for_stop

from cosa_lattice.errors import InputError
from cosa_lattice.workers.pool import ProcessPool, WorkerLost, run_each


def process_id(task):
    return os.getpid()


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_task_has_its_own_outcome(jobs):
    outcomes = dict(run_each(math.sqrt, [4, -1, 9], jobs))
    assert (outcomes[0].result(), outcomes[2].result()) == (2, 3)
    assert isinstance(outcomes[1].exception(), ValueError)


@pytest.mark.parametrize(("tasks", "jobs"), [(3, 1), (1, 8)])
def test_no_pool_for_one_job_or_one_task(tasks, jobs):
    assert {each.result() for _, each in run_each(process_id, range(tasks), jobs)} == {os.getpid()}


def test_no_jobs_is_bad_input():
    with pytest.raises(InputError, match="1 or more"):
        list(run_each(abs, [1], 0))


def test_a_worker_that_dies_is_replaced_and_printing_does_no_harm():
    with ProcessPool(1) as pool:
        lost, printed, last = pool.submit(exit_if, True), pool.submit(print, "x"), pool.submit(exit_if, False)
    assert isinstance(lost.exception(), WorkerLost)
    assert printed.result() is None
    with pytest.raises(ProcessLookupError):
        os.kill(last.result(), 0)


def test_ctrl_c_winds_up_running_tasks_and_starts_no_other():
    results = {}
    for index, outcome in run_each(wait_for_stop, [False] + [True] * 9, 2):
        results[index] = outcome.result()
        if index == 0:
            signal.raise_signal(signal.SIGINT)
    assert results in ({0: False, 1: True}, {0: False, 1: True, 2: True})


def test_an_error_in_the_parent_ends_running_workers():
    with pytest.raises(KeyError), ProcessPool(1) as pool:
        worker = pool.submit(os.getpid).result()
        pool.submit(wait_for_stop, True)
        raise KeyError
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_script_needs_no_guard_and_its_workers_die_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, signal, time\n"
        "from cosa_lattice.workers.pool import run_each\n"
        "print('started', flush=True)\n"
        "for _ in run_each(time.sleep, [0.2, 1000, 1000], 2):\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    # The workers share the script's standard error, so that pipe closes only once they are gone.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, "started\n", "")
