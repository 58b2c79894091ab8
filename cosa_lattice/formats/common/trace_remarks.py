"""What readers have to say that holds for a replay and not for one batch, or the other way round."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.errors import InputError, Origin

QUEUE_LABEL = "queue"
"""The label by which a replay groups the requests that have no `queue`."""


@dataclass
class TraceRemarks:
    """How a replay's view of some inputs differs from a batch's.

    Attributes:
        error: Why some times could not be read. A batch does not need them.
        notes: The notes that only a replay makes.
        batch_only: The notes and warnings that are false of a replay.
        queue_names: By a request's origin, the name of its queue, where the inputs have no such queue.
    """

    error: InputError | None = None
    notes: list[str] = field(default_factory=list)
    batch_only: set[str] = field(default_factory=set)
    queue_names: dict[Origin, str] = field(default_factory=dict)
