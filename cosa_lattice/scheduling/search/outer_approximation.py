"""Outer approximation: the model is made exact at each mapping that its relaxation proposes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace

from cosa_lattice.milp import branch_and_cut
from cosa_lattice.milp.formulation import Values
from cosa_lattice.scheduling.formulations.true_cost.lazy.refinement import Refinement
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate
from cosa_lattice.scheduling.search.proof import EXACT, Proof
from cosa_lattice.stopping import Deadline

# Choices that switch whole terms on and off come before sizes, and the tables of cases follow from the sizes.
_PRIORITIES = {
    "at_least": 300,
    "keep": 100,
    "rests": 100,
    "capped": 100,
    "size": 100,
    "revisited": 30,
    "split_sums": 30,
    "unfinished": 30,
    "order": 10,
    "stays": 10,
    "visits_reach": 3,
    "chosen": 1e-2,
    "coincide": 1e-2,
    "window": 1e-3,
    "first_loop": 1e-4,
}
# A user's own integers are few, and each may switch much else on or off.
_USERS_PRIORITY = 1e30


class OuterApproximation(ABC):
    """One branch and cut over the true-cost model. A subclass says what makes a mapping the best so far.

    Mappings are those of `space`. `mentioned` names the variables that a user's changes speak of.
    """

    def __init__(self, model: TrueCost, space: Mapspace, gap: float, mentioned: Collection[str] = ()) -> None:
        self.model, self.space, self.gap = model, space, gap
        self.refinement = Refinement(model, mentioned)
        self._mentioned = mentioned
        self._with_layout = model.mentions_layout(mentioned)
        # In a user's row, a value that is only nearly whole can make all the difference, as under a large M.
        self._integrality = 1e-9 if mentioned else branch_and_cut.INTEGRALITY
        self.best: Candidate | None = None
        self.cutoff = math.inf
        """The objective value that a mapping must be below to be worth finding."""
        self._proved_when_closed = math.inf
        self._depths = {model.label(name): index for index, name in enumerate(model.tiling.levels)}

    @abstractmethod
    def _offer(self, found: Candidate, partial: PartialMapping, values: Values) -> bool:
        """If `found` is the best so far, keeps it and lowers the cutoff. Returns whether it was."""

    @abstractmethod
    def _bound(self, objective: float) -> float:
        """The bound on a mapping's value that follows from one on the problem's objective."""

    def _decode(self, values: Values) -> PartialMapping:
        return self.model.decode(values, with_layout=self._with_layout)

    def _space_at(self, values: Values) -> Mapspace:
        return self.model.hardware.space_at(values, self.space)

    def run(self, deadline: Deadline, most_nodes: float) -> Proof:
        """Searches until the gap is closed, the deadline passes, or it has solved `most_nodes` nodes."""
        reached, cause = branch_and_cut.minimise(
            self.refinement.problem, self, deadline, most_nodes, self._integrality
        )
        closed = reached >= self.cutoff
        return Proof(self.best, self._proved_when_closed if closed else self._bound(reached), closed, cause)

    def priority(self, variable: str) -> float:
        """How much branching on a variable is worth."""
        if variable in self._mentioned and not self.model.has_named(variable):
            return _USERS_PRIORITY
        family, *index = variable.split(".")
        # Bypasses, and the choices at levels that tensors compete for, are judged by the traffic from
        # beneath them, so the inner ones are settled first.
        inward = 30 if family == "keep" else 3 if self.model.reuse.competing else 1
        depth = next((self._depths[part] for part in index if part in self._depths), 0)
        return float(_PRIORITIES.get(family, 1) * inward**depth)

    def at_fractional(self, values: Values) -> None:
        """Adds the tangents that the point most needs."""
        self.refinement.separate(values)

    def at_integral(self, values: Values) -> Collection[str] | None:
        """Costs the point's mapping, makes the model exact there, and keeps it if it is the best.

        Where none of that rules the point out, it returns the mapping's variables: it needs no second visit.
        """
        refinement, partial = self.refinement, self._decode(values)
        if mapping := partial.mapping(space := self._space_at(values)):
            found = Candidate.of(space, mapping)
            found = replace(found, cost=self.model.hardware.on_design(values, found.cost))
            refined = refinement.refine(found.cost, max(self.gap, EXACT) / 100)
            if self._offer(found, partial, values) or refined or refinement.refine(found.cost, EXACT / 100):
                return None
        return self.model.decisions(with_layout=self._with_layout)
