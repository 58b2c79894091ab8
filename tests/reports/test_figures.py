"""Achieved utilisation, shares, traffic, and the note on padding."""

from pathlib import Path

import pytest
from command_line import CHIP, copy, product, run, run_json, write

import cosa_lattice as cl
from cosa_lattice.reports.network import schedule_report
from cosa_lattice.reports.terminal import as_text

COSTS = Path(__file__).parents[1] / "faults" / "costs"
NPU, PRIME = COSTS / "npu.yaml", COSTS / "prime-context.yaml"
SLOW_MACS = {"accelerator": {**CHIP["accelerator"], "mac": {"energy_pj": 1, "cycles": 2}}}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def schedule(*inputs, **options):
    return cl.schedule(*inputs, jobs=1, **options)


def test_the_figures_of_a_mapping_worked_by_hand():
    """A and C stay in the buffer for one m at a time, and B is fetched again for each."""
    mapping = [
        {"level": "DRAM", "temporal": {"k": 4, "m": 2}},
        {"level": "Buffer", "spatial_x": {"n": 2}},
    ]
    source = write("in.json", SLOW_MACS, layers=[product("p", 2, 2, 4, count=3)], mapping=mapping)
    document = run_json("evaluate", source, "--report", "page.html")
    (layer,) = document["layers"]
    assert layer["traffic"] == {
        "DRAM": {"reads": 8 + 16, "writes": 4},
        "Buffer": {"reads": 8 + 16 + 12, "writes": 8 + 16 + 16},
    }
    assert (layer["cycles"], layer["utilisation"], layer["achieved_utilisation"]) == (16, 0.5, 0.5)
    assert (layer["dram_words"], layer["least_dram_words"]) == (28, 8 + 8 + 4)
    total = document["total"]
    assert (total["dram_words"], total["least_dram_words"], total["achieved_utilisation"]) == (84, 60, 0.5)
    assert total["traffic"]["Buffer"] == {"reads": 108, "writes": 120}
    for text in (run("evaluate", source).stdout, Path("page.html").read_text()):
        assert "achieved utilisation 50.0% of peak" in text
        assert "DRAM traffic: 28 words, 1.40 times the least possible (20)" in text
        assert "Reads" in text


def test_a_full_array_that_waits_for_memory_achieves_little():
    layer = schedule(NPU, {"layers": [{"name": "decode", "conv": {"C": 256, "K": 256}}]}).layers[0]
    words = 256 * 256 + 2 * 256
    assert (layer.cost.utilisation, layer.dram_words, layer.least_dram_words) == (1, words, words)
    assert layer.achieved_utilisation == pytest.approx(256 * 256 / (1024 * words / 25.6))
    assert layer.traffic["WReg"].reads == 256 * 256


@pytest.mark.parametrize("steps", [(1, 1, 1), (2, 1, 3), (5, 7, 2)])
def test_the_least_traffic_counts_every_term_of_an_axis(steps):
    a, b, c = steps
    layer = {"einsum": f"O[p] += I[{a}*p+{b}*r+{c}*s] * W[r,s]", "sizes": {"p": 6, "r": 4, "s": 4}}
    inputs = {a * p + b * r + c * s for p in range(6) for r in range(4) for s in range(4)}
    assert schedule(CHIP, {"layers": [{"name": "three", **layer}]}).least_dram_words == 6 + 16 + len(inputs)


def test_the_least_traffic_leaves_out_padding_and_what_a_stride_skips():
    strided = {"name": "strided", "einsum": "O[p] += I[3*p] * W[p]", "sizes": {"p": 4}}
    seven, skipping = schedule(CHIP, {"layers": [copy("seven", 7), strided]}, pad=True).layers
    assert (seven.dram_words, seven.least_dram_words, skipping.least_dram_words) == (24, 21, 12)
    assert seven.achieved_utilisation == 7 / (4 * 3)


def test_a_tensor_that_starts_on_chip_is_no_part_of_the_least_traffic():
    result = cl.evaluate(COSTS.parent / "timeloop" / "dram-bypass.yaml")
    # B is read once. Z is written in each of two passes over K, and read back for the second.
    assert (result.dram_words, result.least_dram_words) == (64 + 3 * 96, 64 + 96)


def test_shares_weigh_by_count_and_leave_out_a_layer_with_no_mapping():
    layers = [copy("small", 8) | {"count": 6}, copy("large", 16), copy("too large", 800)]
    document = run_json("schedule", write("in.json", CHIP, layers=layers), "--max-cycles", "99", code=1)
    for key in ("cycles_share", "energy_share"):
        assert [layer[key] for layer in document["layers"]] == [0.75, 0.25, None]
    assert document["layers"][2]["least_dram_words"] is None
    assert document["total"]["least_dram_words"] == 3 * 64


def test_a_network_s_report_fits_80_columns():
    names = ("/model/layers.0/self_attn/q_proj/MatMul", "/model/layers.0/mlp/up_proj/MatMul")
    sizes = ({"N": 512, "C": 4096, "K": 4096}, {"N": 512, "C": 4096, "K": 12288})
    layers = [{"name": name, "conv": each, "count": 32} for name, each in zip(names, sizes, strict=True)]
    text = as_text(schedule_report(schedule(NPU, {"layers": layers}, gap=0.1)), 80)
    assert max(map(len, text.splitlines())) <= 80
    assert all(words in text for words in ("Array", "peak", "25.0%", "75.0%", "least possible", "Writes"))


@pytest.mark.parametrize("objective", ["edp", "latency"])
def test_a_note_names_an_awkward_size_and_padding_gains_what_it_says(objective):
    plain, padded = (schedule(NPU, PRIME, objective=objective, pad=pad) for pad in (False, True))
    (note,) = (note for note in plain.notes if "--pad" in note)
    assert "K=521" in note
    claimed = int(note.partition("%")[0].split()[-1]) / 100
    assert 0.25 <= claimed <= 1 - padded.layers[0].bound / plain.layers[0].objective_value
    assert not any("--pad" in note for note in padded.notes)


@pytest.mark.parametrize(
    "sizes", [{"N": 64, "C": 64, "K": 64}, {"N": 197, "C": 768, "K": 768}, {"N": 4, "C": 512, "K": 1000}]
)
def test_no_note_where_padding_gains_little(sizes):
    inputs = NPU, {"layers": [{"name": "layer", "conv": sizes}]}
    plain, padded = schedule(*inputs), schedule(*inputs, pad=True)
    assert padded.layers[0].bound > 0.9 * plain.layers[0].objective_value
    assert not any("--pad" in note for note in plain.notes)
