"""Attributes and energy tables. Each expected energy is that of timeloop-model v3.0.3."""

from pathlib import Path

import pytest
import yaml
from reading import refusal, save

from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.timeloop.writer import whole_file
from cosa_lattice.scheduling.evaluate import evaluate_layer

FAULTS = Path(__file__).parents[2] / "faults/timeloop"
PLAIN_PJ = 47_307


def costed(source):
    read = load(source)
    cost = evaluate_layer(read.accelerator, read.layers[0], read.mapping).cost
    return round(cost.energy_pj), " ".join(read.warnings)


def design():
    """A version 0.3 design with no ERT, its top subtree, and its buffer."""
    whole = yaml.safe_load((FAULTS / "ert-fill.yaml").read_text())
    del whole["ERT"]
    top = whole["architecture"]["subtree"][0]
    return whole, top, top["local"][1]


def table(name, **energies):
    return {"name": name, "actions": [{"name": key, "energy": pj} for key, pj in energies.items()]}


@pytest.mark.parametrize(
    ("name", "energy", "warning"),
    [
        ("inherit-datawidth", 95_043, "datawidth: 8 is not inherited by DRAM, Buf, RF, MAC"),
        ("ert-update", 59_074, "later versions take the ERT's `update`, 50 pJ"),
        ("ert-fill", 59_074, "later versions take the ERT's `fill`, 50 pJ"),
        ("technology-lower", PLAIN_PJ, "costed as SRAM"),
    ],
)
def test_a_file_costs_what_timeloop_says_with_a_warning(name, energy, warning):
    found, warnings = costed(FAULTS / f"{name}.yaml")
    assert found == energy
    assert warning in warnings


@pytest.mark.parametrize(
    ("attribute", "matters"),
    [
        ({"block-size": 4}, True),
        ({"technology": "DRAM"}, True),
        ({"vector-access-energy": 9}, True),
        ({"multiple-buffering": 64}, True),
        ({"technology": "45nm"}, False),
        ({"cluster-size": 1}, False),
        ({"datawidth": 32}, False),
    ],
)
def test_a_subtrees_attribute_is_not_inherited_and_is_named_where_that_matters(attribute, matters):
    whole, top, _ = design()
    top["attributes"] = attribute
    energy, warnings = costed(whole)
    assert (energy, "is not inherited" in warnings) == (PLAIN_PJ, matters)


def test_a_subtrees_size_is_not_a_components():
    whole, top, buffer = design()
    top["attributes"], buffer["attributes"] = buffer["attributes"], {}
    assert "among its own attributes" in refusal(whole).message


def test_a_container_passes_on_all_but_what_the_front_end_sets(tmp_path):
    text = """
        architecture:
          version: 0.4
          nodes:
            - !Container {name: chip, attributes: {datawidth: 8, read_bandwidth: 3, multiple_buffering: 2}}
            - !Component {name: Buffer, class: SRAM, attributes: {depth: 64, width: 8}}
            - !Component {name: MAC, class: intmac}
    """
    read = load(save(tmp_path, "arch.yaml", text))
    (level,) = read.accelerator.levels
    assert (level.word_bits, level.read_bandwidth, level.buffering) == (8, 3, 1)
    assert "multiple_buffering: 2 is not inherited by Buffer," in read.warnings[0]


@pytest.mark.parametrize(
    ("kind", "warning"),
    [("smartbuffer_dram", "costed as SRAM"), ("sram", "this letter case"), ("dummy_storage", "")],
)
def test_a_class_that_timeloop_does_not_take_for_dram_is_sram(kind, warning):
    whole, _, buffer = design()
    buffer["class"] = kind
    energy, warnings = costed(whole)
    assert energy == PLAIN_PJ
    assert warning in warnings


def test_the_macs_may_be_listed_before_a_level_but_not_before_dram():
    whole, top, _ = design()
    inner = top["subtree"][0]["local"]
    inner.reverse()
    assert costed(whole) == (PLAIN_PJ, "")
    inner.append(top["local"].pop(0))
    assert "DRAM comes after the MACs" in refusal(whole).message


def test_a_spelling_that_timeloop_ignores_is_named():
    whole, _, buffer = design()
    buffer["attributes"] = {"entries": 1024, "Datawidth": 8, "multiple_buffering": 2}
    read = load(whole)
    assert "Datawidth of Buf is read as word_bits; Timeloop would ignore" in read.warnings[0]
    assert any("v3.0.3 reads only multiple-buffering" in note for note in read.notes)


@pytest.mark.parametrize(
    ("actions", "energies", "warned"),
    [
        ({"write": 2, "update": 2, "fill": 2}, (1, 2, 2), False),
        ({"write": 2, "random_write": 3}, (1, 2, 2), True),
        ({"write": 2, "random_fill": 3}, (1, 3, 3), True),
        ({"write": 2, "random_update": 3, "update": 4, "random_read": 5}, (5, 2, 3), False),
    ],
)
def test_the_names_of_actions(actions, energies, warned):
    whole, _, _ = design()
    read = load(whole | {"ERT": {"tables": [table("sys.Buf", read=1, **actions)]}})
    assert (read.accelerator.levels[1].access_pj, bool(read.warnings)) == (energies, warned)


def test_the_later_of_two_tables_for_one_level_counts():
    whole, _, _ = design()
    read = load(
        whole | {"ERT": {"tables": [table("a.Buf", read=7, write=8), table("b.Buf", read=1, write=2)]}}
    )
    assert read.accelerator.levels[1].access_pj == (1, 2, 2)
    assert "b.Buf replaces a.Buf" in read.warnings[0]


def test_a_shape_may_have_an_empty_name():
    assert load(FAULTS / "empty-shape-name.yaml").layers[0].macs == 6


@pytest.mark.parametrize(
    ("key", "rule"),
    [("mapspace", {"bypass": ["A"]}), ("architecture_constraints", {"keep_only": ["B", "Z"]})],
)
def test_a_constraint_lets_a_tensor_bypass_dram_and_the_export_keeps_that(key, rule):
    whole, _, _ = design()
    read = load(whole | {key: {"targets": [{"target": "DRAM", "type": "datatype", **rule}]}})
    assert any("what DRAM keeps; assumed: A bypassed" in note for note in read.notes)
    exported = whole_file(read.accelerator, read.layers[0], read.mapping)
    assert {"target": "DRAM", "type": "bypass", "keep": ["B", "Z"], "bypass": ["A"]} in exported["mapping"]
    assert costed(exported)[0] == 37_658
