"""NVIDIA's cards, beside the tables of its MIG User Guide and the defaults of its GPU Operator."""

from pathlib import Path

import pytest
from reading import assert_reads_back

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.model import AllocationModel
from cosa_lattice.allocation.node.mig_cards import GEOMETRIES
from cosa_lattice.allocation.tuning import Tuning

BATCHES = Path(__file__).parents[1] / "faults/batches"
WHOLE_CARD = {
    "7g.40gb": "A100|NVIDIA-A100-SXM4-40GB|nvidia-tesla-a100|A800 40GB Active|a100_1800"
    "|A100SXM440GB|A100SXM40GB|a100pcie40|gpuA100|A100x8|DGX-A100-320GB|DGX Station A100 160GB"
    "|A100 40960MiB|A100 512GB RAM|Standard_ND96asr_A100_v4",
    "7g.80gb": "NVIDIA A100 80GB PCIe|a100_80g|A100-80|A10080GB|A800|H100|H100PCIe"
    "|NVIDIA-H100-80GB-HBM3|8xH800|a100pcie80|A100SXM480GB|a10080sxm|A100X|H100SXM580GB|H10080GBHBM3"
    "|DGX-H100-640GB|DGX A100 640GB|DGX Station A100 320GB|2xA100 160GB|A100 8x80GB|A100 81920MiB"
    "|Standard_ND96isr_H100_v5",
    "7g.94gb": "NVIDIA-H100-NVL|h100nvl|H800 NVL|H100 94GB|H100 NVL 188GB|H100 95830MiB",
    "7g.96gb": "NVIDIA GH200 480GB|GH200 120GB|GH200|H20|H100-96GB",
    "7g.141gb": "NVIDIA-H200|H200 NVL|nvidia-h200-141gb|DGX H200 1128GB",
    "7g.144gb": "NVIDIA GH200 144G HBM3e",
    "7g.180gb": "NVIDIA B200|DGX B200 1440GB",
    "7g.186gb": "NVIDIA-GB200|GB200 NVL72",
    "7g.269gb": "NVIDIA B300 SXM6 AC",
    "7g.278gb": "GB300",
    "4g.24gb": "NVIDIA A30",
    "4g.96gb": "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition|rtxpro6000",
    "2g.48gb": "NVIDIA RTX PRO 5000 Blackwell",
    "2g.32gb": "RTX PRO 4500 Blackwell",
    None: "RTX A1000|RTX A3000|A10|A10G|GH100|H1000|RTX 6000 Ada|RTX PRO 5000 72GB|A100-SXM-64GB|H20-3e"
    "|GRID A100-4C|NVIDIA-A100-SXM4-40GB-MIG-1g.5gb|A100 or H100|MI300X|Quadro FX-A30B|VGA100"
    "|MAIA100|GH200 576GB|A100D-80C",
}


@pytest.mark.parametrize(
    ("model", "profile"),
    [(model, whole) for whole, models in WHOLE_CARD.items() for model in models.split("|")],
)
def test_a_model_gets_its_own_card_s_profiles_or_none(model, profile):
    mig = cl.Node("n", 1, model).mig
    assert (mig and max(mig.profiles, key=lambda each: each.size).name) == profile


@pytest.mark.parametrize(
    ("model", "why"),
    [("A100-SXM-64GB", "with 64 GB"), ("A100 or H100", "several"), ("A100-4C", "virtual"), ("GH100", "chip")],
)
def test_a_card_with_no_geometry_is_explained(model, why):
    nodes = [{"name": "odd", "devices": 1, "model": model}, {"name": "plain", "devices": 1, "model": "A100"}]
    assert any(why in note for note in cl.load({"nodes": nodes}).notes)
    assert not cl.allocate({"nodes": nodes}, cl.Request("r", "GROUP(1)")).warnings
    with pytest.warns(cl.InputWarning, match=f"model {model} serves no slice: .*{why}"):
        cl.allocate({"nodes": nodes}, cl.Request("r", "SLICE(1g.5gb)"))


@pytest.mark.parametrize("name", ["h100-nvl", "h200"])
def test_newer_cards_are_sliced(name):
    assert cl.allocate(BATCHES / f"{name}.yaml").served == 1


def served(model, profiles, devices=1):
    """How many of the slices are served, which the search and the pool model must agree on."""
    cluster = cl.Cluster(cl.Node("n", devices, model))
    requests = [cl.Request(f"r{n}", f"SLICE({profile})") for n, profile in enumerate(profiles)]
    plan = cl.allocate(cluster, requests)
    pooled = AllocationModel(Batch(cluster, requests), tuning=Tuning(most_configurations=0)).solve()
    assert (plan.status, pooled.status, pooled.served) == ("optimal", "optimal", plan.served)
    return plan.served


@pytest.mark.parametrize(
    ("model", "instances"),
    [
        ("A30", "1g.6gb=4 1g.6gb+me=1 2g.12gb=2 2g.12gb+me=1 4g.24gb=1"),
        ("A100", "1g.5gb=7 1g.5gb+me=1 1g.10gb=4 2g.10gb=3 3g.20gb=2 4g.20gb=1 7g.40gb=1"),
        ("H100 NVL", "1g.12gb=7 1g.12gb+me=1 1g.24gb=4 2g.24gb=3 3g.47gb=2 4g.47gb=1"),
        ("H200", "1g.18gb=7 1g.18gb+me=1 1g.35gb=4 2g.35gb=3 3g.71gb=2 4g.71gb=1"),
        ("B200", "1g.23gb=7 1g.23gb+me=1 1g.45gb=4 2g.45gb=3 3g.90gb=2 4g.90gb=1"),
        ("GB300", "1g.35gb=7 1g.35gb+me=1 1g.70gb=4 2g.70gb=3 3g.139gb=2 4g.139gb=1"),
        (
            "RTX PRO 6000",
            "1g.24gb=4 1g.24gb+me=1 1g.24gb+gfx=4 1g.24gb+me.all=1 1g.24gb-me=4 2g.48gb+me.all=1",
        ),
        ("RTX PRO 4500", "1g.16gb=2 1g.16gb+gfx=2 1g.16gb+me.all=1 1g.16gb-me=2 2g.32gb+gfx=1"),
    ],
)
def test_a_device_holds_as_many_instances_as_nvidia_lists(model, instances):
    for profile, count in (each.split("=") for each in instances.split()):
        assert served(model, [profile] * 8) == int(count), profile


def test_media_engines_are_given_once_on_each_device():
    assert served("A100", ["1g.5gb+me"] * 3, devices=2) == 2
    assert served("A100", ["1g.5gb+me", *["1g.5gb"] * 7]) == 7
    assert served("A30", ["1g.6gb+me", "2g.12gb+me"]) == 1
    assert served("RTX PRO 6000", ["1g.24gb+me.all", "1g.24gb"]) == 1
    assert served("RTX PRO 6000", ["1g.24gb+me.all", "1g.24gb-me", "2g.48gb-me"]) == 3


def test_running_work_keeps_its_media_engines():
    node = cl.Node("n", 1, "A100")
    works = [cl.Work(f"w{n}", [cl.Placement("n", [0], profile="1g.5gb+me", offset=n)]) for n in range(2)]
    requests = [cl.Request("media", "SLICE(1g.5gb+me)"), cl.Request("plain", "SLICE(1g.5gb)")]
    plan = cl.allocate(node, works[0], requests)
    assert ([each.served for each in plan.requests], plan.summary.capacity_free) == ([False, True], 0.75)
    assert plan.requests[0].height > plan.requests[1].height
    with pytest.raises(cl.InputError, match="excludes"):
        cl.Cluster(node, works)


def test_geometries_read_back(tmp_path):
    own = cl.Geometry([cl.Profile("a", 1, [0, 1], excludes="a"), cl.Profile("b", 1, [0, 1])], 2)
    assert_reads_back(
        cl.load([cl.Node(f"n{n}", 1, mig=mig) for n, mig in enumerate([own, *GEOMETRIES])]), tmp_path
    )
    with pytest.raises(cl.InputError, match="excludes c"):
        cl.Geometry([cl.Profile("a", 1, [0], excludes="c")])


def test_a_stored_geometry_is_kept_with_a_note_if_the_model_implies_another():
    inputs = cl.load(
        {"format": 1, "nodes": [{"name": "n", "devices": 1, "model": "H100 NVL", "mig": "A100-80GB"}]}
    )
    assert inputs.cluster.nodes[0].mig.profile("7g.80gb")
    assert any("implies H100-94GB" in note for note in inputs.notes)
