"""Leakage, stalls, area and the vector unit, in each view of a schedule."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import yaml

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.limits import limit_shares, main_limit

DESIGN = """
accelerator:
  name: chip
  levels:
    - {name: DRAM, read_pj: 10, write_pj: 10, shared_bandwidth: 1}
    - name: Buffer
      capacity: 1 KiB
      fanout: [4, 1]
      overlap: false
      macros: [{capacity: 2 KiB, read_pj: 1, write_pj: 1, area_um2: 6000, leak_pj: 2}]
  mac: {energy_pj: 0.5, area_um2: 500, leak_pj: 0.25, gated: true}
"""
VECTOR = "  vector: {lanes: 2, energy_pj: 3, area_um2: 1000, leak_pj: 0.5}"
ONE_LAYER = """
layers: [{name: mm, gemm: {M: 4, N: 4, K: 4}}]
mapping:
  - {target: Buffer, type: temporal, factors: M=2 N=4 K=4, permutation: MNK}
  - {target: Buffer, type: spatial, factors: M=2}
"""
NETWORK = """
layers:
  - {name: up, gemm: {M: 4, K: 4, N: 4}, count: 2}
  - {name: soft, elementwise: softmax, reads: up, count: 2}
  - {name: down, gemm: {M: 4, K: 4, N: 2}, reads: soft, count: 2}
"""


@pytest.fixture(scope="module")
def layer():
    """Each tensor crosses once, in 48 cycles. Two MACs take 32 more, and with the buffer leak 2.5 pJ."""
    return cl.evaluate(yaml.safe_load(DESIGN + ONE_LAYER))


@pytest.fixture(scope="module", params=[False, True], ids=["unfused", "fused"])
def network(request):
    return cl.schedule(yaml.safe_load(DESIGN + VECTOR + NETWORK), fuse=request.param, jobs=1)


def test_the_limit_of_a_network_is_the_one_with_most_cycles_in_all():
    limited = [("compute", 3), ("DRAM stall", 4), ("compute", 3), ("vector", 0)]
    assert list(limit_shares(limited).items()) == [("compute", 0.6), ("DRAM stall", 0.4)]
    assert (main_limit(limited), main_limit([("compute", 0)])) == ("compute", None)


def test_the_json_has_leakage_stalls_and_area(layer):
    document = layer.to_dict()
    expected = {
        "cycles": 80,
        "limited_by": "Buffer stall",
        "stall_cycles": 48,
        "leakage_pj": 200,
        "leakage_by_part": {"Buffer": 160, "MAC": 40},
    }
    for figures in (document["total"], document["layers"][0]):
        assert {key: figures[key] for key in expected} == expected
    assert document["layers"][0]["buffers"]["Buffer"]["stall_cycles"] == 48
    assert (document["area_mm2"], layer.leakage_pj, layer.limited_by) == (0.008, 200, "Buffer stall")


def test_the_report_has_them(layer):
    lines = [" ".join(line.split()) for line in str(layer).splitlines()]
    assert "Cycles: 80, limited by Buffer stall (compute alone takes 32)" in lines
    assert "Stalls: 48 cycles, waiting for Buffer 100%" in lines
    assert "Leakage: 200.00 pJ, in Buffer 80%, MAC 20%" in lines
    assert "Area: 0.008 mm2, in Buffer 75%, MAC 25%" in lines
    *rows, _, total = lines[lines.index("Energy in pJ") + 3 :]
    assert sum(float(row.split()[-2]) for row in rows) == float(total.split()[-2])


def test_an_outermost_level_that_stalls_still_shows_its_bandwidth_in_use():
    text = DESIGN.replace("overlap: false", "").replace("bandwidth: 1", "bandwidth: 1, overlap: false")
    report = str(cl.evaluate(yaml.safe_load(text + ONE_LAYER)))
    assert "DRAM 1 of 1 48 B - - 60.0% 48" in " ".join(report.split())


def test_a_design_with_none_of_them_is_told_of_none():
    result = cl.evaluate(
        {"accelerator": {"levels": [{"name": "Buffer", "fanout": [2, 1]}]}}, yaml.safe_load(ONE_LAYER)
    )
    assert not any(word in str(result) for word in ("Leak", "Stall", "Area", "Vector", "alone"))
    assert (result.to_dict()["area_mm2"], result.to_dict()["total"]["leakage_pj"]) == (None, 0)


def test_each_breakdown_of_a_networks_energy_adds_up(network):
    document = network.to_dict()
    for each in document["layers"]:
        accesses = sum(sum(level["energy_pj"].values()) for level in each["buffers"].values())
        others = each["mac_energy_pj"] + each["vector_energy_pj"] + sum(each["leakage_by_part"].values())
        assert accesses + others == pytest.approx(each["energy_pj"])
    total = document["total"]
    # Twice 16 elements of 5 operations, at 3 pJ and two a cycle.
    assert (total["vector_energy_pj"], total["vector_cycles"]) == (480, 80)
    assert total["leakage_by_part"]["Vector"] == total["cycles"]
    assert sum(group["leakage_pj"] for group in document.get("groups", [total])) == total["leakage_pj"]
    assert [each["operation"] for each in document["layers"] if each["mapping"] is None] == ["softmax"]
    assert "Vector unit: 80 cycles on 2 lanes, 480.00 pJ" in str(network)


def test_the_bars_of_energy_add_up(network):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    soft = network.layer("soft")
    for result, energy_pj in ((network, network.energy_pj), (soft, soft.cost.energy_pj)):
        ax = cl.plot_energy(result, figure.add_subplot())
        assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(energy_pj)


def test_a_schedule_with_elementwise_layers_is_saved_and_costed_again(network, tmp_path):
    assert not any("soft" in path.name for path in network.save(tmp_path))
    again = cl.evaluate(yaml.safe_load(DESIGN + VECTOR + NETWORK), tmp_path / "schedule.json")
    assert again.to_dict()["total"] == json.loads((tmp_path / "schedule.json").read_text())["total"]
    assert "runs on the vector unit" in str(again.layer("soft"))


def least_words(room, side=256):
    """The least traffic of a square product whose tiles share `room`, in whole matrices."""
    sizes = [2**power for power in range(9)]
    return side**2 * min(
        # The output stays and both inputs pass, or one input stays and the sums go out and back.
        min(side // m + side // n + 1, 1 + side // n + 2 * side // k - 1)
        for m, n, k in product(sizes, repeat=3)
        if m * n + m * k + n * k <= room
    )


def test_double_buffering_wins_once_a_single_buffer_cannot_overlap():
    read = cl.load(Path(__file__).parents[1] / "faults/costs/single-buffer.yaml")
    dram, buffer = read.accelerator.levels
    through_buffer = {"constraints": [{"level": "Buffer", "keeps": ["Weights", "Inputs", "Outputs"]}]}

    def cycles(**changes):
        design = replace(read.accelerator, levels=(dram, replace(buffer, **changes)))
        return cl.schedule(design, *read.layers, through_buffer, objective="latency", jobs=1).cycles

    compute, whole, half = 256**3 // 256, least_words(16384) // 4, least_words(8192) // 4
    assert (cycles(), cycles(buffering=2), cycles(overlap=False)) == (whole, half, compute + whole)
    assert whole < half < compute + whole
