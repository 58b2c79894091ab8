"""What release 0.1.0 wrote opens whole. `samples.py` has the commands that wrote the folders."""

import csv
import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
from command_line import run_json
from compatibility.samples import FORMAT_1, SWEEPS

import cosa_lattice as cl

DESIGN, BATCH = "inputs/design.yaml", "inputs/batch.yaml"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))


def stored(path):
    return json.loads(Path(path).read_text())


def assert_begins_as_stored(table):
    """Columns may be added to a table, after those that it had."""
    rows = (csv.reader((folder / table).read_text().splitlines()) for folder in (Path(), FORMAT_1))
    for now, then in zip(*rows, strict=True):
        assert now[: len(then)] == then


def test_a_state_holds_what_its_plan_gave():
    def held(node, devices, term=0, part=0, share=None, profile=None, offset=None, resources=()):
        return node, list(devices), term, part, share and float(share), profile, offset, dict(resources)

    # The folder is the input, so the plan's own files must be passed over.
    state = cl.load("allocate").cluster
    keys = ("node", "devices", "term", "part", "share", "profile", "offset", "resources")
    running = {
        work.name: [held(*(getattr(each, key) for key in keys)) for each in work.placements]
        for work in state.running
    }
    served = (request for request in stored("allocate/plan.json")["requests"] if request["served"])
    given = {request["name"]: [held(**each) for each in request["placement"]] for request in served}
    assert running == {"nightly": [held("grid", [0])], **given}
    assert len(given) == 6
    assert state.nodes == cl.load(BATCH).cluster.nodes
    (third,) = (work for work in state.running if work.name == "third")
    assert third.placements[0].share == Fraction(1, 3)


@pytest.mark.parametrize(
    ("need", "gang", "holder"),
    [
        ("ARRAY(MAIA,3)", 2, "gang"),
        ("SINGLETON(MAIA,2)", 1, "spread"),
        ("SHARE(V100,0.75)", 1, "third"),
        ("SLICE(4g.20gb)", 1, "slice-0"),
    ],
)
def test_a_state_s_work_holds_its_devices_until_it_is_released(need, gang, holder):
    request = cl.Request("next", need, gang=gang)
    assert cl.allocate("allocate/state.json", request).served == 0
    assert cl.allocate("allocate/state.json", request, release=holder).served == 1


def test_a_state_is_carried_into_the_next_unchanged():
    cl.allocate("allocate/state.json").save("next")
    assert stored("next/state.json") == stored("allocate/state.json")


def test_a_schedule_costs_what_it_says():
    result = cl.evaluate("tiny-conv", "schedule.json")
    assert (result.energy_pj, result.cycles) == (16016, 38)
    written = stored("schedule/schedule.json")
    again = run_json("evaluate", DESIGN, "schedule/schedule.json")
    for old, new in zip(written["layers"], again["layers"], strict=True):
        for key in ("names", "count", "padded_sizes", "cycles", "levels", "mapping"):
            assert new[key] == old[key]
    assert {key: again["total"][key] for key in written["total"]} == pytest.approx(written["total"])


def test_a_fused_schedule_costs_what_it_says():
    written = stored("fused/schedule.json")
    again = run_json("evaluate", "inputs/network.yaml", "fused/schedule.json")
    for old, new in zip(written["groups"], again["groups"], strict=True):
        for key in ("layers", "loops", "holds", "on_chip", "cycles", "dram_words"):
            assert new[key] == old[key]
    assert (again["total"]["cycles"], again["total"]["energy_pj"]) == (
        written["total"]["cycles"],
        pytest.approx(written["total"]["energy_pj"]),
    )


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
def test_a_schedule_s_timeloop_files_give_its_figures():
    for layer in stored("schedule/schedule.json")["layers"]:
        name = layer["name"]
        alone = cl.evaluate(DESIGN, f"schedule/{name}.mapping.yaml", layer=name).layers[0]
        assert (alone.cost.cycles, alone.cost.energy_pj) == (
            layer["cycles"],
            pytest.approx(layer["energy_pj"]),
        )
        assert (
            cl.evaluate(f"schedule/{name}.timeloop.yaml").to_dict()["layers"][0]["levels"] == layer["levels"]
        )


def test_a_sweep_with_an_infeasible_design_is_reused():
    result = cl.sweep("sweep/problem.yaml", vary="Buffer.capacity=2B,16B", out="sweep", gap=0, jobs=1)
    assert (result.solved, result.reused) == (0, 2)
    assert_begins_as_stored("sweep/points.csv")
    assert [point.limited_by is None for point in result.points] == [True, False]


def test_sweeps_with_every_constraint_and_option_are_reused():
    assert len({type(each) for each in cl.load(DESIGN).accelerator.constraints}) == 7
    results = [run_json(*command.split()) for command in SWEEPS]
    assert [(result["solved"], result["reused"]) for result in results] == [(0, 1), (0, 2), (0, 4)]
    assert_begins_as_stored("sweep-of-everything/points.csv")
