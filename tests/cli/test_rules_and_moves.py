"""Rules, queues, moves, evictions, drains and failures, from the command line to the next state.

`instances/optima.yaml` derives the plans of `team-rules` and `fewest-moves`.
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from command_line import run, run_json, write

import cosa_lattice as cl

FAULTS = Path(__file__).resolve().parents[1] / "faults" / "batches"


def state(folder="s"):
    return cl.load(f"{folder}/state.json").cluster


def nodes_of_work(folder="s"):
    return {work.name: work.placements[0].node for work in state(folder).running}


def names(entries):
    return sorted(each["name"] for each in entries)


@pytest.fixture
def live():
    """The cluster of `fewest-moves` as a live state in `s`, and its request in `large.json`."""
    cl.allocate(cl.load("fewest-moves").cluster).save("s")
    run("allocate", "s", "--out", "s")
    return write("large.json", requests=[{"name": "large", "need": "GROUP(8)", "priority": 1}])


@pytest.mark.parametrize("method", ["milp", "fifo", "ranked"])
def test_rules_hold_and_the_state_keeps_them(method):
    plan = run_json("allocate", "team-rules", "--method", method, "--out", "s")
    assert Counter(nodes_of_work().values()) == {"h100": 2, "a100-1": 1, "a100-2": 1}
    assert plan["moves"] == plan["evictions"] == plan["failed"] == []
    given = cl.load("team-rules")
    assert (state().nodes, state().queues) == (given.cluster.nodes, given.cluster.queues)
    assert all(work.request in given.requests for work in state().running)


def test_each_cause_of_a_rule():
    requests = [
        {"name": "limited", "need": "GROUP(2)", "queue": "q"},
        {"name": "gated", "blocked": "it waits for approval"},
        {"name": "shy", "need": "GROUP(1)", "away_from": {"labels": {"app": "db"}}},
        {"name": "unsure", "need": "GROUP(1)", "unchecked": "add its claim"},
    ]
    running = [{"name": "db", "node": "n", "devices": [0], "labels": {"app": "db"}, "queue": "q"}]
    queues = [{"name": "q", "limit": {"devices": 2}}]
    write("a.json", nodes=[{"name": "n", "devices": 8}], running=running, queues=queues, requests=requests)
    decisions = run_json("allocate", "a.json")["requests"]
    assert [each.get("cause") for each in decisions] == ["over_limit", "blocked", "ruled_out", None]
    assert decisions[-1]["unchecked"] == ["add its claim"]
    assert "unsure: add its claim" in run("allocate", "a.json").stdout


def test_the_fewest_moves_are_proved_and_stored(live):
    assert run_json("allocate", "s", live, "--moves", 1)["served"] == 0
    done = run("allocate", "s", live, "--moves", 5, "--out", "s")
    assert "Moves: 2, bound 2" in done.stdout and "warning" not in done.stderr
    plan = json.loads(Path("s/plan.json").read_text())
    routes = {move["name"]: (move["from"][0]["node"], move["to"][0]["node"]) for move in plan["moves"]}
    assert routes == {"train": ("gpu-1", "gpu-0"), "tune": ("gpu-1", "gpu-2")}
    assert (plan["status"], plan["moves_bound"]) == ("optimal", 2)
    assert nodes_of_work().items() >= {"train": "gpu-0", "tune": "gpu-2", "large": "gpu-1"}.items()


def test_evicted_work_leaves_the_state(live):
    plan = run_json("allocate", "s", live, "--preempt", "--out", "s")
    assert names(plan["evictions"]) == ["train", "tune"]
    assert sorted(nodes_of_work()) == ["database", "lab-a", "lab-b", "lab-c", "large"]


def test_a_drained_node_stays_closed(live):
    plan = run_json("allocate", "s", "--drain", "gpu-0", "--out", "s")
    assert names(plan["moves"]) == ["lab-a", "lab-b", "lab-c"] and "gpu-0" not in nodes_of_work().values()
    assert run_json("allocate", "s", live)["served"] == 0


def test_failed_work_waits_again_and_its_device_stays_out_of_use(live):
    plan = run_json("allocate", "s", "--fail", "gpu-1:4", "--fail", "gpu-2", "--out", "s")
    assert names(plan["failed"]) == names(plan["requests"]) == ["database", "tune"]
    assert [(node.busy, node.cordoned) for node in state().nodes[1:]] == [
        ((4,), False),
        (tuple(range(8)), True),
    ]
    # Five devices are free on gpu-0 and three on gpu-1, and the database needs six.
    assert "tune" in nodes_of_work() and "database" not in nodes_of_work()


def test_a_pattern_releases_all_that_it_matches(live):
    assert run_json("allocate", "s", live, "--release", "lab-*", "--out", "s")["served"] == 1
    assert sorted(nodes_of_work()) == ["database", "large", "train", "tune"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--moves -1", "--moves"),
        ("--moves 1 --method fifo", "milp"),
        ("--preempt --method ranked", "milp"),
        ("--drain gpu-9", "gpu-9"),
        ("--fail gpu-0:8", "8"),
        ("--release x*", "x*"),
    ],
)
def test_bad_flags_leave_the_state_alone(flags, words, live):
    before = Path("s/state.json").read_text()
    assert words in run("allocate", "s", live, *flags.split(), "--out", "s", code=2).stderr
    assert Path("s/state.json").read_text() == before


CHANGES = [{"moves": 2}, {"preempt": True}, {"drain": "gpu-0"}, {"fail": "gpu-1:4"}, {"fail": "gpu-0"}]


@pytest.mark.parametrize("options", CHANGES)
def test_of_two_plans_from_one_state_only_the_first_is_saved(options, live):
    shutil.copy("s/state.json", "copy.json")
    first, second = (cl.allocate("s", live, **options) for _ in range(2))
    first.save("s")
    first.save("s")
    with pytest.raises(cl.InputError, match="has changed"):
        second.save("s")
    assert "the inputs lack" in run("allocate", "copy.json", "--out", "s", code=2).stderr
    cl.allocate(first.state).save("s")


@pytest.mark.filterwarnings("error::cosa_lattice.InputWarning")
@pytest.mark.parametrize("options", CHANGES)
def test_a_cluster_that_was_put_together_again_may_change_its_live_state(options, live):
    plan = cl.allocate(state().nodes, state().running, live, **options)
    plan.save("s")
    assert state() == plan.state


def test_a_failure_is_not_forgotten_in_silence():
    write("n.json", nodes=[{"name": "n", "devices": 2}])
    run("allocate", "n.json", "--fail", "n:1", "--out", "s")
    assert "cordons or busy devices on n" in run("allocate", "n.json", "--out", "s").stderr
    assert Path("s/state.json.bak").exists()


def test_the_page_has_the_steps_and_both_maps():
    pytest.importorskip("matplotlib")
    run("allocate", "fewest-moves", "--moves", 2, "--report", "page.html")
    page = Path("page.html").read_text()
    assert (
        "stop, to move" in page and "a device may be left and taken" in page and page.count("<figure>") == 3
    )


def test_small_jobs_leave_the_free_rack_to_the_next_gang():
    plan = run_json("allocate", FAULTS / "keep-a-rack.yaml", "--out", "d")
    assert [each["placement"][0]["node"] for each in plan["requests"]] == ["west-1"] * 3
    assert run_json("allocate", "d/state.json", FAULTS / "keep-a-rack-next.yaml")["served"] == 1
