"""Branch and cut over the true-cost model, for the mapping of least energy, latency or EDP."""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace

from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp.formulation import Values
from cosa_lattice.milp.transfer import SolverError
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.formulations.common.model import ModelTooLarge
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import best_climb, improve
from cosa_lattice.scheduling.search.outer_approximation import OuterApproximation
from cosa_lattice.scheduling.search.proof import EXACT, Proof
from cosa_lattice.stopping import Deadline

# With more cases than this, or more variables, rows and weights, the tree is slow to reach its first mapping.
_MANY_CASES = 5000
_MANY_ENTRIES = 150_000


def search_tree(
    merged: MergedDimensions,
    goal: Goal,
    known: Proof,
    gap: float,
    deadline: Deadline,
    most_nodes: float,
    parts: SearchParts | None = None,
) -> Proof:
    """The best mapping of a mapspace, within the gap. `known` has a mapping to beat, and a bound."""
    space, best, least = merged.original, known.best, known.bound
    share, parts = deadline.part(0.6), parts or SearchParts()
    try:
        model = parts.model(merged.space, goal, share)
    except ModelTooLarge as error:
        return Proof(parts.climb(space, goal, best, deadline), least, False, str(error))
    building = share.elapsed
    size = max(model.iterations.taken / _MANY_CASES, model.growth.taken / _MANY_ENTRIES)
    if size > 1:
        best = parts.climb(space, goal, best, deadline)
        # A larger model takes both more pivots a node, and longer ones.
        most_nodes /= size**2
        # Handing it to HiGHS cannot be interrupted, and takes less time than building it did.
        if deadline.remaining < building / 2:
            return Proof(best, least, False, deadline.cause)
    try:
        proof = _WithShortcuts(parts, model, merged, goal, best, gap, deadline).run(deadline, most_nodes)
    except SolverError as error:
        warnings.warn(f"layer {space.workload.name}: {error}", SolverWarning, stacklevel=2)
        return Proof(best, least, False, str(error))
    return replace(proof, bound=max(least, proof.bound))


class SearchParts:
    """The parts of `search_tree` that know the hardware. These are for one design."""

    def model(self, space: Mapspace, goal: Goal, deadline: Deadline) -> TrueCost:
        """The model, without the mappings that tie with another."""
        return TrueCost(space, deadline=deadline, break_symmetry=True, cycle_pj=goal.cycle_pj)

    def climb(
        self, space: Mapspace, goal: Goal, best: Candidate | None, deadline: Deadline
    ) -> Candidate | None:
        """The best of `best` and a mapping that needs no model."""
        return best_climb(space, goal, best, deadline)

    def improve(
        self, space: Mapspace, found: Candidate, partial: PartialMapping, goal: Goal, deadline: Deadline
    ) -> Candidate:
        """A mapping that is as good as `found`, which `partial` spells, or better."""
        return improve(space, partial, goal, deadline, sweeps=1) or found


class LeastCost(OuterApproximation):
    """The search for a goal. `best` is a mapping to beat."""

    def __init__(
        self,
        model: TrueCost,
        space: Mapspace,
        goal: Goal,
        best: Candidate | None,
        gap: float,
        mentioned: Collection[str] = (),
    ) -> None:
        super().__init__(model, space, gap, mentioned)
        self.goal = goal
        self.refinement.aim(goal.objective, goal.limits)
        if best:
            self._keep(best)

    @abstractmethod
    def _finish(self, found: Candidate, partial: PartialMapping, values: Values) -> Candidate | None:
        """What to keep of a legal mapping that is the cheapest so far, or `None` if it will not do."""

    def _offer(self, found: Candidate, partial: PartialMapping, values: Values) -> bool:
        goal = self.goal
        cheapest = not self.best or goal.rank(found.cost) < goal.rank(self.best.cost)
        if not (cheapest and goal.admits(found.cost) and allowed(self._space_at(values), found.mapping)):
            return False
        if finished := self._finish(found, partial, values):
            self._keep(finished)
        return finished is not None

    def _keep(self, best: Candidate) -> None:
        self.best = best
        self.refinement.tighten(self.goal.ceiling(best.cost, self.model.floor))
        wanted = self._proved_when_closed = self.goal.value(best.cost) / (1 + self.gap)
        if self.goal.objective == "latency":
            self._proved_when_closed = math.ceil(wanted)
            wanted = self._proved_when_closed - 0.5
        self.cutoff = math.log(wanted) - (0 if self.gap else EXACT) if wanted > 0 else -math.inf

    def _bound(self, objective: float) -> float:
        model, bound = self.model, math.exp(objective) * (1 - EXACT)
        # A mapping may cost no energy at all, which the model can only give its least.
        free = Figures(model.energy.least_pj, model.cycles.high)
        if self.goal.objective != "latency" and not model.floor.energy_pj and bound <= self.goal.value(free):
            return 0.0
        return bound


class _WithShortcuts(LeastCost):
    """For a model that no user has changed: dimensions are merged, and hill climbing improves each best."""

    def __init__(
        self,
        parts: SearchParts,
        model: TrueCost,
        merged: MergedDimensions,
        goal: Goal,
        best: Candidate | None,
        gap: float,
        deadline: Deadline,
    ) -> None:
        super().__init__(model, merged.original, goal, best, gap)
        self._parts, self._merged, self._deadline = parts, merged, deadline

    def _decode(self, values: Values) -> PartialMapping:
        return self._merged.separate(super()._decode(values))

    def _finish(self, found: Candidate, partial: PartialMapping, values: Values) -> Candidate:
        return self._parts.improve(self._space_at(values), found, partial, self.goal, self._deadline)
