"""What readers have to say about input that they accepted."""

from __future__ import annotations

from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.trace_remarks import TraceRemarks


class Remarks:
    """The notes and warnings of one reading, each once and in the order made.

    Attributes:
        uncounted: The nodes of a model that may compute, and that gave no layer.
        renamed: The name of each layer that is not called as its file calls it, by the file's name for it.
        trace: What differs for a replay.
    """

    def __init__(self) -> None:
        self._notes: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self.uncounted: list[str] = []
        self.renamed: dict[str, str] = {}
        self.trace = TraceRemarks()

    def note(self, text: str, *, batch_only: bool = False) -> None:
        """Adds a note. One that is `batch_only` is false of a replay."""
        self._notes[text] = None
        if batch_only:
            self.trace.batch_only.add(text)

    def warn(self, text: str, origin: Origin | None = None, *, batch_only: bool = False) -> None:
        """Adds a warning, led by its place if that is given."""
        warning = text if origin is None else f"{origin}: {text}"
        self._warnings[warning] = None
        if batch_only:
            self.trace.batch_only.add(warning)

    @property
    def notes(self) -> tuple[str, ...]:
        """The defaults that were assumed."""
        return tuple(self._notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was corrected, or is not modelled."""
        return tuple(self._warnings)


FULL_BY_DEFAULT = "Where a node has no topology, each of its devices is taken to be linked to every other."
