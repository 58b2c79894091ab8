"""Each call gets one outcome, and nothing that befalls it goes unsaid, wherever it runs."""

import math
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from worker_tasks import exit_at_first, refuse, wait_for_stop, warn

from cosa_lattice import stopping
from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.workers.dispatcher import INTERRUPTED, dispatching, run_all
from cosa_lattice.workers.executors import open_backend


def outcomes_of(calls, jobs=None, **place):
    found = {}
    with open_backend(len(calls), jobs, **place) as backend, dispatching(backend) as dispatcher:
        for index, call in enumerate(calls):
            dispatcher.submit(call, partial(found.__setitem__, index))
    return [found[index] for index in range(len(calls))]


@pytest.fixture(params=["this process", "local processes", "threads", "multiprocessing"])
def place(request, monkeypatch):
    # Workers inherit neither, so their warnings are errors only once they are here.
    monkeypatch.delenv("PYTHONWARNINGS")
    monkeypatch.setattr(sys, "warnoptions", [])
    with ExitStack() as stack:
        if request.param == "threads":
            yield {"executor": stack.enter_context(ThreadPoolExecutor(2))}
        elif request.param == "multiprocessing":
            yield {
                "executor": stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            }
        else:
            yield {"jobs": 1 if request.param == "this process" else 2}


def test_a_failure_costs_only_its_own_call_and_is_warned_of(place):
    with pytest.warns(SolverWarning, match="the solve crashed with ValueError") as caught:
        two, failed, three = outcomes_of([partial(math.sqrt, each) for each in (4, -1, 9)], **place)
    assert (two.value, three.value, len(caught)) == (2, 3, 1)
    assert (failed.value, failed.reason, failed.ran) == (None, str(caught[0].message), True)
    assert "Traceback" in failed.error.__notes__[0]


def test_each_distinct_warning_reaches_the_caller_once(place):
    calls = [partial(warn, "a"), partial(warn, "a"), int, partial(warn, "b", then=partial(int, "x"))]
    with pytest.warns(SolverWarning) as caught:
        outcomes = outcomes_of(calls, **place)
    assert sorted(str(each.message)[:17] for each in caught) == ["a", "b", "the solve crashed"]
    assert [len(each.warnings) for each in outcomes] == [1, 1, 0, 2]


@pytest.mark.parametrize(
    ("call", "error"),
    [(partial(warn, "a"), SolverWarning), (partial(int, "x"), SolverWarning), (refuse, InputError)],
)
def test_bad_input_is_raised_and_so_is_a_solver_warning_in_any_test(place, call, error):
    with pytest.raises(error):
        outcomes_of([int, call], **place)


def test_threads_keep_their_warnings_apart_and_leave_the_filters_as_they_were():
    together = threading.Barrier(2, timeout=60)

    def overlapping(text):
        together.wait()
        warn(text, then=together.wait)

    with ThreadPoolExecutor(2) as threads, pytest.warns(SolverWarning):
        before = list(warnings.filters), warnings.showwarning
        outcomes = outcomes_of([partial(overlapping, text) for text in "abcd"], executor=threads)
        assert (warnings.filters, warnings.showwarning) == before
    assert [list(map(str, each.warnings)) for each in outcomes] == [["a"], ["b"], ["c"], ["d"]]


def test_a_call_may_dispatch_calls_of_its_own():
    with pytest.warns(SolverWarning, match="inner") as caught:
        (outer,) = outcomes_of([lambda: outcomes_of([partial(warn, "inner", then=lambda: 7)])[0].value])
    assert (outer.value, len(outer.warnings), len(caught)) == (7, 1, 1)


@pytest.mark.parametrize(("calls", "jobs"), [(3, 1), (1, 8)])
def test_no_pool_for_one_job_or_one_call(calls, jobs):
    assert {each.value for each in outcomes_of([os.getpid] * calls, jobs)} == {os.getpid()}


def test_no_jobs_is_bad_input():
    with pytest.raises(InputError, match="1 or more"):
        outcomes_of([int], 0)


def test_a_call_outlasts_one_lost_worker(tmp_path):
    survivor, other = outcomes_of([partial(exit_at_first, tmp_path, 1), int], 2)
    assert (survivor.reason, other.value, len(list(tmp_path.iterdir()))) == (None, 0, 2)
    assert "crashed" in survivor.notes[0] and not other.notes


def test_a_call_that_loses_a_second_worker_is_given_up(tmp_path):
    with pytest.warns(SolverWarning, match="crashed.*ended with code 3"):
        lost, other = outcomes_of([partial(exit_at_first, tmp_path, 99), int], 2)
    assert (lost.value, other.value, len(list(tmp_path.iterdir()))) == (None, 0, 2)


def test_ctrl_c_winds_up_running_calls_and_starts_no_other():
    found = {}

    def take(index, outcome):
        found[index] = outcome
        if index == 0:
            signal.raise_signal(signal.SIGINT)

    run_all([partial(wait_for_stop, index > 0) for index in range(10)], take, 2)
    ran = {index: each.value for index, each in found.items() if each.ran}
    assert ran in ({0: False, 1: True}, {0: False, 1: True, 2: True})
    assert [each.reason for each in found.values() if not each.ran] == [INTERRUPTED] * (10 - len(ran))


def test_a_second_ctrl_c_aborts_and_ends_the_workers(monkeypatch):
    monkeypatch.setattr(stopping, "_ECHO_SECONDS", -1)
    workers = []

    def take(index, outcome):
        workers.append(outcome.value)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run_all([os.getpid, partial(time.sleep, 1000)], take, 2)
    with pytest.raises(ProcessLookupError):
        os.kill(workers[0], 0)
    assert not stopping.stop_requested()


def test_a_script_needs_no_guard_and_its_workers_die_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import functools, os, signal, time\n"
        "from cosa_lattice.workers.dispatcher import run_all\n"
        "print('started', flush=True)\n"
        "calls = [functools.partial(time.sleep, seconds) for seconds in (0.2, 1000, 1000)]\n"
        "run_all(calls, lambda *_: os.kill(os.getpid(), signal.SIGKILL), 2)\n"
    )
    # The workers share the script's standard error, so that pipe closes only once they are gone.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, "started\n", "")
