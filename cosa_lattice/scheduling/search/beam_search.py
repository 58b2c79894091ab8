"""Beam search over the dynamic program, in wider and wider passes, until one drops nothing that matters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.dynamic_program.program import DynamicProgram, Record, Stage
from cosa_lattice.scheduling.dynamic_program.states import States
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.search.beam import Beam
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.proof import EXACT, Proof
from cosa_lattice.stopping import IterationLimit, SearchLimit

WIDTHS = (32, 512, 4096, math.inf)
"""The states that each pass keeps after a stage."""
OUT_OF_STATES = "it reached its limit on states"
# Narrow passes are cheap, so they aim at this part of the gap, which makes the mapping better.
_NARROW_PASSES, _NARROW_GAP = 2, 0.1
# A bound that is under this part of the best value may have misled the beam, which then spreads out.
_LOOSE, _CROWDING = 0.85, 2.0
_ENTRIES_PER_STATE, _MOST_ENTRIES = 2048, 2**20
_MOST_COSTED = 8


def beam_search(
    merged: MergedDimensions,
    goal: Goal,
    best: Candidate | None,
    gap: float,
    work: IterationLimit,
    widths: Sequence[float] = WIDTHS,
    growth: float = 0.0,
) -> Proof:
    """The best mapping that the dynamic program finds within `work`, and its bound. `best` is one to beat.

    A pass starts only if the work that is left is `growth` times what the pass before took. The proof's
    `cause` is `OUT_OF_STATES` if more work could add to it.
    """
    search = _Search(merged, goal, best)
    with_cycles = goal.objective != "energy" or goal.cycle_pj > 0 or goal.limits.cycles < math.inf
    try:
        program = DynamicProgram(merged.space, work, with_cycles=with_cycles)
        is_settled, last_work = False, 0.0
        for place, width in enumerate(widths):
            own_gap = gap * _NARROW_GAP if place < min(_NARROW_PASSES, len(widths) - 1) else gap
            if search.proof(own_gap).closed or search.is_stuck(gap):
                break
            # A mapping that a wider beam did not beat is likely the best, and lacks only the widest's proof.
            if is_settled and width < widths[-1]:
                continue
            if growth * last_work > work.left:
                raise SearchLimit
            before, last_work = search.best, -work.taken
            search.run(program, width, own_gap, may_spread=place > 0)
            is_settled = place > 0 and before is not None and search.best is before
            last_work += work.taken
    except SearchLimit:
        proof = search.proof(gap)
        return proof if proof.closed else replace(proof, cause=OUT_OF_STATES)
    return search.proof(gap)


class _Search:
    """The best mapping so far, and the bound that the passes have proved."""

    def __init__(self, merged: MergedDimensions, goal: Goal, best: Candidate | None) -> None:
        self._merged, self._goal, self.best = merged, goal, best
        self._floor = roofline(merged.original)
        self._bound = goal.value(self._floor)
        self._least_inexact = math.inf
        """The least value of a last state whose mapping proved to be illegal, or to cost more."""

    def proof(self, gap: float) -> Proof:
        """The outcome so far."""
        bound, closed = self._bound * (1 - EXACT), self._bound >= self._cutoff(gap)
        return Proof(self.best, max(bound, self._wanted(gap)) if closed else bound, closed)

    def is_stuck(self, gap: float) -> bool:
        """Whether the dynamic program understates some mapping so much that no pass can close the gap."""
        return self._least_inexact < self._cutoff(gap)

    def run(self, program: DynamicProgram, width: float, gap: float, *, may_spread: bool) -> None:
        """Makes one pass. Whatever it does not follow to the end limits the bound."""
        crowding = _CROWDING if may_spread and self._bound < _LOOSE * self._value else 0.0
        beam = Beam(self._goal, self._floor.energy_pj, width, crowding)
        ceiling = self._goal.ceiling(self.best.cost if self.best else None, self._floor)
        most_entries = min(width * _ENTRIES_PER_STATE, _MOST_ENTRIES)

        def follow(stages: Sequence[Stage], states: States, records: list[Record]) -> None:
            """Takes some states through the stages that remain, depth first where they come in batches."""
            if not stages:
                self._cost_last_states(program, records, states)
            beam.cutoff = min(self._cutoff(gap), self._least_inexact)
            for kept in beam.after(stages[0], states) if stages else ():
                follow(
                    stages[1:], kept, [*records, program.record(kept)] if stages[0].is_recorded else records
                )

        follow(list(program.stages(ceiling.cycles * (1 + EXACT), most_entries)), States.new(1), [])
        self._bound = max(self._bound, min(beam.least_dropped, self._least_inexact, self._value))

    @property
    def _value(self) -> float:
        return self._goal.value(self.best.cost) if self.best else math.inf

    def _wanted(self, gap: float) -> float:
        """The bound that would prove the best mapping."""
        if self.best is None:
            return math.inf
        wanted = self._value / (1 + gap)
        return math.ceil(wanted) if self._goal.objective == "latency" else wanted

    def _cutoff(self, gap: float) -> float:
        return self._wanted(gap) * (1 - EXACT)

    def _cost_last_states(self, program: DynamicProgram, records: list[Record], states: States) -> None:
        """Checks and costs the mappings of the best states, without the dynamic program."""
        space = self._merged.original
        for place in np.lexsort((states.energy_pj, states.cycles, states.rank))[:_MOST_COSTED]:
            if states.bound[place] * (1 + EXACT) < self._value:
                partial = self._merged.separate(program.mapping(records, int(states.origin[place])))
                if (mapping := partial.mapping(space)) and allowed(space, mapping):
                    self.best = self._goal.best_of([self.best, Candidate.of(space, mapping)])
        if (least := float(states.bound.min())) * (1 + EXACT) < self._value:
            self._least_inexact = min(self._least_inexact, least)
