"""The view of a chosen design."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from cosa_lattice.designs.output import design_document, front_csv, native_file
from cosa_lattice.designs.results import Design
from cosa_lattice.formats.native.keys import BEST_FILE
from cosa_lattice.formats.results.design_files import (
    FRONT_FILE,
    RESULT_FILE,
    replaceable_files,
    schedule_files,
)
from cosa_lattice.formats.results.document import Document
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.design import design_report
from cosa_lattice.reports.design_words import described
from cosa_lattice.reports.formatting import counted, percent
from cosa_lattice.views.base import BaseView
from cosa_lattice.writing.files import Contents, recover, write_together


class DesignView(BaseView[Design]):
    """How a `Design` is shown and stored."""

    def summary(self) -> str:
        """The size of the grid, the status, and the best design's values."""
        result = self.result
        best = f", {described(result.design)}" if result.design else ""
        gap = "" if result.gap is None else f", gap {percent(result.gap, 2)}"
        return f"Design from a grid of {counted(result.designs, 'design')}: {result.status}{best}{gap}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice design`."""
        return design_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice design`."""
        return design_document(self.result)

    def files(self) -> Mapping[str, str]:
        """design.json and front.csv; and the best design, with each network's schedule unless it is fused."""
        files = {RESULT_FILE: self.json(), FRONT_FILE: front_csv(self.result)}
        if best := self.result.design:
            files[BEST_FILE] = native_file(self.result, best)
            names = schedule_files([network.name for network in best.networks])
            for name, network in zip(names, best.networks, strict=True):
                if network.schedule:
                    files[name] = network.schedule.to_json()
        return files

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes `files` as one, and removes those of an earlier choice that this one has not."""
        files = {folder / name: text for name, text in self.files().items()}

        def _contents() -> Contents:
            return {**files, **{path: None for path in replaceable_files(folder) if path not in files}}

        recover(folder)
        return write_together(folder / RESULT_FILE, _contents)
