"""The choice of groups as a user's model. DRAM words are worked out by hand."""

import re

import pulp
import pytest

import cosa_lattice as cl
from cosa_lattice.milp.notation import formula_of

ROWS, WIDTH = 64, 8
ACTIVATION, WEIGHTS = ROWS * WIDTH, WIDTH * WIDTH
LEAST = 2 * ACTIVATION + 3 * WEIGHTS
TRIP = 2 * ACTIVATION


def chain(capacity):
    """Three products in a row. Only DRAM costs energy, 1 pJ a word."""
    levels = [
        {"name": "DRAM", "read_pj": 1, "write_pj": 1, "shared_bandwidth": 1},
        {"name": "Buffer", "capacity": f"{capacity} B", "read_pj": 0, "write_pj": 0},
    ]
    levels[1]["keeps"] = ["Inputs", "Weights", "Outputs"]
    sizes = {"M": ROWS, "K": WIDTH, "N": WIDTH}
    layers = [{"name": "a", "gemm": sizes}]
    layers += [{"name": name, "gemm": sizes, "reads": source} for source, name in ("ab", "bc")]
    return {"accelerator": {"levels": levels, "mac": {"energy_pj": 0}}, "layers": layers}


def model_of(capacity=256, objective="energy"):
    return cl.formulate_fusion(chain(capacity), objective=objective, gap=0)


def solved(model):
    result = model.solve(jobs=1)
    assert result.network.status == "optimal"
    chosen = [each.layers for each in model.candidates if each.variable.value()]
    assert sorted(chosen) == [group.layers for group in result.groups]
    return result


@pytest.mark.parametrize("objective", ["energy", "latency", "edp"])
def test_an_unchanged_model_gives_what_schedule_does(objective):
    result = solved(model_of(objective=objective))
    plain = cl.schedule(chain(256), objective=objective, gap=0, fuse=True, jobs=1)
    assert result.network.objective_value == plain.network.objective_value
    assert result.notes == plain.notes


def test_each_edge_that_is_cut_costs_one_trip_and_the_bound_follows():
    model = model_of()
    assert solved(model).dram_words == LEAST
    for trips, pair in enumerate(["ab", "bc"], 1):
        model.problem += model.together(*pair) == 0, f"apart_{pair}"
        result = solved(model)
        assert result.dram_words == LEAST + trips * TRIP
        assert result.network.bound == pytest.approx(LEAST + trips * TRIP)
    model.remove("apart_ab")
    assert [group.layers for group in solved(model).groups] == [("a", "b"), ("c",)]


def test_a_tensor_can_be_made_resident_or_kept_from_it():
    model = model_of(capacity=2048)
    model.problem += pulp.lpSum([model.together(name) for name in "abc"]) == 0
    model.problem += model.resident("a") + model.resident("b") == 1, "one"
    result = solved(model)
    assert result.dram_words == LEAST + TRIP
    assert [bool(group.holds) for group in result.groups] in ([True, True, False], [False, True, True])


def test_rows_over_a_users_own_variables():
    model = model_of()
    first = model.problem.add_variable("first", 0, 1, pulp.LpInteger)
    model.problem += model.together("a", "b") <= first
    model.problem += model.together("b", "c") <= 1 - first
    result = solved(model)
    assert result.dram_words == LEAST + TRIP
    assert first.value() == (result.groups[0].layers == ("a", "b"))


def test_a_plan_that_the_rows_force_may_be_worse_than_unfused():
    # With no room for the weights of two layers, a shared loop over rows fetches them in every step.
    model = model_of(capacity=24)
    model.problem += model.together("a", "b", "c") == 1
    result = solved(model)
    assert result.dram_words > result.unfused.dram_words


def test_a_group_can_be_asked_for_by_its_bound():
    model = model_of()
    next(each for each in model.candidates if each.layers == ("b", "c")).variable.lowBound = 1
    assert [group.layers for group in solved(model).groups] == [("a",), ("b", "c")]


def test_rows_that_no_plan_meets():
    model = model_of()
    model.problem += model.resident("a") == 1  # 512 words, in 256
    result = model.solve(jobs=1)
    assert (result.network.status, result.groups, result.complete) == ("infeasible", (), False)
    assert "No plan meets" in str(result)
    assert {each.variable.value() for each in model.candidates} == {None}


def test_what_cannot_be_honoured_is_refused():
    model = model_of()
    model.problem.setObjective(model.together("a"))
    with pytest.raises(cl.InputError, match="objective"):
        model.solve()
    model = model_of()
    model.remove("path")
    with pytest.raises(cl.InputError, match=r"row path\."):
        model.solve()
    model = model_of()
    model.candidates[0].variable.upBound = 2
    with pytest.raises(cl.InputError, match="only be tightened"):
        model.solve()
    with pytest.raises(cl.InputError, match="no layer named bb; did you mean b"):
        model.together("bb")


def test_the_family_states_its_formula_and_source():
    model = model_of()
    assert re.search("=", formula_of(model.families["path"])) and "Source: " in model.families["path"].__doc__
    assert cl.equations(model).sizes == {"path": len(model.rows)} == {"path": 4}
