"""What is proved of a whole network."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.status import Status

_ROUNDING = 1e-9


@dataclass(frozen=True)
class NetworkBound:
    """A whole network's value under the objective, and how far that may be from the optimum.

    Attributes:
        status: `optimal` if the network's own gap is within the gap asked for, and otherwise `feasible`.
            Where a layer has no mapping, `infeasible` or `time_limit`.
        objective_value: Total energy, total cycles, or for EDP their product.
        bound: A value that no legal schedule of the network beats, if one was proved.
    """

    status: Status
    objective_value: float | None = None
    bound: float | None = None

    @property
    def gap(self) -> float | None:
        """How far the value may be from the optimum, as a fraction of the value."""
        if self.objective_value is None or self.bound is None:
            return None
        return 1 - self.bound / self.objective_value if self.objective_value > self.bound else 0.0


def judged(value: float, bound: float | None, target_gap: float) -> NetworkBound:
    """A network's value with its bound, and the status that they earn."""
    if bound is None:
        return NetworkBound("feasible", value)
    proved = value - bound <= value * (target_gap + _ROUNDING)
    return NetworkBound("optimal" if proved else "feasible", value, min(value, bound))
