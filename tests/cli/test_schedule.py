import json
from pathlib import Path

import pytest
from command_line import CHIP, copy, product, run, run_json, untimed, write

FIGURES = ("name", "count", "macs", "cycles", "energy_pj", "levels", "mapping")


def figures(layer, keys=FIGURES):
    return {key: layer[key] for key in keys}


@pytest.fixture
def network():
    layers = [product("a", 4, 4, 2, count=2), product("b", 2, 2, 8), product("like a", 4, 4, 2, count=3)]
    return write("network.json", CHIP, layers=layers)


def test_json_contract(network):
    document = run_json("schedule", network, "--jobs", 1)
    assert (document["format"], document["objective"]) == (1, "edp")
    first, second = document["layers"]
    assert (first["name"], first["names"], first["count"], first["macs"]) == ("a", ["a", "like a"], 5, 32)
    for layer in (first, second):
        assert layer["status"] == "optimal"
        assert layer["objective_value"] == pytest.approx(layer["cycles"] * layer["energy_pj"])
        assert layer["gap"] == pytest.approx(1 - layer["bound"] / layer["objective_value"], abs=1e-9)
        assert layer["seconds"] >= 0
        assert layer["levels"]["DRAM"]["A"].keys() == {"tile", "reads", "fills", "updates"}
        assert {each["type"] for each in layer["mapping"]} == {"temporal", "spatial", "bypass"}
        spent = sum(sum(level["energy_pj"].values()) for level in layer["buffers"].values())
        assert spent + layer["mac_energy_pj"] == pytest.approx(layer["energy_pj"])
    for key in ("macs", "cycles", "energy_pj"):
        assert document["total"][key] == pytest.approx(5 * first[key] + second[key])


def test_figures_of_a_layer_with_no_reuse():
    """16 words of each of three tensors cross DRAM at 100 pJ and 8 a cycle; a MAC costs 1 pJ."""
    source = write("in.json", CHIP, layers=[copy("copy", 16)])
    (layer,) = run_json("schedule", source, "--gap", 0)["layers"]
    assert (layer["cycles"], layer["energy_pj"]) == (6, 4816)
    assert (layer["limited_by"], layer["utilisation"]) == ("DRAM shared bandwidth", 1)
    text = run("schedule", source, "--gap", 0).stdout
    assert "Cycles: 6, limited by DRAM shared bandwidth (compute alone takes 4)" in text
    assert "parfor p in [0:4) X" in text


def test_notes_go_to_standard_error_and_into_the_json(network):
    result = run("schedule", network, "--jobs", 1, "--json")
    notes = json.loads(result.stdout)["notes"]
    assert any("bandwidth" in note for note in notes)
    assert all(f"note: {note}" in result.stderr for note in notes)


def test_a_network_prints_a_row_for_each_shape_and_totals(network):
    text = run("schedule", network, "--jobs", 1).stdout
    assert "6 layers in 2 shapes on chip" in text
    assert "Total: 192 MACs" in text
    assert "a: also like a" in text


def test_layers_are_picked_by_name(network):
    (layer,) = run_json("schedule", network, "--layer", "like a")["layers"]
    assert (layer["name"], layer["count"]) == ("like a", 3)


def test_any_number_of_jobs_gives_the_same_results(network):
    alone, pooled = (untimed(run_json("schedule", network, "--jobs", jobs)) for jobs in (1, 2))
    assert alone == pooled


@pytest.mark.parametrize("objective", ["edp", "cosa"])
def test_s13_every_export_evaluates_to_the_same_figures(network, objective):
    scheduled = run_json("schedule", network, "--objective", objective, "--jobs", 1, "--out", "out")["layers"]
    stored = run_json("evaluate", network, "out/schedule.json")["layers"]
    assert list(map(figures, stored)) == list(map(figures, scheduled))
    for layer in scheduled:
        name, keys = layer["name"], ("macs", "cycles", "energy_pj", "levels")
        whole = run_json("evaluate", f"out/{name}.timeloop.yaml")
        alone = run_json("evaluate", network, "--layer", name, f"out/{name}.mapping.yaml")
        assert figures(whole["layers"][0], keys) == figures(alone["layers"][0], keys) == figures(layer, keys)


def test_s14_an_infeasible_layer_leaves_the_others():
    """Three tiles of 100 words do not fit 64 bytes."""
    rule = {"level": "Buffer", "temporal": {"p": "whole"}, "keep": ["I", "W", "O"]}
    source = write("in.json", CHIP, constraints=[rule], layers=[copy("large", 100), copy("small", 4)])
    document = run_json("schedule", source, "--jobs", 1, "--out", "out", code=1)
    large, small = document["layers"]
    assert (large["status"], large["cycles"], large["mapping"]) == ("infeasible", None, None)
    assert large.keys() == small.keys()
    assert "Buffer" in large["reason"]
    assert (small["status"], document["total"]["macs"], document["total"]["complete"]) == (
        "optimal",
        4,
        False,
    )
    assert {path.name for path in Path("out").iterdir()} == {
        "schedule.json",
        "small.mapping.yaml",
        "small.timeloop.yaml",
    }
    Path("out/large.mapping.yaml").write_text("kept")
    again = run("schedule", source, "--jobs", 1, "--out", "out", code=1)
    assert "Total of 1 of the 2 shapes" in again.stdout
    assert "large.mapping.yaml is from an earlier run" in again.stderr
    assert run_json("evaluate", source, "out/schedule.json", code=1)["total"] == document["total"]


def test_s15_twice_into_one_folder(network):
    def contents():
        printed = run("schedule", network, "--jobs", 1, "--out", "out", "--json").stdout
        files = {path.name: path.read_text() for path in Path("out").iterdir()}
        assert files["schedule.json"] == printed
        return files | {"schedule.json": untimed(json.loads(printed))}

    assert contents() == contents()


def test_s6_padding_is_shown_apart():
    free = {"accelerator": {"levels": [{"name": "DRAM", "fanout": 4}]}}
    source = write("in.json", free, layers=[copy("seven", 7)])
    arguments = ("schedule", source, "--pad", "--objective", "latency")
    (layer,) = run_json(*arguments, "--out", "out")["layers"]
    assert (layer["cycles"], layer["macs"], layer["padding_macs"], layer["padded_sizes"]) == (
        2,
        7,
        1,
        {"p": 8},
    )
    assert "7 useful, and 1 of padding (p 7 to 8)" in run(*arguments).stdout
    assert run_json("evaluate", "out/seven.timeloop.yaml")["total"]["macs"] == 8
    for mapping in (["out/schedule.json"], ["out/seven.mapping.yaml", "--pad"]):
        assert figures(run_json("evaluate", source, *mapping)["layers"][0]) == figures(layer)
    run("evaluate", source, "out/seven.mapping.yaml", code=1)


def test_the_front_and_budgets():
    """Each of the 4 registers needs its own copy of B, so speed costs energy."""
    levels = [
        {"name": "DRAM", "fanout": 4, "read_pj": 10, "write_pj": 10},
        {"name": "Register", "capacity": "16 B", "read_pj": 1, "write_pj": 1, "keep": ["A", "B", "C"]},
    ]
    source = write("in.json", accelerator={"levels": levels}, layers=[product("a", 4, 1, 1)])
    front = run_json("schedule", source, "--pareto", "--gap", 0)["layers"][0]["pareto"]
    cycles, energies = ([point[key] for point in front] for key in ("cycles", "energy_pj"))
    assert cycles == [1, 2, 4]
    assert energies == sorted(set(energies), reverse=True)
    assert all(point["mapping"] and point["gap"] < 1e-4 for point in front)
    assert "Energy-latency front of a" in run("schedule", source, "--pareto").stdout
    quick = run_json("schedule", source, "--objective", "energy", "--max-cycles", 2, "--gap", 0)
    assert quick["total"]["energy_pj"] == energies[1]
    frugal = run_json("schedule", source, "--objective", "latency", "--max-energy", energies[-1], "--gap", 0)
    assert frugal["total"]["cycles"] == 4
    assert run_json("schedule", source, "--max-energy", 1, code=1)["layers"][0]["status"] == "infeasible"


@pytest.mark.parametrize(("flag", "cycles"), [("--span-mesh", 3), ("--no-span-mesh", 4)])
def test_one_dimension_along_both_axes(flag, cycles):
    mesh = {"levels": [{"name": "DRAM", "fanout": [4, 4]}], "span_mesh": flag != "--span-mesh"}
    source = write("in.json", accelerator=mesh, layers=[product("a", 16, 1, 3)])
    assert run_json("schedule", source, flag, "--objective", "latency")["total"]["cycles"] == cycles


def test_export_writes_a_model_for_each_shape(network):
    run("schedule", network, "--objective", "cosa", "--jobs", 1, "--export", "models/all.lp")
    run("schedule", network, "--layer", "b", "--export", "models/one.mps")
    assert {path.name for path in Path("models").iterdir()} == {"all-a.lp", "all-b.lp", "one.mps"}


def test_an_export_that_fails_does_not_cost_the_schedule(network):
    Path("all-b.lp").mkdir()
    result = run("schedule", network, "--jobs", 1, "--export", "all.lp", "--out", "kept", code=2)
    assert "all-b.lp" in result.stderr
    assert "Total" in result.stdout
    assert len(json.loads(Path("kept/schedule.json").read_text())["layers"]) == 2


def test_an_illegal_mapping_says_why():
    mapping = [{"target": "Buffer", "type": "temporal", "factors": "p=100", "permutation": "p"}]
    source = write("in.json", CHIP, layers=[copy("a", 100)], mapping=mapping)
    assert "Buffer needs 300 words" in run("evaluate", source, code=1).stdout
    assert run_json("evaluate", source, code=1)["layers"][0]["status"] == "infeasible"


def test_names_stay_text():
    names = ["../../up", "[bold]x[/bold]", "Twin", "twin", "schedule"]
    source = write("in.json", CHIP, layers=[copy(name, size) for size, name in enumerate(names, 2)])
    text = run("schedule", source, "--objective", "cosa", "--jobs", 1, "--out", "deep/er/out").stdout
    assert all(name in text for name in names)
    written = [path for path in Path("deep").rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {Path("deep/er/out")}
    assert len({path.name.lower() for path in written}) == 1 + 2 * len(names)
