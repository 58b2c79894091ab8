"""The views of a schedule and of one of its layers."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.common.file_names import unique_names
from cosa_lattice.formats.results.document import Document
from cosa_lattice.formats.results.schedule import layer_document, schedule_document
from cosa_lattice.formats.results.timeloop_files import timeloop_files
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.formatting import counted, energy, percent
from cosa_lattice.reports.layer import layer_report
from cosa_lattice.reports.network import schedule_report
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.views.base import BaseView


class LayerView(BaseView[LayerSchedule]):
    """How a `LayerSchedule` is shown."""

    def summary(self) -> str:
        """The layer's name, status, cost and gap."""
        layer = self.result
        cost = f", {layer.cost.cycles:,} cycles, {energy(layer.cost.energy_pj)}" if layer.cost else ""
        gap = "" if layer.gap is None else f", gap {percent(layer.gap, 2)}"
        return f"{type(layer).__name__} {layer.name!r}: {layer.status}{cost}{gap}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice schedule` on this layer alone."""
        return layer_report(self.result)

    def document(self) -> Document:
        """The layer's entry in the JSON of `cosa-lattice schedule`, with its objective."""
        return {**layer_document(self.result), "objective": self.result.objective}


class ScheduleView(BaseView[Schedule]):
    """How a `Schedule` is shown and stored."""

    def summary(self) -> str:
        """The number of shapes, the accelerator and the totals."""
        schedule = self.result
        solved = sum(layer.cost is not None for layer in schedule.layers)
        shapes = counted(len(schedule.layers), "shape")
        shapes = shapes if solved == len(schedule.layers) else f"{solved} of {shapes}"
        return f"Schedule of {shapes} on {schedule.accelerator.name!r}: {self._totals()}"

    def _totals(self) -> str:
        uncounted = self.result.uncounted
        without = f", without {counted(len(uncounted), 'uncounted node')}" if uncounted else ""
        return f"{self.result.cycles:,} cycles, {energy(self.result.energy_pj)}{without}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice schedule`."""
        return schedule_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice schedule`."""
        return schedule_document(self.result)

    def files(self) -> Mapping[str, str]:
        """schedule.json, and two Timeloop files for each shape that has a mapping."""
        mapped = {name: text for name, text in timeloop_files(self.result) if text is not None}
        return {"schedule.json": self.json(), **mapped}

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes `files`, and warns of the Timeloop files of earlier runs that are left beside them."""
        written = super().save(folder)
        stems = unique_names(layer.name for layer in self.result.layers)
        found = (path.name.removesuffix(".timeloop.yaml") for path in folder.glob("*.timeloop.yaml"))
        for stem in sorted({*stems, *found}):
            if (path := folder / f"{stem}.mapping.yaml") not in written and path.is_file():
                message = f"{path} is from an earlier run, as is any Timeloop file of that layer"
                warnings.warn(f"{message}; this run writes none for it", InputWarning, stacklevel=3)
        return written
