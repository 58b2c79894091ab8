"""What both formulations share: how many requests are served, the pieces that takes, and the goals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import pulp

from cosa_lattice import milp
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import Goal, GoalMinimum
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, Solution
from cosa_lattice.stopping import Deadline

LONGEST_SOLVE = 30.0
"""Seconds. Counts of work end every search; this only guards against a slow root node."""

Terms = list[tuple[pulp.LpVariable, float]]
Values = Mapping[str, float]


class AllocationFormulation(ABC):
    """Names hold only numbers, never a user's text. A row's family is its name up to the first dot."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.problem = pulp.LpProblem("allocation", pulp.LpMaximize)
        self.served: dict[ClassInDomain, pulp.LpVariable] = {}
        self._rows: dict[str, int] = {}
        self._floors: dict[Goal, int] = {}
        self._supply: dict[PieceInDomain, Terms] = {key: [] for key in candidates.wanted_pieces}
        for number, (place, most) in enumerate(candidates.servable.items()):
            name = f"served_{place[0].index}" + (f"_{number}" if place[0].demand.within else "")
            self.served[place] = self._variable(name, most)
        for group in (
            self._nodes_hold_pieces,
            self._served_requests_get_every_piece,
            self._each_is_served_once,
        ):
            group()

    @abstractmethod
    def _nodes_hold_pieces(self) -> None:
        """Adds what the nodes can hold, and enters it in `_supply`."""

    @abstractmethod
    def solution(self, values: Values) -> Solution: ...

    def _served_requests_get_every_piece(self) -> None:
        rows = {key: [(variable, -count) for variable, count in terms] for key, terms in self._supply.items()}
        for (request_class, domain), variable in self.served.items():
            for piece, count in request_class.demand.counts.items():
                rows[piece, domain].append((variable, count))
        for terms in rows.values():
            self._at_most("pieces", terms, 0)

    def _each_is_served_once(self) -> None:
        by_class: dict[int, Terms] = {}
        for (request_class, _), variable in self.served.items():
            by_class.setdefault(request_class.index, []).append((variable, 1))
        for index, terms in by_class.items():
            if len(terms) > 1:
                self._at_most("once", terms, self.candidates.most[index])

    def _variable(self, name: str, most: float, whole: bool = True) -> pulp.LpVariable:
        return self.problem.add_variable(name, 0, float(most), pulp.LpInteger if whole else pulp.LpContinuous)

    def _name(self, group: str) -> str:
        self._rows[group] = self._rows.get(group, -1) + 1
        return f"{group}.{self._rows[group]}"

    def _at_most(self, group: str, terms: Terms, limit: float) -> None:
        if terms:
            self.problem += expression(terms) <= float(limit), self._name(group)

    def total(self, goal: Goal) -> pulp.LpAffineExpression:
        weights = ((variable, goal.weights.get(c.index, 0)) for (c, _), variable in self.served.items())
        return expression((variable, weight / goal.divisor) for variable, weight in weights if weight)

    def require(self, minimums: Sequence[GoalMinimum]) -> None:
        for floor in minimums:
            if floor.least > self._floors.get(floor.goal, 0):
                self._floors[floor.goal] = floor.least
                least = floor.least / floor.goal.divisor
                self.problem += self.total(floor.goal) >= least, self._name("earlier_goal")

    def maximise(
        self,
        objective: pulp.LpAffineExpression,
        deadline: Deadline,
        *,
        nodes: int = 1,
        gap: float = 0.0,
        start: Values | None = None,
        relax: bool = False,
        options: Mapping[str, bool | int | float | str] | None = None,
    ) -> milp.Outcome:
        """`nodes` limits the branching. Unlike a clock, it gives the same answer on every run."""
        self.problem.setObjective(objective)
        start = {name: round(value) for name, value in (start or {}).items()}
        settings = {"mip_max_nodes": nodes, "mip_heuristic_run_feasibility_jump": False, **(options or {})}
        return milp.solve(self.problem, deadline, gap=gap, start=start, relax=relax, options=settings)

    def _served_in(self, values: Values) -> dict[ClassInDomain, int]:
        return {place: round(values[variable.name]) for place, variable in self.served.items()}

    def _served_start(self, solution: Solution) -> dict[str, float]:
        return {variable.name: solution.served.get(place, 0) for place, variable in self.served.items()}


def expression(terms: Iterable[tuple[pulp.LpVariable, float]]) -> pulp.LpAffineExpression:
    """Ten times as fast as `lpSum`, and alike on PuLP 3 and 4."""
    total = pulp.lpSum([])
    for variable, weight in terms:
        total.addterm(variable, float(weight))
    return total
