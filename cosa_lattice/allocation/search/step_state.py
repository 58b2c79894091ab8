"""What the steps of a large batch share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.column_generation.diving import Diver
from cosa_lattice.allocation.column_generation.generation import ColumnGeneration, Solved
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import Pool, holdings, pooled
from cosa_lattice.allocation.formulations.solution import Solution, solution_of
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.neighbourhoods import Neighbourhoods
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline


class LargeBatch:
    """What the steps share: the incumbent, the known columns, the pools, and the work that is left."""

    def __init__(
        self, best: Incumbent, starts: Sequence[Assignment], tuning: Tuning, deadline: Deadline
    ) -> None:
        self.best, self.candidates, self.tuning, self._starts = best, best.candidates, tuning, starts
        self.has_time_limit = deadline.remaining < math.inf
        self.deadline = deadline if self.has_time_limit else Deadline(tuning.longest_search)
        self.size = int((self.candidates.copies > 0).sum(axis=1) @ self.candidates.free.counts)
        self.relaxations_left, self.pricings_left = tuning.most_relaxations, tuning.most_pricings
        self.column_solves_left = tuning.most_column_solves
        self.node_solves_left = tuning.most_node_solves
        self.relaxed: tuple[int, PoolModel] | None = None
        """The last goal that was relaxed, with its model."""
        self.has_dived = False
        self.has_new_columns = False
        """Whether exact pricing has found columns since the last dive."""
        self.roots: dict[int, Solved] = {}
        """By goal, a master problem that has converged, and that no dive has used yet."""
        self.relaxation_reaches: dict[int, int] = {}
        """By goal, a value that the relaxation of the configuration model is known to reach."""

    @cached_property
    def generation(self) -> ColumnGeneration:
        """Column generation, which starts from the configurations of the greedy plans."""
        generation = ColumnGeneration(self.candidates, self.tuning, self.size > self.tuning.large)
        for assignment in self._starts:
            generation.learn(solution_of(self.best.batch, assignment))
        return generation

    @cached_property
    def diver(self) -> Diver:
        """The dives, which share the columns of `generation`."""
        return Diver(self.generation)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        """The neighbourhood search."""
        return Neighbourhoods(self.best, self.tuning)

    @cached_property
    def is_ruled(self) -> bool:
        """Whether rules or running work tell so many nodes apart that the model of single nodes pays."""
        batch = self.best.batch
        marked = any(node.taints or node.cordoned for node in batch.cluster.nodes)
        return bool(
            marked or batch.residents or batch.gangs or batch.rules or any(r.where for r in batch.requests)
        )

    @property
    def suits_single_nodes(self) -> bool:
        """Whether the model of single nodes takes the place of column generation."""
        # Shares and slices each take many variables on a single node.
        parts = any(piece.need.is_part for piece in self.candidates.pieces)
        return self.is_ruled and self.size <= min(
            self.tuning.largest_of_nodes, self.tuning.medium if parts else math.inf
        )

    @cached_property
    def pools(self) -> list[Pool]:
        """The pools of the relaxation."""
        return pooled(
            self.candidates, self.tuning.ruled_pool_holdings if self.is_ruled else self.tuning.pool_holdings
        )

    @cached_property
    def holdings(self) -> int:
        """The size of the relaxation."""
        return holdings(self.pools)

    @property
    def too_varied_for_pools(self) -> bool:
        """Whether the relaxation is too large to solve. The rows of rules make it several times slower."""
        tuning = self.tuning
        under_rules = bool(self.best.batch.coupling_rules) and self.holdings > tuning.most_ruled_holdings
        return under_rules or self.holdings > tuning.most_pool_holdings

    def plan(self) -> Solution:
        """The plan in hand, as a model counts it."""
        return solution_of(self.best.batch, self.best.assignment)

    def breaks_ties(self, goal: int) -> bool:
        """Whether a goal only breaks ties, so that the status says nothing of it."""
        return goal >= self.best.decisive

    def near_enough(self, goal: int) -> bool:
        """Whether a goal only breaks ties, and is too near its bound to be worth the time on this batch."""
        best, tuning = self.best, self.tuning
        near = best.values[goal] >= (1 - tuning.tie_gap) * best.bounds[goal].most
        return near and self.breaks_ties(goal) and self.size > tuning.small

    def suits_local_changes(self, goal: int) -> bool:
        """Whether a goal is pursued by changing the plan in hand, a few nodes at a time."""
        # A dive seldom keeps an earlier goal at a value that was hard to reach.
        return (self.is_ruled or goal > 0) and not self.breaks_ties(goal) and self.size > self.tuning.tiny

    def close_enough(self, goal: int) -> bool:
        """Whether a goal of a very large batch is so near its bound that only a time limit buys more."""
        best, tuning = self.best, self.tuning
        near = best.values[goal] >= (1 - tuning.large_gap) * best.bounds[goal].most > 0
        exempt = self.has_time_limit or best.goals[goal].keeps_work
        return near and self.size > tuning.largest_of_nodes and not exempt

    def effort(self, goal: int) -> float:
        """The part of a step's usual work that a goal gets."""
        return self.tuning.tie_effort if self.breaks_ties(goal) else 1

    def solve_time(self, fraction: float) -> Deadline:
        """The deadline of one solve, which gets at most this part of the time that is left."""
        return self.deadline.part(fraction, math.inf if self.has_time_limit else self.tuning.longest_solve)
