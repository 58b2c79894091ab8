"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import sweeping
from command_line import CHIP, run, write
from sweeping import FLAGS, LAYERS, sweep

from cosa_lattice.errors import SolverWarning
from cosa_lattice.workers import dask
from cosa_lattice.workers.dispatcher import dispatching

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
VARY = {"Buffer.fanout": [1, 2, 4, 8], "DRAM.shared_bandwidth": range(1, 9)}


def start(stack, folder, role, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *arguments]
    environment = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    del environment["PYTHONWARNINGS"]  # so that a worker's warning is an error only once it is here
    process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
    stack.callback(process.kill)
    return process


def address_in(path, scheduler):
    while scheduler.poll() is None:
        try:
            return json.loads(path.read_text())["address"]
        except (FileNotFoundError, ValueError):
            time.sleep(0.05)
    pytest.fail("the scheduler did not start")


def test_the_table_is_the_same_when_a_worker_is_killed(tmp_path):
    sweep(vary=VARY, out="local")
    with ExitStack() as stack:
        scheduler = start(stack, tmp_path, "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        address = address_in(tmp_path / "scheduler.json", scheduler)
        options = (address, "--nthreads", "1", "--no-nanny", "--name")
        victim, _ = (start(stack, tmp_path, "worker", *options, name) for name in ("victim", "survivor"))
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        (at,) = (at for at, each in client.scheduler_info()["workers"].items() if each["name"] == "victim")
        killed_with_work = []

        def kill_part_way(done, total):
            if done and not killed_with_work and client.processing()[at]:
                victim.kill()
                killed_with_work.append(done < total)

        result = sweep(vary=VARY, out="dask", scheduler=address, jobs=8, progress=kill_part_way)
        assert killed_with_work == [True] and result.solved == 64
        assert Path("dask/points.csv").read_text() == Path("local/points.csv").read_text()

        run(
            "sweep",
            write("in.json", CHIP, LAYERS),
            *FLAGS,
            "--gap",
            0,
            "--out",
            "out",
            "--scheduler",
            address,
        )
        sweeping.assert_right()

        with (
            pytest.warns(SolverWarning, match="from afar"),
            dask.dask_backend(address, 1) as backend,
            dispatching(backend) as dispatcher,
        ):
            dispatcher.submit(partial(warnings.warn, "from afar", SolverWarning), lambda outcome: None)

        client.close()

        def end_scheduler(done, total):
            if done:
                scheduler.kill()

        cut_off = sweep(vary=VARY, out="cut", scheduler=address, jobs=2, progress=end_scheduler)
        assert not cut_off.complete and len(sweeping.entries("cut")) == cut_off.solved
        assert "connection to the scheduler was lost" in cut_off.points[-1].reason


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(dask, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = run(
            "sweep", write("in.json", CHIP, LAYERS), *FLAGS, "--out", "out", "--scheduler", address, code=2
        )
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr


def test_without_dask_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = run("sweep", write("in.json", CHIP, LAYERS), *FLAGS, "--out", "out", "--scheduler", "", code=2)
    assert "pip install" in done.stderr
