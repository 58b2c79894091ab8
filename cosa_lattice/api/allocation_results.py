"""Allocation's results, as users get them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosa_lattice.allocation import results
from cosa_lattice.api.display import Result
from cosa_lattice.api.inputs import PathLike
from cosa_lattice.formats.native.writer import state_text
from cosa_lattice.formats.results.allocation import plan_csv, plan_document, ranking_document, study_document
from cosa_lattice.formats.results.folder import write_files
from cosa_lattice.reports.allocation import plan_report, ranking_report, study_report
from cosa_lattice.reports.blocks import Block


@dataclass(frozen=True, kw_only=True)
class Plan(results.Plan, Result):
    """A checked allocation, beside FIFO's. `state` is the cluster afterwards, for the next call."""

    interrupted: bool = False
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        remarks = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return {**plan_document(self), "interrupted": self.interrupted, **remarks}

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths."""
        # The state goes last, so that it never holds work of which no plan was saved.
        files = {
            "plan.json": self.to_json(),
            "plan.csv": plan_csv(self),
            "state.json": state_text(self.state),
        }
        return write_files(Path(folder), files.items())

    def _report(self) -> Iterable[Block]:
        return plan_report(self)

    def _notes(self) -> Iterable[str]:
        return self.notes

    def __repr__(self) -> str:
        served = f"{self.served:,} of {len(self.requests):,} served"
        return f"<Plan by {self.method}: {self.status}, {served}; FIFO serves {self.fifo.served:,}>"


@dataclass(frozen=True, kw_only=True)
class Ranking(results.Ranking, Result):
    """The order of requests on a cluster, lowest class first."""

    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**ranking_document(self), "notes": list(self.notes), "warnings": list(self.warnings)}

    def _report(self) -> Iterable[Block]:
        return ranking_report(self)

    def _notes(self) -> Iterable[str]:
        return self.notes

    def __repr__(self) -> str:
        return f"<Ranking of {len(self.classes):,} classes>"


@dataclass(frozen=True, kw_only=True)
class Study(results.Study, Result):
    """Failure rates of the three methods on random batches."""

    interrupted: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {**study_document(self), "interrupted": self.interrupted}

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths."""
        return write_files(Path(folder), [("study.json", self.to_json())])

    def _report(self) -> Iterable[Block]:
        return study_report(self)

    def __repr__(self) -> str:
        return f"<Study of {self.batches:,} batches, seed {self.seed}>"
