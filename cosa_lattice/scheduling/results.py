"""What scheduling returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.scheduling.cost.limits import main_limit
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.network_bound import NetworkBound, judged
from cosa_lattice.scheduling.cost.product_bound import least_total
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.cost.traffic import Traffic, least_outermost_words, traffic_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.status import Status

SolvedObjective = Objective | Literal["custom"]
"""What a result's value and bound are of. `custom` is an objective that a user set on a model."""

PADDING_ADVICE = "--pad would pay"
"""How the note begins that says so of a layer."""
PJ_PER_JOULE = 1e12


@dataclass(frozen=True, repr=False)
class LayerSchedule(Result):
    """The mapping and cost of one layer, or why it has none. Figures are for one occurrence.

    Attributes:
        workload: The layer.
        status: `optimal` within the gap, `feasible`, `infeasible`, or `time_limit` if nothing was found.
        mapping: The best mapping that was found.
        cost: Its cost, worked out without the solver.
        objective_value: Its value under the objective.
        bound: A value that no legal mapping beats, if one was proved.
        seconds: The wall-clock time of the solve.
        reason: Why there is no mapping.
        padded: The layer with its dimensions rounded up, if they were. `mapping` and `cost` are of this.
        front: The energy-latency front, fastest first. Each point's bound is on the energy of any mapping
            that is no slower.
        notes: What else the solve has to say.
        names: The names of all the layers that have this shape.
        accelerator: The design that it runs on.
        objective: What `objective_value` and `bound` are of; `custom` for one that you set on a model.
        interrupted: Whether Ctrl-C cut its search short.
        roofline: An energy in pJ, and cycles, that no mapping is below, with any padding that was allowed.
    """

    _view = "scheduling:LayerView"

    workload: Workload
    status: Status
    mapping: Mapping | None = None
    cost: Cost | None = None
    objective_value: float | None = None
    bound: float | None = None
    seconds: float = 0.0
    reason: str | None = None
    padded: Workload | None = None
    front: tuple[LayerSchedule, ...] = ()
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    accelerator: Accelerator = field(kw_only=True)
    objective: SolvedObjective = field(kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)
    roofline: tuple[float, float] = field(default=(0.0, 1), kw_only=True)
    # For a store: whether more time might change what follows the proof, as the ties, front or conflicts.
    _ended_early: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", self.names or (self.name,))

    @property
    def name(self) -> str:
        """The name of the first layer of this shape."""
        return self.workload.name

    @property
    def gap(self) -> float | None:
        """How far the value may be from the optimum, as a fraction of the larger of value and bound."""
        if self.objective_value is None or self.bound is None:
            return None
        excess = self.objective_value - self.bound
        # Only a user's own objective can be maximised, and so have its bound above it.
        excess = abs(excess) if self.objective == "custom" else excess
        return excess / max(abs(self.objective_value), abs(self.bound)) if excess > 0 else 0.0

    @property
    def mapped_workload(self) -> Workload:
        """The layer that `mapping` covers."""
        return self.padded or self.workload

    @property
    def latency_seconds(self) -> float | None:
        """The time that its cycles take at the accelerator's clock, if it has one."""
        hz = self.accelerator.clock_hz
        return self.cost.cycles / hz if self.cost and hz else None

    @property
    def power_watts(self) -> float | None:
        """Its energy over `latency_seconds`."""
        seconds = self.latency_seconds
        return self.cost.energy_pj / PJ_PER_JOULE / seconds if self.cost and seconds else None

    @property
    def padding_macs(self) -> int:
        """The multiply-accumulates that padding adds."""
        return self.mapped_workload.macs - self.workload.macs

    @property
    def achieved_utilisation(self) -> float | None:
        """The useful MACs, as a fraction of those that the whole array could do in the same cycles."""
        return _of_peak(self.accelerator, self.workload.macs, self.cost.cycles) if self.cost else None

    @property
    def traffic(self) -> dict[str, Traffic] | None:
        """The words that each level reads and writes, by its name."""
        return {level.name: traffic_of(level) for level in self.cost.levels} if self.cost else None

    @property
    def dram_words(self) -> int | None:
        """The words that the outermost level reads and writes."""
        return sum(traffic_of(self.cost.levels[0])) if self.cost else None

    @property
    def least_dram_words(self) -> int | None:
        """The part of `dram_words` that no mapping avoids: each word of the unpadded layer, once."""
        if self.mapping is None:
            return None
        return sum(least_outermost_words(Mapspace(self.accelerator, self.workload), self.mapping).values())

    @property
    def dram_bits(self) -> int | None:
        """The bits that the outermost level reads and writes."""
        return self.cost.levels[0].read_bits + self.cost.levels[0].written_bits if self.cost else None

    @property
    def least_dram_bits(self) -> int | None:
        """The bits of `least_dram_words`."""
        if self.mapping is None:
            return None
        space = Mapspace(self.accelerator, self.workload)
        least = least_outermost_words(space, self.mapping)
        return math.ceil(sum(words * exact(space.bits(tensor, 0)) for tensor, words in least.items()))


@dataclass(frozen=True, repr=False)
class Schedule(Result):
    """A network's mappings. Totals weigh by count, over the layers that have one.

    Attributes:
        accelerator: The design that it runs on.
        objective: What each layer's mapping minimises.
        layers: A result for each distinct shape.
        notes: The defaults that were assumed, and what the solves have to say.
        interrupted: Whether Ctrl-C cut it short.
        warnings: Input that was corrected or left out, and failures of the solver.
        uncounted: The nodes of an ONNX model that may compute, and are missing from `layers` and the totals.
        tokens: For a language model, the tokens that one run of `layers` takes in, over the whole batch.
        inferences: The inferences of one run. `None`, as for `tokens`, if `layers` are a part of a network.
        target_gap: The gap that was asked for.
        bound: What a search of the whole network proved, if there was one. `network` has any bound.
    """

    _view = "scheduling:ScheduleView"

    accelerator: Accelerator
    objective: SolvedObjective
    layers: tuple[LayerSchedule, ...]
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    warnings: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = field(default=(), kw_only=True)
    tokens: int | None = field(default=None, kw_only=True)
    inferences: int | None = field(default=1, kw_only=True)
    bound: float | None = field(default=None, kw_only=True)
    target_gap: float = field(default=Options().target_gap, kw_only=True)

    def layer(self, name: str) -> LayerSchedule:
        """The result for the layer of this name, also where it was merged with others of its shape."""
        for layer in self.layers:
            if name in layer.names:
                return layer
        raise KeyError(name)

    @property
    def complete(self) -> bool:
        """Whether the totals are whole: every layer has a mapping, and no node is uncounted."""
        return all(layer.cost for layer in self.layers) and not self.uncounted

    @property
    def macs(self) -> int:
        """The useful multiply-accumulates of all layers."""
        return sum(layer.workload.count * layer.workload.macs for layer in self.layers if layer.cost)

    @property
    def cycles(self) -> int:
        """The cycles of all layers, run one after another."""
        return sum(layer.workload.count * layer.cost.cycles for layer in self.layers if layer.cost)

    @property
    def energy_pj(self) -> float:
        """The energy of all layers."""
        return sum(layer.workload.count * layer.cost.energy_pj for layer in self.layers if layer.cost)

    @property
    def leakage_pj(self) -> float:
        """The part of `energy_pj` that leaks."""
        return sum((layer.workload.count * layer.cost.leakage_pj for layer in self.layers if layer.cost), 0.0)

    @property
    def limited_by(self) -> str | None:
        """What limits the layers that take the most cycles together, in the words of `Cost.limited_by`."""
        return main_limit(limited_cycles(self))

    @property
    def network(self) -> NetworkBound:
        """The whole network's status, value, bound and gap. Its EDP is total energy times total cycles."""
        if any(layer.status == "infeasible" for layer in self.layers):
            return NetworkBound("infeasible")
        bounds = self.bound, _network_bound(self.objective, self.layers)
        bound = max((each for each in bounds if each is not None), default=None)
        if not all(layer.cost for layer in self.layers):
            return NetworkBound("time_limit", bound=bound)
        values = {"edp": self.energy_pj * self.cycles, "energy": self.energy_pj, "latency": self.cycles}
        if self.objective not in values:
            return NetworkBound("feasible")
        network = judged(values[self.objective], bound, self.target_gap)
        return network if self.complete else replace(network, status="feasible")

    @property
    def latency_seconds(self) -> float | None:
        """The time that `cycles` take at the accelerator's clock, if it has one."""
        hz = self.accelerator.clock_hz
        return self.cycles / hz if hz and self.cycles else None

    @property
    def power_watts(self) -> float | None:
        """The mean power. Like each rate, it is `None` without a clock, or if the totals are not complete."""
        return self._per_second(self.energy_pj / PJ_PER_JOULE)

    @property
    def tokens_per_second(self) -> float | None:
        """The tokens that a language model takes in a second, over the whole batch."""
        return self._per_second(self.tokens)

    @property
    def inferences_per_second(self) -> float | None:
        """The inferences a second, over the whole batch."""
        return self._per_second(self.inferences)

    def _per_second(self, amount: float | None) -> float | None:
        seconds = self.latency_seconds
        return amount / seconds if amount is not None and seconds and self.complete else None

    @property
    def achieved_utilisation(self) -> float | None:
        """The useful MACs, as a fraction of those that the whole array could do in the same cycles."""
        return _of_peak(self.accelerator, self.macs, self.cycles) if self.cycles else None

    @property
    def traffic(self) -> dict[str, Traffic]:
        """The words that each level reads and writes for all layers, by its name."""
        totals = {level.name: Traffic(0, 0) for level in self.accelerator.levels}
        for layer in self.layers:
            for name, (reads, writes) in (layer.traffic or {}).items():
                count, total = layer.workload.count, totals[name]
                totals[name] = Traffic(total.reads + count * reads, total.writes + count * writes)
        return totals

    @property
    def dram_words(self) -> int:
        """The words that the outermost level reads and writes for all layers."""
        return sum(layer.workload.count * (layer.dram_words or 0) for layer in self.layers)

    @property
    def least_dram_words(self) -> int:
        """The part of `dram_words` that no mappings avoid, while the layers run one at a time."""
        return sum(layer.workload.count * (layer.least_dram_words or 0) for layer in self.layers)

    @property
    def dram_bits(self) -> int:
        """The bits that the outermost level reads and writes."""
        return sum(layer.workload.count * (layer.dram_bits or 0) for layer in self.layers)

    @property
    def least_dram_bits(self) -> int:
        """The bits of `least_dram_words`."""
        return sum(layer.workload.count * (layer.least_dram_bits or 0) for layer in self.layers)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths."""
        return view_of(self).save(Path(folder))


def limited_cycles(schedule: Schedule) -> list[tuple[str, int]]:
    """What limits each layer that has a cost, and its cycles over all its occurrences."""
    return [
        (layer.cost.limited_by, layer.workload.count * layer.cost.cycles)
        for layer in schedule.layers
        if layer.cost
    ]


def shares_of_total(schedule: Schedule) -> list[tuple[float | None, float | None]]:
    """Each layer's fractions of the total cycles and of the total energy, over all its occurrences."""
    cycles, energy_pj = schedule.cycles, schedule.energy_pj
    return [
        (
            layer.workload.count * layer.cost.cycles / cycles if layer.cost and cycles else None,
            layer.workload.count * layer.cost.energy_pj / energy_pj if layer.cost and energy_pj else None,
        )
        for layer in schedule.layers
    ]


def _network_bound(objective: SolvedObjective, layers: tuple[LayerSchedule, ...]) -> float | None:
    """A bound on the total from those on the layers. CoSA's proxy and a user's objective have no total."""
    bounds = [
        (layer.workload.count, layer.bound, layer.roofline) for layer in layers if layer.bound is not None
    ]
    if len(bounds) < len(layers) or objective in ("cosa", "custom"):
        return None
    if objective != "edp":
        return sum(count * bound for count, bound, _ in bounds)
    parts = [(Figures(n * energy_pj, n * cycles), n * n * bound) for n, bound, (energy_pj, cycles) in bounds]
    return least_total(parts).edp


def _of_peak(accelerator: Accelerator, macs: int, cycles: int) -> float:
    return macs * accelerator.mac.cycles / (accelerator.mac_count * cycles) if macs else 0.0
