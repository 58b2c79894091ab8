"""The rules of pods. Each expected value follows from Kubernetes' documented meaning of the rule."""

from collections import Counter
from fractions import Fraction

import pytest
from kubectl_items import (
    HOSTNAME,
    REQUIRED,
    allowed,
    expression,
    hosts,
    item,
    loaded,
    node,
    planned,
    pod,
    pods,
)
from reading import assert_reads_back

ZONES = [node(name, 8, {"zone": name[0]}) for name in ("a1", "a2", "b1")]
WEB = {"app": "web"}
DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"key": "team", "value": "7"}, True),
        ({"key": "team", "value": "8"}, False),
        ({"key": "team"}, False),  # Equal, to the empty value
        ({"key": "team", "operator": "Exists"}, True),
        ({"key": "team", "operator": "Exists", "effect": "NoExecute"}, False),
        ({"operator": "Exists"}, True),
        ({"key": "team", "operator": "Gt", "value": "6"}, True),
        ({"key": "team", "operator": "Lt", "value": "7"}, False),
    ],
)
def test_tolerations(toleration, expected):
    taints = [
        {"key": "team", "value": "7", "effect": "NoSchedule"},
        {"key": "x", "effect": "PreferNoSchedule"},
    ]
    assert bool(hosts(node("a", taints=taints), pod("p", tolerations=[toleration]))) == expected


def test_a_node_that_is_not_ready_takes_no_ordinary_pod():
    down = node("down")
    down["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    usual = [{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}]
    assert hosts(down, pod("p", tolerations=usual)) == {}


def on_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def matching(*expressions):
    return {"matchExpressions": list(expressions)}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {"node": "b"}}, ["a"]),
        ({"affinity": on_nodes({"matchFields": [expression("metadata.name", "In", "b")]})}, ["b"]),
        ({"affinity": on_nodes(matching(expression("age", "NotIn", "3")))}, ["b", "c"]),
        ({"affinity": on_nodes(matching(expression("age", "Gt", "3")))}, ["b"]),
        ({"affinity": on_nodes(matching(expression("age", "Exists"), expression("age", "Lt", "4")))}, ["a"]),
        ({"affinity": on_nodes({}, matching(expression("age", "DoesNotExist")))}, ["c"]),
        ({"affinity": on_nodes()}, []),
        ({"affinity": on_nodes(matching(expression("age", "Exists"))), "nodeSelector": {"age": "10"}}, ["b"]),
        (
            {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}},
            list("abc"),
        ),
    ],
)
def test_selectors_and_node_affinity(spec, expected, tmp_path):
    nodes = [node("a", labels={"node": "b", "age": "3"}), node("b", labels={"age": "10"}), node("c")]
    assert allowed(nodes, pod("p", **spec)) == expected
    assert_reads_back(loaded(nodes, pod("p", **spec)), tmp_path)


def term(labels=WEB, key="zone", **more):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **more}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def away(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


@pytest.mark.parametrize(
    ("affinity", "expected"),
    [
        (near(term()), ["a1", "a2"]),
        (near(term(key=HOSTNAME)), ["a1"]),
        (near(term(), term({"app": "db"})), []),  # no one pod matches both
        (near(term(namespaces=["shop"])), ["b1"]),
        (near(term(namespaceSelector={})), ["a1", "a2", "b1"]),
        (near(term(namespaceSelector={"matchLabels": {"team": "sales"}})), ["b1"]),
        (near(term(matchLabelKeys=["release"])), []),
        (near(term(mismatchLabelKeys=["release"])), ["a1", "a2"]),
        (near({"topologyKey": "zone"}), []),
        (away(term()), ["b1"]),
        (away(term(), term(key=HOSTNAME, namespaces=["shop"])), []),
        (away(term(namespaces=["lab"], namespaceSelector={"matchLabels": {"team": "sales"}})), []),
        (away(term(matchLabelKeys=["release", "absent"])), ["a1", "a2", "b1"]),
        (away(term(key="absent")), ["a1", "a2", "b1"]),
        (away({"topologyKey": "zone"}), ["a1", "a2", "b1"]),
    ],
)
def test_pod_affinity(affinity, expected):
    others = [
        pod("web", on="a1", labels=WEB | {"release": "1"}),
        pod("db", on="a2", labels={"app": "db"}),
        pod("shop/web", on="b1", labels=WEB),
        item("Namespace", "shop", metadata={"labels": {"team": "sales"}}),
        item("Namespace", "lab"),
    ]
    assert allowed(ZONES, pod("p", labels={"release": "2"}, affinity=affinity), others) == expected


def test_the_anti_affinity_of_a_running_pod_holds_in_its_own_namespace():
    shy = pod("shy", on="a1", affinity=away(term()))
    assert allowed(ZONES, pod("p", labels=WEB), shy) == ["b1"]
    assert allowed(ZONES, pod("shop/p", labels=WEB), shy) == ["a1", "a2", "b1"]


def test_a_namespace_whose_labels_are_unknown_is_kept_away_from():
    other = pod("shop/web", on="a1", labels=WEB)
    by_label = pod("p", affinity=away(term(namespaceSelector={"matchLabels": {"team": "sales"}})))
    assert allowed(ZONES, by_label, other) == ["b1"]
    assert "`namespaces`" in planned(ZONES, by_label, other).requests[0].unchecked[0]
    by_name = pod(
        "p", affinity=away(term(namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "x"}}))
    )
    assert allowed(ZONES, by_name, other) == ["a1", "a2", "b1"]
    assert planned(ZONES, by_name, other).requests[0].unchecked == ()


def spread(**more):
    return [term(maxSkew=1, whenUnsatisfiable="DoNotSchedule") | more]


@pytest.mark.parametrize(
    ("constraint", "spec", "placed"),
    [
        ({}, {}, 1),  # zone b is tainted, so it stays at 0
        ({"maxSkew": 3}, {}, 3),
        ({"nodeTaintsPolicy": "Honor"}, {}, 5),
        ({"nodeTaintsPolicy": "Honor", "minDomains": 2}, {}, 1),
        ({}, {"nodeSelector": {"zone": "a"}}, 5),
        ({"nodeAffinityPolicy": "Ignore"}, {"nodeSelector": {"zone": "a"}}, 1),
        ({"whenUnsatisfiable": "ScheduleAnyway"}, {}, 5),
        ({"topologyKey": "absent"}, {}, 0),
    ],
)
def test_spread(constraint, spec, placed):
    nodes = ZONES[0], node("b1", 8, {"zone": "b"}, taints=[{"key": "x", "effect": "NoSchedule"}])
    assert (
        len(hosts(*nodes, pods(5, labels=WEB, topologySpreadConstraints=spread(**constraint), **spec)))
        == placed
    )


def test_spread_counts_neither_other_namespaces_nor_pods_that_are_being_deleted():
    waiting = pod("p", labels=WEB, topologySpreadConstraints=spread())
    assert allowed(ZONES, waiting, pod("old", on="a1", labels=WEB)) == ["b1"]
    uncounted = pod("old", on="a1", labels=WEB, metadata=DELETED), pod("shop/old", on="a1", labels=WEB)
    assert allowed(ZONES, waiting, *uncounted) == ["a1", "a2", "b1"]


def test_pods_with_different_spreads_count_each_other():
    nodes = [ZONES[0], *(node(name, 0, {"zone": "b"}) for name in ("b1", "b2"))]
    own = {"labels": WEB, "topologySpreadConstraints": spread()}
    picky = pod("q", affinity=on_nodes(matching(expression(HOSTNAME, "NotIn", "b2"))), **own)
    assert len(hosts(nodes, pod("p", **own), picky)) == 1  # zone b has no GPU, and stays at 0


def with_port(name, on=None, host_network=False, **port):
    return pod(name, on=on, containers=[{"ports": [{"containerPort": 80, **port}]}], hostNetwork=host_network)


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ({"hostPort": 80}, {"hostPort": 80, "protocol": "TCP"}, True),
        ({"hostPort": 80}, {"hostPort": 81}, False),
        ({"hostPort": 80}, {"hostPort": 80, "protocol": "UDP"}, False),
        ({"hostPort": 80}, {"hostPort": 80, "hostIP": "127.0.0.2"}, True),
        ({"hostPort": 80, "hostIP": "127.0.0.2"}, {"hostPort": 80, "hostIP": "127.0.0.2"}, True),
        ({"hostPort": 80, "hostIP": "127.0.0.3"}, {"hostPort": 80, "hostIP": "127.0.0.2"}, False),
        ({"hostPort": 80}, {"host_network": True}, True),
        ({}, {}, False),
    ],
)
def test_host_ports(first, second, clash):
    for old, new in (first, second), (second, first):
        assert bool(hosts(node("a"), with_port("shop/old", "a", **old), with_port("new", **new))) != clash


def test_a_gate_blocks_a_pod():
    (decision,) = planned(node("a"), pod("p", schedulingGates=[{"name": "example.com/hold"}])).requests
    assert (decision.cause, "example.com/hold" in decision.reason) == ("blocked", True)


def user(name="p", claim="data", **fields):
    return pod(name, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": claim}}], **fields)


def claim(name="data", **spec):
    return item("PersistentVolumeClaim", name, spec=spec)


IN_B = {"required": {"nodeSelectorTerms": [matching(expression("zone", "In", "b"))]}}
DISK = item("PersistentVolume", "disk", spec={"nodeAffinity": IN_B})
LATE = item(
    "StorageClass",
    "late",
    volumeBindingMode="WaitForFirstConsumer",
    allowedTopologies=[{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}],
)


@pytest.mark.parametrize(
    ("objects", "expected", "unchecked"),
    [
        ([], ["a1", "a2", "b1"], "`pvc,pv`"),
        ([claim(volumeName="disk")], ["a1", "a2", "b1"], "`pv`"),
        ([claim(volumeName="disk"), DISK], ["b1"], None),
        ([claim(storageClassName="late")], ["a1", "a2", "b1"], "`storageclasses`"),
        ([claim(storageClassName="late"), LATE], ["a1", "a2"], "kube-scheduler"),
        ([claim(storageClassName="now"), item("StorageClass", "now")], [], None),
        ([claim(volumeName="disk", accessModes=["ReadWriteOncePod"]), DISK, user("old", on="b1")], [], None),
    ],
)
def test_volumes(objects, expected, unchecked):
    assert allowed(ZONES, user(), objects) == expected
    reasons = planned(ZONES, user(), objects).requests[0].unchecked
    assert [unchecked in each for each in reasons] == ([True] if unchecked else [])


@pytest.mark.parametrize("affinity", [{}, on_nodes(matching(expression("zone", "Exists")))])
def test_spread_counts_the_zones_that_a_volume_rules_out(affinity):
    waiting = [
        user(f"p{n}", labels=WEB, topologySpreadConstraints=spread(), affinity=affinity) for n in range(3)
    ]
    assert Counter(hosts(ZONES, waiting, claim(volumeName="disk"), DISK).values()) == {"b1": 1}


def test_a_runtime_class_is_merged_into_a_manifest():
    runtime = item(
        "RuntimeClass", "vm", scheduling={"nodeSelector": {"zone": "b"}}, overhead={"podFixed": {"cpu": 2}}
    )
    manifest = pod("p", runtimeClassName="vm", metadata={"uid": None})
    assert allowed(ZONES, manifest, runtime) == ["b1"]
    assert loaded(manifest, runtime).requests[0].resources == {"cpu": 2}
    assert "`runtimeclasses`" in loaded(manifest).requests[0].unchecked[0]
    assert loaded(pod("admitted", runtimeClassName="vm")).requests[0].unchecked == ()


def test_priorities():
    classes = [item("PriorityClass", "high", value=9, preemptionPolicy="Never")]
    classes.append(item("PriorityClass", "usual", value=2, globalDefault=True))
    inputs = loaded(classes, pod("a", priorityClassName="high"), pod("b"), pod("c", priority=-1))
    assert [each.priority for each in inputs.requests] == [9, 2, -1]
    assert ["cosa-lattice/never-preempts" in each.labels for each in inputs.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"preemptionPolicy": "Never"}, "Never is not honoured"),
        ({"volumes": [{"persistentVolumeClaim": {"claimName": "absent"}}]}, "does not bind"),
    ],
)
def test_an_eviction_that_kubernetes_would_not_make_is_warned_of(fields, words):
    items = node("a"), pod("old", 4, on="a"), pod("new", priority=1, **fields)
    (warning,) = planned(*items, preempt=True).warnings
    assert words in warning and not planned(*items).warnings


@pytest.mark.parametrize(
    ("status", "cpu"),
    [
        ({}, 4),
        ({"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": "6"}}]}, 6),
        ({"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}, 4),
        (
            {
                "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1500u"}}}],
                "conditions": [{"type": "PodResizePending", "reason": "Infeasible"}],
            },
            Fraction(2, 1000),
        ),
    ],
)
def test_a_resize_holds_the_larger_size_unless_it_cannot_happen(status, cpu):
    (work,) = loaded(node("a"), pod("p", on="a", asks={"cpu": "4"}, status=status)).cluster.running
    assert work.placements[0].resources["cpu"] == cpu


def test_a_nominated_pod_keeps_its_room_and_its_distance_but_draws_no_pod_to_it():
    nominated = pod("first", 5, labels=WEB, status={"nominatedNodeName": "a1"})
    assert len(hosts(ZONES[0], nominated, pods(8))) == 3
    assert allowed(ZONES, pod("p", affinity=away(term())), nominated) == ["b1"]
    assert allowed(ZONES, pod("p", affinity=near(term())), nominated) == []


@pytest.mark.parametrize(
    ("fields", "pinned"),
    [
        ({}, False),
        ({"metadata": {"ownerReferences": []}}, False),
        ({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]}}, True),
        ({"annotations": {"kubernetes.io/config.mirror": "hash"}}, True),
        ({"metadata": DELETED}, True),
    ],
)
def test_daemon_mirror_and_terminating_pods_are_pinned(fields, pinned):
    inputs = loaded(node("a", 1), pod("p", on="a", **fields))
    assert (inputs.cluster.running[0].pinned, any("pinned" in note for note in inputs.notes)) == (
        pinned,
        pinned,
    )


@pytest.mark.parametrize("flag", [{"preempt": True}, {"moves": 1}, {"drain": "a"}, {"fail": "a"}])
@pytest.mark.parametrize("owners", [[], [{"kind": "Job", "name": "j"}]])
def test_a_pod_with_no_controller_is_stopped_with_a_warning(flag, owners):
    old = pod("old", 2, on="a", metadata={"ownerReferences": owners})
    plan = planned(node("a"), node("b", 2), old, pod("new", 4, priority=1), **flag)
    assert [each.name for each in (*plan.evictions, *plan.moves, *plan.failed)] == ["lab/old"]
    assert ["make again: lab/old" in each for each in plan.warnings] == ([] if owners else [True])


def test_the_name_of_an_extended_resource_is_matched_to_the_letter():
    offered, misspelt = {"example.com/fast-nic": "1"}, {"example.com/Fast_NIC": "1"}
    waiting = pod("misspelt", asks=misspelt), pod("both", asks=offered | misspelt), pod("right", asks=offered)
    assert hosts(node("a", offers={"example.com/fast-nic": "4"}), *waiting) == {"right": "a"}
