"""One odd request or one broken device costs no other request, and what the policies do under overload."""

from pathlib import Path

import pytest
from command_line import run_json

import cosa_lattice as cl

BATCHES = Path(__file__).parents[1] / "faults/batches"
NODE = cl.Node("n", 2, "A100", labels={"rack": "r"})


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
def test_an_unknown_model_costs_only_its_own_request():
    plan = run_json("allocate", str(BATCHES / "unknown-model.yaml"))
    ok, typo = plan["requests"]
    assert (plan["status"], ok["served"], typo["served"], typo["cause"]) == (
        "optimal",
        True,
        False,
        "never_fits",
    )
    assert "no node has the model V100" in typo["reason"]
    assert "A100" in typo["reason"]


@pytest.mark.parametrize(
    ("odd", "hint"),
    [
        ({"need": "GROUP(A10O,1)"}, "did you mean A100"),
        ({"need": "GROUP(1), SHARE(T4|V100,0.5)", "gang": 2}, "no node has the model T4"),
        ({"need": "SLICE(3g.21gb)"}, "did you mean 3g.20gb"),
        ({"need": "GROUP(1)", "within": "rakc"}, "did you mean rack"),
        ({"within": "zone"}, "the cluster has rack"),
    ],
)
def test_a_name_that_no_node_has_refuses_one_request_with_a_hint(odd, hint, tmp_path):
    requests = [cl.Request("odd", priority=1, **odd), cl.Request("plain", "GROUP(2)")]
    with pytest.warns(cl.InputWarning, match=hint):
        plans = [cl.allocate(NODE, requests, method=method) for method in ("fifo", "ranked")]
        plans.append(cl.allocate(NODE, requests, export=tmp_path / "model.lp"))
        plans.append(cl.formulate_allocation(NODE, requests).solve())
        [ranked] = cl.rank(NODE, requests).never_fit
    assert all(plan.requests[1].served for plan in plans)
    for refused in (ranked, *(plan.requests[0] for plan in plans)):
        assert (refused.cause, hint in refused.reason) == ("never_fits", True)


def test_many_unknown_names_give_few_warnings():
    with pytest.warns(cl.InputWarning) as caught:
        plan = cl.allocate(NODE, [cl.Request(f"r{n}", f"GROUP(m{n},1)") for n in range(100)])
    assert len(caught) == 20
    assert plan.requests[-1].reason.endswith("no node has the model m99")


def test_work_on_a_device_that_broke_is_released_and_the_device_stays_out_of_use():
    state = str(BATCHES / "failed-gpu-state.json")
    assert run_json("allocate", state, "--release", "bob")["status"] == "optimal"
    requests = [cl.Request(f"r{n}", "GROUP(1)") for n in range(16)]
    plan = cl.allocate(state, requests, release="bob")
    given = {(each.node, *each.devices) for decision in plan.requests for each in decision.placements}
    assert given == {(node, device) for node in ("n-0", "n-1") for device in range(8)} - {("n-0", 3)}
    with pytest.warns(cl.InputWarning, match="bob holds device 3 of n-0, which is busy"):
        assert cl.allocate(state, requests).served == 8


@pytest.mark.parametrize(
    ("held", "need"),
    [
        ({"devices": [0], "share": 0.25}, "SHARE(0.25)"),
        ({"devices": [0], "profile": "1g.5gb", "offset": 0}, "SLICE(1g.5gb)"),
        ({"need": "GROUP(1)"}, "GROUP(1)"),
    ],
)
def test_nothing_joins_a_share_or_slice_on_a_device_that_broke(held, need, tmp_path):
    state = {
        "nodes": [{"name": "n", "devices": 1, "model": "A100", "busy": [0]}],
        "running": [{"name": "old", "node": "n", **held}],
    }
    with pytest.warns(cl.InputWarning, match="old holds device 0"):
        plan = cl.allocate(state, cl.Request("new", need))
    assert (plan.served, plan.summary.capacity_free) == (0, 0)
    plan.save(tmp_path)
    assert cl.allocate(tmp_path / "state.json", cl.Request("new", need), release="old").served == 0


def test_work_of_unknown_devices_is_put_on_sound_ones_first():
    work = cl.Work("w", [cl.Placement("n")], "GROUP(1)")
    assert cl.Cluster([cl.Node("n", 2, busy=[0])], [work]).running[0].placements[0].devices == (1,)


@pytest.mark.parametrize(("name", "used"), [("height-starves", 8), ("height-gang", 12)])
def test_the_policy_height_can_refuse_a_large_request_that_came_first(name, used):
    plan = cl.allocate(BATCHES / f"{name}.yaml", policy="height")
    assert (plan.status, plan.requests[0].served, plan.summary.capacity_used) == ("optimal", False, used)
    assert plan.fifo_placements[0]
    assert plan.fifo.capacity_used == plan.summary.capacity


def test_the_parts_of_a_gang_may_share_a_node():
    [gang] = cl.allocate(BATCHES / "gang-one-node.yaml").requests
    assert [each.node for each in gang.placements] == ["n-0"] * 4
