"""A copy of the true-cost model's problem, which one search makes exact where it matters."""

from __future__ import annotations

import math
from collections.abc import Collection
from math import log

from cosa_lattice.milp.formulation import Values
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.formulations.true_cost.lazy.chords import Chords
from cosa_lattice.scheduling.formulations.true_cost.lazy.rounding import count_is_whole
from cosa_lattice.scheduling.formulations.true_cost.lazy.tangents import Tangents
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import WholeNumber
from cosa_lattice.stopping import Deadline, IterationLimit

_EXPORT_ERROR = 1e-4
# A mapping that is just at a limit would leave the relaxation no interior, which HiGHS can take for empty.
_LIMIT_SLACK = 1e-7
_SEPARATION_ERROR = 5e-4


class Refinement:
    """`problem` is the model's as it now stands, plus lazy rows. The model's own is left as it is.

    `mentioned` names the variables that a user's changes speak of.
    """

    def __init__(self, model: TrueCostVariables, mentioned: Collection[str] = ()) -> None:
        self._model, self._least_pj = model, model.energy.least_pj
        self._working = working = model.copy()
        self.problem = working.problem
        self._energy = Tangents(working, model.energy.sum)
        self._bandwidths = [Tangents(working, each) for each in model.time.sums]
        self._capacities = [Tangents(working, each) for each in model.hardware_sums]
        for capacity in model.capacities:
            each_share = any(portion.percent.name in mentioned for portion in capacity.portions)
            self._capacities.append(Tangents(working, capacity, each_share=each_share))
        self._chords = {count: Chords(working, count.revisits) for count in model.counts if count.revisits}
        self._rounded: set[tuple[WholeNumber, int]] = set()

    def aim(self, objective: Objective, limits: Figures) -> None:
        """Minimises a cost, among the mappings within `limits`."""
        model, working = self._model, self._working
        self.problem.setObjective(working.own(model.log_cost(objective)))
        for variable, limit in model.limited(limits):
            if limit < math.inf:
                row = working.own(variable) <= log(limit) + _LIMIT_SLACK
                working.add_rows("limit", [((variable.name,), row)])

    def tighten(self, ceiling: Figures) -> None:
        """Gives up on the mappings that cost more than `ceiling`, for a tighter relaxation of the others."""
        self._energy.tighten(max(ceiling.energy_pj, self._least_pj))
        for bandwidth in self._bandwidths:
            bandwidth.tighten(ceiling.cycles)

    def separate(self, values: Values) -> None:
        """Adds the tangents that a fractional point most needs."""
        for each in (self._energy, *self._bandwidths):
            each.separate(values, _SEPARATION_ERROR)
        for each in self._capacities:
            each.separate(values, 10 * _SEPARATION_ERROR)

    def refine(self, cost: Cost, error: float) -> bool:
        """Makes the problem exact at one mapping, to within `error`. Returns whether it was not."""
        added = [each.touch(cost, error) for each in (self._energy, *self._bandwidths)]
        added += [each.touch(cost, 0) for each in self._capacities]
        if cost.cycles * error < 1 and cost.cycles > cost.compute_cycles:
            added.append(self._round_up(self._model.cycles, cost.cycles))
        added += [self._round_accesses_up(cost, error), self._add_breakpoints(cost, error)]
        return any(added)

    def cover(
        self, cost: Cost | None, error: float = _EXPORT_ERROR, deadline: Deadline | None = None
    ) -> None:
        """Adds rows over every term's range and at one mapping, for a solver that cannot ask for more.

        Raises `SearchLimit` at the deadline.
        """
        self._working.growth = IterationLimit(math.inf, deadline)
        if cost:
            self.refine(cost, error / 1000)
        for each in (self._energy, *self._bandwidths, *self._capacities):
            each.cover(error)
        for chords in self._chords.values():
            for visits in (3, 4, 6, 8, 16, 32, 128):
                chords.break_at(visits, error)

    def _round_up(self, number: WholeNumber, count: int) -> bool:
        if (number, count) in self._rounded or not number.low + 1 <= count <= number.high:
            return False
        self._rounded.add((number, count))
        self._working.add_rows(f"whole.{number.family}", count_is_whole(self._working, number, count))
        return True

    def _round_accesses_up(self, cost: Cost, error: float) -> bool:
        """Only where the last, part-filled access is more than `error` of the mapping's energy."""
        energy, added = self._model.energy, False
        for count, number in energy.rounded.items():
            if accesses := energy.accesses(count, cost):
                unused = 1 - count.words(cost) / energy.words_per_access(count) / accesses
                if unused * energy.pj(count, cost) > error * cost.energy_pj:
                    added |= self._round_up(number, accesses)
        return added

    def _add_breakpoints(self, cost: Cost, error: float) -> bool:
        """A count that cannot limit the cycles matters only as much as its share of the energy."""
        added = False
        for count, chords in self._chords.items():
            if count.words(cost):
                busiest = max(cost.levels[count.level].cycles.values(), default=0)
                may_limit = busiest >= cost.compute_cycles or cost.stall_cycles > 0
                share = max(self._model.energy.pj(count, cost), self._least_pj) / max(
                    cost.energy_pj, self._least_pj
                )
                added |= chords.break_at(count.visits(cost), error if may_limit else error / share)
        return added
