"""The notes that say where timeloop-model stops, or gives other figures."""

from pathlib import Path

import pytest
import yaml
from command_line import run, run_json
from timeloop_figures import reference_cases

from cosa_lattice.formats.common.einsum_syntax import einsum
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.timeloop.window_reuse import window_reuse_notes
from cosa_lattice.formats.timeloop.writer import whole_file
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping

FAULTS = Path(__file__).parents[2] / "faults/timeloop"


def test_a_result_says_that_timeloop_finds_more_reuse():
    result = run_json("evaluate", FAULTS / "window-reuse.yaml")
    assert any("more reuse of A along a window, at L3" in note for note in result["notes"])


def test_the_note_is_given_just_where_timeloop_departs_from_the_rules():
    for case in reference_cases("timeloop-costs.jsonl"):
        read = load(case["input"])
        assert any(window_reuse_notes(read.layers[0], read.mapping)) != case["closed_form"]


@pytest.mark.parametrize(("name", "level"), [("uneven-cluster.yaml", "Buffer"), ("dram-cluster.json", "L2")])
def test_a_cluster_that_timeloop_refuses_is_left_out_with_a_note(tmp_path, name, level):
    result = run("schedule", FAULTS / name, "--out", tmp_path)
    assert f"{level} is written without its cluster" in result.stderr
    (path,) = tmp_path.glob("*.timeloop.yaml")
    (written,) = (
        each for each in yaml.safe_load(path.read_text())["arch"]["storage"] if each["name"] == level
    )
    assert "cluster-size" not in written
    clusters = [[each.cluster for each in load(file).accelerator.levels] for file in (path, FAULTS / name)]
    assert clusters[0] == clusters[1]


@pytest.mark.parametrize(
    ("formula", "temporal", "spatial", "words"),
    [
        ("O[2*p + r] += I[p] * W[r]", 4, 3, "a window of O lies across a mesh"),
        ("O[p] += I[p] * W[r]", 2**31, 1, "a dimension of 2^31"),
        ("O[p,r] += I[p] * W[r]", 2**30, 3, "pass the 2^32 words"),
    ],
)
def test_an_export_at_which_timeloop_stops_says_so(formula, temporal, spatial, words):
    layer = einsum("layer", formula, {"p": temporal, "r": spatial})
    accelerator = Accelerator("one", (Level("Memory", 2**40, fanout=(3, 1)),))
    loops = LevelMapping("Memory", ("I", "W", "O"), (Loop("p", temporal),), (Loop("r", spatial),))
    notes = whole_file(accelerator, layer, Mapping((loops,)))["cosa_lattice"]["notes"]
    assert any(words in note for note in notes)
