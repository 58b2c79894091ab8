"""SIGTERM and SIGHUP do what Ctrl-C does, and no signal gives a traceback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import CHIP, RING, copy, write

import cosa_lattice as cl
from cosa_lattice.workers.pool import ProcessPool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
SEARCH = "cosa_lattice.scheduling.search.beam"


def signalled(name, module, arguments, before="", **streams):
    """Runs a command that is sent a signal when it first imports `module`."""
    program = f"""
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
{before}
def on_import(event, details):
    if event == "import" and details[0] == "{module}":
        os.kill(os.getpid(), signal.{name})
sys.addaudithook(on_import)
runpy.run_module("cosa_lattice", run_name="__main__")
"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run([sys.executable, "-c", program, *arguments.split()], text=True, **streams)


@pytest.fixture(autouse=True)
def _inputs(_in_empty_folder):
    write("chip.json", CHIP, layers=[copy("a", 4), copy("b", 2)])
    write("ring.json", RING, requests=[{"name": "a", "need": "GROUP(2)"}])


@pytest.mark.parametrize(
    ("name", "code", "module"),
    [
        ("SIGINT", 130, "cosa_lattice.stopping"),
        ("SIGINT", 130, "click"),
        ("SIGINT", 130, "yaml"),
        ("SIGTERM", 143, "click"),
    ],
)
def test_a_signal_during_the_start_ends_quietly(name, code, module):
    done = signalled(name, module, "schedule simba resnet50")
    assert done.returncode == code and done.stderr in ("", "interrupted: stopped at once\n")


@pytest.mark.parametrize(
    ("name", "code", "module", "command", "file"),
    [
        ("SIGTERM", 143, SEARCH, "schedule chip.json --jobs 1", "schedule.json"),
        ("SIGTERM", 143, "pulp", "schedule chip.json --objective cosa --jobs 1", "schedule.json"),
        ("SIGHUP", 129, SEARCH, "sweep chip.json --vary Buffer.fanout=1,2 --jobs 1", "points.csv"),
        ("SIGTERM", 143, "cosa_lattice.allocation.search.milp_method", "allocate ring.json", "state.json"),
        ("SIGTERM", 143, "cosa_lattice.allocation.random_batches", "study --jobs 1", "study.json"),
    ],
)
def test_a_signal_during_a_solve_prints_and_saves_the_best_so_far(name, code, module, command, file):
    done = signalled(name, module, f"{command} --json --out out")
    assert done.returncode == code, done.stderr
    assert json.loads(done.stdout)["interrupted"] and Path("out", file).exists()


def test_a_terminal_that_has_hung_up_costs_no_result():
    terminal, gone = os.openpty()
    os.close(terminal)
    done = signalled("SIGHUP", SEARCH, "schedule chip.json --jobs 1 --out out", stdout=gone, stderr=gone)
    os.close(gone)
    assert done.returncode == 129
    assert json.loads(Path("out/schedule.json").read_text())["layers"][0]["mapping"]


def test_nohup_holds():
    ignore = "signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    assert signalled("SIGHUP", SEARCH, "schedule chip.json --jobs 1", ignore).returncode == 0


def test_a_worker_leaves_a_job_s_signal_to_its_parent():
    with ProcessPool(1) as pool:
        worker = pool.submit(os.getpid).result()
        pool.submit(signal.raise_signal, signal.SIGTERM).result()
        assert pool.submit(os.getpid).result() == worker


def test_the_library_leaves_sigterm_to_its_caller():
    handlers = set()
    cl.schedule("chip.json", jobs=1, progress=lambda *_: handlers.add(signal.getsignal(signal.SIGTERM)))
    assert handlers == {signal.getsignal(signal.SIGTERM)}
