import dataclasses
import json
import pickle

import pulp
import pytest
from command_line import CHIP, RING, copy, product, run_json, untimed, write

import cosa_lattice

LAYERS = {"layers": [copy("<script>", 16), product("a", 2, 2, 2), product("b", 2, 2, 2)]}
BATCH = {
    "requests": [
        {"name": "<script>", "need": "GROUP(6)"},
        {"name": "four", "need": "ARRAY(4)", "count": 2},
    ]
}
CALLS = {"schedule": (CHIP, LAYERS), "allocate": (RING, BATCH), "rank": (RING, BATCH)}


def test_every_public_name_resolves():
    assert all(getattr(cosa_lattice, name).__doc__ for name in cosa_lattice.__all__)
    assert set(cosa_lattice.__all__) <= set(dir(cosa_lattice))
    assert not hasattr(cosa_lattice, "no_such_name")


@pytest.mark.parametrize("command", CALLS)
def test_a_result_matches_its_command_and_displays(command, tmp_path):
    options = {"jobs": 1} if command == "schedule" else {}
    source = write(tmp_path / "in.json", *CALLS[command])
    result = getattr(cosa_lattice, command)(source, **options)
    printed = run_json(command, source, *(f"--{name}={value}" for name, value in options.items()))
    assert untimed(result.to_dict()) == untimed(json.loads(result.to_json())) == untimed(printed)
    assert len(repr(result)) < 100
    assert "<script>" in str(result)
    assert "<table>" in result._repr_html_() and "<script>" not in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.notes = ()


def test_library_objects_are_inputs():
    loaded = cosa_lattice.load(CHIP, LAYERS)
    result = cosa_lattice.schedule(loaded.accelerator, loaded.layers[1:])
    layer = result.layer("b")
    assert (layer.name, layer.names) == ("a", ("a", "b"))
    assert "Loop nest" in str(layer) and "Loop nest" in layer._repr_html_()
    assert (
        cosa_lattice.evaluate(loaded.accelerator, layer.workload, layer.mapping).energy_pj == result.energy_pj
    )


def test_a_plans_state_is_the_next_input():
    first = cosa_lattice.allocate(RING, BATCH)
    later = cosa_lattice.Request("later", "GROUP(4)")
    assert cosa_lattice.allocate(first.state, later).served == 0
    assert cosa_lattice.allocate(first.state, later, release="four-0").served == 1


def test_input_warnings_are_python_warnings():
    with pytest.warns(cosa_lattice.InputWarning, match="V100"):
        plan = cosa_lattice.allocate(RING, cosa_lattice.Request("a", "GROUP(MAIA|V100,1)"))
    assert len(plan.warnings) == 1


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (cosa_lattice.allocate, {"method": "best"}, "milp, ranked, fifo"),
        (cosa_lattice.formulate_allocation, {"policy": "fair"}, "count, height, devices"),
        (cosa_lattice.schedule, {"jobs": 0}, "1 or more"),
        (cosa_lattice.formulate_schedule, {}, "pick one"),
    ],
)
def test_bad_options(call, options, message):
    with pytest.raises(cosa_lattice.InputError, match=message):
        call(CHIP, LAYERS, RING, BATCH, **options)


def test_a_constraint_added_to_an_allocation_is_obeyed():
    model = cosa_lattice.formulate_allocation(RING, BATCH)
    assert model.solve().served == 2
    model.problem += model.served("<script>") >= 1
    assert [each.served for each in model.solve().requests] == [True, False, False]


def test_a_schedules_model_is_within_reach():
    model = cosa_lattice.formulate_schedule(CHIP, LAYERS, layer="a", objective="cosa")
    assert isinstance(model.problem, pulp.LpProblem)
    assert cosa_lattice.equations(model.problem).families
    assert model.solve().cost.cycles == 2  # 8 MACs on 4 units
    model.problem += pulp.lpSum(model.log_factor("Buffer", name, "spatial") for name in "mnk") <= 0
    serial = model.solve()
    assert (serial.status, serial.cost.cycles, serial.names) == ("optimal", 8, ("a",))
