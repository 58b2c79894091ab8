"""The view of a replay."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from cosa_lattice.allocation.replay.results import BASELINE, Replay
from cosa_lattice.formats.results.document import Document
from cosa_lattice.formats.results.replay import replay_document
from cosa_lattice.formats.results.replay_tables import CAPACITY_FILE, RESULT_FILE, check_folder, replay_tables
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.replay import replay_report
from cosa_lattice.reports.replay_words import duration
from cosa_lattice.views.base import BaseView
from cosa_lattice.writing.files import Contents, recover, write_together


class ReplayView(BaseView[Replay]):
    """How a `Replay` is shown and stored."""

    def summary(self) -> str:
        """The number of jobs, the method, and its mean wait beside the baseline's."""
        replay = self.result
        text = f"Replay of {counted(len(replay.requests), 'job')} by {replay.method}"
        text += f": mean wait {duration(replay.wait.mean)}"
        if replay.method != BASELINE:
            text += f"; {BASELINE}'s is {duration(replay.backfill.wait.mean)}"
        return text if replay.complete else f"{text}; stopped early"

    def blocks(self) -> Iterable[Block]:
        """The report of `cosa-lattice replay`."""
        return replay_report(self.result)

    def document(self) -> Document:
        """The JSON of `cosa-lattice replay`."""
        return replay_document(self.result)

    def files(self) -> Mapping[str, str]:
        """replay.json, and the jobs, figures, waits, timeline and any trials as CSV."""
        return {RESULT_FILE: self.json(), **replay_tables(self.result)}

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes `files` as one, and removes an earlier replay's trials if this one has none."""
        files = {folder / name: text for name, text in self.files().items()}

        def _contents() -> Contents:
            check_folder(folder)
            return {**files, folder / CAPACITY_FILE: files.get(folder / CAPACITY_FILE)}

        recover(folder)
        return write_together(folder / RESULT_FILE, _contents)
