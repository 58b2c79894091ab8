"""Pod groups, queues, quotas and disruption budgets."""

import pytest
from kubectl_items import GPU, expression, hosts, item, loaded, node, planned, pod, pods
from reading import assert_reads_back

from cosa_lattice.formats.cluster_dumps.kubernetes import writer

KUBERNETES, PLUGIN = "scheduling.k8s.io/v1alpha2", "scheduling.x-k8s.io/v1alpha1"
VOLCANO, KAI, KUEUE = "scheduling.volcano.sh/v1beta1", "scheduling.run.ai/v2", "kueue.x-k8s.io/"
OF_VOLCANO = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
OF_KAI = {"annotations": {"pod-group-name": "g"}}
OF_KUBERNETES = {"schedulingGroup": {"podGroupName": "g"}}
RACKS = [node(name, 1, {"rack": name[0]}) for name in ("a1", "b1", "b2", "b3", "c1")]


def group(version, **spec):
    return [item("PodGroup", "g", version, spec=spec)]


def of_kueue(size, **annotations):
    annotations = {KUEUE + key.replace("_", "-"): each for key, each in annotations.items()}
    annotations[f"{KUEUE}pod-group-total-count"] = str(size)
    return {"labels": {f"{KUEUE}pod-group-name": "g"}, "annotations": annotations}


def kinds(least):
    policy = {"gang": {"minCount": least}}
    workload = item("Workload", "w", KUBERNETES, spec={"podGroups": [{"name": "g", "policy": policy}]})
    return [
        (OF_KUBERNETES, group(KUBERNETES, schedulingPolicy=policy)),
        ({"workloadRef": {"name": "w", "podGroup": "g"}}, [workload]),
        ({"labels": {"scheduling.x-k8s.io/pod-group": "g"}}, group(PLUGIN, minMember=least)),
        (OF_VOLCANO, group(VOLCANO, minMember=least)),
        (OF_KAI, group(KAI, minMember=least)),
        (of_kueue(least), []),
    ]


@pytest.mark.parametrize(("fields", "objects"), kinds(3))
def test_a_group_starts_only_with_its_least(fields, objects):
    assert [len(hosts(node("a", gpus), pods(4, **fields), objects)) for gpus in (2, 3)] == [0, 3]
    assert len(hosts(node("a", 3), pod("old", on="a", **fields), pods(3, **fields), objects)) == 2


def test_groups_of_one_name_in_two_namespaces_are_two():
    assert len(hosts(node("a", 2), pods(2, **OF_KUBERNETES), pods(3, "shop/p", **OF_KUBERNETES))) == 2


def test_pods_that_have_succeeded_count_for_volcano():
    done = pod("done", on="a", status={"phase": "Succeeded"}, **OF_VOLCANO)
    assert len(hosts(node("a"), done, pods(2, **OF_VOLCANO), group(VOLCANO, minMember=3))) == 2


def test_the_basic_policy_is_no_gang():
    assert (
        len(hosts(node("a", 1), pods(2, **OF_KUBERNETES), group(KUBERNETES, schedulingPolicy={"basic": {}})))
        == 1
    )


def hypernode(name, tier, kind, **selector):
    spec = {"tier": tier, "tierName": f"t{tier}", "members": [{"type": kind, "selector": selector}]}
    return item("HyperNode", name, "topology.volcano.sh/v1alpha1", spec=spec)


NETWORK = [
    hypernode("all", 2, "HyperNode", regexMatch={"pattern": "^leaf-"}),
    hypernode("leaf-a", 1, "Node", exactMatch={"name": "a1"}),
    hypernode("leaf-b", 1, "Node", regexMatch={"pattern": "^b[0-9]+$"}),
    hypernode("leaf-c", 1, "Node", labelMatch={"matchLabels": {"rack": "c"}}),
]


@pytest.mark.parametrize(
    ("fields", "objects"),
    [
        (OF_KUBERNETES, group(KUBERNETES, schedulingConstraints={"topology": [{"key": "rack"}]})),
        (OF_KAI, group(KAI, minMember=3, topologyConstraint={"requiredTopologyLevel": "rack"})),
        (of_kueue(3, podset_required_topology="rack"), []),
        ({"annotations": {f"{KUEUE}podset-required-topology": "rack"}}, []),
        (OF_VOLCANO, group(VOLCANO, minMember=3, networkTopology={"highestTierAllowed": 1}) + NETWORK),
        (OF_VOLCANO, group(VOLCANO, minMember=3, networkTopology={"highestTierName": "t1"}) + NETWORK),
    ],
)
def test_a_group_keeps_to_one_domain(fields, objects, tmp_path):
    assert sorted(hosts(RACKS, pods(3, **fields), objects).values()) == ["b1", "b2", "b3"]
    assert hosts(RACKS[:3], pods(3, **fields), objects) == {}
    assert_reads_back(loaded(RACKS, pods(3, **fields), objects), tmp_path)


def test_volcanos_higher_tier_joins_the_lower_ones_and_a_missing_one_is_unchecked():
    wide = group(VOLCANO, minMember=5, networkTopology={"mode": "hard", "highestTierAllowed": 2})
    assert len(hosts(RACKS, pods(5, **OF_VOLCANO), wide, NETWORK)) == 5
    assert "`hypernodes`" in planned(RACKS, pods(5, **OF_VOLCANO), wide).requests[0].unchecked[0]
    slow = hypernode("slow", 1, "Node", regexMatch={"pattern": "(a+)+$"})
    assert "too intricate" in loaded(RACKS, slow).warnings[0]


def quota(hard, **spec):
    return item("ResourceQuota", "q", spec={"hard": hard, **spec})


HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


@pytest.mark.parametrize(
    ("limit", "fields", "placed"),
    [
        (quota({f"requests.{GPU}": "3"}), {}, 2),
        (quota({"cpu": "9", "requests.cpu": "4"}), {"asks": {"cpu": "2"}}, 1),
        (quota({"count/pods": "2"}), {}, 1),
        (quota({"limits.cpu": "0", "services": "0", "requests.storage": "0"}), {}, 4),
        (quota({"pods": "2"}, scopes=["BestEffort"]), {}, 1),
        (quota({"pods": "2"}, scopes=["BestEffort"]), {"asks": {"cpu": "1"}}, 4),
        (quota({"pods": "2"}, scopes=["Terminating"]), {}, 4),
        (quota({"pods": "2"}, scopes=["Terminating"]), {"activeDeadlineSeconds": 60}, 1),
        (quota({"pods": "2"}, scopeSelector=HIGH), {"priorityClassName": "low", "priority": 0}, 4),
        (quota({"pods": "2"}, scopeSelector=HIGH), {"priorityClassName": "high", "priority": 0}, 1),
    ],
)
def test_a_resource_quota_counts_the_running_pods_of_its_namespace(limit, fields, placed):
    others = pod("old", on="a", **fields), pod("shop/old", on="a", **fields)
    assert len(hosts(node("a", 8), *others, pods(4, **fields), limit)) == placed


def cluster_queue(name, nominal, cohort=None, kind="ClusterQueue", **more):
    flavors = [{"name": "f", "resources": [{"name": GPU, "nominalQuota": nominal, **more}]}]
    spec = {
        "resourceGroups": [{"flavors": flavors}],
        "parentName" if kind == "Cohort" else "cohortName": cohort,
    }
    return item(kind, name, f"{KUEUE}v1beta2", spec=spec)


def in_queue(count, name, **fields):
    local = item("LocalQueue", f"to-{name}", f"{KUEUE}v1beta2", spec={"clusterQueue": name})
    return [local, *pods(count, name, labels={f"{KUEUE}queue-name": f"to-{name}"}, **fields)]


@pytest.mark.parametrize(
    ("queues", "placed"),
    [
        ([cluster_queue("x", 2), cluster_queue("y", 3)], 2),
        ([cluster_queue("x", 2, "c"), cluster_queue("y", 3, "c")], 2 + 3),
        ([cluster_queue("x", 2, "c", borrowingLimit=1), cluster_queue("y", 3, "c")], 2 + 1),
        ([cluster_queue("x", 2, "c"), cluster_queue("y", 3, "c", lendingLimit=2)], 2 + 2),
        ([cluster_queue("x", 2, "c"), cluster_queue("c", 4, kind="Cohort")], 2 + 4),
        (
            [
                cluster_queue("x", 2, "c"),
                cluster_queue("c", 1, "top", "Cohort"),
                cluster_queue("y", 4, "top"),
            ],
            7,
        ),
    ],
)
def test_what_a_cluster_queue_may_borrow(queues, placed):
    assert len(hosts(node("a", 16), queues, in_queue(9, "x"))) == placed


def test_work_within_its_nominal_quota_goes_first():
    queues = cluster_queue("x", 1, "c"), cluster_queue("y", 3, "c")
    assert sorted(
        name[0] for name in hosts(node("a", 16), *queues, in_queue(4, "x"), in_queue(4, "y"))
    ) == list("xyyy")


GATE = {"name": f"{KUEUE}admission"}


def test_pods_that_kueue_has_gated_are_planned_under_its_quota_and_not_bound():
    plan = planned(node("a"), cluster_queue("x", 2), in_queue(3, "x", schedulingGates=[GATE]))
    assert [bool(each.served and each.unchecked) for each in plan.requests] == [True, True, False]
    assert "bindings.json" not in writer.files(plan)


@pytest.mark.parametrize(("quota", "placed"), [(3, 3), (2, 0)])
def test_a_gated_group_starts_whole_or_not_at_all(quota, placed):
    marks = {f"{KUEUE}pod-group-name": "g", f"{KUEUE}pod-group-total-count": "3"}
    members = in_queue(3, "x", schedulingGates=[GATE], annotations=marks)
    assert len(hosts(node("a"), cluster_queue("x", quota), members)) == placed


@pytest.mark.parametrize(
    ("gates", "name", "policy"),
    [([GATE, {"name": "example.com/hold"}], "x", None), ([GATE], "other", None), ([GATE], "x", "Hold")],
)
def test_another_gate_or_an_absent_or_stopped_queue_blocks_a_gated_pod(gates, name, policy):
    queue = cluster_queue(name, 2)
    queue["spec"]["stopPolicy"] = policy
    (decision,) = planned(node("a"), queue, in_queue(1, "x", schedulingGates=gates)).requests
    assert decision.cause == "blocked"


def test_a_queue_that_is_not_in_the_dump_is_unchecked():
    (decision,) = planned(node("a"), in_queue(1, "x")).requests
    assert "`localqueues,clusterqueues`" in decision.unchecked[0]


def test_the_queues_of_volcano_and_kai():
    kai = {
        "gpu": {"quota": 1, "limit": 2},
        "cpu": {"quota": 500, "limit": -1},
        "memory": {"quota": -1, "limit": 3},
    }
    queues = [
        item("Queue", "top", VOLCANO, spec={"capability": {GPU: 3}, "parent": "root"}),
        item("Queue", "team", VOLCANO, spec={"deserved": {GPU: 1}, "parent": "top"}),
        item("Queue", "team", KAI, spec={"resources": kai}),
    ]
    inputs = loaded(node("a"), queues)
    assert [(each.name, each.quota, each.limit, each.parent) for each in inputs.cluster.queues] == [
        ("top", {}, {"devices": 3}, None),
        ("team", {"devices": 1}, {}, "top"),
        ("kai/team", {"devices": 1, "cpu": 0.5}, {"devices": 2, "memory": 3_000_000}, None),
    ]
    assert len(hosts(node("a"), queues, pods(4, **OF_VOLCANO), group(VOLCANO, queue="team"))) == 3
    assert len(hosts(node("a"), queues, pods(4, labels={"kai.scheduler/queue": "team"}))) == 2


def test_a_circle_of_queues_is_warned_of():
    circle = [item("Queue", name, VOLCANO, spec={"parent": parent}) for name, parent in ("ab", "ba")]
    cohorts = [cluster_queue(name, 1, parent, "Cohort") for name, parent in ("cd", "dc")]
    assert "leads back to it" in loaded(node("a"), circle, cohorts).warnings[0]


def budget(name="b", metadata=None, status=None, **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}} | spec
    return item("PodDisruptionBudget", name, "policy/v1", metadata, spec=spec, status=status)


@pytest.mark.parametrize(
    ("budgets", "evicted"),
    [
        ([budget(status={"disruptionsAllowed": 2}, minAvailable=5)], 2),
        ([budget(metadata={"generation": 2}, status={"disruptionsAllowed": 2, "observedGeneration": 1})], 0),
        ([budget(minAvailable=4)], 1),
        ([budget(minAvailable="50%")], 2),  # of five, three must stay
        ([budget(maxUnavailable="50%")], 3),
        ([budget(maxUnavailable=0, selector=None)], 5),
        ([budget(maxUnavailable=0, selector={})], 0),
        ([budget("shop/b", maxUnavailable=0)], 5),
        ([budget(maxUnavailable=5), budget("second", maxUnavailable=5)], 0),
        ([budget(selector={"matchExpressions": [expression("app", "Like")]})], 0),
    ],
)
def test_disruption_budgets(budgets, evicted):
    items = node("a", 5), pods(5, "old", on="a", labels={"app": "web"}), pods(5, priority=1), budgets
    assert len(planned(*items, preempt=True).evictions) == evicted


@pytest.mark.parametrize(("state", "starts"), [("Open", 1), (None, 1), ("Closing", 0), ("Closed", 0)])
def test_only_an_open_queue_of_volcano_starts_pods(state, starts):
    own = [
        item("Queue", "team", VOLCANO, status={"state": state}),
        *group(VOLCANO, minMember=1, queue="team"),
    ]
    (decision,) = planned(node("a"), own, pod("p", **OF_VOLCANO)).requests
    assert decision.cause == (None if starts else "blocked")
    assert len(planned(node("a"), node("b"), own, pod("p", on="a", **OF_VOLCANO), drain="a").moves) == starts
