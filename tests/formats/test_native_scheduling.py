import pytest
from reading import assert_reads_back, problem, refusal, save

from cosa_lattice import limits
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.accelerator import Level, Mac
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Factor,
    Keep,
    KeepOnly,
    LoopOrder,
    MinUtilisation,
    Split,
)
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop

SAMPLE = """
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100, shared_bandwidth: 8}
    - {name: Buffer, capacity: 64 KiB, fanout: [16, 16], read_pj: 3, write_pj: 3.5}
    - {name: Registers, capacity: 64 B, keeps: [Weights, Outputs], read_pj: 0.2, write_pj: 0.2}
  mac: {energy_pj: 0.25, cycles: 1}
layers:
  - {name: stem, conv: {C: 3, K: 64, P: 112, Q: 112, R: 7, S: 7, stride: 2}}
  - {name: scores, einsum: "S[h,q,k] += Q[h,q,d] * K[h,k,d]", sizes: {h: 12, q: 512, k: 512, d: 64}, count: 12}
"""  # noqa: E501
EVERYTHING = """
accelerator:
  name: "1e3"
  word_bits: 16
  span_mesh: false
  min_utilisation: 0.5
  levels:
    - {name: Main, capacity: 1 GiB, dram: true, block: 4, read_bandwidth: 2.5, write_bandwidth: 1}
    - name: Buffer
      capacity: 100 words
      word_bits: 12
      fanout: 4x2
      update_pj: 1.0e-5
      cluster: 2
      buffering: 2
      tensor_bits: {Outputs: 24}
      keep: [Inputs, Outputs]
      bypass: Weights
      shares: {Inputs: 1/4}
      temporal: {R: whole, P: [">=2", "<=8"]}
      spatial: {K: 4}
      order: [R, P]
      spatial_order: K C
      split: 1
    - {name: Wires, capacity: 0, fanout: 2}
  mac: {name: ALU, word_bits: 4, cycles: 4}
constraints:
  - {level: wires, keeps: []}
  - {target: Main, type: temporal, factors: K=2}
layers:
  - {conv: {C: 2, K: 8, P: 4, R: 3, stride: [2, 1], dilation: 3}, bits: {Weights: 4}}
mapping:
  - {level: Buffer, temporal: {R: 3, p: 4}, spatial_x: {K: 4}, spatial_y: {C: 2}}
  - {level: Main, temporal: {K: 2}}
"""


def layer(entry):
    return load({"layers": [entry]}).layers[0]


def words(workload):
    return [tensor.words(workload.sizes) for tensor in workload.tensors]


def test_the_opening_sample(tmp_path):
    inputs = load(save(tmp_path, "a.yaml", SAMPLE))
    assert inputs.accelerator.levels == (
        Level("DRAM", read_pj=100, write_pj=100, shared_bandwidth=8),
        Level("Buffer", 64 * 8192, fanout=(16, 16), read_pj=3, write_pj=3.5),
        Level("Registers", 512, read_pj=0.2, write_pj=0.2),
    )
    assert inputs.accelerator.constraints == (KeepOnly("Registers", ("Weights", "Outputs")),)
    stem, scores = inputs.layers
    assert (stem.macs, words(stem)) == (118_013_952, [3 * 64 * 49, 3 * 229 * 229, 64 * 112 * 112])
    assert (scores.macs, scores.count, scores.output.name) == (12 * 512 * 512 * 64, 12, "S")
    assert not inputs.warnings
    assert_reads_back(inputs, tmp_path)


def test_every_field_and_constraint(tmp_path):
    inputs = load(save(tmp_path, "a.yaml", EVERYTHING))
    assert inputs.accelerator.levels == (
        Level("Main", 2**33, 16, dram=True, block=4, read_bandwidth=2.5, write_bandwidth=1),
        Level(
            "Buffer", 1200, 12, (4, 2), update_pj=1e-5, cluster=2, buffering=2, tensor_bits={"Outputs": 24}
        ),
        Level("Wires", 0, 16, (2, 1)),
    )
    assert (inputs.accelerator.mac, inputs.accelerator.span_mesh) == (Mac("ALU", 4, None, 4), False)
    assert inputs.accelerator.constraints == (
        Keep("Buffer", "Inputs"),
        Keep("Buffer", "Outputs"),
        Keep("Buffer", "Weights", kept=False),
        CapacityShare("Buffer", "Inputs", 0.25),
        Factor("Buffer", "temporal", "R", None),
        Factor("Buffer", "temporal", "P", 2, ">="),
        Factor("Buffer", "temporal", "P", 8, "<="),
        Factor("Buffer", "spatial", "K", 4),
        LoopOrder("Buffer", ("R", "P")),
        Split("Buffer", ("K", "C"), 1),
        MinUtilisation(0.5),
        KeepOnly("Wires", ()),
        Factor("Main", "temporal", "K", 2),
    )
    loops = (Loop("R", 3), Loop("P", 4)), (Loop("K", 4),), (Loop("C", 2),)
    assert inputs.mapping.levels == (
        LevelMapping("Main", ("Weights", "Inputs", "Outputs"), (Loop("K", 2),)),
        LevelMapping("Buffer", ("Inputs", "Outputs"), *loops),
        LevelMapping("Wires", ()),
    )
    assert [tensor.bits for tensor in inputs.layers[0].tensors] == [4, None, None]
    assert words(inputs.layers[0])[1] == 2 * (1 + 2 * 3 + 3 * 2)
    assert_reads_back(inputs, tmp_path)


@pytest.mark.parametrize(
    "channels", [{"C": 32, "depthwise": True}, {"C": 32, "K": 32, "groups": 32}, {"G": 32}]
)
def test_depthwise_in_each_spelling(channels):
    depthwise = layer({"conv": {"P": 112, "Q": 112, "R": 3, "S": 3} | channels})
    assert (depthwise.macs, words(depthwise)) == (3_612_672, [288, 32 * 114 * 114, 401_408])


@pytest.mark.parametrize(
    ("entry", "macs", "sizes"),
    [
        ({"gemm": {"M": 2, "N": 3, "K": 5}}, 30, [15, 10, 6]),
        ({"gemm": {"M": 2, "N": 3, "K": 5, "batch": 7}, "bits": 4}, 210, [105, 70, 42]),
        ({"conv": {"C": 4, "K": 6, "P": 5, "R": 2, "groups": 2, "batch": 3}}, 360, [24, 72, 90]),
        ({"conv": {"C": 1, "K": 1, "P": 2, "D": 3, "T": 2, "stride": [1, 1, 2]}}, 12, [2, 12, 6]),
        ({"einsum": "O[p] += I[2*p + r * 3] * W[r]", "sizes": {"p": 4, "r": 2}}, 8, [10, 2, 4]),
        ({"einsum": "O[] = A[i] * B[i,j] * C[2j]", "sizes": {"i": 2, "j": 3}}, 6, [2, 6, 5, 1]),
    ],
)
def test_kinds_of_layer(tmp_path, entry, macs, sizes):
    assert (layer(entry).macs, words(layer(entry))) == (macs, sizes)
    assert_reads_back(load({"layers": [entry]}), tmp_path)


def test_untidy_spellings_give_the_same_problem(tmp_path):
    untidy = SAMPLE.replace("64 KiB", "64KiB").replace("read_pj", "Read-pJ").replace("layers", "Layers")
    untidy = "\ufeff" + untidy.replace("C: 3", 'c: "3"').replace("[16, 16]", "16x16").replace("\n", "\r\n")
    assert problem(load(save(tmp_path / "b", "a.yaml", untidy))) == problem(
        load(save(tmp_path, "a.yaml", SAMPLE))
    )


def test_f7_missing_energies_and_bandwidths_are_noted():
    notes = " ".join(
        load({"accelerator": {"levels": [{"name": "Main"}, {"name": "Near", "capacity": "512 B"}]}}).notes
    )
    assert "Main 100 pJ, Near 0.5 pJ, MAC 0.25 pJ" in notes
    assert "No bandwidth for Main, Near: assumed unlimited" in notes
    assert "a word is 8 bits" in notes


@pytest.mark.parametrize(
    ("rule", "meant"),
    [
        ("bypass: [Wieghts]", "Weights"),
        ("shares: {Input: 0.5}", "Inputs"),
        ("tensor_bits: {Outptus: 24}", "Outputs"),
        ("temporal: {c: 1}", "C"),
        ("order: [R, Pp]", "P"),
        ("spatial_order: [r]", "R"),
    ],
)
def test_a_misspelt_tensor_or_dimension_is_refused(tmp_path, rule, meant):
    error = refusal(save(tmp_path, "a.yaml", SAMPLE.replace("keeps: [", f"{rule}, keeps: [")))
    assert error.origin.line and error.message.endswith(f"Did you mean {meant}?")


@pytest.mark.parametrize("rule", ["spatial: {Z: 2}", "temporal: {Z: 1}", "order: [Z]"])
def test_a_rule_on_a_dimension_of_no_layer_is_warned_of(tmp_path, rule):
    (warning,) = load(save(tmp_path, "a.yaml", SAMPLE.replace("keeps: [", f"{rule}, keeps: ["))).warnings
    assert "a.yaml:5: constraints on Z bind nothing" in warning


def test_constraints_on_k_bind_a_convolution_that_says_m():
    sizes = {"M": 4, "C": 2, "P": 2, "Q": 2}
    layer = {"einsum": "O[M,P,Q] += I[C,P,Q] * W[M,C]", "sizes": sizes}

    def rules(name):
        level = {"name": "A", "temporal": {name: 2}, "order": ["C", name], "spatial_order": [name]}
        return load({"accelerator": {"levels": [level]}, "layers": [layer]}).accelerator.constraints

    assert rules("K") == rules("M")


def test_picking_a_layer_does_not_make_the_others_tensors_unknown(tmp_path):
    text = SAMPLE.replace("keeps: [", "bypass: [Q], keeps: [")
    assert len(load(save(tmp_path, "a.yaml", text), layers=["stem"]).layers) == 1


def test_names_that_look_like_numbers_keep_their_spelling(tmp_path):
    names = ["007", "3_1", "3.10", "1e3"]
    rows = "".join(f"- {{name: {name}, gemm: {{M: 1_024, N: 010, K: 1e3}}}}\n" for name in names)
    layers = load(save(tmp_path, "a.yaml", f"layers:\n{rows}")).layers
    assert [(layer.name, layer.macs) for layer in layers] == [(name, 1024 * 10 * 1000) for name in names]


def test_a_comma_in_a_number_inside_braces_is_named(tmp_path):
    error = refusal(save(tmp_path, "a.yaml", "layers:\n- {name: a, conv: {C: 1,024, K: 3}}"))
    assert "a comma ends the value" in error.message


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("capacity: 64 KiB", "capacty: 64 KiB", 4, "Did you mean capacity?"),
        ("64 KiB", "64 Kb", 4, "bits or bytes"),
        ("64 KiB", "64, word_bits: 16", 4, "give a unit"),
        ("[16, 16]", "[16, 0]", 4, "give 1 or more"),
        ("[16, 16]", "[2, 2, 2]", 4, "[X, Y]"),
        ("read_pj: 3,", "read_pj: .nan,", 4, "give a number"),
        ("read_pj: 3,", "read_pj: 1e999,", 4, "give a number"),
        ("name: Registers", "name: Buffer", 5, "two levels"),
        ("cycles: 1", "cycles: true", 6, "whole number"),
        ("C: 3", "C: 3.5", 8, "whole number"),
        ("C: 3", "C: 0", 8, "1 or more"),
        ("C: 3", f"C: {limits.DIMENSION_SIZE + 1}", 8, "the limit is"),
        ("stride: 2", "strides: 2", 8, "Did you mean stride?"),
        ("stride: 2", "groups: 2", 8, "cannot split C=3"),
        (", d: 64", "", 9, "no size for d"),
        ("K[h,k,d]", "K[h,k-d]", 9, "no index"),
        ("count: 12", "bits: {X: 4}", 9, "no tensor X"),
        ("count: 12}", "count: 12}\nconstraints: [{level: Bufer, keep: Q}]", 10, "Did you mean Buffer?"),
        ("count: 12}", "count: 12}\nmapping: [{level: DRAM}]", 10, "one layer"),
    ],
)
def test_bad_input_is_refused_with_its_line(tmp_path, right, wrong, line, words):
    error = refusal(save(tmp_path, "a.yaml", SAMPLE.replace(right, wrong)))
    assert (error.origin.line, words in error.message) == (line, True), error


def test_levels_are_limited():
    levels = [{"name": f"L{index}"} for index in range(limits.LEVELS + 1)]
    assert len(load({"accelerator": {"levels": levels[1:]}}).accelerator.levels) == limits.LEVELS
    assert "too many levels" in refusal({"accelerator": {"levels": levels}}).message
