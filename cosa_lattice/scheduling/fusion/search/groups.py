"""The best way to run a span: a search that expands only what could still be best.

A `Choice` picks a span's next shared loop and what to hold outside it. Its `Body` cuts the span into parts,
each a layer or another `Choice`. Each has a bound that only rises, and is `exact` once its best plan is
spelt out down to the members, at their present bounds.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from cosa_lattice.scheduling.fusion.search.cuts import Arc, Stage, arcs_of, shortest_path
from cosa_lattice.scheduling.fusion.search.members import MemberKnowledge, weighted
from cosa_lattice.scheduling.fusion.search.setting import Setting, estimate, lone_member
from cosa_lattice.scheduling.fusion.search.spans import Step, bits_of
from cosa_lattice.scheduling.fusion.space import steps
from cosa_lattice.scheduling.fusion.space.ranks import Rank
from cosa_lattice.stopping import IterationLimit

# Bounds that tie are not worth telling apart.
_TIE = 1 + 1e-9


class Run(NamedTuple):
    """A member in its room, and the energy of what is added to its output."""

    member: MemberKnowledge
    room: float
    energy_pj: float


class Nest(NamedTuple):
    """A loop, the tensors that are held outside it or slide under it, their energy, and its body's parts."""

    dimensions: tuple[str, ...]
    trips: int
    held: int
    sliding: int
    energy_pj: float
    parts: tuple[tuple[Arc, Run | Nest], ...]


class GroupSearch:
    """All the choices that have been met, at one `price` in pJ for a cycle."""

    def __init__(self, price: float, work: IterationLimit) -> None:
        self.price, self.work = price, work
        self.round = 0
        """Rises whenever members' bounds do, which leaves no choice exact."""
        self.order = count()
        self._found: dict[Hashable, dict[float, Layer | Choice]] = {}

    def of(self, setting: Setting) -> Layer | Choice:
        """The search for a span in a setting. It starts at the bound of any that has more room."""
        by_room = self._found.setdefault(setting[:-1], {})
        if setting.room not in by_room:
            self.work.take()
            if len(setting.step.tiles) == 1:
                by_room[setting.room] = Layer(self, setting)
            else:
                roomier = (each.bound for room, each in by_room.items() if room > setting.room)
                bound = max(roomier, default=0) or estimate(setting, self.price)
                by_room[setting.room] = Choice(self, setting, bound)
        return by_room[setting.room]

    def value(self, energy_pj: float) -> float:
        """What the energy of some transfers adds to a bound."""
        return weighted(self.price, energy_pj, 0)


class Layer:
    """A span of one member, which leaves nothing to choose but its mapping."""

    def __init__(self, search: GroupSearch, setting: Setting) -> None:
        self._search, self._run = search, Run(*lone_member(setting))
        self.raise_to(math.inf)

    @property
    def exact(self) -> bool:
        """Whether its bound is the member's present one."""
        return self._round == self._search.round

    def raise_to(self, limit: float) -> None:
        """Takes the member's present bound."""
        search, (member, room, energy_pj) = self._search, self._run
        self.bound: float = member.bound(room, search.price) + search.value(energy_pj)
        self._round: int = search.round

    def plan(self) -> Run:
        """The member in its room."""
        return self._run


@dataclass(order=True)
class _Option:
    """A loop, with the tensors that are `undecided` yet to be held or not. `inner` is its body's setting."""

    bound: float
    order: tuple[int, int]
    rank: Rank = field(compare=False)
    trips: int = field(compare=False)
    inner: Setting = field(compare=False)
    undecided: tuple[int, ...] = field(compare=False)
    energy_pj: float = field(compare=False)
    body: Body | None = field(default=None, compare=False)


class Choice:
    """The choice of the outermost loop that all of a span's members share."""

    def __init__(self, search: GroupSearch, setting: Setting, bound: float) -> None:
        self._search, self._setting, self.bound = search, setting, bound
        self._options: list[_Option] | None = None
        self._round = -1

    @property
    def exact(self) -> bool:
        """Whether its best plan is spelt out."""
        return self._round == self._search.round

    def raise_to(self, limit: float) -> None:
        """Works on its best options until it is exact, or its bound is above `limit`."""
        if self._options is None:
            # Solves since it was made may be enough.
            self.bound = max(self.bound, estimate(self._setting, self._search.price))
            if self.bound > limit:
                return
            self._options = []
            for rank in self._setting.step.ranks:
                self._add_loops(rank)
        options, search = self._options, self._search
        while options and not self.exact:
            best = options[0]
            self.bound = max(self.bound, best.bound)
            if self.bound > limit:
                return
            if best.undecided:
                self._decide(heapq.heappop(options))
                continue
            body = best.body = best.body or Body(search, best.inner)
            own = search.value(best.energy_pj)
            if body.exact and best.bound >= own + body.bound:
                self._round = search.round
                return
            rival = min([limit, *(each.bound * _TIE for each in options[1:3])])
            body.raise_to(max(rival - own, body.bound))
            best.bound = max(best.bound, own + body.bound)
            if best.bound == math.inf:
                heapq.heappop(options)
            else:
                heapq.heapreplace(options, best)
        if not options:
            self.bound = math.inf

    def _add_loops(self, rank: Rank) -> None:
        setting, step, span = self._setting, self._setting.step, self._setting.step.span
        # A loop that indexes every tensor plainly is no worse outside the loop around it.
        is_plain = not (rank.unindexed or rank.unaligned or rank.halos)
        if is_plain and setting.under_reuse:
            return
        unindexed, with_halo = span.mask(rank.unindexed), span.mask(rank.halos) & ~setting.pinned
        summed, passed_on = unindexed & span.written, with_halo & span.written
        room = setting.room - sum(self._halo_bits(rank, bit) for bit in bits_of(passed_on))
        room -= sum(self._sum_bits(bit) for bit in bits_of(summed & setting.pinned))
        free = (unindexed | with_halo) & ~(passed_on | setting.pinned | setting.blocked)
        # What is only added to an output is read once, wherever it is.
        undecided = [
            bit for bit in bits_of(free) if span.shared >> bit & 1 or not span.accesses[bit][0].added
        ]
        undecided.sort(key=lambda bit: -step.bits(1 << bit))
        blocked = setting.blocked | span.mask(rank.unaligned) | (with_halo & ~passed_on) | summed
        for trips in rank.trips if room >= 0 else ():
            if (inner := step.under(rank, trips)).admitted:
                within = Setting(inner, setting.pinned, blocked, not is_plain, setting.loads, room)
                self._add(_Option(0, (0, 0), rank, trips, within, tuple(undecided), 0.0))

    def _sum_bits(self, bit: int) -> int:
        step = self._setting.step
        first = step.span.accesses[bit][0]
        return steps.sum_bits_in_step(step.span.graph, first, step.trips(first)) if first.writes else 0

    def _halo_bits(self, rank: Rank, bit: int) -> int:
        step = self._setting.step
        first = step.span.accesses[bit][0]
        return steps.halo_bits(first, step.trips(first), *rank.halos[first.array])

    def _holding_bits(self, rank: Rank, inner: Step, bit: int) -> int:
        if inner.span.accesses[bit][0].array in rank.halos:
            return inner.bits(1 << bit) + self._halo_bits(rank, bit)
        return self._setting.step.bits(1 << bit) + self._sum_bits(bit)

    def _add(self, option: _Option) -> None:
        search, inner, outer = self._search, option.inner, self._setting.step
        search.work.take()
        option.undecided = tuple(
            bit for bit in option.undecided if self._holding_bits(option.rank, inner.step, bit) <= inner.room
        )
        least_pj = option.energy_pj + sum(outer.least_transfer_pj[bit] for bit in option.undecided)
        bound = search.value(least_pj) + estimate(inner, search.price, _mask(option.undecided))
        option.bound, option.order = max(option.bound, bound), (option.trips, next(search.order))
        if option.bound < math.inf:
            assert self._options is not None
            heapq.heappush(self._options, option)

    def _decide(self, option: _Option) -> None:
        """Replaces an option by the two that hold its next tensor, and that do not."""
        bound, rank, trips, inner = option.bound, option.rank, option.trips, option.inner
        bit, *rest = option.undecided
        energy_pj, loads = self._setting._replace(loads=inner.loads).with_transfers(1 << bit)
        room = inner.room - self._holding_bits(rank, inner.step, bit)
        holding = inner._replace(pinned=inner.pinned | 1 << bit, loads=loads, room=room)
        self._add(_Option(bound, (0, 0), rank, trips, holding, tuple(rest), option.energy_pj + energy_pj))
        self._add(_Option(bound, (0, 0), rank, trips, inner, tuple(rest), option.energy_pj))

    def plan(self) -> Nest:
        """Its best plan, once it is exact."""
        assert self._options
        best = self._options[0]
        assert best.body
        held = best.inner.pinned & ~self._setting.pinned
        sliding = held & self._setting.step.span.mask(best.rank.halos)
        return Nest(
            best.rank.dimensions, best.trips, held & ~sliding, sliding, best.energy_pj, best.body.plan()
        )


class Body:
    """What runs in each step of a loop: a shortest path through the cuts between its members."""

    def __init__(self, search: GroupSearch, setting: Setting) -> None:
        self._search, self.bound, self._round = search, 0.0, -1
        self._arcs = arcs_of(setting)
        self._inner = {arc.stage: search.of(arc.stage.setting) for arc in self._arcs}
        self._path: list[Arc] = []

    @property
    def exact(self) -> bool:
        """Whether its best plan is spelt out."""
        return self._round == self._search.round

    def _cost(self, stage: Stage) -> float:
        return self._search.value(stage.energy_pj) + self._inner[stage].bound

    def raise_to(self, limit: float) -> None:
        """Works on its shortest path until that is exact, or its bound is above `limit`."""
        while True:
            self._search.work.take()
            self.bound, self._path = shortest_path(self._arcs, self._cost)
            waiting = [inner for arc in self._path if not (inner := self._inner[arc.stage]).exact]
            if not waiting:
                self._round = self._search.round
            if not waiting or self.bound > limit:
                return
            slack = limit - self.bound
            for inner in waiting:
                before = inner.bound
                inner.raise_to(before + slack)
                if (slack := slack - (inner.bound - before)) < 0:
                    break

    def plan(self) -> tuple[tuple[Arc, Run | Nest], ...]:
        """Its best plan, once it is exact."""
        return tuple((arc, self._inner[arc.stage].plan()) for arc in self._path)


def _mask(bits: Iterable[int]) -> int:
    return sum(1 << bit for bit in bits)
