"""Everything, apart from the accelerator and the layer, that decides a schedule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from cosa_lattice.errors import InputError

Objective = Literal["edp", "energy", "latency", "cosa"]
Weights = tuple[float, float, float]
"""CoSA's weights for utilisation, compute and traffic."""
_LARGEST_WEIGHT = 1e9


@dataclass(frozen=True)
class Options:
    """The objective of a solve, and its limits. `cosa_lattice.schedule` describes each.

    `max_cycles` and `max_energy` (pJ) are budgets for one run of a layer, and `time_limit` is in seconds.
    """

    objective: Objective = "edp"
    gap: float | None = None
    time_limit: float | None = None
    weights: Weights = (0.1, 10.0, 1.0)
    max_cycles: int | None = None
    max_energy: float | None = None
    pad: bool = False
    pareto: bool = False

    def __post_init__(self) -> None:
        if self.objective not in get_args(Objective):
            raise InputError(
                f"the objective is one of {', '.join(get_args(Objective))}, not {self.objective}"
            )
        if self.gap is not None and not 0 <= self.gap < 1:
            raise InputError(f"the gap is a fraction from 0 up to 1, such as 0.01 for 1%, not {self.gap}")
        if len(self.weights) != 3 or not all(0 <= weight <= _LARGEST_WEIGHT for weight in self.weights):
            raise InputError(
                f"the weights are three numbers, 0 to {_LARGEST_WEIGHT:g}: utilisation, compute and traffic"
            )
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"time limit must be above 0, or 0 for no search, not {self.time_limit}")
        for name in ("max_cycles", "max_energy"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name.replace('_', ' ')} must be above 0, not {value}")
        if self.objective == "cosa" and (self.pad or self.pareto or self.max_cycles or self.max_energy):
            raise InputError(
                "padding, budgets and the Pareto front need a true cost: use edp, energy or latency"
            )

    @property
    def target_gap(self) -> float:
        """`gap`, or by default 1% for the true costs and 0 for `cosa`."""
        if self.gap is not None:
            return self.gap
        return 0.0 if self.objective == "cosa" else 0.01
