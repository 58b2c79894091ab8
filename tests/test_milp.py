import math
import random
from itertools import product

import pulp
import pytest

from cosa_lattice import milp
from cosa_lattice.milp import branch_and_cut
from cosa_lattice.milp.equations import equations
from cosa_lattice.stopping import Deadline


def knapsack(seed, items=10):
    """A problem that minimises, and its optimum by enumeration."""
    rng = random.Random(seed)
    weights, prizes = ([rng.randint(10, 99) for _ in range(items)] for _ in range(2))
    problem = pulp.LpProblem("knapsack", pulp.LpMinimize)
    taken = [problem.add_variable(f"take.{item}", 0, 1, pulp.LpInteger) for item in range(items)]
    problem.setObjective(1000 - pulp.lpDot(prizes, taken))
    problem.addConstraint(pulp.lpDot(weights, taken) <= 250, "weight.all")
    fitting = (choice for choice in product([0, 1], repeat=items) if dot(weights, choice) <= 250)
    return problem, min(1000 - dot(prizes, choice) for choice in fitting)


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


class Callback:
    def __init__(self, problem):
        self.problem, self.cutoff = problem, math.inf

    def priority(self, variable):
        return 1

    def at_fractional(self, values):
        pass

    def at_integral(self, values):
        self.cutoff = (
            1000 + sum(weight * round(values[x.name]) for x, weight in self.problem.objective.items()) - 0.5
        )


@pytest.mark.parametrize("seed", range(10))
def test_both_searches_reach_the_enumerated_optimum(seed):
    problem, best = knapsack(seed)
    outcome = milp.solve(problem)
    assert (outcome.status, outcome.objective, outcome.bound) == (
        "optimal",
        pytest.approx(best),
        pytest.approx(best),
    )
    assert branch_and_cut.minimise(problem, Callback(problem), Deadline()).bound == best - 0.5
    assert all(
        branch_and_cut.minimise(problem, Callback(problem), Deadline(), nodes).bound <= best
        for nodes in range(0, 30, 3)
    )


@pytest.mark.parametrize("seed", range(5))
def test_points_that_the_callback_has_no_use_for_are_each_met_once(seed):
    problem, _ = knapsack(seed, items=6)
    weights = [weight for _, weight in problem.constraints()[0].items()]
    seen = []

    class Lister(Callback):
        def at_integral(self, values):
            seen.append(tuple(round(values[f"take.{item}"]) for item in range(6)))
            return list(values)

    assert branch_and_cut.minimise(problem, Lister(problem), Deadline()).bound == math.inf
    assert sorted(seen) == [choice for choice in product([0, 1], repeat=6) if dot(weights, choice) <= 250]


def test_a_maximised_bound_keeps_its_sign():
    problem, best = knapsack(0)
    problem.setObjective(-problem.objective)
    problem.sense = pulp.LpMaximize
    assert milp.solve(problem).bound == pytest.approx(-best)
    assert milp.solve(problem, relax=True).bound >= -best


def test_a_limit_is_never_called_optimal():
    problem, best = knapsack(1)
    assert milp.solve(problem, Deadline(0)).status == "time_limit"
    start = {variable.name: 0 for variable in problem.variables()}
    outcome = milp.solve(problem, start=start, options={"mip_max_nodes": 0, "presolve": "off"})
    assert outcome.status == "feasible"
    assert outcome.objective >= best
    assert outcome.bound is None or outcome.bound <= best


def test_infeasible():
    problem, _ = knapsack(2)
    problem.addConstraint(pulp.lpSum(problem.variables()) >= 11)
    assert milp.solve(problem).status == "infeasible"
    assert branch_and_cut.minimise(problem, Callback(problem), Deadline()).bound == math.inf


def test_a_misspelt_option_and_a_repeated_name_are_refused():
    problem, _ = knapsack(3)
    with pytest.raises(milp.SolverError, match="mip_gap"):
        milp.solve(problem, options={"mip_gap": 0.1})
    problem.addConstraint(problem.add_variable("take.0", 0, 1) <= 1)
    with pytest.raises(milp.SolverError, match="two variables"):
        milp.solve(problem)


def test_equations_are_grouped_by_family():
    shown = equations(knapsack(4, items=2)[0])
    assert shown.sizes == {"weight": 1}
    assert shown.families["weight"][0].rhs == 250
    assert r"\mathrm{take}_{\mathrm{0}}" in shown._repr_latex_()
