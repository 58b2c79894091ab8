"""A design with one solution of each part, costed by the cost model on that very design."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from cosa_lattice.designs.knowledge.known_mappings import Solution
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.designs.knowledge.work import Work
from cosa_lattice.designs.results import NetworkTotals
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.limits import limit_shares
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.results import LayerSchedule, Schedule, limited_cycles
from cosa_lattice.scheduling.search.goal import Candidate, Goal


@dataclass(frozen=True)
class Choice:
    """The design at an `index` of the table, with a schedule of each network, and its `value`."""

    index: int
    accelerator: Accelerator
    networks: tuple[NetworkTotals, ...]
    limits: dict[str, float]
    goal: NetworkGoal

    @property
    def cycles(self) -> int:
        """The total, rounded up where weights are fractions."""
        return math.ceil(self._exact_cycles)

    @property
    def energy_pj(self) -> float:
        """The total."""
        return sum(each.weight * each.energy_pj for each in self.networks)

    @property
    def value(self) -> float:
        """What its schedule minimises."""
        return replace(self.goal, leak_pj=0.0).value(self.energy_pj, float(self._exact_cycles))

    @property
    def pj_a_cycle(self) -> float:
        """Its power."""
        return self.energy_pj / float(self._exact_cycles)

    @property
    def _exact_cycles(self) -> Fraction:
        return sum((Fraction(str(each.weight)) * each.cycles for each in self.networks), Fraction(0))


def choice_of(
    index: int, design: Accelerator, work: Work, solutions: Sequence[Solution], goal: NetworkGoal
) -> Choice | None:
    """The design with these solutions, or `None` if one of them is illegal there."""
    if work.fused:
        networks = [
            NetworkTotals(
                network.name,
                network.weight,
                cycles := int(own.figures.cycles),
                own.figures.energy_pj + goal.leak_pj * cycles,
            )
            for network, own in zip(work.networks, solutions, strict=True)
        ]
        limited = [list(own.limits.items()) for own in solutions]
    elif schedules := list(_schedules(design, work, solutions, goal)):
        networks = [
            NetworkTotals(network.name, network.weight, own.cycles, float(own.energy_pj), own)
            for network, own in zip(work.networks, schedules, strict=True)
        ]
        limited = [list(limited_cycles(own)) for own in schedules]
    else:
        return None
    pairs = zip(networks, limited, strict=True)
    limits = limit_shares((limit, each.weight * cycles) for each, own in pairs for limit, cycles in own)
    return Choice(index, design, tuple(networks), limits, goal)


def _schedules(
    design: Accelerator, work: Work, solutions: Sequence[Solution], goal: NetworkGoal
) -> Iterator[Schedule]:
    found = []
    for part, solution in zip(work.parts, solutions, strict=True):
        assert isinstance(part.problem, Workload) and solution.mapping
        if not allowed(space := work.mapspace(design, part.problem), solution.mapping):
            return
        found.append(Candidate.of(space, solution.mapping))
    for network, shapes, others in zip(
        work.networks, work.shapes, work.elementwise_layers(design), strict=True
    ):
        layers = []
        for shape in shapes:
            layer, own = shape.workload, found[work.place_of[shape.workload.shape]]
            layers.append(
                LayerSchedule(
                    layer,
                    "feasible",
                    own.mapping,
                    own.cost,
                    Goal(goal.objective).value(own.cost),
                    padded=None
                    if own.workload.sizes == layer.sizes
                    else replace(layer, sizes=own.workload.sizes),
                    names=shape.names,
                    accelerator=design,
                    objective=goal.objective,
                )
            )
        yield Schedule(
            design, goal.objective, (*layers, *others), tokens=network.tokens, inferences=network.inferences
        )
