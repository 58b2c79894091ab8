"""Dumps that were once planned wrongly, and dumps with one odd node or pod."""

import copy
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from kubectl_items import GPU, REQUIRED, expression, hosts, item, listed, loaded, node, planned, pod, pods
from reading import assert_reads_back, refusal

from cosa_lattice import allocate, limits, load
from cosa_lattice.cli import main
from cosa_lattice.formats.cluster_dumps.kubernetes import stream

FAULTS = Path(__file__).parents[1] / "faults" / "kubernetes"
pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")


def plan_of(names):
    return allocate(*(FAULTS / name for name in names.split()))


def served(plan):
    return [each.name for each in plan.requests if each.served]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("mig-single.json slice7g.yaml", []),
        ("time-slicing.json clique4.yaml", []),
        ("mig-single.json clique4.yaml", []),
        ("kai-fraction.json", ["lab/llm-0", "lab/llm-1"]),
        ("hami-gpumem.json", ["lab/svc-0", "lab/svc-1"]),
        ("gke-two-labels.json", ["d/p"]),
        ("deleted-pending.json", ["d/live"]),
        ("age.json", ["zeta/waiting-3-days"]),
        ("resize-down.json", []),
        ("nominated.json", []),
        ("claims-running.json", []),
        ("gang-schedulinggroup.json", []),
        ("fpga.json", ["a/f0"]),
    ],
)
def test_the_right_pods_are_served(names, expected):
    assert served(plan_of(names)) == expected


@pytest.mark.parametrize("path", sorted(FAULTS.glob("*.json")), ids=lambda path: path.stem)
def test_the_native_form_loses_nothing(path, tmp_path):
    assert_reads_back(load(path), tmp_path)


def test_a_node_that_offers_less_than_its_pods_hold_is_full():
    plan = plan_of("unhealthy-gpu.json")
    assert plan.requests[0].placements[0].node == "m"
    assert "so it is full: n" in plan.warnings[0]
    assert plan.cluster.release("d/run").usage()["n"].room == 7


def test_what_is_assumed_is_said():
    assert "resourceclaims" in plan_of("claims-running.json").warnings[0]
    assert any("size of a pod group" in note for note in plan_of("gang-schedulinggroup.json").notes)
    assert "cordon" in plan_of("cordoned.json").requests[0].reason


def test_a_state_keeps_taints_and_cordons(tmp_path):
    allocate(FAULTS / "taint-in-state.json", {"requests": [{"name": "x", "need": "GROUP(1)"}]}).save(tmp_path)
    broken, cordoned = load(tmp_path / "state.json").cluster.nodes
    assert (broken.taints, cordoned.cordoned) == (("gpu-xid-error:NoSchedule",), True)


def test_a_pod_gets_linked_devices_if_some_are_free():
    topology = FAULTS / "linked-pair-topo.txt"
    assert plan_of("linked-pair.json linked-pair-topo.txt").requests[0].placements[0].devices == (2, 3)
    (any_three,) = allocate(listed(node("a"), pod("p", 3)), topology).requests
    assert len(any_three.placements[0].devices) == 3
    running = load(listed(node("a"), pod("one", on="a"), pod("two", 2, on="a")), topology).cluster.running
    assert running[1].placements[0].devices in ((0, 1), (2, 3))


def test_any_resource_can_be_the_device(tmp_path):
    assert load(FAULTS / "fpga.json").cluster.nodes[0].devices == 4
    items = node("a", 8, offers={"example.com/qpu": "3"}), pod("p", asks={"example.com/qpu": "2"})
    inputs = loaded(*items, device_resource="example.com/qpu")
    assert (inputs.cluster.nodes[0].devices, inputs.requests[0].label) == (3, f"GROUP(2) + {GPU}=1 pods=1")
    assert "Did you mean example.com/qpu?" in loaded(*items, device_resource="example.com/qpus").warnings[0]
    (path := tmp_path / "dump.json").write_text(json.dumps(listed(*items)))
    for command in ("allocate", "rank", "show"):
        done = CliRunner().invoke(main, [command, str(path), "--device-resource", "example.com/qpu"])
        assert (done.exit_code, "GROUP(2)" in done.output) == (0, True), done.output


def anti(*expressions, key="kubernetes.io/hostname"):
    term = {"labelSelector": {"matchExpressions": list(expressions)}, "topologyKey": key}
    return {"podAntiAffinity": {REQUIRED: [term]}}


@pytest.mark.parametrize(
    "odd",
    [
        [node("odd", "many")],
        [node("odd", "1500m")],
        [node("odd", 5000)],
        [node("odd", taints=[{"effect": "NoSchedule"}])],
        [node("odd", taints="none")],
        [node("odd", annotations={"hami.io/node-nvidia-register": "what"})],
        [node("odd", "many"), pod("old", 2, on="odd")],
        [node("odd"), pod("old", on="odd", asks={"cpu": "lots"})],
        [node("odd"), pod("old", on="odd", asks={"cpu": "17"})],
        [node("odd"), pod("old", on="odd", asks={"example.com/gone": "1"})],
        [node("odd"), pod("old", 10**9, on="odd")],
        [node("odd"), pod("old", on="odd", containers=3)],
        [node("odd"), pod("old", on="odd", affinity=anti(expression("app", "Like", "x")))],
        [node("odd"), pod("old", on="odd", affinity=anti(key=""))],
        [node("odd", 1), *pods(3, "old", 0, on="odd", annotations={"gpu-fraction": "0.5"})],
    ],
)
def test_an_odd_node_takes_nothing_and_costs_no_other(odd):
    items = *odd, node("good", 1), pods(2, tolerations=[{"operator": "Exists"}])
    assert list(hosts(*items).values()) == ["good"]
    assert loaded(*items).warnings


@pytest.mark.parametrize(
    "fields",
    [
        {"asks": {"cpu": "-1"}},
        {"affinity": anti(expression("app", "Like", "x"))},
        {"affinity": anti(expression("app", "In"))},
        {"tolerations": [{"key": "a", "operator": "Near"}]},
        {"topologySpreadConstraints": [{}]},
        {"priority": "high"},
        {"annotations": {"gpu-fraction": "1.5"}},
        {"labels": {"app": ["a"]}},
    ],
)
def test_an_odd_pod_is_blocked_and_costs_no_other(fields):
    plan = planned(node("a"), pod("odd", **fields), pod("good"))
    assert [each.cause for each in plan.requests] == ["blocked", None]
    assert "lab/odd" in plan.warnings[0]


def paths(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from paths(value, (*path, key))


@pytest.mark.parametrize("wrong", [[7], {"a": 1}, "x\0", -1])
def test_no_field_of_the_wrong_type_stops_the_reading(wrong):
    group = {"scheduling.k8s.io/group-name": "g"}
    volume = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
    rules = {"affinity": anti(expression("a", "In", "b")), "volumes": volume, "annotations": group}
    items = [
        node("a", taints=[{"key": "k", "effect": "NoSchedule"}]),
        pod(
            "run",
            on="a",
            labels={"a": "b"},
            resourceClaims=[{"name": "r", "resourceClaimName": "r"}],
            **rules,
        ),
        pod(
            "wait", priority=1, schedulerName="x", nodeSelector={"a": "b"}, status={"nominatedNodeName": "a"}
        ),
        item("PodGroup", "g", "scheduling.volcano.sh/v1beta1", spec={"minMember": 2, "queue": "q"}),
        item("Queue", "q", "scheduling.volcano.sh/v1beta1", spec={"capability": {"cpu": 1}}),
        item("PersistentVolumeClaim", "c", spec={"volumeName": "v", "accessModes": ["ReadWriteOncePod"]}),
        item("PodDisruptionBudget", "b", spec={"selector": {}, "minAvailable": "50%"}),
    ]
    for *parents, key in paths(items):
        holder = changed = copy.deepcopy(items)
        for step in parents:
            holder = holder[step]
        holder[key] = wrong
        assert loaded(node("good"), changed).cluster, (*parents, key)


def test_pods_on_a_node_of_another_input_hold_no_more_than_it_has():
    native = {"nodes": [{"name": "a", "devices": 2, "resources": {"cpu": 4}}, {"name": "b", "devices": 1}]}
    plan = allocate(native, listed(pod("old", 3, on="a", asks={"cpu": "5"}), pod("new")))
    assert (plan.requests[0].placements[0].node, plan.cluster.running[0].pinned) == ("b", True)


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A dump that counts as large, and whose items straddle the chunks that it is read in."""
    monkeypatch.setattr(stream, "LEAST_BYTES", 0)
    monkeypatch.setattr(stream, "_CHUNK", 97)
    items = listed(node("a"), pods(3, on="a", labels={"text": '"]},'}), pod("odd", "two"), pod("new"), 7)
    text = json.dumps(items | {"metadata": {}}, indent=4, sort_keys=True)
    (path := tmp_path / "dump.json").write_text(text)
    return path


def test_a_large_dump_reads_as_a_small_one_does(large, monkeypatch):
    assert stream.read_list(large)
    streamed = load(large)
    monkeypatch.setattr(stream, "LEAST_BYTES", 2**30)
    whole = load(large)
    assert (streamed.cluster, streamed.requests) == (whole.cluster, whole.requests)
    assert (streamed.warnings, len(whole.warnings)) == (whole.warnings, 2)


@pytest.mark.parametrize("most", [limits.TEXT_BYTES, 0])
@pytest.mark.parametrize("cut", [1, 2000])
def test_a_dump_that_is_cut_off_is_refused(large, monkeypatch, cut, most):
    monkeypatch.setattr(limits, "TEXT_BYTES", most)
    large.write_text(large.read_text()[:-cut])
    assert "not valid JSON" in refusal(large).message
