"""The view of a fused schedule."""

from __future__ import annotations

from collections.abc import Iterable

from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.fusion import fused_report
from cosa_lattice.reports.network import layer_count
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.views.scheduling import ScheduleView


class FusedScheduleView(ScheduleView):
    """How a `FusedSchedule` is shown. One with no plan is shown as any schedule is."""

    result: FusedSchedule

    def summary(self) -> str:
        """The number of layers and groups, the accelerator and the totals."""
        schedule = self.result
        if not schedule.groups:
            return f"FusedSchedule on {schedule.accelerator.name!r}: no plan ({schedule.network.status})"
        parts = f"{counted(layer_count(schedule), 'layer')} in {counted(len(schedule.groups), 'group')}"
        return f"FusedSchedule of {parts} on {schedule.accelerator.name!r}: {self._totals()}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice schedule --fuse`."""
        return fused_report(self.result) if self.result.groups else super().blocks()
