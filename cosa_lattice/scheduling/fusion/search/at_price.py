"""The least energy plus a price for each cycle: bound, solve the members of the best path, and repeat."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from collections.abc import Mapping as Table
from dataclasses import dataclass

import numpy as np

from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.search.groups import GroupSearch, Nest, Run
from cosa_lattice.scheduling.fusion.search.members import LayerKnowledge, MemberKnowledge, weighted
from cosa_lattice.scheduling.fusion.search.network_path import NetworkArcs, PathFinder, runs_of, transfers_pj
from cosa_lattice.scheduling.fusion.search.refinement import Refinement, record_unfused
from cosa_lattice.scheduling.fusion.search.setting import lone_member
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.stopping import IterationLimit

# The parts of the gap that a member's solve may leave, and by which a path may miss being the lowest.
# The rest spares solves of plans that nearly tie.
_MEMBERS_PART, _MARGIN = 0.5, 0.15
# A stage on the lowest path is raised by this fraction, and by twice as much each time that it comes back.
_FIRST_RISE = 0.002


@dataclass(frozen=True)
class Found:
    """The best plan that is known at a price, with the energy and cycles that the search has for it."""

    groups: tuple[FusedGroup, ...]
    energy_pj: float
    cycles: int
    runs: tuple[Run, ...]
    path: tuple[int, ...]


class Plans:
    """The plans that have been on a best path, by stage. A plan is known once each member has a mapping."""

    def __init__(self, arcs: NetworkArcs, finder: PathFinder) -> None:
        self.arcs, self.finder = arcs, finder
        self._by_stage: dict[int, dict[Run | Nest, tuple[float, list[Run]]]] = {}

    def add(self, place: int, plan: Run | Nest) -> None:
        """Keeps a plan of the stage at a place."""
        own = self._by_stage.setdefault(place, {})
        if plan not in own:
            own[plan] = self.arcs.stages[place].energy_pj + transfers_pj(plan), list(runs_of(plan))

    def add_unfused(self, alone: Table[LayerKnowledge, LayerSchedule]) -> None:
        """Keeps the plans of the layers that run alone, and what their solves proved."""
        for place, stage in enumerate(self.arcs.stages):
            if len(stage.setting.step.tiles) == 1 and not stage.setting.pinned:
                self.add(place, run := Run(*lone_member(stage.setting)))
                if run.member.layer in alone and not run.member.known:
                    record_unfused(run.member, alone[run.member.layer])

    def best(self, price: float) -> tuple[float, Callable[[], Found] | None]:
        """The value of the best path over the known plans, and a function that spells it out."""
        costs, chosen = np.full(len(self.arcs.stages), math.inf), {}
        for place, own in self._by_stage.items():
            for plan, (energy_pj, runs) in own.items():
                value = weighted(price, energy_pj, 0) + sum(
                    run.member.best(run.room, price)[0] for run in runs
                )
                if value < costs[place]:
                    costs[place], chosen[place] = value, plan
        _, path = self.finder(costs)
        uses = self.arcs.uses(path)

        def found() -> Found:
            energy_pj, cycles, members = 0.0, 0, []
            for place, count in uses.items():
                own_pj, runs = self._by_stage[place][chosen[place]]
                members += runs
                known = list(filter(None, (run.member.best(run.room, price)[1] for run in runs)))
                energy_pj += count * (own_pj + sum(each.energy_pj for each in known))
                cycles += count * sum(each.cycles for each in known)
            parts = [(self.arcs.arcs[arc], chosen[self.arcs.stage_of[arc]]) for arc in path]
            return Found(
                self.arcs.groups(parts, range(len(self.arcs.spans.graph.nodes)), price),
                energy_pj,
                cycles,
                tuple(members),
                tuple(path),
            )

        return (
            (sum(costs[place] * count for place, count in uses.items()), found) if path else (math.inf, None)
        )


class PriceSearch:
    """The search at one price. No plan's value is below `bound`."""

    def __init__(self, plans: Plans, refinement: Refinement, price: float, work: IterationLimit) -> None:
        self._plans, self._refinement, self.price, self.bound = plans, refinement, price, 0.0
        self._groups, self._path_value = GroupSearch(price, work), 0.0
        self._inner = [self._groups.of(stage.setting) for stage in plans.arcs.stages]
        self._own = np.array([self._groups.value(stage.energy_pj) for stage in plans.arcs.stages])
        self._costs = self._own + [inner.bound for inner in self._inner]
        self._spelt_out = np.array([inner.exact for inner in self._inner])

    def step(self, gap: float) -> bool:
        """Finds the best path under the bounds, and solves members of it. False if none is worth a solve."""
        uses = self.members_to_know(gap)
        return bool(uses) and self._solve(uses, gap)

    def members_to_know(self, gap: float) -> Counter[tuple[MemberKnowledge, float]]:
        """The members of the best path under the bounds, in their rooms; none if the gap is closed."""
        self._groups.round += 1
        enough = self._plans.best(self.price)[0] / (1 + gap)
        path = self._lowest_path(enough, gap)
        uses: Counter[tuple[MemberKnowledge, float]] = Counter()
        for place, count in self._plans.arcs.uses(path).items():
            self._plans.add(place, plan := self._inner[place].plan())
            for member, room, _ in runs_of(plan):
                uses[member, room] += count
        return uses

    def _lowest_path(self, enough: float, gap: float) -> list[int]:
        """A path that is all but the best, with every stage exact; or none, if the bound reaches `enough`."""
        rises: dict[int, float] = {}
        margin = 1 + gap * _MARGIN
        while True:
            self._groups.work.take()
            # A stage that was never spelt out must be clearly better to be worth the work.
            value, path = self._plans.finder(np.where(self._spelt_out, self._costs, self._costs * margin))
            uses = self._plans.arcs.uses(path)
            waiting = [place for place in uses if not self._inner[place].exact]
            is_stale = any(self._costs[place] != self._cost(place) for place in uses)
            self.bound, self._path_value = max(self.bound, value / margin), value
            if value >= enough or not (waiting or is_stale):
                self.bound = max(self.bound, self._plans.finder(self._costs)[0])
                if self.bound >= enough or not (waiting or is_stale):
                    return path if self.bound < enough else []
            for place in waiting:
                inner, rises[place] = self._inner[place], 2 * rises.get(place, _FIRST_RISE / 2)
                inner.raise_to(
                    inner.bound + min(inner.bound * rises[place], (enough - self.bound) / uses[place])
                )
            for place in uses:
                self._costs[place] = self._cost(place)
                self._spelt_out[place] |= self._inner[place].exact

    def _cost(self, place: int) -> float:
        return float(self._own[place] + self._inner[place].bound)

    def _solve(self, uses: Counter[tuple[MemberKnowledge, float]], gap: float) -> bool:
        """Solves the members that are least sure, until those left would be within the gap together."""
        price, own_gap = self.price, gap * _MEMBERS_PART
        bounds = {(member, room): member.bound(room, price) for member, room in uses}
        excess = {(member, room): member.best(room, price)[0] - bounds[member, room] for member, room in uses}
        allowed = (
            self.bound * (1 + gap)
            - self._path_value
            - sum(count * min(excess[key], own_gap * bounds[key]) for key, count in uses.items())
        )
        wanted = []
        for key in sorted(uses, key=lambda key: uses[key] * excess[key]):
            if (beyond := uses[key] * (excess[key] - own_gap * bounds[key])) > 0:
                allowed -= beyond
                if allowed < 0:
                    wanted.append(key)
        return self._refinement.members(reversed(wanted), price, own_gap)
