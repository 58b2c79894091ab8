"""Accelergy's leaks and areas, read and exported."""

import pytest
import yaml
from reading import refusal, save

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load

ARCHITECTURE = """
architecture:
  version: 0.4
  nodes:
    - !Component {name: DRAM, class: DRAM, attributes: {width: 8, datawidth: 8}}
    - !Container {name: Column, spatial: {meshX: 2}}
    - !Component {name: Buf, class: SRAM, attributes: {depth: 256, width: 8, datawidth: 8}}
    - !Container {name: PE, spatial: {meshY: 4}}
    - !Component {name: RF, class: SRAM, attributes: {depth: 16, width: 8, datawidth: 8%s}}
    - !Component {name: MAC, class: intmac, attributes: {datawidth: 8}}
problem: {shape: gemm, instance: {M: 6, N: 1, K: 1}}
mapping:
  - {target: PE, type: spatial, factors: M=3, permutation: M, split: 0}
  - {target: RF, type: temporal, factors: M=2}
"""
NATIVE = """
accelerator:
  levels:
    - {name: DRAM, fanout: [2, 1]}
    - {name: Buf, capacity: 256 B, fanout: [1, 4], read_pj: 7, write_pj: 7}
    - {name: RF, capacity: 16 B%s}
"""
ERT = """
ERT:
  version: 0.4
  tables:
    - name: top.Buf[1..2]
      actions: [{name: read, energy: 2}, {name: write, energy: 2}, {name: leak, energy: 100}]
    - name: top.RF[1..8]
      actions:
        - {name: read, energy: 1}
        - {name: write, energy: 1}
        - {name: leak, energy: 10, arguments: {global_cycle_seconds: 1e-9}}
    - {name: "top.MAC[1..8]", actions: [{name: compute, energy: 1}, {name: leak, energy: 1}]}
"""
ART = """
ART:
  version: '0.4'
  tables:
    - {name: "top.Buf[1..2]", area: 1000.0}
    - {name: "top.RF[1..8]", area: 100}
    - {name: "top.MAC[1..8]", area: 25}
"""
SUMMARY = ART.replace("ART", "ART_summary").replace("tables", "table_summary")
AREA_MM2 = pytest.approx((2 * 1000 + 8 * 100 + 8 * 25) / 1e6)


@pytest.fixture
def files(tmp_path):
    return lambda *texts: [save(tmp_path, f"{place}.yaml", text) for place, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("attribute", "leaking", "warning"),
    [
        ("", 3, None),
        (", power_gated_at: RF", 3, None),
        (", power_gated_at: DRAM", 8, None),
        (", power_gated_at: Buf", 8, "in groups of 4"),
        (", has_power_gating: true", 3, "has_power_gating of RF is ignored"),
        (", vector-access-energy: 1", 0, "its own energy"),
    ],
)
def test_timeloops_levels_leak_as_its_gates_say_and_its_macs_do_not(files, attribute, leaking, warning):
    inputs = files(ARCHITECTURE % attribute, ERT)
    read = load(*inputs)
    assert [warning in each for each in read.warnings] == [True] * bool(warning)
    assert "the ERT's leak for MAC is not counted, as in Timeloop" in read.notes
    cost = cl.evaluate(read.accelerator, *read.layers, read.mapping).layers[0].cost
    assert (cost.cycles, cost.leakage_pj) == (2, 2 * (100 + 10 * leaking))


def test_a_design_with_no_leak_is_as_it_was(files):
    none = ERT.replace("leak, energy: 100", "leak, energy: 0").replace("leak, energy: 10", "leak, energy: 0")
    levels = load(*files(ARCHITECTURE % "", none)).accelerator.levels
    assert {(level.leak_pj, level.gated) for level in levels} == {(None, False)}


def test_a_native_design_takes_the_figures_that_it_lacks(files):
    read = load(*files(NATIVE % ", leak_pj: 3, area_um2: 50", ERT, ART))
    figures = [(part.leak_pj, part.area_um2, part.gated) for part, _ in read.accelerator.parts[1:]]
    assert figures == [(100, 1000, False), (3, 50, False), (1, 25, False)]
    assert [
        sum(f"RF gives its own {what}" in each for each in read.warnings) for what in ("leak", "area")
    ] == [1, 1]


def test_leaks_of_another_clock_are_warned_of(files):
    def warned(clock):
        return any("a cycle of 1e-09 s" in each for each in load(*files(NATIVE % "" + clock, ERT)).warnings)

    assert [warned(clock) for clock in ("", "  clock: 1 GHz", "  clock: 2 GHz")] == [False, False, True]


@pytest.mark.parametrize(
    "tables",
    [
        {"timeloop-model.ART.yaml": ART},
        {"ART_summary_verbose.yaml": SUMMARY},
        {"out/ART.yaml": ART, "out/ART_summary.yaml": SUMMARY},
        {"a/ART.yaml": ART.replace("25", "26"), "b/ART.yaml": ART, "b/ERT.yaml": ERT},
    ],
)
def test_a_folder_gives_its_areas(tmp_path, tables):
    for name, text in {"arch.yaml": ARCHITECTURE % "", **tables}.items():
        save(tmp_path, name, text)
    read = load(tmp_path)
    assert (read.accelerator.area_mm2, read.warnings) == (AREA_MM2, ())


@pytest.mark.parametrize("other", [ART.replace("25", "26"), ART.replace("25", "large")])
def test_a_folders_faulty_areas_only_warn_and_a_named_table_wins(files, tmp_path, other):
    _, named, _ = inputs = files(ARCHITECTURE % "", ART, other)
    read = load(tmp_path)
    assert (read.accelerator.area_mm2, "no areas are taken" in read.warnings[0]) == (None, True)
    assert load(tmp_path, named).accelerator.area_mm2 == AREA_MM2
    assert refusal(*inputs).origin.file == str(inputs[2])


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (ART + "    - {name: top.NoC, area: 9}", "area for NoC is not counted"),
        (ART.replace("RF[1..8]", "RF[1..16]"), "ART was made for 16 instances of RF"),
        (ART.replace('    - {name: "top.RF[1..8]", area: 100}\n', ""), "leaves out RF"),
        ("ART: {tables: [{name: other, area: 1}]}", "give the ART of this architecture"),
    ],
)
def test_areas_that_do_not_match_the_design_are_warned_of(files, table, warning):
    assert [warning in each for each in load(*files(ARCHITECTURE % "", table)).warnings] == [True]


@pytest.mark.parametrize(
    ("attribute", "table", "cause"),
    [
        ("", ART.replace("25", "-25"), "give 0 or more"),
        ("", ART.replace("25", ".nan"), "area"),
        ("", ART.replace(", area: 25", ""), "area"),
        ("", ART + '    - {name: "top.MAC[1..8]", area: 9}', "two areas"),
        (", power_gated_at: Buff", ART, "Did you mean Buf?"),
    ],
)
def test_a_fault_is_refused_by_name(files, attribute, table, cause):
    assert cause in refusal(*files(ARCHITECTURE % attribute, table)).message


def test_a_cluster_shares_its_own_area_but_a_table_is_for_one_instance():
    level = {"name": "RF", "entries": 16, "instances": 8, "cluster-size": 4, "cluster-area": 400}
    flat = {"arch": {"arithmetic": {"instances": 8, "area": 25}, "storage": [level, {"technology": "DRAM"}]}}
    assert load(flat).accelerator.area_mm2 == pytest.approx((2 * 400 + 8 * 25) / 1e6)
    table = {"ART": {"tables": [{"name": "RF", "area": 400}]}}
    assert load(flat, table).accelerator.area_mm2 == pytest.approx((8 * 400 + 8 * 25) / 1e6)


@pytest.mark.parametrize("gated", [False, True])
def test_an_export_is_read_back_to_the_same_figures_and_says_what_timeloop_lacks(files, tmp_path, gated):
    macro = "{capacity: 32 B, read_pj: 0.5, write_pj: 0.5, area_um2: 100, leak_pj: 10}"
    native = NATIVE.replace("DRAM,", "DRAM, shared_bandwidth: 1,")
    native = native.replace("7}", "7, overlap: false, area_um2: 1000}")
    native %= f", macros: [{macro}], gated: {gated}"
    native += f"  mac: {{area_um2: 25, leak_pj: 1, gated: {gated}}}\n"
    native += "  vector: {lanes: 2, energy_pj: 1, leak_pj: 4, area_um2: 5}"
    layer = {"layers": [{"name": "mm", "gemm": {"M": 3, "N": 1, "K": 5}}]}
    result = cl.schedule(*files(native), layer, objective="latency", jobs=1)
    result.save(tmp_path / "out")
    read = load(tmp_path / "out/mm.timeloop.yaml")
    again = cl.evaluate(read.accelerator, *read.layers, read.mapping)
    assert again.layers[0].cost == result.layers[0].cost
    assert again.accelerator.area_mm2 == pytest.approx((2 * 1000 + 8 * 100 + 8 * 25 + 2 * 5) / 1e6)
    file = yaml.safe_load((tmp_path / "out/mm.timeloop.yaml").read_text())
    assert {"name": "leak", "energy": 10} in file["ERT"]["tables"][0]["actions"]
    notes = " ".join(file["cosa_lattice"]["notes"])
    assert all(
        each in notes for each in ("no stall", "v3.0.3 counts no leakage", "of the MACs", "vector unit")
    )
