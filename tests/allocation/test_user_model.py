"""The model in a user's hands: what is changed is what is solved, and the plan is its solution."""

import os
import random
from collections import Counter
from dataclasses import replace

import pulp
import pytest
from allocation_oracle import judge, random_case, servable_sets

import cosa_lattice as cl
from cosa_lattice import milp
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.formulations import exact
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.changes import Snapshot
from cosa_lattice.milp.notation import formula_of

SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 16)))
NODES = [cl.Node(name, 4, topology="ring", resources={"cpu": 6}) for name in "ab"]
SMALL = [cl.Request(f"small-{index}", "GROUP(1)", {"cpu": 1}) for index in range(10)]
REQUESTS = [*SMALL, cl.Request("large", "ARRAY(3)", {"cpu": 6})]


@pytest.fixture(params=[Tuning(), Tuning(most_configurations=0)], ids=["configurations", "pools"])
def formulate(request):
    def formulated(nodes=NODES, requests=REQUESTS, policy="count"):
        cluster = nodes if isinstance(nodes, cl.Cluster) else cl.Cluster(nodes)
        return cl.AllocationModel(Batch(cluster, requests), policy, tuning=request.param)

    return formulated


@pytest.fixture
def model(formulate):
    return formulate()


def served(plan):
    return [decision.name for decision in plan.requests if decision.served]


def small(*numbers):
    return [f"small-{number}" for number in numbers]


def assert_variables_agree(model, plan):
    """The values solve the problem, and say what each node holds in the plan."""
    assert all(row.valid(1e-6) for row in model.problem.constraints())
    given = {node.name: Counter() for node in plan.cluster.nodes}
    for decision in plan.requests:
        [piece] = model.pieces(decision.name)
        for placement in decision.placements:
            given[placement.node][piece] += 1
    if model.configurations:
        chosen = [each.holds for each in model.configurations for _ in range(int(each.variable.varValue))]
        assert sorted(sorted(each.items()) for each in chosen) == sorted(
            sorted(n.items()) for n in given.values()
        )
    else:
        assert all(each.variable.varValue == given[each.node][each.piece] for each in model.holdings)


def test_named_requests_are_served_or_refused_whatever_their_place(model):
    model.problem += model.serves("small-9") + model.serves("small-7") == 2
    model.problem += model.serves("small-1") == 0
    model.problem += model.serves("large") >= model.serves("small-9")
    plan = model.solve()
    assert served(plan) == [*small(0, 2, 7, 9), "large"]
    assert (plan.status, plan.bound, plan.found_by, plan.bounded_by) == ("optimal", 5, *["user model"] * 2)
    assert model.served("small-1").value() == 4
    assert [model.serves(d.name).varValue for d in plan.requests] == [d.served for d in plan.requests]
    assert_variables_agree(model, plan)


def test_a_named_request_in_an_objective_or_with_a_bound(model):
    model.serves("small-8").lowBound = 1
    model.problem.setObjective(3 * model.serves("small-5") - model.served("small-0") - model.served("large"))
    plan = model.solve()
    assert (served(plan), plan.status, plan.bound, plan.bounded_by) == (small(5, 8), "optimal", None, None)


def test_asking_for_a_named_request_changes_nothing(model):
    model.serves("small-9")
    assert (model.equations().changes, model.equations().sizes["named"]) == ((), 1)
    assert served(model.solve()) == small(*range(8))
    with pytest.raises(cl.InputError, match="no request named tiny"):
        model.serves("tiny")


def test_insisting_on_what_never_fits_is_infeasible(formulate):
    model = formulate(requests=[*SMALL, cl.Request("huge", "GROUP(5)")])
    assert model.solve().served == 8
    model.problem += model.serves("huge") == 1
    plan = model.solve()
    assert (plan.status, plan.served, plan.bound, plan.found_by) == ("infeasible", 0, None, None)
    assert {variable.varValue for variable in model.variables.values()} == {None}


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_on_named_requests_beside_exhaustive_search(seed, formulate):
    cluster, requests = random_case(seed, most_requests=3)
    requests += [replace(request, name=f"{request.name}-twin") for request in requests[:2]]
    chance, model = (
        random.Random(seed),
        formulate(cluster, requests, ["count", "height", "devices"][seed % 3]),
    )
    sets = list(servable_sets(cluster, requests))
    for _ in range(2):
        weights, limit = (
            {r: chance.choice([-2, -1, 1]) for r in chance.sample(range(len(requests)), 2)},
            chance.randint(-1, 1),
        )
        model.problem += pulp.lpSum(w * model.serves(requests[r].name) for r, w in weights.items()) <= limit
        sets = [each for each in sets if sum(weights.get(r, 0) for r in each) <= limit]
    if "earlier_goal.0" in model.rows:
        model.remove("earlier_goal")
    plan = model.solve()
    assert plan.status == ("optimal" if sets else "infeasible")
    if sets:
        own, best = judge(plan, sets, beats_fifo=False)
        assert (own, plan.bound) == (best, pytest.approx(float(best[1])))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_edit_is_solved_as_it_stands_or_refused(seed, formulate):
    cluster, requests = random_case(seed)
    chance, model = random.Random(seed), formulate(cluster, requests)
    for _ in range(3):
        name, row = chance.choice(sorted(model.rows.items()))
        counts = [x for name, x in sorted(model.variables.items()) if not name.startswith("reached")]
        if chance.random() < 0.5:
            row.changeRHS(chance.choice([-1, 1]) - row.constant)
        elif chance.random() < 0.5 and len(model.rows) > 1:
            model.remove(name)
        elif counts:
            chance.choice(counts).lowBound = 1
    model.problem.setObjective(pulp.lpSum(chance.randint(-1, 3) * x for x in counts) + 0.5)
    direct = milp.solve(model.problem.copy())
    try:
        plan = model.solve()
    except cl.InputError as error:
        assert "because of what you loosened or removed" in str(error)
        return
    assert plan.status == direct.status
    if direct.found:
        assert model.problem.objective.value() == pytest.approx(direct.objective)
        assert all(row.valid(1e-6) for row in model.problem.constraints())
        assert sum(x.varValue for name, x in model.variables.items() if name[:7] == "served_") == plan.served


def test_solving_and_exporting_leave_the_problem_as_it_was(formulate, tmp_path):
    model = formulate(requests=[*SMALL, replace(REQUESTS[-1], priority=1)], policy="devices")
    model.variables["reached_count_1"].lowBound = 2
    model.problem += model.serves("small-9") == 1
    before, objective = Snapshot.of(model.problem), model.problem.objective
    model.export(tmp_path / "model.lp")
    assert model.serves("small-9").varValue is None
    plan = model.solve()
    assert served(plan) == [*small(0, 1, 2, 9), "large"]
    assert (Snapshot.of(model.problem), objective.value()) == (before, 7)
    assert_variables_agree(model, plan)


def test_bounds_on_the_goals_are_in_the_goals_own_units(formulate):
    model = formulate(requests=[cl.Request(f"r{index}", "GROUP(2)") for index in range(4)], policy="devices")
    reached = model.variables["reached_devices_0"]
    reached.upBound = 5
    assert (model.solve().objective_value, reached.varValue) == (4, 4)
    reached.lowBound, reached.upBound = 9, None
    assert model.solve().status == "infeasible"


def test_a_lower_bound_on_a_later_goal_costs_the_first(formulate):
    model = formulate(requests=[*SMALL, replace(REQUESTS[-1], priority=-1)])
    model.variables["reached_count_1"].lowBound = 1
    assert served(model.solve()) == [*small(0, 1, 2, 3), "large"]


def test_an_edited_row_is_solved(model):
    name, limit = ("nodes.0", 1) if model.configurations else ("devices.0", 0)
    model.rows[name].changeRHS(limit)
    plan = model.solve()
    assert (plan.status, plan.served, plan.bound) == ("optimal", 4, 4)


def test_the_policys_own_row_can_be_removed(formulate):
    model = formulate(policy="height")
    model.problem += model.serves("large") == 1
    assert model.solve().status == "infeasible"
    model.remove("earlier_goal")
    assert served(model.solve()) == [*small(0, 1, 2, 3), "large"]


def test_the_sense_and_a_variable_with_open_bounds(model):
    worst = model.problem.add_variable("worst")
    model.problem += worst >= 6 - model.served("small-0")
    model.problem += worst >= 3 - 5 * model.served("large")
    model.problem.setObjective(worst + 0)
    with pytest.raises(cl.InputError, match="unbounded"):
        model.solve()
    model.problem.sense = pulp.LpMinimize
    assert (served(model.solve()), worst.varValue) == ([*small(0, 1, 2, 3), "large"], 2)


def test_minimising_the_policys_measure(model):
    model.problem.sense = pulp.LpMinimize
    plan = model.solve()
    assert (plan.status, plan.served, plan.bound) == ("optimal", 0, None)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda model: model.remove("pieces"), "pieces.0"),
        (lambda model: model.rows["pieces.1"].changeRHS(1), "pieces.1"),
        (lambda model: setattr(model.variables["served_0"], "cat", pulp.LpContinuous), "served_0"),
    ],
)
def test_a_change_that_gives_no_legal_plan_is_refused_by_name(model, change, named):
    model.solve()
    change(model)
    with pytest.raises(cl.InputError, match=named):
        model.solve()
    assert model.variables["served_0"].varValue is None


def test_a_loosening_is_honoured_while_the_solution_is_a_plan(model):
    model.variables["served_0"].upBound = None
    model.remove("no_spare")
    plan = model.solve()
    assert (plan.status, plan.served, plan.bound) == ("optimal", 8, 8)


def test_more_nodes_or_resources_than_there_are(model):
    if model.configurations:
        model.rows[name := "nodes.0"].changeRHS(3)
    else:
        model.rows[name := "resources.0.0"].changeRHS(9)
        model.problem += model.served("small-0") + model.served("large") >= 6
        model.problem += model.serves("large") == 1
    with pytest.raises(cl.InputError, match=name):
        model.solve()


def test_serving_more_than_were_asked_for(formulate):
    model = formulate(
        [cl.Node("n", 4)], [cl.Request("a", "GROUP(1)"), cl.Request("b", "GROUP(1)", priority=1)]
    )
    model.variables["served_1"].upBound = None
    with pytest.raises(cl.InputError, match="served_1"):
        model.solve()


def test_a_rule_on_configurations_may_need_those_that_were_dominated():
    model = cl.formulate_allocation(NODES, SMALL)
    crowded = [each for each in model.configurations if each.holds.get("GROUP(1) + cpu=1", 0) > 2]
    [empty] = [each for each in model.configurations if not each.holds]
    assert empty.nodes == ("a", "b")
    model.problem += pulp.lpSum(each.variable for each in crowded) == 0
    model.problem += empty.variable == 1
    plan = model.solve()
    assert [placement.node for each in plan.requests for placement in each.placements] == ["a", "a"]
    assert_variables_agree(model, plan)
    assert model.holdings is None


def test_a_configuration_that_a_row_or_objective_asks_for_is_really_held():
    model = cl.formulate_allocation(NODES, REQUESTS)
    [large] = [each for each in model.configurations if each.holds == model.pieces("large")]
    model.problem.setObjective(large.variable - 0.5 * model.served("large") - model.served("small-0"))
    plan = model.solve()
    assert (served(plan), model.problem.objective.value()) == (["large"], 0.5)
    assert_variables_agree(model, plan)


def test_a_piece_goes_on_the_node_and_devices_that_a_row_names():
    model = cl.AllocationModel(Batch(cl.Cluster(NODES), REQUESTS), tuning=Tuning(most_configurations=0))
    [holding] = [each for each in model.holdings if each.node == "b" and each.piece in model.pieces("large")]
    assert model.describe(holding.variable) == "the copies of ARRAY(3) + cpu=6 on b"
    [placed] = [x for name, x in model.variables.items() if "devices [1, 2, 3] of b" in model.describe(name)]
    model.problem += holding.variable + placed == 2
    [placement] = model.solve().requests[-1].placements
    assert (placement.node, placement.devices) == ("b", (1, 2, 3))


@pytest.mark.parametrize("arcs", [0, 40])
def test_shares_are_packed_as_the_solution_packs_them(arcs):
    """Best fit would put 0.5 with 0.4, and need a third device."""
    requests = [cl.Request(f"r{index}", f"SHARE(0.{n})") for index, n in enumerate((5, 4, 3, 3, 3, 2))]
    batch = Batch(cl.Cluster([cl.Node("n", 4)]), requests)
    model = cl.AllocationModel(batch, tuning=Tuning(most_configurations=0, most_node_arcs=arcs))
    model.variables["opened_0"].upBound = 2
    plan = model.solve()
    assert (plan.served, len({each.placements[0].devices for each in plan.requests})) == (6, 2)


def test_a_slice_goes_where_the_flow_puts_it():
    batch = Batch(
        cl.Cluster([cl.Node("n", 1, "A100")]), [cl.Request(name, "SLICE(2g.10gb)") for name in "xy"]
    )
    model = cl.AllocationModel(batch, tuning=Tuning(most_configurations=0))
    after_lowest = [
        x for name, x in model.variables.items() if "slots [2, 3, 4, 5, 6, 7]" in model.describe(name)
    ]
    model.problem += pulp.lpSum(after_lowest) == 1
    assert min(each.placements[0].offset for each in model.solve().requests) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_every_variable_is_described_and_every_row_has_a_formula(seed, formulate):
    cluster, requests = random_case(seed)
    model = formulate(cluster, requests, "devices")
    model.serves("r0")
    assert all(model.describe(name) for name in model.variables)
    shown = cl.equations(model)
    assert {name.partition(".")[0] for name in model.rows} == {*shown.families, *shown.cuts}


@pytest.mark.parametrize("formulation", [ConfigurationModel, PoolModel])
def test_every_family_has_a_formula_and_a_source(formulation):
    for family in {**formulation.CONSTRAINTS, **formulation.CUTS}.values():
        assert "=" in formula_of(family)
        assert " for each " in formula_of(family)
        assert "Source: " in family.__doc__


def test_a_model_that_is_only_a_relaxation_claims_no_more_than_fits(monkeypatch):
    """In a star of three links, only one of two linked pairs fits."""
    monkeypatch.setattr(exact, "MOST_PLACEMENTS", 0)
    star = cl.Cluster([cl.Node("n", 4, topology=cl.Topology([[1, 2, 3], [0], [0], [0]]))])
    batch = Batch(star, [cl.Request(name, "ARRAY(2)") for name in "xy"])
    with pytest.warns(cl.InputWarning, match="upper bound"):
        model = cl.AllocationModel(batch, tuning=Tuning(most_configurations=0))
    plan = model.solve()
    assert (plan.status, plan.served, plan.bound, model.served("x").value()) == ("feasible", 1, 2, 1)
    assert "upper bound" in plan.warnings[0]
    assert_variables_agree(model, plan)
    model.problem += model.served("x") == 2
    with pytest.raises(cl.InputError, match="only a relaxation"):
        model.solve()


def test_with_no_time_there_is_no_solution(model):
    plan = model.solve(time_limit=0)
    assert (plan.status, plan.served, model.variables["served_0"].varValue) == ("time_limit", 0, None)


@pytest.mark.parametrize("seed", range(8))
def test_a_large_weight_does_not_switch_a_row_off(seed):
    """At its usual tolerance, HiGHS takes a ten-millionth of a licence for none. 100 is already no limit."""

    def optimum(large):
        chance, sizes = random.Random(seed), (1, 2, 3, 4)
        requests = [cl.Request(f"{size}-{n}", f"GROUP({size})") for size in sizes for n in range(6)]
        model = cl.formulate_allocation([cl.Node(name, 8) for name in "abc"], requests)
        problem, counts = model.problem, [model.served(f"{size}-0") for size in sizes]
        licences = [problem.add_variable(f"licence{n}", 0, 1, pulp.LpInteger) for n in range(3)]
        bought = [[problem.add_variable(f"bought{n}_{size}", 0) for size in sizes] for n in range(3)]
        for place, count in enumerate(counts):
            problem += count <= pulp.lpSum(chance.randint(0, 2) * each[place] for each in bought)
        for licence, each in zip(licences, bought, strict=True):
            problem += pulp.lpSum(each) <= large * licence
        if seed % 2:
            income = pulp.lpSum(chance.randint(1, 6) * count for count in counts)
            fees = pulp.lpSum(chance.randint(5, 20) * licence for licence in licences)
            problem.setObjective(income - fees - 0.1 * pulp.lpSum(map(pulp.lpSum, bought)))
        else:
            problem += pulp.lpSum(licences) <= 1
        assert model.solve().status == "optimal"
        assert all(row.valid(1e-6) for row in problem.constraints())
        return problem.objective.value()

    assert optimum(1e7) == pytest.approx(optimum(100))


def test_priorities_are_dropped_only_on_request_and_with_a_note(formulate):
    model = formulate(requests=[*SMALL, replace(REQUESTS[-1], priority=1)])
    assert "each goal g in turn" in model.equations().objective
    assert (model.solve().served, model.solve().notes) == (5, ())
    plan = model.solve(goals_in_order=False)
    assert (plan.served, plan.status, plan.bound) == (8, "optimal", None)
    assert "priorities" in plan.notes[0]


def test_an_infeasible_model_points_to_the_policys_own_row(formulate):
    model = formulate(policy="height")
    model.problem += model.serves("large") == 1
    assert "earlier_goal.0" in model.solve().notes[-1]


def test_a_request_that_is_first_named_after_a_solve_has_its_value(model):
    model.solve()
    assert [model.serves(name).varValue for name in small(7, 8)] == [1, 0]


def test_a_count_of_another_model_is_refused(model):
    model.problem += model.problem.add_variable("served_7", 0, 1, pulp.LpInteger) >= 1
    with pytest.raises(cl.InputError, match="served_7 is a variable of another model"):
        model.solve()


@pytest.mark.parametrize(("amount", "unit"), [(0.5, 1), (4000, 1), (2**33, 2**20)])
def test_a_resources_row_is_in_the_inputs_amounts_even_if_it_cannot_bind(amount, unit):
    requests = [cl.Request(f"r{n}", "GROUP(1)", {"disk": amount}) for n in range(4)]
    batch = Batch(cl.Cluster([cl.Node("n", 4, resources={"disk": 10 * amount})]), requests)
    model = cl.AllocationModel(batch, tuning=Tuning(most_configurations=0))
    words = "the disk that the batch takes of n" + (f", in units of {unit:,}" if unit > 1 else "")
    assert model.describe("resources.0.0") == words
    model.rows["resources.0.0"].changeRHS(3 * amount / unit)
    assert model.solve().served == 3


def test_a_placement_is_taken_only_by_a_piece():
    model = cl.AllocationModel(Batch(cl.Cluster(NODES), REQUESTS), tuning=Tuning(most_configurations=0))
    [placed] = [x for name, x in model.variables.items() if "devices [1, 2, 3] of b" in model.describe(name)]
    placed.lowBound = 1
    [placement] = model.solve().requests[-1].placements
    assert (placement.node, placement.devices) == ("b", (1, 2, 3))


def test_insisting_on_a_request_that_fits_nowhere_is_infeasible():
    model = cl.formulate_allocation("mpcx", cl.Request("huge", "GROUP(9)"), cl.Request("a", "GROUP(2)"))
    model.problem += model.served("huge") >= 1
    assert model.solve().status == "infeasible"
