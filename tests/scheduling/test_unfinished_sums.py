"""A sum keeps its own width until it is finished, and a layer's `bits` cannot narrow an accumulator."""

import random
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise, product
from pathlib import Path

import pytest
from tiny_problems import every_mapping, random_problem

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.model import cost_of

pytestmark = pytest.mark.usefixtures("each_engine")

FAULTS = Path(__file__).parents[1] / "faults" / "costs"
PRODUCT = {"layers": [{"name": "product", "gemm": {"M": 4, "N": 2, "K": 6}}]}
# Each of the 8 sums leaves the accumulator twice before it is finished.
SPILLS = {
    "mapping": [
        {"level": "Buffer", "temporal": {"M": 4, "K": 3}},
        {"level": "Accumulator", "temporal": {"K": 2, "N": 2}},
    ]
}


def chip(buffer=None, accumulator=None, **more):
    levels = [
        {"name": "DRAM", "read_pj": 100, "write_pj": 100},
        {"name": "Buffer", "capacity": "68 B", "read_pj": 2, "write_pj": 3, "shared_bandwidth": 1},
        {"name": "Accumulator", "capacity": "8 B", "word_bits": 32, "keeps": ["Outputs"]},
    ]
    levels[1] |= buffer or {}
    levels[2] |= accumulator or {}
    return {"accelerator": {"levels": levels, **more}}


def outputs_at(result, level):
    return result.layers[0].cost.levels[level].tensors["Outputs"]


def test_spilled_sums_are_stored_moved_and_timed_at_their_own_width():
    result = cl.evaluate(chip(), PRODUCT, SPILLS)
    buffer = result.layers[0].cost.levels[1]
    assert outputs_at(result, 1).energy_pj == 16 * 4 * 2 + (16 * 4 + 8) * 3
    assert buffer.used_bits == 8 * (24 + 12 + 8 * 4)
    # The MACs read two operands at each of 48 steps, and 36 are filled.
    assert buffer.cycles["shared"] == 96 + 36 + 16 * 4 + (16 * 4 + 8)
    assert outputs_at(result, 0).energy_pj == 8 * 100
    assert any("32 bits" in note for note in result.notes)


def test_a_tile_of_unfinished_sums_must_fit_at_their_width():
    layer = cl.evaluate(chip({"capacity": "67 B"}), PRODUCT, SPILLS).layers[0]
    assert layer.status == "infeasible"
    assert "Outputs 8 unfinished sums of 32 bits" in layer.reason
    finished = {"mapping": [{"level": "Buffer", "temporal": {"K": 6, "M": 4, "N": 2}}]}
    assert cl.evaluate(chip({"capacity": "44 B"}), PRODUCT, finished).layers[0].status == "feasible"


def test_sums_that_are_split_over_instances_are_never_finished_there():
    design = chip()
    design["accelerator"]["levels"][0]["fanout"] = 2
    mapping = [
        {"level": "DRAM", "spatial_x": {"K": 2}},
        {"level": "Buffer", "temporal": {"K": 3, "M": 4, "N": 2}},
    ]
    result = cl.evaluate(design, PRODUCT, {"mapping": mapping})
    assert outputs_at(result, 1).energy_pj == 2 * 8 * 4 * 3
    assert outputs_at(result, 0).energy_pj == 8 * 100


@pytest.mark.parametrize(
    ("accumulator", "mac", "width"),
    [
        ({}, {"sum_bits": 16}, 2),
        ({"word_bits": 8, "tensor_bits": {"Outputs": 24}}, {}, 3),
        ({"word_bits": 8}, {}, 1),
    ],
)
def test_the_width_of_a_sum_is_the_macs_or_else_the_accumulators(accumulator, mac, width):
    result = cl.evaluate(chip(None, accumulator, mac=mac), PRODUCT, SPILLS)
    assert outputs_at(result, 1).energy_pj == 16 * width * 2 + (16 * width + 8) * 3


def test_timeloops_rule_is_kept_on_request_with_a_warning():
    result = cl.evaluate(chip(narrow_sums=True), PRODUCT, SPILLS)
    assert "32-bit sums are counted as 8 bits at Buffer" in result.warnings[0]
    assert outputs_at(result, 1).energy_pj == 16 * 2 + 24 * 3
    finished = {"mapping": [{"level": "Buffer", "temporal": {"K": 6, "M": 4, "N": 2}}]}
    assert cl.evaluate(chip(narrow_sums=True), PRODUCT, finished).warnings == ()


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
def test_a_sweep_and_a_model_say_so_too(tmp_path):
    design = chip({"temporal": {"K": 6, "M": 4}, "order": ["M", "K"], "keep": ["Outputs"]}, narrow_sums=True)
    swept = cl.sweep(design, PRODUCT, vary="Buffer.capacity=68B", jobs=1, out=tmp_path)
    again = cl.sweep(design, PRODUCT, vary="Buffer.capacity=68B", jobs=1, out=tmp_path)
    assert again.reused == 1
    for remarks in (swept.warnings, again.warnings, cl.formulate_schedule(design, PRODUCT).solve().notes):
        assert any("32-bit sums are counted as 8 bits" in remark for remark in remarks)


def test_an_export_reads_back_with_the_same_widths(tmp_path):
    result = cl.evaluate(chip(), PRODUCT, SPILLS)
    result.save(tmp_path)
    assert cl.evaluate(tmp_path / "product.timeloop.yaml").layers[0].cost == result.layers[0].cost


def test_gemmini_pays_for_sums_that_go_through_dram():
    loops = {
        "mapping": [
            {"level": "DRAM", "temporal": {"K": 48, "C": 4, "N": 2}},
            {"level": "Scratchpad", "spatial_x": {"K": 16}},
            {"level": "Accumulator", "temporal": {"N": 256, "C": 48}, "spatial_y": {"C": 16}},
        ]
    }
    results, spilled = 512 * 768, 3 * 512 * 768
    wide = cl.evaluate("gemmini", FAULTS / "partial-sums.yaml", loops)
    assert outputs_at(wide, 0).energy_pj == 100 * (2 * 4 * spilled + results)
    operands = wide.dram_words - 2 * spilled - results
    assert wide.dram_bits == 8 * (operands + results) + 32 * 2 * spilled
    assert wide.least_dram_bits == 8 * (512 * 3072 + 3072 * 768 + results)
    assert f"and {wide.dram_bits / wide.least_dram_bits:.2f} times in bits" in str(wide)
    assert wide.energy_pj == pytest.approx(3.46e9, rel=2e-3)
    assert cl.schedule("gemmini", FAULTS / "partial-sums.yaml").layers[0].bound > 2.75e9 * 4_792_320


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize("design", ["gemmini", "tpu", "simba", FAULTS / "npu.yaml"])
def test_bits_do_not_narrow_an_accumulator(design):
    for plain, explicit in [("plain", "bits8"), ("w4", "w4a8")]:
        inputs = design, FAULTS / "bits-and-accumulator.yaml"
        best = cl.schedule(*inputs, layer=plain).layers[0]
        assert cl.evaluate(*inputs, best.mapping, layer=explicit).layers[0].cost == best.cost


def test_wide_words_that_hold_operands_too_are_not_taken_for_the_width_of_a_sum():
    design = chip({"word_bits": 128, "capacity": "1 KiB"})
    del design["accelerator"]["levels"][2]
    layer = {"layers": [{**PRODUCT["layers"][0], "bits": 8}]}
    mapping = {"mapping": [{"level": "Buffer", "temporal": {"K": 6, "M": 4, "N": 2}}]}
    assert cl.evaluate(design, layer, mapping).layers[0].cost.levels[1].used_bits == 8 * (24 + 12) + 32 * 8


def test_operands_wider_than_the_mac_get_a_warning():
    with pytest.warns(cl.InputWarning, match="operands of 32 bits, but the MAC takes 8"):
        cl.load(FAULTS / "wide-operands.yaml")
    assert cl.load("eyeriss", {"layers": [{**PRODUCT["layers"][0], "bits": 16}]}).warnings == ()


def replayed_unfinished_updates(layer, mapping, parent, child):
    """Runs the loops under one instance of `parent`, and counts the words sent to it while unfinished."""
    loops, strides = [], dict.fromkeys(layer.sizes, 1)
    for index, level in reversed(list(enumerate(mapping.levels))):
        for in_time, nest in ((False, level.spatial_x + level.spatial_y), (True, level.temporal)):
            for name, size in nest:
                if in_time or index >= parent:
                    loops.insert(0, (in_time and index < child, name, strides[name], size))
                strides[name] *= size

    def words(chosen):
        for steps in product(*(range(size) for *_, size in chosen)):
            at = Counter()
            for (_, name, stride, _), step in zip(chosen, steps, strict=True):
                at[name] += stride * step
            yield tuple(at[axis[0][0]] for axis in layer.output.axes)

    inside = list(words([loop for loop in loops if not loop[0]]))
    corners = words([loop for loop in loops if loop[0]])
    # A level's tile stays for as long as it is the same one. A MAC keeps nothing.
    visits = [(corner, len(list(run))) for corner, run in groupby(corners)]
    if child == len(mapping.levels):
        visits = [(corner, 1) for corner, steps in visits for _ in range(steps)]
    added, unfinished = Counter(), 0
    for corner, steps in visits:
        touched = [tuple(map(sum, zip(corner, offset, strict=True))) for offset in inside]
        added.update(touched * steps)
        unfinished += sum(added[word] < layer.macs // layer.output.words(layer.sizes) for word in {*touched})
    return unfinished


@pytest.mark.parametrize("seed", range(40))
def test_unfinished_updates_agree_with_a_replay(seed):
    accelerator, layer = random_problem(seed, most_mappings=300)
    plain = replace(layer.output, axes=tuple(((axis[0][0], 1),) for axis in layer.output.axes))
    layer = replace(layer, output=plain)
    mappings = list(every_mapping(accelerator, layer))
    for mapping in random.Random(seed).sample(mappings, min(8, len(mappings))):
        cost = cost_of(accelerator, layer, mapping)
        keepers = [index for index, level in enumerate(mapping.levels) if layer.output.name in level.keeps]
        for parent, child in pairwise([*keepers, len(mapping.levels)]):
            counted = cost.levels[parent].tensors[layer.output.name].unfinished
            assert counted == replayed_unfinished_updates(layer, mapping, parent, child), mapping


UPSAMPLING = {
    "layers": [
        {"name": "up", "einsum": "Outputs[2*P] += Inputs[P,C] * Weights[C]", "sizes": {"P": 4, "C": 2}}
    ]
}


@pytest.mark.parametrize(("held", "updates"), [(1, 2 * 4), (2, 2 * 2 * 3)])
def test_positions_that_a_stride_skips_spare_no_sum_its_read(held, updates):
    # Two passes over four sums, in tiles of one word, or of two with the gap between them.
    mapping = [
        {"level": "Buffer", "temporal": {"P": 4 // held, "C": 2}},
        {"level": "Accumulator", "temporal": {"P": held}},
    ]
    result = cl.evaluate(chip(None, {"capacity": "12 B"}), UPSAMPLING, {"mapping": mapping})
    buffer = outputs_at(result, 1)
    assert (buffer.updates, buffer.reads, buffer.unfinished) == (updates, updates // 2, updates // 2)
    assert outputs_at(result, 2).fills == updates // 2


@pytest.mark.parametrize("seed", range(30))
def test_a_stride_leaves_the_share_of_unfinished_updates_as_a_replay_finds_it(seed):
    accelerator, layer = random_problem(seed, most_mappings=300)
    accelerator = replace(accelerator, narrow_sums=False)
    plain, strided = (
        replace(layer, output=replace(layer.output, axes=tuple(((a[0][0], s),) for a in layer.output.axes)))
        for s in (1, 2)
    )
    mappings = [each for each in every_mapping(accelerator, plain) if each.instances(len(each.levels)) == 1]
    for mapping in random.Random(seed).sample(mappings, min(8, len(mappings))):
        keepers = [index for index, level in enumerate(mapping.levels) if layer.output.name in level.keeps]
        for parent, child in pairwise([*keepers, len(mapping.levels)]):
            dense, gapped = (
                cost_of(accelerator, each, mapping).levels[parent].tensors[layer.output.name]
                for each in (plain, strided)
            )
            replayed = replayed_unfinished_updates(plain, mapping, parent, child)
            assert gapped.unfinished * dense.updates == replayed * gapped.updates, mapping
