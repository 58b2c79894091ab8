"""The outputs of nvidia-smi and kubectl."""

import json
import re
from fractions import Fraction

import pytest
from reading import assert_reads_back, refusal, save

from cosa_lattice import InputWarning, allocate
from cosa_lattice.formats.loading.load import load

MATRIX = """\
$ nvidia-smi topo -m
\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m
GPU0\t X \tPIX\tNV12\tSYS\tPXB\t0-15\t0\t\tN/A
GPU1\tPIX\t X \tSYS\tNV4\tPXB\t0-15\t0\t\tN/A
GPU2\tNV12\tSYS\t X \tPHB\tSYS\t16-31\t1\t\tN/A
GPU3\tSYS\tNV4\tPHB\t X \tSYS\t16-31\t1\t\tN/A
NIC0\tPXB\tPXB\tSYS\tSYS\t X

Legend:

  X    = Self
"""
PAIRS = ((0, 2), (1, 3))
MODEL = "nvidia.com/gpu.product"


@pytest.mark.parametrize("text", [MATRIX, MATRIX.expandtabs().replace("\n", "\r\n").replace("\x1b", "")])
def test_a_matrix_alone_is_a_node_linked_by_nvlink(tmp_path, text):
    (node,) = load(save(tmp_path, "box.txt", text)).cluster.nodes
    assert (node.name, node.devices, node.graph.links) == ("box", 4, PAIRS)


def test_a_node_may_name_its_matrix(tmp_path):
    save(tmp_path, "topo.txt", MATRIX)
    inputs = load(save(tmp_path, "a.yaml", "nodes: [{name: n, count: 2, topology: topo.txt}]"))
    assert [node.graph.links for node in inputs.cluster.nodes] == [PAIRS, PAIRS]


def test_a_matrix_beside_nodes_is_for_its_namesake_or_all_of_its_size(tmp_path):
    nodes = {"nodes": [{"name": "a", "devices": 4}, {"name": "b", "devices": 4}, {"name": "c", "devices": 2}]}
    for name, expected in (("topo.txt", [True, True, False]), ("b-topo.txt", [False, True, False])):
        cluster = load(nodes, save(tmp_path, name, MATRIX)).cluster
        assert [node.graph.links == PAIRS for node in cluster.nodes] == expected
    assert "no node of 4 devices" in refusal("mpcx", tmp_path / "topo.txt").message


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("GPU3\tSYS\tNV4", "GPU3\tSYS\tSYS", 6, "must agree"),
        ("GPU3\tSYS", "", 1, "whole output"),
        ("PHB\t X", "?", 6, "'?'"),
    ],
)
def test_a_broken_matrix(tmp_path, right, wrong, line, words):
    error = refusal(save(tmp_path, "topo.txt", MATRIX.replace(right, wrong)))
    assert (error.origin.line, words in error.message) == (line, True), error


def node(name, gpus=4, vendor="nvidia.com/gpu", ready="True", **spec):
    allocatable = {"cpu": "7500m", "memory": "64Gi", "pods": "110", "hugepages-1Gi": "0", vendor: str(gpus)}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": ready}]}
    metadata = {"name": name, "labels": {MODEL: "T4", "node-role.kubernetes.io/worker": ""}}
    return {"kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def container(**requests):
    return {"resources": {"requests": requests}}


def pod(name, gpus=1, phase="Pending", vendor="nvidia.com/gpu", **spec):
    main = {"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": "4", vendor: str(gpus)}}}
    metadata = {"name": name, "namespace": "ml"}
    return {
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [main]} | spec,
        "status": {"phase": phase},
    }


def dump(folder, *items):
    return save(
        folder, "kubectl.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=4)
    )


def test_kubectl_gives_nodes_running_work_and_requests(tmp_path):
    nodes = dump(
        tmp_path / "nodes", node("a"), node("off", unschedulable=True), node("down", ready="Unknown")
    )
    pods = dump(
        tmp_path / "pods",
        pod("train", 2, "Running", nodeName="a"),
        pod("pulling", 1, nodeName="a"),
        pod("done", 4, "Succeeded", nodeName="a"),
        pod("draining", 4, "Running", nodeName="off"),
        pod("next", 2, priority=7, nodeSelector={MODEL: "T4"}),
    )
    inputs = load(pods, nodes)
    only, off, down = inputs.cluster.nodes
    assert (only.cordoned, off.cordoned) == (False, True)
    assert down.taints == ("node.kubernetes.io/unreachable:NoSchedule",)
    assert (only.devices, only.model) == (4, "T4")
    assert only.resources == {"cpu": Fraction(15, 2), "memory": 2**36, "pods": 110}
    held = {work.name: sum(len(each.devices) for each in work.placements) for work in inputs.cluster.running}
    assert held == {"ml/train": 2, "ml/pulling": 1, "ml/draining": 4}
    assert [(each.name, each.label, each.priority) for each in inputs.requests] == [
        ("ml/next", "GROUP(T4,2) + cpu=0.5 pods=1", 7)
    ]
    assert inputs.warnings == ()
    assert_reads_back(inputs, tmp_path)


def test_a_pod_reserves_the_larger_of_its_phases_plus_overhead(tmp_path):
    spec = {
        "initContainers": [
            container(cpu="1", memory="1Mi") | {"restartPolicy": "Always"},
            container(cpu="4"),
        ],
        "containers": [container(cpu="1", memory="2Mi"), container(cpu="1", memory="3Mi"), {}],
        "overhead": {"cpu": "250m"},
    }
    (request,) = load(dump(tmp_path, pod("p", **spec))).requests
    assert request.resources == {"cpu": 1 + 4 + Fraction(1, 4), "memory": (1 + 2 + 3) * 2**20}


def test_a_pod_cannot_take_another_vendors_gpus_or_an_absent_model(tmp_path):
    inputs = load(
        dump(tmp_path, node("a"), pod("p", vendor="amd.com/gpu"), pod("q", nodeSelector={MODEL: "H100"}))
    )
    with pytest.warns(InputWarning):
        assert [each.cause for each in allocate(inputs).requests] == ["never_fits"] * 2


@pytest.mark.parametrize(
    ("item", "words"),
    [(pod("p", "two"), "no quantity"), (pod("p", 5, "Running", nodeName="a"), "more devices than")],
)
def test_an_odd_pod_is_warned_of_with_a_line(tmp_path, item, words):
    (warning,) = load(dump(tmp_path, node("a"), item)).warnings
    assert re.search(rf"kubectl.json:[0-9]+: .*{words}", warning)
