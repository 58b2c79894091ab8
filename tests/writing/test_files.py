"""What a replaced file keeps, and what a write that cannot be finished leaves."""

import errno
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import highspy
import pytest
from command_line import CHIP, RING, copy, run, write
from write_steps import contents

import cosa_lattice as cl
from cosa_lattice.writing.files import write_together, write_whole

fcntl, resource = pytest.importorskip("fcntl"), pytest.importorskip("resource")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_files_keep_their_mode_and_new_ones_follow_the_umask():
    run("allocate", write("ring.json", RING), "--out", "s", "--export", "m.lp")
    Path("plain").touch()
    assert mode("s/state.json") == mode("m.lp") == mode("plain")
    modes = {"s/state.json": 0o600, "s/plan.json": 0o664, "s/plan.csv": 0o440, "m.lp": 0o640}
    for path, bits in modes.items():
        os.chmod(path, bits)
        os.utime(path, (0, 0))
    run("allocate", "s", "--out", "s", "--export", "m.lp")
    assert {path: mode(path) for path in modes} == modes
    assert all(os.stat(path).st_mtime > 0 for path in modes)


def test_a_link_is_written_through_and_a_pipe_is_written_to():
    Path("link").symlink_to("real")
    write_whole(Path("link"), "text")
    assert Path("link").is_symlink() and Path("real").read_text() == "text"
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as thread:
        read = thread.submit(Path("pipe").read_text)
        write_whole(Path("pipe"), "text")
    assert read.result() == "text" and Path("pipe").is_fifo()


def test_a_folder_or_a_circle_of_links_in_a_file_s_place_changes_nothing():
    Path("s/plan.csv").mkdir(parents=True)
    assert "plan.csv: cannot be written" in run("allocate", "mpcx", "--out", "s", code=2).stderr
    assert os.listdir("s") == ["plan.csv"]
    Path("loop").symlink_to("loop")
    with pytest.raises(cl.InputError, match="loop: cannot be written"):
        write_whole(Path("loop"), "text")


def test_writers_of_one_file_take_turns():
    path = Path("out/count")
    write_whole(path, "0")

    def add_one(_):
        write_together(path, lambda: {path: str(int(path.read_text()) + 1)}, durable=False)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(200)))
    assert contents("out") == {"count": "200"}


def test_a_file_system_without_locks_is_written_to_with_a_warning(monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.warns(cl.InputWarning, match="no locks"):
        write_whole(Path("out/a"), "text")
    assert contents("out") == {"a": "text"}


def with_small_files(*arguments, stdout=subprocess.PIPE):
    """Runs a command as under `ulimit -f`. Without -B, Python would cut its own cached modules short."""
    program = "import resource as r, runpy; r.setrlimit(r.RLIMIT_FSIZE, (200, 200)); "
    program += "runpy.run_module('cosa_lattice', run_name='__main__')"
    command = [sys.executable, "-B", "-u", "-c", program, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("allocate mpcx-batch --export out/m.mps", "m.mps"),
        ("allocate mpcx-batch --export out/m.lp", "m.lp"),
        ("schedule in.json --export out/m.mps", "m.mps"),
        ("schedule in.json --out out", "schedule.json"),
        ("allocate mpcx-batch --method fifo --out out", "plan.json"),
        ("show simba --out out/simba.yaml", "simba.yaml"),
    ],
)
def test_a_file_that_does_not_fit_is_an_error_and_the_old_one_stays(command, name):
    write("in.json", CHIP, layers=[copy("a", 4)])
    write_whole(Path("out", name), "old")
    done = with_small_files(*command.split())
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "cannot be written" in done.stderr.splitlines()[-1]
    assert contents("out") == {name: "old"}
    assert bool(done.stdout) == (name != "plan.json")  # a plan is shown only once its state is saved


@pytest.mark.parametrize("command", ["--help", "list", "list --json", "show simba --native", "rank mpcx"])
def test_printing_that_is_cut_short_is_an_error(command):
    with Path("printed").open("w") as printed:
        done = with_small_files(*command.split(), stdout=printed)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == "error: standard output cannot be written: File too large"


def test_an_export_with_a_hole_is_an_error(monkeypatch):
    write_model, calls = highspy.Highs.writeModel, []

    def loses_the_middle_once(highs, name):
        calls.append(write_model(highs, name))
        if len(calls) == 1:
            text = Path(name).read_text()
            Path(name).write_text(text[:100] + text[200:])
        return calls[-1]

    monkeypatch.setattr(highspy.Highs, "writeModel", loses_the_middle_once)
    assert "cut short" in run("allocate", "mpcx-batch", "--export", "out/m.mps", code=2).stderr
    assert contents("out") == {}


def test_an_earlier_run_s_mappings_are_kept_and_named():
    source = write("in.json", CHIP, layers=[copy("a.1", 4), copy("b", 2)])
    Path("out").mkdir()
    Path("out/mine.timeloop.yaml").touch()
    assert "earlier" not in run("schedule", source, "--layer", "a.1", "--out", "out").stderr
    errors = run("schedule", source, "--layer", "b", "--out", "out").stderr
    assert errors.count("earlier") == 1 and "a.1.mapping.yaml is from an earlier run" in errors
    assert len(contents("out")) == 6
