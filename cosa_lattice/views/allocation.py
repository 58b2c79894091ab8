"""The views of a plan, a ranking and a study."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cosa_lattice.allocation.results import Plan, Ranking, Study
from cosa_lattice.formats.native.writer import state_text
from cosa_lattice.formats.results.allocation import plan_csv, plan_document, ranking_document, study_document
from cosa_lattice.formats.results.document import Document
from cosa_lattice.reports.allocation import plan_report, ranking_report, study_report
from cosa_lattice.reports.blocks import Block
from cosa_lattice.views.base import BaseView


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

    def files(self) -> Iterable[tuple[str, str]]:
        """plan.json, plan.csv and state.json."""
        # The state goes last, so that it never holds work of which no plan was saved.
        return [
            ("plan.json", self.json()),
            ("plan.csv", plan_csv(self.result)),
            ("state.json", state_text(self.result.state)),
        ]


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

    def files(self) -> Iterator[tuple[str, str]]:
        """study.json."""
        yield "study.json", self.json()
