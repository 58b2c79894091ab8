"""What one pass over the dynamic program keeps of the states that each stage makes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from cosa_lattice.scheduling.dynamic_program.program import Stage
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States, expanded, gathered, in_chunks
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.proof import EXACT

# Larger batches find more states that are dominated, and take more memory.
_BATCH = 8192
# Depth first, every stage holds an unpacked piece of its batch and what that has led to, so pieces are small.
_PIECE = CHUNK // 4


class Beam:
    """The `width` most promising states of each stage, among those whose bound is below the `cutoff`.

    `crowding` is how much worse a state ranks if a whole beam of others with its unrolling are before it.
    `least_dropped` is the least bound of any state that was not kept. `least_pj` is an energy that no mapping
    is below.
    """

    def __init__(self, goal: Goal, least_pj: float, width: float, crowding: float = 0.0) -> None:
        self._goal, self._least_pj, self._width, self._crowding = goal, least_pj, width, crowding
        self.cutoff = self.least_dropped = math.inf

    def all_after(self, stage: Stage, states: States) -> Iterator[States]:
        """All the states below the cutoff that a stage makes from these, in batches."""
        chunks = in_chunks(expanded(stage.expand, states.pieces(_PIECE)))
        return gathered(map(partial(self._below_cutoff, stage), chunks), _BATCH)

    def best_after(self, stage: Stage, states: States) -> States | None:
        """The best of those, as many as it has room for, or `None` if there are none."""
        width, parts, worst_rank = int(self._width * stage.breadth), [], math.inf
        for chunk in in_chunks(expanded(stage.expand, states.pieces())):
            parts.append(self._below_cutoff(stage, chunk, worst_rank))
            if sum(map(len, parts)) > width + CHUNK:
                kept, worst_rank = self._best_of(parts, width)
                parts = [kept]
        return self._best_of(parts, width)[0] if any(map(len, parts)) else None

    def _below_cutoff(self, stage: Stage, states: States, worst_rank: float = math.inf) -> States:
        """Bounds and ranks some states, and returns those that are worth keeping."""
        goal, (energy, cycles) = self._goal, stage.least(states)
        within = (energy <= goal.limits.energy_pj * (1 + EXACT)) & (cycles <= goal.limits.cycles)
        states.rank[:] = goal.value_of(energy, cycles)
        states.bound[:] = np.where(
            within & (energy < math.inf), np.maximum(states.bound, states.rank), math.inf
        )
        if goal.objective == "latency" and self._least_pj:
            # Many states tie in cycles, and those of less energy have more bandwidth to spare.
            states.rank *= 1.01 - 0.01 * self._least_pj / np.maximum(energy, self._least_pj)
        return self._keep(states, (states.bound < self.cutoff) & (states.rank <= worst_rank)).packed()

    def _best_of(self, parts: list[States], width: int) -> tuple[States, float]:
        """The states that it has room for, and a rank past which it has room for no more."""
        states = States.joined(parts).undominated()
        if len(states) <= width:
            return states, math.inf
        rank = states.rank
        if self._crowding:
            # Bounds err alike on the states of one unrolling, which could otherwise fill the beam.
            rank = rank * (1 + self._crowding / width * states.places_by_unrolling())
        last = np.partition(rank, width - 1)[width - 1]
        better, tied = rank < last, rank == last
        return self._keep(states, better | (tied & (tied.cumsum() <= width - better.sum()))), float(last)

    def _keep(self, states: States, kept: np.ndarray) -> States:
        if kept.all():
            return states
        self.least_dropped = min(self.least_dropped, float(states.bound[~kept].min()))
        return states.where(kept)
