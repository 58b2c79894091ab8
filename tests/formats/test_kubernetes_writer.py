"""The files that apply a plan. tests/clusters gives them to the real API server."""

import json
import os
import subprocess
import sys

import pytest
from kubectl_items import HOSTNAME, REQUIRED, node, planned, pod

from cosa_lattice import allocate
from cosa_lattice.formats.cluster_dumps.kubernetes import writer

# It has one pod, which is gone once it is evicted.
KUBECTL = f"""#!{sys.executable} -S
import json, os, sys
sent = sys.stdin.read() if "-" in sys.argv else ""
if "get" in sys.argv:
    print("" if os.path.exists("calls") and not os.environ.get("LINGERS") else os.environ["POD_UID"])
else:
    print(json.dumps([sys.argv[1:], json.loads(sent)]), file=open("calls", "a"))
"""


def items(plan, name):
    return json.loads(writer.files(plan).get(name, '{"items": []}'))["items"]


def run_script(plan, folder, **variables):
    plan.save(folder / "my plan")
    (folder / "kubectl").write_text(KUBECTL)
    (folder / "kubectl").chmod(0o755)
    environment = {"PATH": f"{folder}{os.pathsep}{os.defpath}", **variables}
    command = ["sh", f"my plan/{writer.SCRIPT}", "--context=lab"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done, [json.loads(line) for line in (folder / "calls").read_text().splitlines()]


def test_a_binding_names_the_pod_by_its_uid():
    assert items(planned(node("a"), pod("p"), pod("too-large", 5)), "bindings.json") == [
        {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": "p", "namespace": "lab", "uid": "uid-p"},
            "target": {"apiVersion": "v1", "kind": "Node", "name": "a"},
        }
    ]


def test_a_plan_with_no_pods_has_no_files():
    assert writer.files(allocate("mpcx-batch", method="fifo")) == {}


def test_an_unchecked_placement_is_not_sent():
    plan = planned(node("a"), pod("p", volumes=[{"persistentVolumeClaim": {"claimName": "absent"}}]))
    assert writer.files(plan).keys() == {"unchecked-bindings.json", "kubectl-apply.sh"}
    assert "create" not in writer.files(plan)["kubectl-apply.sh"]


def test_nor_is_a_pod_that_counts_on_an_unchecked_one():
    gang = {"schedulingGroup": {"podGroupName": "g"}}
    term = {"labelSelector": {"matchLabels": {"role": "mate"}}, "topologyKey": HOSTNAME}
    plan = planned(
        node("a"),
        pod("unchecked", volumes=[{"persistentVolumeClaim": {"claimName": "absent"}}], **gang),
        pod("mate", labels={"role": "mate"}, **gang),
        pod("beside", affinity={"podAffinity": {REQUIRED: [term]}}),
        pod("free"),
    )
    assert (plan.served, [each["metadata"]["name"] for each in items(plan, "bindings.json")]) == (4, ["free"])


@pytest.mark.parametrize("option", ["drain", "fail"])
def test_a_pod_that_starts_again_is_evicted_and_not_bound(option):
    plan = planned(node("a"), node("b"), pod("old", on="a"), **{option: "a"})
    assert writer.files(plan).keys() == {"evictions.json", "kubectl-apply.sh"}
    assert items(plan, "evictions.json")[0]["deleteOptions"] == {"preconditions": {"uid": "uid-old"}}
    assert "The replacement of lab/old has room on b." in writer.files(plan)["kubectl-apply.sh"]


@pytest.mark.parametrize("option", ["drain", "fail"])
def test_a_pod_is_not_bound_beside_a_replacement_that_is_not_there_yet(option):
    term = {"labelSelector": {"matchLabels": {"role": "store"}}, "topologyKey": HOSTNAME}
    store = pod("store", on="a", labels={"role": "store"})
    beside = pod("beside", affinity={"podAffinity": {REQUIRED: [term]}})
    plan = planned(node("a"), node("b"), store, beside, pod("free"), **{option: "a"})
    assert [each["metadata"]["name"] for each in items(plan, "bindings.json")] == ["free"]
    assert [each["metadata"]["name"] for each in items(plan, "unchecked-bindings.json")] == ["beside"]


def test_stops_come_first_and_names_stay_data(tmp_path):
    name = "-x'; touch made; $(touch made) `touch made` %s?#"
    plan = planned(node("a"), pod(name, 4, on="a"), pod("new", 4, priority=1), preempt=True)
    done, (eviction, binding) = run_script(plan, tmp_path, POD_UID=f"uid-{name}")
    assert (done.returncode, done.stdout) == (0, f"evicted lab/{name}\nbound lab/new\n")
    assert eviction[1]["metadata"]["name"] == name
    assert eviction[0][2].startswith("--raw=/api/v1/namespaces/lab/pods/-x%27%3B%20touch")
    assert binding[0] == [
        "--context=lab",
        "create",
        "--raw=/api/v1/namespaces/lab/pods/new/binding",
        "-f",
        "-",
    ]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["lab/..", "../p", "lab/../../other/p"])
def test_a_name_does_not_lead_to_another_address(name, tmp_path):
    done, calls = run_script(planned(node("a"), pod(name), pod("good")), tmp_path)
    assert (done.returncode, [sent["metadata"]["name"] for _, sent in calls]) == (1, ["good"])
    (tmp_path / "my plan" / "state.json").unlink()
    plan = planned(node("a"), pod(name, 4, on="a"), pod("new", 4, priority=1), preempt=True)
    done, later = run_script(plan, tmp_path, POD_UID=f"uid-{name}")
    assert (done.returncode, later, name in done.stderr) == (1, calls, True)


def test_nothing_starts_while_an_evicted_pod_lingers(tmp_path):
    plan = planned(node("a"), pod("old", 4, on="a"), pod("new", 4, priority=1), preempt=True)
    done, calls = run_script(plan, tmp_path, POD_UID="uid-old", LINGERS="yes", WAIT_SECONDS="0")
    assert (done.returncode, [sent["kind"] for _, sent in calls]) == (1, ["Eviction"])


@pytest.mark.parametrize(
    ("old", "evicted"),
    [
        (pod("old", on="a", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), ["old"]),
        (pod("old", on="a", annotations={"kubernetes.io/config.mirror": "hash"}), ["old"]),
        (pod("old", on="a", tolerations=[{"operator": "Unknown"}]), ["old"]),
        (pod("old", 0, on="a", resourceClaims=[{"name": "c", "resourceClaimName": "absent"}]), ["old"]),
        (pod("old", status={"nominatedNodeName": "a"}), []),
    ],
)
def test_a_failure_gives_no_room_to_what_will_not_start_again_and_evicts_only_pods(old, evicted):
    plan = planned(node("a"), node("b"), old, pod("new", 4), fail="a")
    assert [each["metadata"]["name"] for each in items(plan, "bindings.json")] == ["new"]
    assert [each["metadata"]["name"] for each in items(plan, "evictions.json")] == evicted


@pytest.mark.parametrize(
    ("found", "binds"),
    [
        ("uid-old/Running/a", False),
        ("uid-old/Pending/a", False),
        ("uid-old/Succeeded/a", True),
        ("uid-old/Pending/", True),
        ("uid-newer/Running/a", True),
        ("", True),
    ],
)
def test_nothing_is_bound_while_a_released_pod_holds_its_room(found, binds, tmp_path):
    plan = planned(node("a"), pod("old", 4, on="a"), pod("new", 4), release="lab/old")
    (tmp_path / "calls").touch()
    done, calls = run_script(plan, tmp_path, POD_UID=found, LINGERS="yes", WAIT_SECONDS="0")
    assert (done.returncode, [sent["kind"] for _, sent in calls]) == ((0, ["Binding"]) if binds else (1, []))


def awaited(plan):
    return [note.rpartition(": ")[2] for note in plan.notes if "the script waits for" in note]


def test_a_released_pod_is_waited_for_only_where_it_is_in_the_way():
    nodes = node("a", labels={"zone": "z"}, unschedulable=True), node("b", labels={"zone": "z"})
    term = {"labelSelector": {}, "topologyKey": "zone"}
    shy = {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}
    for old, new, names in (({}, {}, []), (shy, {}, ["lab/old."]), ({}, shy, ["lab/old."])):
        assert awaited(planned(*nodes, pod("old", on="a", **old), pod("new", **new), release="*")) == names


def ending(name, gpus):
    return pod(name, gpus, on="a", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})


@pytest.mark.parametrize("flags", [{"preempt": True}, {"moves": 1}])
def test_nothing_is_stopped_for_room_that_a_terminating_pod_will_leave(flags):
    nodes = node("a"), node("b"), node("c", 2)
    plan = planned(*nodes, ending("victim", 4), pod("low", 2, on="b"), pod("high", 4, priority=5), **flags)
    assert (plan.moves, plan.evictions, plan.requests[0].placements[0].node) == ((), (), "a")
    assert awaited(plan) == ["lab/victim."]


def test_a_terminating_pod_s_room_stays_with_a_nominated_pod():
    nominated = pod("high", 4, priority=5, status={"nominatedNodeName": "a"})
    assert planned(node("a"), ending("victim", 4), nominated, pod("other", 4), preempt=True).served == 0


@pytest.mark.parametrize("host", ["a", "b"])
def test_a_terminating_pod_whose_room_is_not_needed_is_not_waited_for_and_keeps_it(host):
    new = pod("new", 3, nodeSelector={"name": host})
    nodes = (node(name, labels={"name": name}) for name in "ab")
    plan = planned(*nodes, ending("stuck", 1), new, preempt=True)
    assert (plan.served, awaited(plan)) == (1, [])
    assert {work.name: work.placements[0].node for work in plan.state.running} == {
        "lab/stuck": "a",
        "lab/new": host,
    }
