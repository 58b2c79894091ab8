"""The view of a sweep."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from cosa_lattice.formats.results.document import Document
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.sweep import sweep_report
from cosa_lattice.sweeps.output import POINTS_FILE, points_csv, sweep_document
from cosa_lattice.sweeps.results import Sweep
from cosa_lattice.views.base import BaseView


class SweepView(BaseView[Sweep]):
    """How a `Sweep` is shown and stored."""

    def summary(self) -> str:
        """The number of designs, and of those on the front."""
        return f"Sweep of {len(self.result.points):,} designs, {len(self.result.front):,} on the front"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice sweep`."""
        return sweep_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice sweep`."""
        return sweep_document(self.result)

    def files(self) -> Mapping[str, str]:
        """points.csv."""
        return {POINTS_FILE: points_csv(self.result)}
