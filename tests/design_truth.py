"""What each design of a tiny grid can reach, from every mapping of every layer, without `designs`."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import hardware_rules
from design_problems import CLOCK_HZ
from fuzz.scheduling import NOISE, VALUES, costs_of

from cosa_lattice.scheduling.data.accelerator import Accelerator


def value_of(options, energy, cycles):
    """What a design's schedule minimises. Where weights are fractions, the cycles are not rounded."""
    return VALUES.get(options["objective"], VALUES["edp"])(energy, cycles)


def watts(energy, cycles):
    return energy * 1e-12 * CLOCK_HZ / cycles


def undominated(costs):
    front = []
    for energy, cycles in sorted(costs):
        front += [(energy, cycles)] if not front or cycles < front[-1][1] else []
    return front


def _sums(totals, count, costs):
    return {(energy + float(count) * e, cycles + count * c) for energy, cycles in totals for e, c in costs}


@dataclass
class Truth:
    """One design. `parts` has how often the totals count each shape, with the costs of all its mappings."""

    accelerator: Accelerator
    parts: list

    @cached_property
    def area(self):
        return hardware_rules.area_mm2(self.accelerator)

    @cached_property
    def front(self):
        """The totals that no others beat in both energy and cycles."""
        totals = [(0, 0)]
        for count, costs in self.parts:
            totals = undominated(_sums(totals, count, undominated(costs)))
        return totals

    def best(self, options):
        """The least value within the limit on cycles."""
        in_time = (cost for cost in self.front if cost[1] <= options.get("max_cycles", math.inf))
        return min((value_of(options, *cost) for cost in in_time), default=math.inf)

    def near_best(self, options):
        """The totals of every schedule that is within the limit on cycles, and within the gap of the best."""
        most, totals = self.best(options) / (1 - options["gap"]) * NOISE, {(0, 0)}
        least = [(count, [tuple(map(min, zip(*costs, strict=True)))]) for count, costs in self.parts]

        def may_be_near(total, place):
            for count, costs in least[place:]:
                (total,) = _sums([total], count, costs)
            energy, cycles = total
            return cycles <= options.get("max_cycles", math.inf) and value_of(options, energy, cycles) <= most

        for place, (count, costs) in enumerate(self.parts, 1):
            totals = {total for total in _sums(totals, count, costs) if may_be_near(total, place)}
        return totals

    def qualifies(self, options):
        """Whether it is within the limits whichever schedule within the gap it is judged by."""
        if self.area * NOISE > options.get("max_area", math.inf) or self.best(options) == math.inf:
            return False
        limit = options.get("max_watts")
        return not limit or all(watts(*cost) * NOISE <= limit for cost in self.near_best(options))


def truths(grid, pad=False):
    """Each design's truth, by its values."""
    counts, layers = Counter(), {}
    for weight, network in grid.networks:
        for layer in network:
            counts[layer.shape] += Fraction(str(weight)) * layer.count
            layers[layer.shape] = layer
    return {
        values: Truth(
            design, [(counts[shape], costs_of(design, each, pad)) for shape, each in layers.items()]
        )
        for values, design in grid.designs().items()
    }
