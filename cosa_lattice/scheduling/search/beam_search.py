"""Beam search over the dynamic program, in wider and wider passes, until one drops nothing that matters."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.dynamic_program.program import DynamicProgram, Record, Stage
from cosa_lattice.scheduling.dynamic_program.states import States
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.search.beam import Beam
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.proof import EXACT, Proof
from cosa_lattice.stopping import IterationLimit, SearchLimit

WIDTHS = (32, 512, 4096, math.inf)
"""The states that each pass keeps after a stage."""
# Narrow passes are cheap, so they aim at this part of the gap, which makes the mapping better.
_NARROW_PASSES, _NARROW_GAP = 2, 0.1
# A bound that is under this part of the best value may have misled the beam, which then spreads out.
_LOOSE, _CROWDING = 0.85, 2.0
_ENTRIES_PER_STATE, _MOST_ENTRIES = 2048, 2**20
_MOST_COSTED = 8
# A state and its mapping sum the same energies in another order.
_ROUNDING = 1e-13


class BeamSearch:
    """The passes over one mapspace, which can be put off and taken up again. `floor` is its roofline.

    Attributes:
        best: The best mapping so far. A caller may put a better one there.
        widths: The passes that are still to be made.
    """

    def __init__(
        self,
        merged: MergedDimensions,
        floor: Figures,
        goal: Goal,
        best: Candidate | None,
        gap: float,
        widths: Sequence[float] = WIDTHS,
    ) -> None:
        self._merged, self._goal, self._gap = merged, goal, gap
        self.best, self.widths = best, list(widths)
        self._floor, self._bound = floor, goal.value(floor)
        self._least_inexact = math.inf
        """The least value of a last state whose mapping proved to be illegal, or to cost more."""
        self._program: DynamicProgram | None = None
        self._passes, self._last_work = 0, 0.0

    def proof(self) -> Proof:
        """The outcome so far."""
        if self._bound >= self._value * (1 - _ROUNDING):
            # A bound that is well above a mapping is false, and the caller must be able to see that.
            return Proof(self.best, max(self._value, self._bound * (1 - EXACT)), True)
        bound, closed = self._bound * (1 - EXACT), self._bound >= self._cutoff(self._gap)
        return Proof(self.best, max(bound, self._wanted(self._gap)) if closed else bound, closed)

    def run(self, work: IterationLimit, most_passes: float = math.inf, growth: float = 0.0) -> bool:
        """Makes passes until none could add to the proof. Returns whether `work` was enough.

        A pass starts only if the work that is left is `growth` times what the pass before took.
        """
        try:
            if self._program is None:
                self._program = DynamicProgram(self._merged.space, work, self._floor.cycles)
            self._program.limit(work)
            while self.widths and self._passes < most_passes:
                is_narrow = self._passes < _NARROW_PASSES and len(self.widths) > 1
                gap = self._gap * _NARROW_GAP if is_narrow else self._gap
                # Where a mapping is understated by more than the gap, no pass can close it.
                if self._bound >= self._cutoff(gap) or self._least_inexact < self._cutoff(self._gap):
                    break
                if growth * self._last_work > work.left:
                    return False
                before, taken = self.best, work.taken
                self._make_pass(self._program, self.widths[0], gap, work.left / 2)
                self._passes, self._last_work = self._passes + 1, work.taken - taken
                # A mapping that a wider beam did not beat is likely the best, and lacks only its proof.
                is_settled = self._passes > 1 and before is not None and self.best is before
                self.widths = self.widths[1:][-1:] if is_settled else self.widths[1:]
        except SearchLimit:
            return False
        return True

    def _make_pass(self, program: DynamicProgram, width: float, gap: float, most_entries: float) -> None:
        """One pass through the stages, with a beam of some width. What it drops limits the bound."""
        crowding = _CROWDING if self._passes and self._bound < _LOOSE * self._value else 0.0
        beam = Beam(self._goal, self._floor.energy_pj, width, crowding)
        ceiling = self._goal.ceiling(self.best.cost if self.best else None, self._floor)
        most_entries = min(most_entries, width * _ENTRIES_PER_STATE, _MOST_ENTRIES)

        def recorded(stage: Stage, states: States, records: list[Record]) -> list[Record]:
            return [*records, program.record(states)] if stage.is_recorded else records

        def follow(stages: Sequence[Stage], states: States, records: list[Record]) -> None:
            """Takes some states through the stages that remain: as one beam, or depth first in batches."""
            for place, stage in enumerate(stages):
                if width == math.inf:
                    for batch in beam.all_after(stage, states):
                        follow(stages[place + 1 :], batch, recorded(stage, batch, records))
                    return
                if (kept := beam.best_after(stage, states)) is None:
                    return
                states, records = kept, recorded(stage, kept, records)
            self._cost_last_states(program, records, states)
            beam.cutoff = min(self._cutoff(gap), self._least_inexact)

        beam.cutoff = min(self._cutoff(gap), self._least_inexact)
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
