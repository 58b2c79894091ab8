"""The shortest path through a whole network's cuts, and the groups that a path stands for."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop
from cosa_lattice.scheduling.fusion.search.cuts import Arc, Cut, arcs_of
from cosa_lattice.scheduling.fusion.search.groups import Nest, Run
from cosa_lattice.scheduling.fusion.search.setting import Setting
from cosa_lattice.scheduling.fusion.search.spans import Spans, bits_of
from cosa_lattice.scheduling.fusion.space.buffer import NO_LOAD
from cosa_lattice.stopping import IterationLimit

Costs = NDArray[np.float64]
"""A value for each stage."""


class PathFinder(Protocol):
    """Finds the best path under a cost for each stage."""

    def __call__(self, costs: Costs) -> tuple[float, list[int]]:
        """A bound on every path's cost, and the places of the best one's arcs; infinite and none if none."""


class NetworkArcs:
    """Every group that a network can be cut into, as `arcs`, and the distinct `stages` that they have.

    With `timed`, a group's transfers count against its members' bandwidths.
    """

    def __init__(self, spans: Spans, timed: bool, work: IterationLimit) -> None:
        self.spans, nodes = spans, spans.graph.nodes
        loads = (NO_LOAD,) * len(nodes) if timed else ()
        whole = Setting(spans.at(range(len(nodes))).step(), 0, 0, False, loads, spans.graph.buffer.bits)
        self.arcs = sorted(arcs_of(whole, work), key=lambda arc: arc.target)
        places = {stage: place for place, stage in enumerate(dict.fromkeys(arc.stage for arc in self.arcs))}
        self.stages = list(places)
        self.stage_of = np.array([places[arc.stage] for arc in self.arcs])
        self.count_of = np.array([float(nodes[arc.source.place].layer.count) for arc in self.arcs])
        cuts = {
            cut: place for place, cut in enumerate(dict.fromkeys([Cut(0), *(a.target for a in self.arcs)]))
        }
        self._sources = np.array([cuts[arc.source] for arc in self.arcs])
        # The arcs into one cut lie together, and so do the cuts at one place.
        self._first_into = np.searchsorted([cuts[arc.target] for arc in self.arcs], range(len(cuts) + 1))
        first_at = np.searchsorted([cut.place for cut in cuts], range(1, len(nodes) + 2)).tolist()
        self._by_place = [
            (slice(low, high), slice(starts[0], self._first_into[high]), starts - starts[0])
            for low, high in pairwise(first_at)
            for starts in [self._first_into[low:high]]
        ]

    def lengths(self, costs: Costs) -> NDArray[np.float64]:
        """Each arc's cost, over all the times that its layers run."""
        lengths: NDArray[np.float64] = costs[self.stage_of] * self.count_of
        return lengths

    def shortest_path(self, costs: Costs, barred: NDArray[np.bool_] | None = None) -> tuple[float, list[int]]:
        """The least cost of a path with no `barred` arc, and the places of its arcs; or infinite and none."""
        lengths = self.lengths(costs)
        if barred is not None:
            lengths[barred] = math.inf
        distance = np.zeros(len(self._first_into) - 1)
        for cuts, arcs, starts in self._by_place:
            lengths[arcs] += distance[self._sources[arcs]]
            distance[cuts] = np.minimum.reduceat(lengths[arcs], starts)
        path, cut = [], len(distance) - 1
        while cut and distance[-1] < math.inf:
            first, last = self._first_into[cut : cut + 2]
            path.append(int(first + lengths[first:last].argmin()))
            cut = self._sources[path[-1]]
        return float(distance[-1]), path[::-1]

    def uses(self, path: Sequence[int]) -> Counter[int]:
        """How often a path runs each stage, by the stage's place."""
        uses: Counter[int] = Counter()
        for arc in path:
            uses[int(self.stage_of[arc])] += int(self.count_of[arc])
        return uses

    def groups(
        self, parts: Sequence[tuple[Arc, Run | Nest]], places: range, price: float
    ) -> tuple[FusedGroup, ...]:
        """The groups of some parts of the nodes at `places`, with each member's best known mapping."""
        names = [array.name for array in self.spans.arrays(places)]
        groups = []
        for (source, target, stage), plan in parts:
            own = places[source.place : target.place]
            own_names = [array.name for array in self.spans.arrays(own)]
            holds = [HeldTensor(names[bit]) for bit in bits_of(source.held)]
            holds += [HeldTensor(own_names[bit]) for bit in bits_of(stage.written)]
            holds += [HeldTensor(own_names[bit], loaded=True) for bit in bits_of(stage.loaded)]
            groups.append(self._group(plan, own, holds, price))
        return tuple(groups)

    def _group(self, plan: Run | Nest, places: range, holds: list[HeldTensor], price: float) -> FusedGroup:
        layers = tuple(self.spans.graph.nodes[place].name for place in places)
        if isinstance(plan, Run):
            known = plan.member.best(plan.room, price)[1]
            return FusedGroup(layers, holds=tuple(holds), mapping=known and known.mapping)
        arrays, loops = list(self.spans.arrays(places)), list[SharedLoop]()
        while True:
            for bit in bits_of(plan.held | plan.sliding):
                is_written = (writer := arrays[bit].writer) is not None and writer.node in places
                holds.append(
                    HeldTensor(arrays[bit].name, len(loops), not is_written, bool(plan.sliding >> bit & 1))
                )
            loops.append(SharedLoop(plan.dimensions, plan.trips))
            if len(plan.parts) > 1 or isinstance(inner := plan.parts[0][1], Run):
                return FusedGroup(layers, tuple(loops), tuple(holds), self.groups(plan.parts, places, price))
            plan = inner


def runs_of(plan: Run | Nest) -> Iterator[Run]:
    """The members of a plan, in order."""
    if isinstance(plan, Run):
        yield plan
    else:
        yield from (run for _, inner in plan.parts for run in runs_of(inner))


def transfers_pj(plan: Run | Nest) -> float:
    """The energy of a plan outside its members' mappings."""
    if isinstance(plan, Run):
        return plan.energy_pj
    return plan.energy_pj + sum(arc.stage.energy_pj + transfers_pj(inner) for arc, inner in plan.parts)
