"""Dumps that a person wrote, without the fields that the API server and the kubelet fill in."""

import pytest
from kubectl_items import GPU, HOSTNAME, REQUIRED, item, listed, planned

from cosa_lattice import Node, allocate

WEB = {"matchLabels": {"app": "web"}}


def node(name, key="allocatable"):
    return {"kind": "Node", "metadata": {"name": name}, "status": {key: {GPU: 4}}}


def pod(name, gpus=1, annotations=None, **spec):
    spec["containers"] = [{"resources": {"limits": {GPU: gpus}}}]
    metadata = {"name": name, "labels": {"app": "web"}, "annotations": annotations}
    return {"kind": "Pod", "metadata": metadata, "spec": spec}


def used(plan):
    return sorted(each.placements[0].node for each in plan.requests if each.served)


@pytest.mark.parametrize("nodes", [listed(node("a"), node("b")), [Node("a", 4), Node("b", 4)]])
def test_anti_affinity_holds_on_nodes_with_no_hostname_label(nodes):
    affinity = {"podAntiAffinity": {REQUIRED: [{"labelSelector": WEB, "topologyKey": HOSTNAME}]}}
    assert used(allocate(nodes, listed([pod(name, affinity=affinity) for name in "pqr"]))) == ["a", "b"]


def test_a_node_with_no_hostname_label_is_selected_by_its_name():
    assert used(planned(node("a"), node("b"), pod("p", nodeSelector={HOSTNAME: "b"}))) == ["b"]


def test_a_node_with_only_a_capacity_offers_it():
    assert used(planned(node("a", "capacity"), pod("p", 4))) == ["a"]


@pytest.mark.parametrize(("least", "evicted"), [(1, 1), (2, 0)])
def test_a_bound_pod_with_no_status_is_healthy(least, evicted):
    budget = item("PodDisruptionBudget", "default/b", spec={"minAvailable": least, "selector": WEB})
    running = [pod(name, 2, nodeName="a") for name in "pq"]
    plan = planned(node("a"), budget, running, pod("new", 2, priority=1), preempt=True)
    assert len(plan.evictions) == evicted


def test_a_pod_is_in_volcanos_queue_before_it_has_a_group():
    queue = item("Queue", "q", "scheduling.volcano.sh/v1beta1", spec={"capability": {GPU: 1}})
    waiting = [pod(name, annotations={"scheduling.volcano.sh/queue-name": "q"}) for name in "pq"]
    assert used(planned(node("a"), queue, waiting)) == ["a"]
