"""Timeloop's spellings and meanings, on files written here."""

from dataclasses import replace
from textwrap import dedent

import pytest

from cosa_lattice.errors import InputError
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.constraints import Factor, Keep, KeepOnly, LoopOrder, MinUtilisation, Split
from cosa_lattice.scheduling.data.mapping import Loop

FLAT = """\
arch:
  arithmetic: {instances: 16, meshX: 4, word-bits: 8}
  storage:
    - {name: RF, entries: 64, instances: 16, meshX: 4, word-bits: 8}
    - {name: SRAM, entries: 2048, block-size: 4, instances: 1, word-bits: 8}
    - {name: DRAM, technology: DRAM, instances: 1, word-bits: 8}
"""
SUBTREE = """\
architecture:
  version: 0.3
  subtree:
    - name: chip
      attributes: {bits: 8, side: 4}
      local:
        - {name: DRAM, class: DRAM, attributes: {word-bits: bits}}
        - name: SRAM
          class: smartbuffer_SRAM
          attributes: {memory_depth: 512, memory_width: 32, word-bits: bits}
      subtree:
        - name: PE[0..side*side-1]
          local:
            - {name: RF, class: regfile, attributes: {depth: 64, meshX: side, word-bits: bits}}
            - {name: MAC, class: intmac, attributes: {meshX: side, word-bits: bits}}
"""
CFG = """\
arch = {
  arithmetic = { instances = 16L; meshX = 4; word-bits = 8; };  // a comment
  storage = (
    { name = "RF"; entries = 64; instances = 16; meshX = 4; word-bits = 8; },
    { name = "SRAM"; sizeKB = 2; block-size = 4; instances = 1; word-bits = 8; },
    { name = "DRAM"; technology = "DRAM"; instances = 1; word-bits = 8; }
  );
};
"""
NODES = """\
variables: {BITS: 8}
architecture:
  version: 0.4
  nodes:
    - !Container {name: chip, attributes: {datawidth: BITS}}
    - !Component {name: DRAM, class: DRAM, attributes: {width: 8 * datawidth}}
    - !Container
      name: PE
      spatial: {meshX: 2 * 2, meshY: 2}
      constraints: {spatial: {factors_only: [K=4, C<=2], permutation: [K, C], split: 1}}
    - !Parallel
      nodes:
        - !Component
          name: W
          class: regfile
          attributes: {depth: 8, width: 8}
          constraints: {dataspace: {keep: [Weights]}}
        - !Nothing {constraints: {dataspace: {keep: [Inputs, Outputs]}}}
    - !Component {name: spare, class: SRAM, enabled: false}
    - !Component {name: mac, class: intmac}
"""
PROBLEM = "problem: {shape: cnn-layer, R: 3, S: 3, P: 8, Q: 8, C: 4, K: 16, N: 1}\n"
SHAPE = """\
problem:
  shape:
    dimensions: [R, P]
    coefficients: [{name: Hstride, default: 1}]
    data-spaces:
      - {name: Weights, projection: [[[R]]]}
      - {name: Inputs, projection: [[[R], [P, Hstride]]]}
      - {name: Outputs, projection: [[[P]]], read-write: true}
  instance: {R: 3, P: 16}
"""
ERT = """\
ERT:
  version: 0.3
  tables:
    - name: chip.PE[0..15].RF
      actions: [{name: read, energy: 0.5}, {name: read, energy: 0.75}, {name: write, energy: 1}]
    - name: chip.PE[0..15].MAC
      actions: [{name: mac_gated, energy: 9}, {name: mac_random, energy: 0.3}]
"""


@pytest.fixture
def read(tmp_path):
    def read_texts(*texts, suffix=".yaml", beside=()):
        paths = [tmp_path / f"input{index}{suffix}" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(dedent(text))
        return load(*paths, *beside)

    return read_texts


def targets(*entries, key="mapspace"):
    return f"{key}:\n  targets:\n" + "".join(f"    - {{{entry}}}\n" for entry in entries)


def rules(read, *entries):
    return set(read(FLAT, PROBLEM, targets(*entries)).accelerator.constraints)


@pytest.mark.parametrize("size", ["sizeKB: 2", "depth: 512", "memory_depth: 512", "depth: 512, width: 32"])
def test_f1_each_way_to_give_a_size(read, size):
    level = read(
        FLAT.replace("entries: 2048", size).replace("-", "_").replace("_ {", "- {")
    ).accelerator.levels[1]
    assert (level.capacity_bits, level.block, level.cluster) == (2048 * 8, 4, 1)


def test_f1_flat_subtree_and_cfg_are_one_design(read):
    flat = read(FLAT).accelerator
    assert [level.fanout for level in flat.levels] == [(1, 1), (4, 4), (1, 1)]
    assert read(SUBTREE).accelerator == flat == read(CFG, suffix=".cfg").accelerator


def test_f1_hyphens_or_underscores_in_a_shape(read):
    respelt = SHAPE.replace("data-spaces", "data_spaces").replace("read-write", "read_write")
    assert read(respelt).layers == read(SHAPE).layers


@pytest.mark.parametrize("kind", ["datatype", "bypass", "bypassing", "dataspace"])
def test_f1_each_name_for_bypass(read, kind):
    found = rules(read, f"target: RF, type: {kind}, keep: [Weights], bypass: [Inputs]")
    assert found == {Keep("RF", "Weights"), Keep("RF", "Inputs", kept=False)}


@pytest.mark.parametrize(
    "factors", ["R1 S1", "R1S1", '"R=1,S=1"', "[R=1, S=1]", "R = 1  S = 1", "{R: 1, S: 1}"]
)
def test_f1_each_way_to_write_factors(read, factors):
    found = rules(read, f"target: RF, type: temporal, factors: {factors}")
    assert found == {Factor("RF", "temporal", "R", 1), Factor("RF", "temporal", "S", 1)}


def test_f2_whole_dimensions_bounds_partial_permutations_and_split(read):
    assert rules(
        read,
        "target: RF, type: temporal, factors: P=0 K<=8 C>=2, permutation: R S",
        "target: 1, type: spatial, permutation: [K, C]",
        "target: SRAM, type: spatial, split: 1",
        "target: RF, type: utilization, min: 0.5",
    ) == {
        Factor("RF", "temporal", "P", None),
        Factor("RF", "temporal", "K", 8, "<="),
        Factor("RF", "temporal", "C", 2, ">="),
        LoopOrder("RF", ("R", "S")),
        Split("SRAM", ("K", "C"), 1),
        MinUtilisation(0.5),
    }


def test_f2_a_level_of_no_entries_keeps_nothing(read):
    design = read(FLAT.replace("entries: 2048", "entries: 0")).accelerator
    assert (design.levels[1].capacity_bits, design.constraints) == (0, (KeepOnly("SRAM", ()),))


@pytest.mark.parametrize(
    "text",
    [
        "mapspace:\n  constraints:\n  targets: [ENTRY]",
        "mapspace:\n  constraints: []\n  targets: [ENTRY]",
        "constraints:\ntargets: [ENTRY]",
        "constraints: [ENTRY]",
        "constraints: {version: 0.4, targets: [ENTRY]}",
        "mapspace: {constraints: mine, constraints_mine: [ENTRY]}",
        "mapspace_constraints: {targets: [ENTRY]}",
        "arch_constraints: [ENTRY]",
        "architecture_constraints: {targets: [ENTRY]}",
        "mapspace: {targets: [{name: RF, constraints: [{type: temporal, attributes: {factors: R3}}]}]}",
    ],
)
def test_f3_constraints_apply_under_every_root_key(read, text):
    design = read(FLAT, text.replace("ENTRY", "{target: RF, type: temporal, factors: R3}")).accelerator
    assert design.constraints == (Factor("RF", "temporal", "R", 3),)


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("type: spatial, no_multicast_no_reduction: [Inputs]", "no_multicast_no_reduction"),
        ("type: temporal, no_reuse: [Inputs]", "no_reuse"),
        ("type: spatial, maximize_dims: [K]", "maximize_dims"),
        ("type: temporal, permutation: R_K", "outermost loops"),
        ("type: temporal, factors: 'P=4,3'", "remainder"),
        ("type: skew, modulo: 4", "skew"),
        ("type: temporal, factor: R3", "Did you mean factors"),
        ("type: temprl", "Did you mean temporal"),
        ("type: bypass, keep: [Weight]", "Did you mean Weights"),
    ],
)
def test_f3_what_cannot_be_honoured_is_refused_by_name(read, entry, named):
    with pytest.raises(InputError, match=rf"input2.yaml:3: .*{named}"):
        rules(read, f"target: SRAM, {entry}")


def test_f4_a_stride_in_another_letter_case_is_applied_with_a_warning(read):
    found = read(SHAPE.replace("P: 16", "P: 16, Hstride: 1, HStride: 2"))
    assert found.layers[0].inputs[1].axes == ((("R", 1), ("P", 2)),)
    assert "HStride: 2 is read as Hstride" in found.warnings[0]
    with pytest.raises(InputError, match="Did you mean Hstride"):
        read(SHAPE.replace("P: 16", "P: 16, Hstrid: 2"))


def test_f5_a_layer_merges_its_included_base(read, tmp_path):
    (tmp_path / "base.yaml").write_text(SHAPE.replace("problem:", "base_ignore: &base"))
    found = read("{{include_text('base.yaml')}}\nproblem:\n  <<<: *base\n  instance: {P: 5}\n")
    assert (found.layers[0].name, found.layers[0].sizes) == ("input0", {"R": 3, "P": 5})
    with pytest.raises(InputError, match="templates are not run"):
        read("{% set n = 4 %}\n" + PROBLEM)


def test_f6_instances_that_do_not_divide_name_both_levels(read):
    with pytest.raises(InputError, match=r"input0.yaml:5: SRAM has 3 instances, above 16 of RF"):
        read(FLAT.replace("block-size: 4, instances: 1", "instances: 3"))


def test_f7_notes_say_what_was_assumed(read):
    notes = " ".join(
        read(FLAT.replace("meshX: 4, word-bits: 8", "meshX: 4"), "problem: {K: 4}").notes
    ).lower()
    for assumed in ("bandwidth", "energ", "16 bits", "cnn-layer", "no size for r, s", "wstride=1"):
        assert assumed in notes


def test_nodes_with_variables_fan_out_and_parallel_branches(read):
    design = read(NODES, PROBLEM).accelerator
    levels = [(level.name, level.capacity_bits, level.block, level.fanout) for level in design.levels]
    assert levels == [("DRAM", None, 8, (1, 1)), ("inter_PE_spatial", 0, 1, (4, 2)), ("W", 64, 1, (1, 1))]
    assert set(design.constraints) == {
        Factor("inter_PE_spatial", "spatial", "K", 4),
        Factor("inter_PE_spatial", "spatial", "C", 2, "<="),
        *(Factor("inter_PE_spatial", "spatial", name, 1) for name in "RSPQN"),
        *(Factor("inter_PE_spatial", "temporal", name, 1) for name in "RSPQCKN"),
        Split("inter_PE_spatial", ("K", "C"), 1),
        KeepOnly("inter_PE_spatial", ()),
        Keep("W", "Weights"),
        KeepOnly("W", ("Weights",)),
    }


def test_a_mapping_takes_what_it_leaves_out_from_the_architecture(read):
    mapping = "mapping: [{target: DRAM, type: temporal, factors: R0 S0 P0 Q0 C0 K4, permutation: K}]"
    outer, fanout, inner = read(NODES, PROBLEM, mapping).mapping.levels
    assert outer.temporal[:2] == (Loop("K", 4), Loop("R", 3))
    assert (fanout.keeps, fanout.spatial, inner.keeps) == ((), {"K": 4}, ("Weights",))


def test_an_energy_table_gives_each_action_its_largest_value(read):
    design = read(SUBTREE, ERT).accelerator
    assert (design.levels[2].access_pj, design.mac.energy_pj) == ((0.75, 1, 1), 0.3)
    old = (
        "ERT: {version: 0.2, tables: {chip.RF: {read: [{energy: 0.5}, {energy: 0.75}], write: {energy: 1}}}}"
    )
    assert read(SUBTREE, old).accelerator.levels == design.levels


def test_timeloop_sections_combine_with_a_built_in_accelerator(read):
    constraint = targets("target: GlobalBuffer, type: spatial, factors: M=16")
    found = read(constraint, PROBLEM, ERT.replace("RF", "Registers"), beside=["simba"])
    assert found.accelerator.constraints[-1] == Factor("GlobalBuffer", "spatial", "K", 16)
    assert found.accelerator.levels[-1] == replace(
        load("simba").accelerator.levels[-1], read_pj=0.75, write_pj=1
    )
    assert any("M in the constraints is taken as K" in note for note in found.notes)


@pytest.mark.parametrize(
    ("texts", "named"),
    [
        ([FLAT, "sparse_optimizations: {targets: [{name: RF}]}"], "sparsity"),
        ([SHAPE.replace("P: 16", "P: 16, densities: {Inputs: 0.5}")], "sparsity"),
        ([FLAT.replace("entries: 64", "entries: 64, metadata_storage_depth: 8")], "sparsity"),
        ([FLAT.replace("entries: 64", "entries: 64, router-energy: 1.5")], "router_energy"),
        ([SUBTREE.replace("- {name: DRAM", "- {name: noc, class: XY_NoC}\n        - {name: DRAM")], "XY_NoC"),
        ([SUBTREE.replace("depth: 64", "depth: 64, read_bandwith: 2")], "Did you mean read_bandwidth"),
        ([FLAT, "mapspace: {template: ruby}"], "ruby"),
        ([FLAT, "mapspace: {constraints_mine: [{target: RF, type: temporal}]}"], "constraints_mine"),
        ([FLAT, PROBLEM, targets("target: RF, type: temporal, factors: Z=1")], "on Z"),
    ],
)
def test_what_is_not_modelled_is_warned_of_by_name(read, texts, named):
    assert any(named in warning for warning in read(*texts).warnings)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([FLAT.replace("entries: 64", "entires: 64")], ":4: .*Did you mean entries"),
        ([FLAT.replace("entries: 64", "entries: -1")], ":4: .*give 0 or more"),
        ([FLAT.replace("entries: 64, ", "")], ":4: RF has no size"),
        ([FLAT.replace("entries: 64", "entries: 64, sizeKB: 1")], ":4: .*keep one"),
        ([FLAT.replace("16, meshX: 4", "16, meshX: 5")], "meshX times meshY"),
        ([FLAT.replace("entries: 64", "entries: 64, min-utilization: 0.5")], ":4: min-utilization"),
        ([FLAT, SUBTREE], "input1.yaml:1: this is a second accelerator"),
        ([NODES.replace("8 * datawidth", "\"__import__('os').getpid()\"")], ":6: .*give a number"),
        ([NODES.replace("8 * datawidth", "9 ** 9 ** 9")], ":6: .*give a number"),
        ([NODES.replace("BITS: 8", "BITS: BITS + 1")], "defined by itself"),
        ([NODES.replace("!Parallel", "!Pipelined")], "!Pipelined is not modelled"),
        (
            [NODES.replace("{spatial: {factors_only", "{spatial: {factors").replace("2 * 2, meshY: 2", "1")],
            "fan-out",
        ),
        ([SHAPE.replace(", read-write: true", "")], ":5: .*mark exactly one"),
        ([SHAPE.replace("[[[R]]]", "[[[T]]]")], ":6: .*T is not among"),
        ([PROBLEM.replace("K:", "M:")], "no size for K"),
        ([PROBLEM.replace("P: 8", "P: 0")], "P = 0"),
        ([FLAT, targets("target: RG, type: temporal, factors: R1")], ":3: the target 'RG'"),
        ([FLAT, ERT.replace("RF", "other").replace("MAC", "unit")], "give the ERT of this architecture"),
    ],
)
def test_bad_input_names_the_line_and_the_mend(read, texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CFG.replace("sizeKB = 2", "sizeKB 2"), "cfg:5: this is not valid libconfig"),
        (CFG.replace("sizeKB = 2", "sizeKB = $"), "cfg:5: this is not valid libconfig"),
        (CFG.replace("entries = 64", "entries = 64; entries = 8"), "cfg:4: entries is given twice"),
        (CFG.replace("entries = 64", "entries = 0.5"), "cfg:4: .*whole number"),
        (CFG[:-4], "ends early"),
        ("// nothing\n", "the file is empty"),
        ("a = " + "(" * 10_000, "nesting"),
        ('@include "input0.cfg"\n', "include itself"),
    ],
)
def test_a_bad_cfg_file_names_the_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, suffix=".cfg")


def test_a_cfg_file_includes_another(read, tmp_path):
    (tmp_path / "design.cfg").write_text(CFG)
    assert read('@include "design.cfg"\nproblem = { K = 4; };', suffix=".cfg").accelerator.mac_count == 16
