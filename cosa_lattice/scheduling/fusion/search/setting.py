"""What the groups around a span have settled for it, and a bound on its cost that needs no search."""

from __future__ import annotations

import math
from itertools import groupby
from typing import NamedTuple

from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.fusion.search.members import MemberKnowledge, weighted
from cosa_lattice.scheduling.fusion.search.spans import Spans, Step, bits_of
from cosa_lattice.scheduling.fusion.space.buffer import NO_LOAD, Load


class Setting(NamedTuple):
    """All that the best plan of a span depends on.

    Attributes:
        step: The span under the loops around it.
        pinned: Its tensors that are in the buffer already.
        blocked: Those that can no longer be held.
        under_reuse: Whether the next loop outward is around just this span, and leaves something in place.
        loads: The transfers that count against each member's bandwidths; none where cycles do not matter.
        room: The bits of the buffer that are left.
    """

    step: Step
    pinned: int
    blocked: int
    under_reuse: bool
    loads: tuple[Load, ...]
    room: float

    def with_transfers(self, mask: int) -> tuple[float, tuple[Load, ...]]:
        """The energy of loading or storing some tensors, and the members' loads with that."""
        energy_pj, loads = 0.0, list(self.loads)
        for move in map(self.step.transfer, bits_of(mask)):
            energy_pj += move.energy_pj
            if loads:
                loads[move.member] = loads[move.member].plus(move.load)
        return energy_pj, tuple(loads)


def lone_member(setting: Setting) -> tuple[MemberKnowledge, float, float]:
    """The member of a span of one, its room, and the energy of what is added to its output."""
    member, energy_pj = _member(setting, 0, setting.pinned, 0, floor_only=False)
    return member, setting.room, energy_pj


def estimate(setting: Setting, price: float, undecided: int = 0) -> float:
    """A bound on every plan of a span: no member is short of room, and no tensor moves twice in a step.

    The `undecided` tensors may be held or streamed, so loading and storing them is left out.
    """
    step, span, free = setting.step, setting.step.span, ~(setting.pinned | undecided)
    # These can be cheaper held than streamed, even with no limit on room.
    shared = span.shared & free
    total = sum(step.least_transfer_pj[bit] for bit in bits_of(shared))
    total += sum(step.transfer(bit).energy_pj for bit in bits_of(span.passed & span.escaping & free))
    bound, unsure = 0.0, shared | undecided
    pinned = setting.pinned | span.passed | unsure
    for place, layer in enumerate(span.layers):
        member, energy_pj = _member(setting, place, pinned, unsure, floor_only=not layer.loops_are_free)
        bound, total = bound + member.bound(math.inf, price), total + energy_pj
    return bound + weighted(price, total, 0)


def network_floor(spans: Spans) -> Figures:
    """An energy and a number of cycles that no plan of a network is below."""
    nodes, energy_pj, cycles = spans.graph.nodes, 0.0, 0.0
    for count, run in groupby(range(len(nodes)), lambda place: nodes[place].layer.count):
        places = list(run)
        setting = Setting(spans.at(range(places[0], places[-1] + 1)).step(), 0, 0, False, (), math.inf)
        # Under no loop, what passes between layers need not be held.
        passed = setting.step.span.passed
        energy_pj += count * estimate(setting, 0, passed)
        cycles += count * estimate(setting, math.inf, passed)
    return Figures(energy_pj, cycles)


def _member(
    setting: Setting, place: int, pinned: int, unsure: int, floor_only: bool
) -> tuple[MemberKnowledge, float]:
    step, layer = setting.step, setting.step.span.layers[place]
    energy_pj, load, names = 0.0, setting.loads[place] if setting.loads else NO_LOAD, []
    for bit, access in step.span.members[place]:
        if access.added:
            move = step.adding(access, bool(pinned & bit))
            energy_pj, load = energy_pj + move.energy_pj, load.plus(move.load) if setting.loads else load
        elif pinned & bit:
            names.append(access.tensor.name)
            # One that may pass the buffer by can be cheaper streamed than pinned.
            if unsure & bit and layer.floor and access.tensor.name not in layer.floor.kept:
                floor_only = True
    return layer.member(step.tiles[place], frozenset(names), load, floor_only), energy_pj
