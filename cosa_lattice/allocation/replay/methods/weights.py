"""The weights by which `milp` orders and places jobs. They were tuned on seeded traces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats

SHORTEST, LONGEST = 1e-3, 1e13
"""The range within which an estimate is held, so that it can be divided by."""


@dataclass(frozen=True)
class Weights:
    """The weights of `milp`'s urgency, reservations, worth and best fit.

    Times are in mean estimates of the jobs so far, and sizes are fractions of the largest job's.

    Attributes:
        head_start: The wait with which a job arrives.
        size_power: The power of its size in a job's urgency.
        length_power_of_small: The power of its estimate by which the urgency of a small job is divided.
        length_power_of_large: The same for the largest job.
        least_rate: The least rate at which urgency grows, where that of a largest job of mean length is 1.
        slack: By how much a reservation may be later than the job fits.
        far: How far off a reservation must be for the next job to get one too.
        length_power_of_worth: The power of its estimate by which a job's size is divided to give its worth.
        ageing: The fraction by which a unit of waiting raises its worth.
        resources: What a node's free resources count for in a best fit, where its free devices count 1.
        whole_node: What it counts for that all its devices are free.
        rack: What the mean over its rack counts for.
    """

    head_start: float = 0.05
    size_power: float = 2.2
    length_power_of_small: float = 1.5
    length_power_of_large: float = 0.25
    least_rate: float = 0.03
    slack: float = 0.2
    far: float = 8.0
    length_power_of_worth: float = 0.35
    ageing: float = 0.1
    resources: float = 0.5
    whole_node: float = 1.0
    rack: float = 2.0

    @staticmethod
    def seconds(estimate: float) -> float:
        """An estimate that is neither 0 nor infinite."""
        return min(max(estimate, SHORTEST), LONGEST)

    def urgency(self, waited: Floats, sizes: Floats, estimates: Floats) -> Floats:
        """Who goes first: it grows with the wait, fastest for large jobs and for short ones."""
        small, large = self.length_power_of_small, self.length_power_of_large
        lengths = _finite(estimates) ** (small + (large - small) * sizes)
        rates = np.maximum(sizes**self.size_power / lengths, self.least_rate)
        return np.asarray((waited + self.head_start) * rates)

    def worth_for_size(self, waited: Floats, estimates: Floats) -> Floats:
        """What it is worth to start a job now, over its size, in room that others also want."""
        return np.asarray((1 + self.ageing * waited) / _finite(estimates) ** self.length_power_of_worth)


def _finite(estimates: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(estimates, SHORTEST), LONGEST))


DEFAULT_WEIGHTS = Weights()
