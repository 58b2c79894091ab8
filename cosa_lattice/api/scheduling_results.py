"""Scheduling's results, as users get them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosa_lattice.api.display import Result, field_values
from cosa_lattice.api.inputs import PathLike
from cosa_lattice.formats.loading.inputs import Inputs
from cosa_lattice.formats.results.folder import write_files
from cosa_lattice.formats.results.schedule import layer_document, schedule_document, timeloop_files
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.figures import counted, energy, percent, some_of
from cosa_lattice.reports.layer import layer_report
from cosa_lattice.reports.network import schedule_report
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.network import NetworkResult, ShapeResult


@dataclass(frozen=True)
class LayerSchedule(ShapeResult, Result):
    """The mapping and cost of one shape, or in `reason` why it has none. Figures are for one occurrence."""

    accelerator: Accelerator = field(kw_only=True)
    objective: Objective = field(kw_only=True)

    @property
    def name(self) -> str:
        return self.workload.name

    def to_dict(self) -> dict[str, Any]:
        return layer_document(self.accelerator, self)

    def _report(self) -> Iterable[Block]:
        return layer_report(self.accelerator, self.objective, self)

    def _notes(self) -> Iterable[str]:
        return self.notes

    def __repr__(self) -> str:
        cost = f", {self.cost.cycles:,} cycles, {energy(self.cost.energy_pj)}" if self.cost else ""
        gap = "" if self.gap is None else f", gap {percent(self.gap, 2)}"
        return f"<LayerSchedule {self.name!r}: {self.status}{cost}{gap}>"


@dataclass(frozen=True)
class Schedule(NetworkResult, Result):
    """A result for each distinct shape. Totals weigh by count, over the layers that have a mapping."""

    layers: tuple[LayerSchedule, ...]
    warnings: tuple[str, ...] = ()

    def layer(self, name: str) -> LayerSchedule:
        """The result for the layer of this name, also where it was merged with others of its shape."""
        for layer in self.layers:
            if name in layer.names:
                return layer
        raise KeyError(name)

    def to_dict(self) -> dict[str, Any]:
        return schedule_document(self, self.warnings)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths."""
        return write_files(Path(folder), [("schedule.json", self.to_json()), *timeloop_files(self)])

    def _report(self) -> Iterable[Block]:
        return schedule_report(self)

    def _notes(self) -> Iterable[str]:
        return self.notes

    def __repr__(self) -> str:
        solved = sum(layer.cost is not None for layer in self.layers)
        shapes = counted(len(self.layers), "shape")
        shapes = shapes if self.complete else f"{solved} of {shapes}"
        totals = f"{self.cycles:,} cycles, {energy(self.energy_pj)}"
        return f"<Schedule of {shapes} on {self.accelerator.name!r}: {totals}>"


def presented(result: NetworkResult, inputs: Inputs, notes: Iterable[str] = ()) -> Schedule:
    """`result`, with what the readers said of its inputs."""
    layers = tuple(
        LayerSchedule(**field_values(layer), accelerator=result.accelerator, objective=result.objective)
        for layer in result.layers
    )
    all_notes = tuple(dict.fromkeys((*inputs.notes, *notes, *_layer_notes(result))))
    return Schedule(
        result.accelerator, result.objective, layers, all_notes, result.interrupted, inputs.warnings
    )


def _layer_notes(result: NetworkResult) -> Iterator[str]:
    """Each note once, with the layers that have it."""
    holders: dict[str, list[str]] = {}
    for layer in result.layers:
        for note in layer.notes:
            holders.setdefault(note, []).append(layer.workload.name)
    for note, names in holders.items():
        yield note if len(names) == len(result.layers) else f"{some_of(names, 3)}: {note}"
