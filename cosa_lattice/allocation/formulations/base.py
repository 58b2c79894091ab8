"""What both formulations share: the counts of served requests, and the rows that speak only of those."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Self

import pulp

from cosa_lattice import milp
from cosa_lattice.allocation.batch.pieces import Piece, RequestClass
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import Goal, GoalMinimum
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, Solution
from cosa_lattice.allocation.time_limit import GRACE, check_time, in_time
from cosa_lattice.milp.formulation import Family, Formulation, Row, Rows, Values, weighted_sum
from cosa_lattice.stopping import Deadline

Terms = list[tuple[pulp.LpVariable, float]]
"""Variables with their weights."""
HighsOptions = Mapping[str, bool | int | float | str]
ANY_BRANCHES = 2**31 - 1
SHORT_SEARCH = {
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
}
"""HiGHS's options for a search that is cut short: no strong branching, restarts or cuts below the root."""
NO_SUBPROBLEMS = {
    **{f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")},
    "mip_find_analytic_centre": False,
}
"""HiGHS's options for a small model or a bound: no heuristic that solves a problem of its own."""
SECONDS_TO_LOAD_A_VARIABLE = 1e-5
"""About what it takes to hand one variable to HiGHS, which cannot be cut short."""


class AllocationFormulation(Formulation, ABC):
    """A model of one batch. Its names hold only numbers, never a user's text.

    With `no_spare`, the nodes hold just the pieces that the served requests use. That is slower to solve, but
    a solution then says exactly what each node holds in the plan.
    """

    objective_formula = "sum over c, d of w[c] * y[c, d]"
    exact = True
    """Whether every solution is a plan. If not, the model is still a relaxation."""

    def __init__(self, candidates: Candidates, no_spare: bool) -> None:
        super().__init__(pulp.LpProblem("allocation", pulp.LpMaximize))
        self.candidates, self.batch, self.no_spare = candidates, candidates.batch, no_spare
        self.served: dict[ClassInDomain, pulp.LpVariable] = {}
        self.served_of_class: list[list[pulp.LpVariable]] = [[] for _ in self.batch.classes]
        for number, ((c, domain), most) in enumerate(candidates.servable.items()):
            name = f"served_{c.index}" + (f"_{number}" if c.demand.within else "")
            self.served[c, domain] = self.counter(name, most)
            self.served_of_class[c.index].append(self.served[c, domain])
        self.held: dict[PieceInDomain, Terms] = {key: [] for key in candidates.wanted}
        """How many of each piece the nodes of each domain hold. A subclass fills it with its variables."""
        self.held_elsewhere: Counter[PieceInDomain] = Counter()
        """The same, for nodes that the model leaves as they are."""
        self.minimums: list[GoalMinimum] = []
        self.reached: dict[Goal, pulp.LpVariable] = {}
        self.serves: dict[int, list[pulp.LpVariable]] = {}
        """For the classes whose requests a user has told apart: whether each member is served."""

    @abstractmethod
    def solution(self, values: Values) -> Solution:
        """The variables' values as pieces on real nodes and devices. Pieces that do not fit are left out."""

    @abstractmethod
    def values_of(self, solution: Solution) -> dict[str, float]:
        """The values of the variables that count requests and pieces, in a solution."""

    def counter(self, name: str, most: float, whole: bool = True) -> pulp.LpVariable:
        """A new variable from 0 to `most`, under exactly this name."""
        check_time()
        return self.problem.add_variable(name, 0, float(most), pulp.LpInteger if whole else pulp.LpContinuous)

    def add_rows(self, family: str, rows: Iterable[Row]) -> None:
        """Adds rows under the name of their family, for as long as the running phase lasts."""
        super().add_rows(family, in_time(rows))

    def needed_and_held(
        self, chosen: Callable[[Piece], bool] | None = None
    ) -> Iterator[tuple[int, pulp.LpAffineExpression, pulp.LpAffineExpression]]:
        """For each piece in each domain: its number, what the served requests need, and what nodes hold."""
        needed: dict[PieceInDomain, Terms] = {key: [] for key in self.held if not chosen or chosen(key[0])}
        for (request_class, domain), served in self.served.items() if needed else ():
            for piece, count in request_class.demand.counts.items():
                if (place := self.candidates.modelled(piece, domain)) and place in needed:
                    needed[place].append((served, count))
        for number, key in enumerate(self.held):
            if key in needed:
                held = weighted_sum(self.held[key])
                yield number, weighted_sum(needed[key]), held + n if (n := self.held_elsewhere[key]) else held

    def weighted_served(self, weights: Mapping[int, float]) -> pulp.LpAffineExpression:
        """The sum over the served requests of a weight, which is given by class."""
        total = weighted_sum((y, weight) for c, weight in weights.items() for y in self.served_of_class[c])
        settled = self.candidates.settled
        return (
            total + sum(weights[c] * settled[c] for c in weights.keys() & settled.keys())
            if settled
            else total
        )

    def has(self, classes: Iterable[RequestClass]) -> bool:
        """Whether any of some classes has a variable."""
        return any(self.served_of_class[c.index] for c in classes)

    def total(self, goal: Goal) -> pulp.LpAffineExpression:
        """A goal's value as the solver sees it: in units, over the goal's divisor."""
        return self.weighted_served({index: weight / goal.divisor for index, weight in goal.weights.items()})

    def require(self, minimums: Iterable[GoalMinimum]) -> None:
        """Adds a row for each minimum that the model does not hold yet."""
        least, first = {each.goal: each.least for each in self.minimums}, len(self.minimums)
        self.minimums += [each for each in minimums if each.least > least.get(each.goal, each.goal.floor)]
        self.add_rows("earlier_goal", earlier_goals_keep_their_values(self, first))

    def working_copy(self) -> Self:
        """The model as it stands, to be given objectives and minimums that leave this one as it is."""
        other = copy.copy(self)
        vars(other).update(vars(self.copy()))
        other.served_of_class = [list(map(other.own, each)) for each in self.served_of_class]
        other.minimums = list(self.minimums)
        return other

    def maximise(
        self,
        objective: pulp.LpAffineExpression,
        deadline: Deadline,
        *,
        branches: int = 1,
        gap: float = 0.0,
        absolute_gap: float = 1e-6,
        start: Values | None = None,
        relax: bool = False,
        options: HighsOptions | None = None,
    ) -> milp.Outcome:
        """Solves for an objective within a number of branches, which unlike a clock is repeatable."""
        if self.problem.numVariables() * SECONDS_TO_LOAD_A_VARIABLE > deadline.remaining + GRACE:
            return milp.Outcome("time_limit")
        self.problem.setObjective(objective)
        start = {name: round(value) for name, value in (start or {}).items()}
        settings = {"mip_max_nodes": branches, "mip_heuristic_run_feasibility_jump": False, **(options or {})}
        return milp.solve(
            self.problem,
            deadline,
            gap=gap,
            absolute_gap=absolute_gap,
            start=start,
            relax=relax,
            options=settings,
        )

    def _served_in(self, values: Values) -> dict[ClassInDomain, int]:
        return {key: round(values.get(y.name, 0)) for key, y in self.served.items()}

    def _served_values(self, solution: Solution) -> dict[str, float]:
        return {y.name: solution.served.get(key, 0) for key, y in self.served.items()}


def knapsack(terms: Sequence[tuple[pulp.LpVariable, int]], room: int) -> pulp.LpConstraint | bool:
    """The row `sum of terms <= room`, scaled to the solver's precision. Dropping a tiny term relaxes it."""
    if sum((variable.upBound or 0) * amount for variable, amount in terms) <= room:
        return True
    scale = max(1, max(amount for _, amount in terms) / 1000)
    return weighted_sum((x, amount / scale) for x, amount in terms if amount / scale > 1e-6) <= room / scale


def classes_are_served_once(model: AllocationFormulation) -> Rows:
    """Over all domains, a class is served no more often than it is asked for and can fit.

        sum over d of y[c, d]  <=  M[c]    for each class c with several domains

    Source: docs/allocation-formulation.md, "Requests and goals".
    """
    several = [(c, served) for c, served in enumerate(model.served_of_class) if len(served) > 1]
    for number, (c, served) in enumerate(several):
        yield (number,), pulp.lpSum(served) <= model.candidates.most[c]


def each_takes_one_option(model: AllocationFormulation) -> Rows:
    """A request is served in at most one way, and running work is kept in at most one.

        sum over c in O[o], d of y[c, d]  <=  K[o]    for each set o of equal requests with several options

    Source: docs/allocation-formulation.md, "Options".
    """
    for c in model.batch.classes:
        if c is c.siblings[0] and len(c.siblings) > 1 and model.has(c.siblings):
            yield (
                (c.index,),
                knapsack(
                    [(y, 1) for o in c.siblings for y in model.served_of_class[o.index]], len(c.members)
                ),
            )


def gangs_are_whole(model: AllocationFormulation) -> Rows:
    """A gang's running members are kept all or none, and its requests start only if enough members then run.

        sum over c in running[G], d of y[c, d]  =  kept[G] * (the number of its running members)
            for each gang G
        sum over c in O[o], d of y[c, d]  <=  K[o] * starts[G]    for each gang G and set o of its requests
        sum over c in G, d of y[c, d]  >=  L[G] * starts[G]    for each gang G
        starts[G]  <=  kept[G]    for each gang G

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """
    for number, gang in enumerate(model.batch.gangs.values()):
        if not model.has([*gang.waiting, *gang.running]):
            continue
        started, kept = (
            model.weighted_served({c.index: 1 for c in each}) for each in (gang.waiting, gang.running)
        )
        starts = model.counter(f"starts_{number}", 1) if len(started) else None
        if gang.residents and len(kept):
            keeps = model.counter(f"kept_{number}", 1)
            yield (number, "kept"), kept == gang.residents * keeps
            yield (number, "both"), starts is None or starts <= keeps
        if starts is not None:
            yield (number,), started >= (gang.least - gang.residents) * starts
            for c in gang.waiting:
                if c is c.siblings[0]:
                    yield (
                        (number, c.index),
                        model.weighted_served({o.index: 1 for o in c.siblings}) <= len(c.members) * starts,
                    )


def side_constraints_hold(model: AllocationFormulation) -> Rows:
    """The served requests keep within the limit of each side constraint.

        sum over c, d of u[s, c] * y[c, d]  <=  U[s]    for each side constraint s

    Source: docs/allocation-formulation.md, "Side constraints".
    """
    batch = model.batch
    for s, limit in enumerate(batch.side_limits):
        terms = [
            (y, batch.classes[c].side_weights[s])
            for c in batch.limits[s].weights
            for y in model.served_of_class[c]
        ]
        taken = sum(
            batch.classes[c].side_weights.get(s, 0) * count for c, count in model.candidates.settled.items()
        )
        yield (s,), knapsack(terms, limit - taken)


def earlier_goals_keep_their_values(model: AllocationFormulation, first: int = 0) -> Rows:
    """A goal keeps the value that it has reached. Under `height`, FIFO's count is held in the same way.

        sum over c, d of v[g, c] * y[c, d]  >=  V[g]    for each held goal g

    Source: docs/allocation-formulation.md, "Goals".
    """
    for number, minimum in enumerate(model.minimums[first:], first):
        total, least = model.total(minimum.goal), minimum.least / minimum.goal.divisor
        yield (number,), total >= least if len(total) or not model.candidates.settled else True


def goals_have_variables(model: AllocationFormulation) -> Rows:
    """Each goal's value is a variable, in requests, heights or devices, which a user can read and bound.

        sum over c, d of v[g, c] * y[c, d]  =  reached[g]    for each goal g

    Source: docs/allocation-formulation.md, "Changing the model".
    """
    for number, (goal, reached) in enumerate(model.reached.items()):
        yield (number,), model.total(goal) == reached * float(1 / (goal.unit * goal.divisor))


def named_requests_add_up(model: AllocationFormulation, classes: Iterable[int] | None = None) -> Rows:
    """The served members of a class are as many as the class's count says.

        sum over r in c of z[r]  =  sum over d of y[c, d]    for each class c with a named request

    Source: docs/allocation-formulation.md, "Changing the model".
    """
    for c in model.serves if classes is None else classes:
        yield (c,), weighted_sum((z, 1) for z in model.serves[c]) == pulp.lpSum(model.served_of_class[c])


REQUEST_CONSTRAINTS: Mapping[str, Family] = {
    "once": classes_are_served_once,
    "option": each_takes_one_option,
    "gang": gangs_are_whole,
    "side": side_constraints_hold,
    "earlier_goal": earlier_goals_keep_their_values,
    "goal": goals_have_variables,
    "named": named_requests_add_up,
}
REQUEST_SYMBOLS = {
    "y[c, d]": "served requests of class c in domain d (served_c)",
    "w[c]": "what one request of class c adds to the policy's measure",
    "a[c, i]": "copies of piece i in one request of class c",
    "M[c]": "the most requests of class c that can be served",
    "O[o]": "the classes of the options of the requests in set o",
    "K[o]": "requests in set o",
    "running[G]": "the classes that keep the running members of gang G",
    "L[G]": "the members of gang G that must run",
    "starts[G]": "1 if requests of gang G are served (starts_)",
    "kept[G]": "1 if the running members of gang G are kept (kept_)",
    "u[s, c]": "what one request of class c takes of side constraint s",
    "U[s]": "the limit of side constraint s",
    "v[g, c]": "what one request of class c adds to goal g; those of higher priorities come first",
    "V[g]": "the least value of goal g",
    "reached[g]": "the value of goal g (reached_g)",
    "z[r]": "1 if request r is served (serves_r)",
}
