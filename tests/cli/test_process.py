"""What only a real process shows: imports, signals, a terminal and a closed pipe."""

import json
import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from command_line import CHIP, copy, run, untimed, write

pty = pytest.importorskip("pty")

PROGRAM = [sys.executable, "-m", "cosa_lattice"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "click" in modules
    assert not modules & {"pulp", "highspy", "numpy", "sympy", "rich", "yaml", "onnx", "matplotlib"}


def test_evaluate_imports_no_solver():
    mapping = [{"target": "DRAM", "type": "temporal", "factors": "p=4"}]
    source = write("in.json", CHIP, layers=[copy("a", 4)], mapping=mapping)
    assert not imported_by("evaluate", source) & {"pulp", "highspy"}


def test_version():
    assert run("--version").stdout == f"cosa-lattice {version('cosa-lattice')}\n"


def into_a_closed_pipe(*arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, *arguments], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    return done


@pytest.mark.parametrize("arguments", ["--help", "list", "show mpcx --native", "rank mpcx --json"])
def test_a_closed_pipe_ends_quietly_with_1(arguments):
    done = into_a_closed_pipe(*arguments.split())
    assert done.returncode == 1
    assert not re.search("error|Error", done.stderr)


def test_a_closed_pipe_still_saves():
    assert into_a_closed_pipe("allocate", "mpcx", "--method", "fifo", "--out", "out").returncode == 1
    assert Path("out/state.json").exists()


def test_a_closed_pipe_does_not_hide_an_error():
    Path("all-b.lp").mkdir()
    source = write("in.json", CHIP, layers=[copy("a", 4), copy("b", 6)])
    done = into_a_closed_pipe("schedule", source, "--jobs", "1", "--export", "all.lp", "--out", "out")
    assert done.returncode == 2
    assert "all-b.lp" in done.stderr.splitlines()[-1]
    assert Path("out/schedule.json").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*PROGRAM, "rank", "mpcx", "--json"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("error: standard output cannot be written")


def read_until(terminal, pattern):
    shown = b""
    while not re.search(pattern, shown):
        shown += os.read(terminal, 4096)


def read_to_end(terminal):
    """Returns once no process has the terminal open, so a worker that outlived its parent would hang it."""
    shown = b""
    try:
        while more := os.read(terminal, 4096):
            shown += more
    except OSError:
        pass
    os.close(terminal)
    return shown.decode(errors="replace")


@pytest.mark.parametrize(
    ("send", "name", "code", "jobs"),
    [(os.killpg, "SIGINT", 130, 2), (os.kill, "SIGTERM", 143, 2), (os.killpg, "SIGINT", 130, 1)],
)
def test_an_interrupt_prints_and_saves_the_best_so_far(send, name, code, jobs):
    sizes = {"K": 720, "P": 60, "Q": 60, "R": 3, "S": 3}
    hard = [{"name": f"hard{index}", "conv": {"C": 60 * index, **sizes}} for index in range(1, 200)]
    source = write("layers.json", layers=[copy("easy", 2), *hard])
    terminal, errors = pty.openpty()
    with Path("printed.json").open("w") as printed:
        process = subprocess.Popen(
            [
                *PROGRAM,
                "schedule",
                "simba",
                source,
                "--gap",
                "0",
                "--jobs",
                str(jobs),
                "--json",
                "--out",
                "out",
            ],
            stdout=printed,
            stderr=errors,
            env={**os.environ, "TERM": "xterm"},
            start_new_session=True,
        )
    os.close(errors)
    try:
        read_until(terminal, rb" [1-9]\d*/200")
        send(process.pid, getattr(signal, name))
        shown = read_to_end(terminal)
        assert process.wait(60) == code, shown
    finally:
        process.kill()
    document = json.loads(Path("printed.json").read_text())
    easy, *_, last = document["layers"]
    assert (document["interrupted"], easy["status"], last["status"]) == (True, "optimal", "time_limit")
    assert "infeasible" not in {layer["status"] for layer in document["layers"]}
    assert untimed(json.loads(Path("out/schedule.json").read_text())) == untimed(document)
    assert Path("out/easy.mapping.yaml").exists()
    assert "Traceback" not in shown
