"""Folders as Timeloop, CoSA and DOSA leave them."""

import json
import shutil
from pathlib import Path

import pytest
from command_line import run
from reading import refusal, save

from cosa_lattice.formats.loading.load import load

FAULTS = Path(__file__).parents[2] / "faults/timeloop"
ERT = "ERT: {tables: [{name: top.Buf, actions: [{name: read, energy: %d}, {name: write, energy: 4}]}]}"
MAPPING = "mapping: [{target: %s, type: temporal, factors: P2 Q2 C5 K5, permutation: PQCK}]"


def counted(*inputs):
    return {layer.name: layer.count for layer in load(*inputs).layers}


@pytest.fixture
def network(tmp_path):
    """Three layer files, of which a and b are alike."""
    for name, channels in (("a", 5), ("b", 5), ("c", 7)):
        sizes = f"R: 1, S: 1, P: 2, Q: 2, C: {channels}, K: 5, N: 1, Wstride: 2"
        save(tmp_path, f"nets/one/{name}.yaml", f"problem: {{shape: cnn-layer, instance: {{{sizes}}}}}")
    return tmp_path / "nets/one"


@pytest.fixture
def design(tmp_path):
    return Path(shutil.copytree(FAULTS / "design-folder", tmp_path / "design"))


def test_a_list_of_unique_layers_does_not_double_them():
    assert [(layer.macs, layer.count) for layer in load(FAULTS / "unique-list").layers] == [(100, 1)]


def test_the_full_list_decides_however_the_folder_is_given(network):
    save(network, "layers.yaml", "# in order\n- a\n- b\n- c\n- c\n")
    unique = save(network, "unique_layers.yaml", "[a, c]")
    files = sorted(network.iterdir())
    for given in (network, network.parent, files, files[::-1], [network, network / "c.yaml"]):
        assert [layer.count for layer in load(given).layers if layer.name == "c"] == [2]
        assert counted(given) == {"a": 1, "b": 1, "c": 2}
    assert counted(unique) == {"a": 1, "c": 1}


def test_a_layer_that_is_not_listed_is_left_out_with_a_warning(network):
    save(network, "unique_layers.yaml", "[a, c]")
    assert counted(network) == {"a": 1, "c": 1}
    assert "are left out: b" in load(network).warnings[0]
    assert counted(network, network / "b.yaml") == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("listing", ["layers.yaml", "unique_layers.yaml", None])
@pytest.mark.parametrize(
    "table",
    [
        "'1_1_2_2_5_5_1_2_1_1_1': 52\n'1_1_2_2_7_5_1_2_1_1_1': 3",
        "'1_1_2_2_5_5_1_2_1_1_1': {count: 52, name: a}\nanother key: {count: 3, name: c}",
    ],
)
def test_dosas_counts_win_over_the_lists(network, listing, table):
    if listing:
        save(network, listing, "[a, b, c]")
    save(network, "layer_count.yaml", table)
    assert counted(network) == counted(sorted(network.iterdir())) == {"a": 52, "c": 3}
    assert not load(network).warnings


@pytest.mark.parametrize(
    ("table", "counts"),
    [
        ("a: 2\nb: 3\nc: 4", {"a": 2, "b": 3, "c": 4}),
        ("x: {name: b, count: 3}\ny: {name: a, count: 2}\nc: 1", {"a": 2, "b": 3, "c": 1}),
        ("'1_1_2_2_5_5_1_2_1_1_1': 5\na: 2\nc: 1", {"a": 2, "b": 5, "c": 1}),
    ],
)
def test_a_count_by_name_is_for_that_layer_alone(network, table, counts):
    save(network, "layer_count.yaml", table)
    assert (counted(network), load(network).warnings) == (counts, ())


def test_a_layer_with_no_count_is_kept_beside_its_like(network):
    save(network, "layer_count.yaml", "a: 52\nc: 3")
    assert counted(network) == {"a": 52, "b": 1, "c": 3}
    assert "no count for b" in load(network).warnings[0]


@pytest.mark.parametrize(
    ("entry", "macs", "left"),
    [("5", 5 * 6 + 24, "grouped"), ("{count: 5, name: grouped}", 6 + 5 * 24, "plain")],
)
def test_dosas_key_does_not_merge_layers_that_differ_in_another_dimension(tmp_path, entry, macs, left):
    """C x K is 6 MACs, and four groups make that 24."""
    spaces = [
        {"name": "Weights", "projection": [[[each]] for each in "GCKRS"]},
        {"name": "Inputs", "projection": [[["G"]], [["C"]], [["R"], ["P"]], [["S"], ["Q"]]]},
        {"name": "Outputs", "projection": [[[each]] for each in "GKPQ"], "read-write": True},
    ]
    shape = {"name": "conv", "dimensions": list("GRSPQCK"), "data-spaces": spaces}
    for name, groups in (("grouped", 4), ("plain", 1)):
        instance = dict.fromkeys("RSPQ", 1) | {"C": 2, "K": 3, "G": groups}
        save(tmp_path, f"{name}.yaml", json.dumps({"problem": {"shape": shape, "instance": instance}}))
    save(tmp_path, "layer_count.yaml", f"'1_1_1_1_2_3_1_1_1_1_1': {entry}")
    read = load(tmp_path)
    assert sum(layer.macs * layer.count for layer in read.layers) == macs
    assert f"no count for {left}" in read.warnings[0]


def test_counts_that_agree_with_the_list_keep_each_layers_name(network):
    save(network, "layers.yaml", "[a, b, c]")
    save(network, "layer_count.yaml", "'1_1_2_2_5_5_1_2_1_1_1': 2\n'9_9_9': 4")
    assert counted(network) == {"a": 1, "b": 1, "c": 1}
    unmatched, uncounted = load(network).warnings
    assert "'9_9_9' counts no layer" in unmatched
    assert "no count for c" in uncounted


@pytest.mark.parametrize(
    ("table", "words"), [("a: 0", "1 or more"), ("a: {cuont: 2}", "count?"), ("a: x", "whole")]
)
def test_bad_counts_are_refused(network, table, words):
    path = save(network, "layer_count.yaml", table)
    assert words in refusal(network).message
    assert "give the folder" in refusal(path).message


def test_empty_counts_are_warned_of(network):
    save(network, "layer_count.yaml", "")
    assert "layer_count.yaml: the file is empty" in load(network).warnings[0]


def test_a_file_that_is_named_beside_its_folder_is_read_once(network):
    assert len(load(network, network / "a.yaml", network.parent).layers) == 3


def test_a_problem_that_another_file_of_its_folder_includes_counts_once(design):
    save(design, "top.yaml", "{{include_text('arch.yaml')}}\n{{include_text('problem.yaml')}}\n")
    assert [(layer.macs, layer.count) for layer in load(design).layers] == [(100, 1)]


def test_a_dump_in_a_subfolder_gives_way(design):
    read = load(design)
    assert (read.accelerator.name, [layer.macs for layer in read.layers], read.warnings) == (
        "arch",
        [100],
        (),
    )
    assert load(design / "outputs").accelerator.levels == read.accelerator.levels


def test_a_dump_supplies_a_problem_that_was_run_twice_once(design):
    (design / "problem.yaml").unlink()
    shutil.copytree(design / "outputs", design / "ref_outputs")
    read = load(design)
    assert [(layer.macs, layer.count) for layer in read.layers] == [(100, 1)]
    assert "counted once" in read.warnings[0]


def test_an_ert_of_an_earlier_design_is_warned_of(design):
    save(design, "outputs/timeloop-mapper.ERT.yaml", ERT % 3)
    save(design, "outputs/timeloop-mapper.oaves.csv", "")
    assert (load(design).accelerator.levels[1].read_pj, load(design).warnings) == (3, ())
    save(design, "arch.yaml", (design / "arch.yaml").read_text().replace("256", "4096"))
    assert "when Buf had another size" in load(design).warnings[0]


def test_the_mapping_and_the_ert_that_are_given_most_directly_win(design):
    def looping_level(*inputs):
        return next(each.level for each in load(design, *inputs).mapping.levels if each.temporal)

    save(design, "outputs/timeloop-mapper.map.yaml", MAPPING % "Buf")
    assert looping_level() == "Buf"
    save(design, "map/one.yaml", MAPPING % "DRAM")
    assert looping_level() == "DRAM"
    two = save(design, "map/two.yaml", MAPPING % "Buf")
    assert "name its file beside the folder" in refusal(design).message
    assert looping_level(two) == "Buf"
    tables = [save(design, f"{pj}/ERT.yaml", ERT % pj) for pj in (1, 2)]
    assert load(design, tables[1]).accelerator.levels[1].read_pj == 2


def test_constraints_under_one_key_in_several_files_are_warned_of(design):
    for name, tensor in (("one", "Weights"), ("two", "Inputs")):
        save(
            design,
            f"{name}.yaml",
            f"mapspace: {{targets: [{{target: Buf, type: bypass, keep: [{tensor}]}}]}}",
        )
    assert "all of them apply together" in load(design).warnings[0]


def test_results_that_were_written_into_a_design_folder_give_way(design):
    before, mapping = load(design), save(design.parent, "map.yaml", MAPPING % "Buf")
    run("evaluate", design, mapping, "--out", design / "results")
    after = load(design)
    assert (after.accelerator, after.layers) == (before.accelerator, before.layers)
    assert load(design / "results").layers[0].macs == 100
