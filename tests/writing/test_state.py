"""No two batches on one state get the same devices, and no running work is lost in silence."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import RING, run, write
from write_steps import contents

import cosa_lattice as cl
from cosa_lattice.allocation import solve
from cosa_lattice.formats.loading import files

pytestmark = pytest.mark.filterwarnings("error::cosa_lattice.InputWarning")


def job(name, size=1):
    return write(f"{name}.json", requests=[{"name": name, "need": f"GROUP({size})"}])


def running(folder="s"):
    return [work["name"] for work in json.loads(Path(folder, "state.json").read_text()).get("running", [])]


@pytest.fixture(autouse=True)
def _state(_in_empty_folder):
    cl.allocate(write("ring.json", RING), job("first")).save("s")


def linked_file():
    Path("link.json").symlink_to("s/state.json")
    return "link.json", "s"


def linked_folder():
    Path("link").symlink_to("s")
    return "s", "link"


def linked_into_another_folder():
    Path("t").mkdir()
    Path("t/state.json").symlink_to("../s/state.json")
    return "s/state.json", "t"


NAMINGS = [
    lambda: ("s", "s"),
    lambda: ("s/state.json", Path("s").absolute()),
    lambda: ("./s/../s/state.json", "s/"),
    linked_file,
    linked_folder,
    linked_into_another_folder,
]


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_second_of_two_operators_is_told_that_the_state_has_changed(naming):
    source, out = naming()
    ours, theirs = cl.allocate(source, job("ours")), cl.allocate("s", job("theirs"))
    theirs.save("s")
    before = contents(out)
    with pytest.raises(cl.InputError, match="has changed since it was read"):
        ours.save(out)
    assert contents(out) == before
    cl.allocate(source, job("ours")).save(out)
    assert running() == ["first", "theirs", "ours"]


WAYS = [
    lambda: cl.allocate(cl.load("s"), job("ours")),
    lambda: cl.allocate(cl.load("s").cluster, job("ours")),
    lambda: cl.allocate(replace(cl.load("s").cluster, running=()), job("ours")),
    lambda: cl.allocate(cl.load("s").cluster.release("first"), job("ours")),
    lambda: cl.allocate(cl.allocate("s", job("unsaved")).state, job("ours"), release="first"),
    lambda: cl.formulate_allocation("s", job("ours"), release="first").solve(),
]


@pytest.mark.parametrize("way", WAYS)
def test_a_plan_knows_its_state_however_it_was_made_and_wherever_the_program_goes(way, monkeypatch):
    one, other = way(), way()
    monkeypatch.chdir("s")
    one.save(".")
    one.save(".")
    with pytest.raises(cl.InputError, match="has changed"):
        other.save(".")


def mark_a_device_busy():
    state = Path("s/state.json")
    state.write_text(state.read_text().replace('"model"', '"busy": [1], "model"'))


@pytest.mark.parametrize("edit", [lambda: cl.allocate("s", release="first").save("s"), mark_a_device_busy])
def test_a_release_or_an_edit_by_hand_is_a_change_too(edit):
    plan = cl.allocate("s", job("ours"))
    edit()
    with pytest.raises(cl.InputError, match="has changed"):
        plan.save("s")


def test_a_cluster_that_was_put_together_again_loses_no_work():
    cl.allocate("s").save("s")
    cluster = cl.load("s").cluster
    one, other = (cl.allocate(cluster.nodes, cluster.running, job(name)) for name in ("one", "other"))
    one.save("s")
    with pytest.raises(cl.InputError, match="the inputs lack: one"):
        other.save("s")


def test_a_program_may_keep_its_state_in_memory_and_save_now_and_then():
    state = cl.Cluster((cl.Node("n", 2),))
    for step in range(7):
        finished = [work.name for work in state.running]
        plan = cl.allocate(state, cl.Request(f"job{step}", "GROUP(2)"), release=finished, method="fifo")
        if step % 3 == 0:
            plan.save("kept")
        state = plan.state
    assert running("kept") == ["job6"]


def test_a_command_that_is_overtaken_shows_no_plan(monkeypatch):
    theirs, allocate = cl.allocate("s", job("theirs")), solve.allocate
    monkeypatch.setattr(solve, "allocate", lambda *some, **more: theirs.save("s") and allocate(*some, **more))
    done = run("allocate", "s", job("ours"), "--out", "s", "--json", "--report", "page.html", code=2)
    assert "has changed" in done.stderr and not done.stdout and not Path("page.html").exists()
    assert running() == ["first", "theirs"]


def test_a_folder_can_be_read_while_another_run_has_its_plan_out_of_sight(monkeypatch):
    listing = files.files_in
    monkeypatch.setattr(files, "files_in", lambda *some: (listing(*some), os.remove("s/plan.json"))[0])
    assert [work.name for work in cl.load("s").cluster.running] == ["first"]


def test_commands_at_once_never_share_a_device():
    command = [sys.executable, "-m", "cosa_lattice", "allocate", "--method", "fifo", "--json", "--out", "s"]
    processes = {
        name: subprocess.Popen([*command, "s/state.json", job(name)], stdout=-1, stderr=-1, text=True)
        for name in "abcd"
    }
    given = {"first": 0}
    for name, process in processes.items():
        printed, errors = process.communicate(timeout=120)
        if process.returncode:
            assert (process.returncode, printed) == (2, "") and "has changed" in errors
        else:
            (given[name],) = json.loads(printed)["requests"][0]["placement"][0]["devices"]
    assert sorted(running()) == sorted(given) and len(set(given.values())) == len(given) > 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("mpcx", "another cluster, which runs first, second"),
        ("ring.json", "the inputs lack: first, second"),
        ("copy.json", "the inputs lack: second"),
        ("namesake.json", "the inputs lack: first, second"),
    ],
)
@pytest.mark.parametrize("command", ["allocate --out s", "show --out s/state.json"])
def test_a_state_whose_work_would_be_lost_is_not_replaced(command, inputs, message):
    shutil.copy2("s/state.json", "copy.json")
    run("allocate", "s", job("second"), "--out", "s")
    write("namesake.json", nodes=[{"name": "ring", "devices": 2}])
    os.utime("s/state.json", (1, 1))  # the files' dates do not matter
    before = contents("s")
    assert message in run(*command.split(), inputs, job("third"), code=2).stderr
    assert contents("s") == before


def test_a_live_state_is_guarded_under_any_name():
    run("allocate", "s", job("second"), "--out", "s")
    shutil.copy("s/state.json", "friday.json")
    assert "lack: first, second" in run("show", "ring.json", "--out", "friday.json", code=2).stderr


def test_a_batch_may_be_edited_and_planned_again_and_the_plan_before_is_kept():
    run("allocate", "ring.json", job("theirs"), "--out", "t")
    old = Path("t/state.json").read_text()
    assert "with its running work theirs" in run("allocate", "ring.json", job("ours"), "--out", "t").stderr
    assert running("t") == ["ours"] and Path("t/state.json.bak").read_text() == old


def test_an_old_plan_that_is_saved_again_brings_no_released_work_back():
    plan = cl.allocate("s", job("ours"))
    plan.save("s")
    cl.allocate("s", release="ours").save("s")
    with pytest.raises(cl.InputError, match="has changed"):
        plan.save("s")
    assert running() == ["first"]


def test_a_file_that_is_no_state_is_not_replaced():
    Path("s/state.json").write_text('{"format": 2}')
    assert "no state that can be read" in run("allocate", "ring.json", "--out", "s", code=2).stderr


def test_the_same_batch_may_be_planned_again():
    assert "warning" not in run("allocate", "ring.json", "first.json", "--out", "s").stderr
    run("allocate", "s", job("large", 8), job("small"), "--out", "t")
    again = run("allocate", "s", "large.json", "small.json", "--release", "first", "--method=fifo", "--out=t")
    assert "is replaced" in again.stderr and running("t") == ["large"]


def test_an_earlier_state_gives_way_and_is_kept_if_its_work_is_not():
    run("allocate", "s", job("second"), "--out", "t")
    assert "warning" not in run("allocate", "t", job("third"), "--out", "s").stderr
    run("allocate", "s", "--release", "first", "--out", "u")
    old = Path("t/state.json").read_text()
    os.chmod("t/state.json", 0o600)
    assert "kept as t/state.json.bak" in run("allocate", "u", "--out", "t").stderr
    assert running("t") == ["second", "third"] and Path("t/state.json.bak").read_text() == old
    assert [work.name for work in cl.load("t").cluster.running] == ["second", "third"]
    assert os.stat("t/state.json.bak").st_mode == os.stat("t/state.json").st_mode
