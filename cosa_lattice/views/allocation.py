"""The views of a plan, a ranking and a study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from cosa_lattice.allocation.results import Plan, Ranking, Study
from cosa_lattice.formats.results.allocation import plan_csv, plan_document, ranking_document, study_document
from cosa_lattice.formats.results.document import Document
from cosa_lattice.formats.results.scheduler_files import no_scheduler_files, scheduler_files
from cosa_lattice.formats.state import STATE_FILE, save_state
from cosa_lattice.reports.allocation import plan_report, ranking_report, study_report
from cosa_lattice.reports.blocks import Block
from cosa_lattice.views.base import BaseView
from cosa_lattice.writing.files import recover


class PlanView(BaseView[Plan]):
    """How a `Plan` is shown and stored."""

    def summary(self) -> str:
        """The method, the status, and how many are served beside FIFO."""
        plan = self.result
        served = f"{plan.served:,} of {len(plan.requests):,} served"
        return f"Plan by {plan.method}: {plan.status}, {served}; FIFO serves {plan.fifo.served:,}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice allocate`."""
        return plan_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice allocate`."""
        return plan_document(self.result)

    def files(self) -> Mapping[str, str]:
        """plan.json, plan.csv and the files for Kubernetes or Slurm, which go with the state."""
        return {"plan.json": self.json(), "plan.csv": plan_csv(self.result), **scheduler_files(self.result)}

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes the plan and state.json as one, unless the state that is there must not be replaced."""
        files = {folder / name: text for name, text in self.files().items()}
        recover(folder)
        save_state(self.result, folder / STATE_FILE, {**no_scheduler_files(folder), **files})
        return (*files, folder / STATE_FILE)


class RankingView(BaseView[Ranking]):
    """How a `Ranking` is shown."""

    def summary(self) -> str:
        """The number of classes."""
        return f"Ranking of {len(self.result.classes):,} classes"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice rank`."""
        return ranking_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice rank`."""
        return ranking_document(self.result)


class StudyView(BaseView[Study]):
    """How a `Study` is shown and stored."""

    def summary(self) -> str:
        """The number of batches, and the seed."""
        return f"Study of {self.result.batches:,} batches, seed {self.result.seed}"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice study`."""
        return study_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice study`."""
        return study_document(self.result)

    def files(self) -> Mapping[str, str]:
        """study.json."""
        return {"study.json": self.json()}
