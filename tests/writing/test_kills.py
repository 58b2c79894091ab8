"""Whatever step a save is killed or fails at, the files that can be seen are whole, and of one run."""

import os
import shutil
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from command_line import CHIP, RING, copy, run
from write_steps import contents, failed_at, killed_at

import cosa_lattice as cl
from cosa_lattice import milp
from cosa_lattice.writing.files import recover, write_whole

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX processes"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore::ResourceWarning"),
]


def plans():
    first = cl.allocate(RING, cl.Request("a", "GROUP(8)"), method="fifo")
    first.save("old")
    return "state.json", cl.allocate("old", cl.Request("b", "GROUP(8)"), release="a", method="fifo")


def schedules():
    def costed(size):
        mapping = [{"target": "DRAM", "type": "temporal", "factors": f"p={size}"}]
        return cl.evaluate(CHIP, {"layers": [copy("a", size)], "mapping": mapping})

    costed(4).save("old")
    return "schedule.json", costed(8)


class Saving:
    """A result, and the folder `out` with the files of the one before it."""

    def __init__(self, make):
        self.main, result = make()
        result.save("new")
        self.old, self.new, self.save = contents("old"), contents("new"), partial(result.save, "out")
        assert len(self.old) == 3 and all(self.old[name] != self.new[name] for name in self.old)

    def reset(self, source="old"):
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree(source, "out")

    def visible_run(self):
        seen = contents("out", hidden=False)
        whole = self.old if seen[self.main] == self.old[self.main] else self.new
        assert seen.items() <= whole.items()
        return whole


@pytest.fixture(params=[plans, schedules])
def saving(request):
    return Saving(request.param)


def test_a_kill_leaves_one_run_and_the_next_use_of_the_folder_completes_it(saving):
    happened = []
    for step in count():
        saving.reset()
        if not killed_at(step, saving.save):
            break
        whole = saving.visible_run()
        recover(Path("out"))
        assert contents("out") == whole
        happened.append(whole is saving.new)
    assert happened == sorted(happened) and set(happened) == {False, True}


def test_a_kill_while_a_killed_save_is_settled_does_no_harm():
    saving, halves = Saving(plans), {}
    for step in count():
        saving.reset()
        if not killed_at(step, saving.save):
            break
        if len(contents("out", hidden=False)) == 1:
            halves[saving.visible_run() is saving.new] = shutil.copytree("out", f"half{step}")
    assert len(halves) == 2
    for happened, half in halves.items():
        for step in count():
            saving.reset(half)
            if not killed_at(step, partial(recover, Path("out"))):
                break
            assert saving.visible_run() is (saving.new if happened else saving.old)
            recover(Path("out"))
            assert contents("out") == (saving.new if happened else saving.old)


@pytest.mark.parametrize("error", [None, KeyboardInterrupt])
def test_a_failure_at_any_step_is_an_error_or_does_no_harm(saving, error):
    for step in count():
        saving.reset()
        met, raised = failed_at(step, saving.save, error)
        if not met:
            break
        whole = saving.visible_run()
        if raised is None:
            assert contents("out", hidden=False) == saving.new
        else:
            assert isinstance(raised, error or cl.InputError)
        if raised and not error and whole is saving.new:
            assert "was replaced" in str(raised)
        recover(Path("out"))
        assert contents("out") == whole
    assert step > 20


def test_the_next_command_clears_up_after_a_kill_and_after_release_0_1_0():
    saving = Saving(plans)
    for step in count():
        saving.reset()
        assert killed_at(step, saving.save)
        if contents("out", hidden=False) == {"state.json": saving.new["state.json"]}:
            break
    Path("out/.0123456789abcdef.part").touch()
    run("allocate", "out", "--release", "nobody", "--out", "out", code=2)
    assert contents("out") == saving.new


@pytest.mark.parametrize("name", ["page.html", "m.LP"])
def test_a_single_file_is_old_or_new_and_the_next_write_leaves_nothing_else(name):
    problem, path = cl.formulate_allocation(RING, cl.Request("a", "GROUP(2)")).problem, Path("out", name)
    write = partial(write_whole, path, "new") if name == "page.html" else partial(milp.export, problem, path)
    write()
    new = path.read_text()
    for step in count():
        path.write_text("old")
        if not killed_at(step, write):
            break
        assert contents("out", hidden=False) in ({name: "old"}, {name: new})
        write()
        assert contents("out") == {name: new}
    assert step > 10


def test_a_kill_never_leaves_an_earlier_plan_s_bindings_beside_a_new_state():
    pod = cl.Request("ns/a", "GROUP(8)", managed_by="kubernetes")
    cl.allocate(RING, pod, method="fifo").save("old")
    plan = cl.allocate("old", release="ns/a", method="fifo")
    plan.save("new")
    old, new = contents("old"), contents("new")
    assert "bindings.json" in old.keys() - new.keys()
    for step in count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        was_killed = killed_at(step, partial(plan.save, "out"))
        seen = contents("out", hidden=False)
        whole = old if seen["state.json"] == old["state.json"] else new
        assert seen.items() <= whole.items()
        recover(Path("out"))
        assert contents("out") == whole
        if not was_killed:
            break
    assert whole is new
