"""The table is the same wherever the solves run, and whatever befalls the processes."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import pytest
import sweeping
from command_line import CHIP, run_json, write
from sweeping import FLAGS, LAYERS, SOLVES, entries, sweep

import cosa_lattice as cl
from cosa_lattice.errors import SolverWarning
from cosa_lattice.sweeps import keys
from cosa_lattice.workers.pool import WorkerLost

LONG = ["--vary", f"DRAM.shared_bandwidth={','.join(map(str, range(1, 41)))}"]


def start(*flags):
    command = [
        sys.executable,
        "-m",
        "cosa_lattice",
        "sweep",
        "in.json",
        "--out",
        "out",
        "--gap",
        "0",
        "--json",
    ]
    return subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_two_runs_share_a_folder():
    write("in.json", CHIP, LAYERS)
    runs = [start(*FLAGS, "--jobs", jobs) for jobs in "12"]
    first, second = (json.loads(each.communicate(timeout=120)[0]) for each in runs)
    assert first["points"] == second["points"]
    sweeping.assert_right()
    assert len([path for path in Path("out").rglob("*") if path.is_file()]) == SOLVES + 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "jobs", "code"), [("SIGKILL", "1", -9), ("SIGINT", "2", 130)])
def test_a_run_that_is_stopped_resumes(name, jobs, code):
    write("in.json", CHIP, LAYERS)
    process = start("--vary", f"Buffer.fanout={','.join(map(str, range(4, 54)))}", *LONG, "--jobs", jobs)
    try:
        while len(entries()) < 6 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        printed, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == code and "Traceback" not in errors
    if name == "SIGINT":
        assert json.loads(printed)["interrupted"] and len(sweeping.rows()) == 50 * 40
    resumed = run_json("sweep", "in.json", *LONG, "--out", "out", "--gap", 0, "--jobs", 1)
    assert resumed["reused"] >= 6
    assert [point["cycles"] for point in resumed["points"]] == [sweeping.cycles(4, b) for b in range(1, 41)]


def test_any_executor_serves_and_is_left_running():
    with ThreadPoolExecutor(3) as threads:
        sweep(executor=threads, jobs=None)
        assert threads.submit(int).result() == 0
    sweeping.assert_right()


def test_only_a_window_of_solves_is_handed_out():
    ahead, done = [], [0]

    class Counting(ThreadPoolExecutor):
        def submit(self, *call):
            ahead.append(len(ahead) + 1 - done[-1])
            return super().submit(*call)

    with Counting(1) as threads:
        sweep(executor=threads, jobs=3, progress=lambda count, total: done.append(count))
    assert len(ahead) == SOLVES and max(ahead) <= 3


class Failing(Executor):
    """Loses the worker of every `period`-th call."""

    def __init__(self, period):
        self.period, self.calls = period, 0

    def submit(self, function, *arguments):
        self.calls += 1
        future = Future()
        if self.calls % self.period:
            future.set_result(function(*arguments))
        else:
            future.set_exception(WorkerLost("killed"))
        return future


def test_a_lost_worker_s_solve_is_tried_again_but_not_for_ever():
    with pytest.warns(SolverWarning, match="WorkerLost: killed"):
        assert all("WorkerLost: killed" in point.reason for point in sweep(executor=Failing(1)).points)
    sweep(executor=Failing(3))
    sweeping.assert_right()


def test_an_executor_that_has_shut_down_gives_rows_that_say_so():
    threads = ThreadPoolExecutor(1)
    threads.shutdown()
    assert all("takes no more work" in point.reason for point in sweep(executor=threads).points)


def test_a_worker_of_another_revision_stores_nothing(monkeypatch):
    monkeypatch.setattr(keys, "REVISION", 0)  # in this process alone
    with pytest.warns(SolverWarning, match="another version"):
        assert "another version" in sweep(jobs=2).points[0].reason
    assert not entries()


@pytest.mark.parametrize(
    "options", [{"executor": "threads"}, {"jobs": 0}, {"executor": Failing(1), "scheduler": ""}]
)
def test_a_bad_choice_of_workers_is_refused(options):
    with pytest.raises(cl.InputError):
        sweep(**options)
