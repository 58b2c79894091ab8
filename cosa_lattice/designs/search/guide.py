"""Steers a search with no solve, by what the known mappings would cost on other designs."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.designs.knowledge.space import DesignSpace, Guess
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.designs.search.state import SearchState
from cosa_lattice.designs.table import Hardware
from cosa_lattice.scheduling.cost.roofline import Figures

SURE_GUESS = 0.1
"""A guess that is this far beneath the target is believed."""
_MOST_GUESSES = 300


class Guide:
    """The guesses of one search. No bound rests on them."""

    def __init__(self, space: DesignSpace, options: DesignOptions, state: SearchState) -> None:
        self._space, self._options, self._state = space, options, state

    def shortfall(self, hardware: Hardware, box: np.ndarray) -> float:
        """A guess at the best of a box, as a multiple of its target or of a limit."""
        (goal, guess), target = self._guess(hardware), self._state.targets[box].max()
        value, over_limit = guess.value, 0.0
        if goal.most_cycles < math.inf:
            over_limit = guess.least_cycles / goal.most_cycles
        if self._options.max_watts and value < math.inf:
            if (spare := goal.most_pj_a_cycle - goal.leak_pj) <= 0:
                return math.inf
            fewest = guess.energy_pj / spare
            value = goal.value(guess.energy_pj, max(guess.cycles, fewest))
            _, worst = self._guess(self._space.table.pessimistic(box))
            slowest = goal.slowest_within(worst.value, guess.energy_pj)
            if (too_hot := fewest / max(slowest, guess.cycles)) > 1:
                over_limit = max(over_limit, too_hot)
        if target == math.inf:
            # With nothing to beat, the order is that of the values, behind no box that can be closed.
            return over_limit or min(value * 1e-100, 1.0)
        return max(over_limit, value / target if target else math.inf)

    def most_promising(self, designs: np.ndarray) -> int:
        """Of some designs, or of a sample of many, the one that seems the best within the limits."""

        def rank(index: int) -> tuple[bool, float]:
            goal, guess = self._guess(self._space.hardware(index))
            breaks = guess.breaks(goal)
            # Where all seem to draw too much, the slowest has the best chance.
            return breaks, -guess.cycles if breaks and self._options.max_watts else guess.value

        sample = np.random.default_rng(0).permutation(designs)[:_MOST_GUESSES]
        return int(min(np.sort(sample).tolist(), key=rank))

    def seems_much_better(self, index: int) -> bool:
        """Whether a design seems to be within the limits, and well beneath its target."""
        goal, guess = self._guess(self._space.hardware(index))
        return not guess.breaks(goal) and guess.value < (1 - SURE_GUESS) * self._state.targets[index]

    def best_neighbour(self, choice: Choice) -> Choice | None:
        """The best that known mappings give a design which differs from this one on one axis, if better."""
        space, state, places = self._space, self._state, self._space.table.places
        designs = state.within_area
        near = designs[(places[designs] != places[choice.index]).sum(axis=1) == 1]
        ranks = {choice.index: state.rank(choice.index, choice.value)}
        for index in near[state.bounds[near] < math.inf].tolist():
            hardware = space.hardware(index)
            if known := space.known_costs(hardware).known:
                value = space.goal(hardware, self._options).least_value(known)
                ranks |= {index: state.rank(index, value)} if value < math.inf else {}
        best = min(ranks, key=ranks.__getitem__)
        return None if best == choice.index else OneDesign(space, best, self._options).best_known()

    def _guess(self, hardware: Hardware) -> tuple[NetworkGoal, Guess]:
        """A guess at the price that a cycle has for the best design so far."""
        goal, best = self._space.goal(hardware, self._options), self._state.best
        pj_a_cycle = max(0.0, best.pj_a_cycle - best.goal.leak_pj) if best else 0.0
        return goal, self._space.guess(hardware, goal, goal.price_at(Figures(pj_a_cycle, 1)))
