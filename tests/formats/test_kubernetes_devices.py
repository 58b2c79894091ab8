"""Shared GPUs, and those that pods claim through DRA."""

import json
from collections import Counter
from fractions import Fraction

import pytest
from kubectl_items import MODEL, allowed, hosts, item, listed, loaded, node, planned, pod, pods
from reading import assert_reads_back

from cosa_lattice import allocate

MEMORY = "nvidia.com/gpu.memory"
DRA = "resource.k8s.io/v1"


def placed(*items):
    return Counter(hosts(*items).values())


def sliced(name, cards, replicas):
    return node(name, cards * replicas, {MODEL: "T4-SHARED", "nvidia.com/gpu.replicas": str(replicas)})


def test_each_node_takes_as_many_pods_as_it_has_replicas(tmp_path):
    nodes = sliced("a", 2, 3), sliced("b", 1, 4), node("c", 2, {MODEL: "T4"})
    assert [each.devices for each in loaded(*nodes).cluster.nodes] == [2, 1, 2]
    items = *nodes, pod("old", on="a"), pods(13)
    assert placed(*items) == {"a": 5, "b": 4, "c": 2}
    assert_reads_back(loaded(*items), tmp_path)


def test_a_state_remembers_how_cards_are_shared(tmp_path):
    planned(sliced("a", 1, 4), pod("first")).save(tmp_path)
    assert allocate(tmp_path / "state.json", listed(pod("first", on="a"), pods(5))).served == 3


def test_renamed_replicas_serve_only_the_pods_that_name_them():
    renamed = node("a", 0, {"nvidia.com/gpu.replicas": "4"}, {"nvidia.com/gpu.shared": "4"})
    assert placed(renamed, node("b", 1), pods(5, "s", 0, asks={"nvidia.com/gpu.shared": "1"})) == {"a": 4}
    assert placed(renamed, node("b", 1), pods(5)) == {"b": 1}


def test_mig_slices_are_fixed():
    single = node("single", 7, {MODEL: "A100-SXM4-40GB-MIG-1g.5gb"})
    mixed = node("mixed", 1, {MODEL: "A100-SXM4-40GB"}, {"nvidia.com/mig-3g.20gb": "2"})
    assert placed(single, mixed, pods(9)) == {"single": 7, "mixed": 1}
    assert placed(single, mixed, pods(3, "s", 0, asks={"nvidia.com/mig-3g.20gb": "1"})) == {"mixed": 2}


def test_kais_share_depends_on_the_card():
    nodes = node("small", 1, {MEMORY: "16384"}), node("large", 1, {MEMORY: "40960"}), node("unknown", 1)
    # KAI takes 8,150 of 16,300 as 0.5, and of 40,900 as 0.2.
    assert placed(*nodes, pods(9, "s", 0, annotations={"gpu-memory": "8150"})) == {"small": 2, "large": 5}
    assert placed(*nodes, pods(9, "s", 0, annotations={"gpu-memory": "8151"})) == {"small": 1, "large": 5}
    (decision,) = planned(nodes[2], pod("s", 0, annotations={"gpu-memory": "100"})).requests
    assert MEMORY in decision.reason


def test_kais_groups_keep_their_cards_and_its_reservations_hold_nothing_more():
    half = {"annotations": {"gpu-fraction": "0.5"}}
    running = [pod(f"old{n}", 0, "a", {"runai-gpu-group": f"g{n}"}, **half) for n in range(2)]
    running += pods(2, "kai-resource-reservation/r", on="a", labels={"app": "kai-resource-reservation"})
    assert sorted(hosts(node("a", 2), running, pod("whole"), pods(2, "s", 0, **half))) == ["s0", "s1"]
    assert hosts(node("a", 2), running, pod("whole")) == {}


def test_a_kai_pod_keeps_off_another_vendors_cards():
    nodes = [node("nvidia"), node("amd", 0, {"amd.com/gpu.product-name": "MI300"}, {"amd.com/gpu": "4"})]
    assert allowed(nodes, pod("s", 0, annotations={"gpu-fraction": "0.5"})) == ["nvidia"]


def hami(name, memory=16000, healthy=(True, True), card="NVIDIA-Tesla T4"):
    cards = [
        {"id": f"GPU-{n}", "count": 4, "devmem": memory, "devcore": 100, "type": card, "health": each}
        for n, each in enumerate(healthy)
    ]
    return node(name, 4 * sum(healthy), annotations={"hami.io/node-nvidia-register": json.dumps(cards)})


@pytest.mark.parametrize(
    ("asks", "on_each_card"),
    [
        ({}, 1),
        ({"nvidia.com/gpumem": "5000"}, 3),
        ({"nvidia.com/gpumem": "16001"}, 0),
        ({"nvidia.com/gpumem": "100"}, 4),
        ({"nvidia.com/gpumem-percentage": "40"}, 2),
        ({"nvidia.com/gpumem": "100", "nvidia.com/gpucores": "50"}, 2),
    ],
)
def test_hamis_cards_are_bound_by_memory_cores_and_count(asks, on_each_card):
    assert len(hosts(hami("a", healthy=(True, False, True)), pods(9, asks=asks))) == 2 * on_each_card


def test_hamis_running_pods_are_on_the_cards_that_it_names():
    asks = {"nvidia.com/gpumem": "4000"}
    given = {"hami.io/vgpu-devices-allocated": "GPU-1,NVIDIA,4000,0:;"}
    (work,) = loaded(hami("a"), pod("old", on="a", asks=asks, annotations=given)).cluster.running
    assert (work.placements[0].devices, work.placements[0].share) == ((1,), Fraction(1, 4))


def test_hamis_pods_keep_to_its_nodes_and_to_their_types():
    nodes = [hami("t4"), hami("a100", 40000, card="NVIDIA-A100"), node("plain")]
    asks = {"nvidia.com/gpumem": "4000"}
    assert allowed(nodes, pod("p", asks=asks)) == ["t4", "a100"]
    assert allowed(nodes, pod("p", asks=asks, annotations={"nvidia.com/use-gputype": "a100,h100"})) == [
        "a100"
    ]
    assert allowed(nodes, pod("p", asks=asks, annotations={"nvidia.com/nouse-gputype": "A100"})) == ["t4"]


def test_volcanos_virtual_gpus():
    register = {
        "volcano.sh/node-vgpu-register": "GPU-0,10,16000,T4,true,hami-core:GPU-1,10,16000,T4,true,hami-core:"
    }
    offers = {
        "volcano.sh/vgpu-number": "20",
        "volcano.sh/vgpu-memory": "32000",
        "volcano.sh/vgpu-cores": "200",
    }
    asks = {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "9000"}
    plan = planned(node("a", 0, None, offers, register), pods(3, "s", 0, asks=asks))
    assert plan.served == 2  # the node's sum of memory would hold three
    assert "Volcano's own scheduler" in plan.requests[0].unchecked[0]


def test_parts_of_several_cards_are_whole_cards_of_one_node():
    inputs = loaded(hami("a"), pod("p", 2, asks={"nvidia.com/gpumem": "100"}))
    assert (str(*inputs.requests[0].need), "given them whole" in inputs.notes[-1]) == ("GROUP(2)", True)


def claiming(name, on=None, **source):
    return pod(name, 0, on, resourceClaims=[{"name": "gpus", **source}])


def test_claims_count_against_the_devices_that_slices_publish():
    def published(name, generation, count):
        devices = [{"name": f"gpu-{n}"} for n in range(count)] + [{"attributes": {"type": {"string": "mig"}}}]
        pool = {"name": "a", "generation": generation}
        spec = {"driver": "gpu.nvidia.com", "nodeName": "a", "pool": pool, "devices": devices}
        return item("ResourceSlice", name, DRA, spec=spec)

    two = {"devices": {"requests": [{"exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}}]}}
    results = [{"driver": "gpu.nvidia.com"}] * 3 + [{"driver": "net.example.com"}]
    objects = [
        published("stale", 1, 2),
        published("fresh", 2, 8),
        item("ResourceClaimTemplate", "two", DRA, spec={"spec": two}),
        item("ResourceClaim", "held", DRA, status={"allocation": {"devices": {"results": results}}}),
        *(claiming(name, "a", resourceClaimName="held") for name in ("old", "sharer")),
    ]
    waiting = [claiming(f"p{n}", resourceClaimTemplateName="two") for n in range(4)]
    assert placed(node("a", 0), objects, waiting) == {"a": (8 - 3) // 2}
    assert placed(node("a", 0), node("plugin"), objects, waiting) == {"a": 2}
    assert allowed([node("a", 0), node("plugin")], pod("plain"), objects) == ["plugin"]
    assert "kube-scheduler" in planned(node("a", 0), objects, waiting).requests[0].unchecked[0]


def test_a_claim_that_is_not_in_the_dump_is_unchecked():
    (decision,) = planned(node("a"), claiming("p", resourceClaimName="absent")).requests
    assert "resourceclaims" in decision.unchecked[0]


def test_a_note_names_the_pods_that_ask_for_several_time_slices():
    running = pod("many", 5, on="a"), pod("whole", 2, on="b")
    notes = loaded(sliced("a", 2, 4), node("b"), *running, pod("one"), pod("two", 2)).notes
    (note,) = (each for each in notes if "kube-scheduler may fit more" in each)
    assert note.endswith(": lab/two, lab/many.")
