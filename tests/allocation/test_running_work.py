"""Running work remembers its request, in Python and in state.json."""

import json
from dataclasses import replace

import pytest
from allocation_oracle import random_case

import cosa_lattice as cl
from cosa_lattice.allocation.node.terms import Group

NODES = [{"name": name, "devices": 4, "resources": {"cpu": 8}} for name in "ab"]


def running(**entry):
    [work] = cl.load({"nodes": NODES, "running": [{"name": "w", **entry}]}).cluster.running
    return work


def saved(plan, folder):
    plan.save(folder)
    return cl.load(folder / "state.json").cluster


@pytest.mark.parametrize("seed", range(24))
def test_the_state_keeps_each_served_request(seed, tmp_path):
    cluster, requests = random_case(seed)
    plan = cl.allocate(cluster, requests, method="fifo")
    served = [request for request, decision in zip(requests, plan.requests, strict=True) if decision.served]
    state = saved(plan, tmp_path)
    assert [work.request for work in state.running] == [None] * len(cluster.running) + served
    assert state == plan.state


def test_released_work_can_be_asked_for_again(tmp_path):
    nodes = [cl.Node(name, 4, labels={"rack": name[0]}) for name in ("x0", "y0", "y1")]
    gang = cl.Request("gang", "GROUP(3)", priority=2, gang=2, within="rack")
    state = saved(cl.allocate(nodes, gang), tmp_path)
    [entry] = json.loads((tmp_path / "state.json").read_text())["running"]
    assert [entry[key] for key in ("need", "priority", "gang", "within")] == ["GROUP(3)", 2, 2, "rack"]
    rival = cl.Request("rival", "GROUP(4)", gang=3)
    again = cl.allocate(state.release("gang"), rival, state.running[0].request)
    assert [[each.node for each in decision.placements] for decision in again.requests] == [[], ["y0", "y1"]]


@pytest.mark.parametrize(
    ("entry", "devices", "asked"),
    [
        ({"node": "a", "devices": [1, 2]}, [(1, 2)], None),
        ({"node": "a", "need": "GROUP(2)"}, [(0, 1)], cl.Request("w", "GROUP(2)")),
        (
            {"node": "a", "devices": [1, 2], "need": "ARRAY(2)", "priority": 1, "resources": {"cpu": 2}},
            [(1, 2)],
            cl.Request("w", "ARRAY(2)", {"cpu": 2}, 1),
        ),
        (
            {"node": "a", "devices": [3], "share": 0.5, "priority": 4},
            [(3,)],
            cl.Request("w", "SHARE(0.5)", {}, 4),
        ),
        ({"placement": [{"node": "a", "devices": [3]}], "need": "GROUP(2)"}, [(3,), (0, 1)], None),
    ],
)
def test_what_the_keys_mean(entry, devices, asked):
    work = running(**entry)
    assert ([placement.devices for placement in work.placements], work.request) == (devices, asked)


@pytest.mark.parametrize(
    "entry",
    [
        {"devices": [0], "need": "GROUP(2)"},
        {"devices": [0], "need": "SHARE(0.5)"},
        {"devices": [0, 1], "need": "GROUP(2)", "gang": 2},
        {"need": "GROUP(2)", "gang": 2},
    ],
)
def test_work_must_hold_what_it_asked_for(entry):
    with pytest.raises(cl.InputError, match="make its devices, need and gang agree"):
        running(node="a", **entry)


def test_a_term_that_another_program_defined_is_kept_but_not_placed(tmp_path):
    work = running(node="a", devices=[0, 1], need="TILE(2)")
    state = saved(cl.allocate({"nodes": NODES}, work), tmp_path)
    assert state.running[0].request.label == "TILE(2)"
    with pytest.raises(cl.InputError, match="unknown term TILE"):
        cl.allocate(state.release("w"), work.request)


def test_a_need_that_no_file_can_spell_does_not_cost_the_state(tmp_path):
    plan = cl.allocate(cl.Node("n", 2, "X (big)"), cl.Request("r", Group(2, models=("X (big)",))))
    with pytest.warns(cl.InputWarning, match="need what it holds"):
        assert saved(plan, tmp_path).running[0].request == cl.Request("r", "GROUP(2)")


def test_the_request_follows_a_change_of_name_or_resources():
    work = running(node="a", need="GROUP(1)", resources={"cpus": 2})
    assert replace(work, name="other").request == cl.Request("other", "GROUP(1)", {"cpu": 2})


def test_in_python_too_work_holds_what_it_asked_for():
    nodes, request = [cl.Node("a", 4)], cl.Request("w", "GROUP(3)")
    cluster = cl.Cluster(nodes, [cl.Work("w", [cl.Placement("a")], request=request)])
    assert cl.allocate(cluster, cl.Request("new", "GROUP(2)")).served == 0
    with pytest.raises(cl.InputError, match="make its devices, need and gang agree"):
        cl.Work("w", [cl.Placement("a", [0])], request=request)
