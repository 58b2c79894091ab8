"""A tensor may start or end on chip, at a home level that holds all of it."""

from itertools import product
from pathlib import Path

import pytest

import cosa_lattice as cl

FAULTS = Path(__file__).parents[1] / "faults"
SIZES = {"gemm": {"M": 4, "N": 6, "K": 8}}


def chip(capacity, dram=None):
    levels = [
        {"name": "DRAM", "read_pj": 100, "write_pj": 100, **(dram or {})},
        {"name": "Buffer", "capacity": f"{capacity} B", "read_pj": 1, "write_pj": 1},
    ]
    return {"accelerator": {"levels": levels, "mac": {"energy_pj": 0}}}


def layer(**homes):
    return {"layers": [{"name": "layer", **SIZES, "home": homes}]}


def test_timeloops_figures_for_a_tensor_that_bypasses_dram():
    result = cl.evaluate(FAULTS / "timeloop" / "dram-bypass.yaml")
    assert (result.cycles, result.energy_pj) == (128, pytest.approx(37_658, abs=1))
    assert any("A start at Buf" in note for note in result.notes)


@pytest.mark.parametrize("objective", ["energy", "cosa"])
def test_a_home_is_given_by_the_layer_or_by_the_constraints(objective):
    by_layer = cl.schedule(chip(256), layer(Inputs="Buffer"), objective=objective, gap=0)
    by_rule = cl.schedule(chip(256, {"bypass": ["Inputs"]}), layer(), objective=objective, gap=0)
    assert by_layer.layers[0].cost == by_rule.layers[0].cost
    dram, buffer = by_layer.layers[0].cost.levels
    assert set(dram.tensors) == {"Weights", "Outputs"}
    assert (buffer.tensors["Inputs"].tile, buffer.tensors["Inputs"].fills) == (32, 0)


def test_the_least_energy_moves_only_the_other_tensors_through_dram():
    # 192 steps read two operands and update a sum; all but 24 read it first. The weights are filled once.
    on_chip = 3 * 192 + (192 - 24) + 48
    result = cl.schedule(chip(256), layer(Inputs="Buffer", Outputs="Buffer"), objective="energy", gap=0)
    assert result.energy_pj == 100 * 48 + on_chip


def test_a_home_must_hold_the_whole_tensor():
    assert cl.schedule(chip(32), layer(Inputs="Buffer")).complete
    result = cl.schedule(chip(31), layer(Inputs="Buffer")).layers[0]
    assert result.status == "infeasible"
    assert "Inputs 32 as this is its home" in result.reason


def test_instances_of_a_home_share_an_input_but_may_not_split_a_sum():
    halves = chip(16, {"fanout": 2})
    assert cl.schedule(halves, layer(Inputs="Buffer")).complete
    mapping = [{"level": "DRAM", "spatial_x": {"K": 2}, "temporal": {"M": 4, "N": 6, "K": 4}}]
    result = cl.evaluate(chip(256, {"fanout": 2}), layer(Outputs="Buffer"), {"mapping": mapping}).layers[0]
    assert "nothing adds up" in result.reason


def test_a_layer_with_everything_on_chip_is_reported_saved_and_read_back(tmp_path):
    inputs = chip(256, {"shared_bandwidth": 1}), layer(Weights="Buffer", Inputs="Buffer", Outputs="Buffer")
    result = cl.schedule(*inputs)
    assert result.layers[0].cost.levels[0].tensors == {}
    assert "Buffer" in str(result)
    result.save(tmp_path)
    result.save_report(tmp_path / "page.html")
    assert cl.evaluate(tmp_path / "layer.timeloop.yaml").energy_pj == result.energy_pj
    assert cl.evaluate(*inputs, tmp_path / "schedule.json").energy_pj == result.energy_pj


def test_a_home_that_is_no_level_and_a_tensor_that_no_level_keeps_are_named():
    with pytest.raises(cl.InputError, match="the home of Inputs in layer layer is Bufer"):
        cl.load(chip(256), layer(Inputs="Bufer"))
    mapping = [{"level": name, "keeps": ["Weights", "Outputs"]} for name in ("DRAM", "Buffer")]
    assert "no level keeps Inputs" in cl.evaluate(chip(256), layer(), {"mapping": mapping}).layers[0].reason


def window_at_home(stride):
    einsum = f"Outputs[P] += Inputs[{stride}*P+R] * Weights[R]"
    return {
        "layers": [
            {"name": "layer", "einsum": einsum, "sizes": {"P": 8, "R": 4}, "home": {"Inputs": "Buffer"}}
        ]
    }


@pytest.mark.parametrize("outer", list(product([1, 2, 4], [1, 2])))
@pytest.mark.parametrize("unrolled", [(2, 1), (1, 2), (2, 2)])
def test_an_instance_of_a_home_holds_every_word_that_its_macs_read(outer, unrolled):
    inner = [size // (time * space) for size, time, space in zip((8, 4), outer, unrolled, strict=True)]
    steps = [
        [late * space * own + early for late in range(time) for early in range(own)]
        for time, space, own in zip(outer, unrolled, inner, strict=True)
    ]
    outer, unrolled, inner = (dict(zip("PR", sizes, strict=True)) for sizes in (outer, unrolled, inner))
    mapping = [
        {"level": "DRAM", "temporal": outer, "spatial_x": unrolled},
        {"level": "Buffer", "temporal": inner},
    ]
    result = cl.evaluate(chip(256, {"fanout": 4}), window_at_home(1), {"mapping": mapping})
    assert result.layers[0].cost.levels[1].tensors["Inputs"].tile == len({p + r for p, r in product(*steps)})


@pytest.mark.parametrize("objective", ["energy", "cosa"])
def test_halos_take_room_in_each_instance_of_a_home(objective):
    # An instance reads 5 inputs at the least: 4 + 2 - 1 with P and R halved, or 2 + 4 - 1 with P in four.
    designs = [chip(capacity, {"fanout": 4}) for capacity in (4, 5)]
    for design in designs:
        design["accelerator"]["levels"][1]["keeps"] = ["Inputs"]
    results = [cl.schedule(design, window_at_home(1), objective=objective).layers[0] for design in designs]
    assert [each.status for each in results] == ["infeasible", "optimal"]


def test_a_home_that_the_design_contradicts_is_named():
    with pytest.raises(
        cl.InputError, match="the home of Inputs is Buffer, so it bypasses DRAM, but the design"
    ):
        cl.load(chip(256, {"keeps": ["Weights", "Inputs", "Outputs"]}), layer(Inputs="Buffer"))
    reason = cl.schedule(chip(31), layer(Inputs="Buffer")).layers[0].reason
    assert "the home of Inputs is Buffer" in reason
