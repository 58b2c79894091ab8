"""A job as Slurm's accounting records it, whichever form sacct printed."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from cosa_lattice.errors import InputError, Origin

NO_NODES = "None assigned"
"""The node list of a job that has not started."""
_YEAR_10000 = 253_402_300_800


@dataclass(frozen=True, slots=True)
class AccountedJob:
    """One run of a job, or the tasks of an array that have not started. What is not known is None or empty.

    Attributes:
        name: Its id: `12`, `12_3`, `12_[4-9%2]` or `12+1`.
        asked: What it asked for, as in `cpu=4,mem=8G,gres/gpu=2,node=1`.
        allocated: What it was given, likewise.
        had_nodes: Whether it was ever given nodes.
    """

    name: str
    origin: Origin
    cluster: str
    state: str
    submit: datetime
    start: datetime | None
    end: datetime | None
    elapsed: float | None
    time_limit: float | None
    asked: str
    allocated: str
    had_nodes: bool | None
    partitions: str
    constraints: str
    account: str
    qos: str

    @property
    def length(self) -> float | None:
        """The seconds that it ran, without those for which it was suspended where the output shows them."""
        if self.elapsed is None and self.start and self.end:
            return (self.end - self.start).total_seconds()
        return self.elapsed

    @property
    def has_started(self) -> bool:
        """Whether it ran. Slurm may give a job that was cancelled while it waited a start at its end."""
        if self.state == "PENDING":
            return False
        if self.length:
            return True
        if self.had_nodes is not None:
            return self.had_nodes
        return not self.state.startswith(("CANCEL", "DEADLINE", "REVOKED"))

    @property
    def has_ended(self) -> bool:
        """Whether this run, or this wait, is over."""
        if self.state.startswith("REQUEUE"):
            return self.has_started or self.end is not None
        return not self.state.startswith(("PENDING", "RUNNING", "SUSPEND"))


def from_epoch(seconds: float) -> datetime | None:
    """The date of a Unix time. Slurm has 0 for none."""
    if not 0 <= seconds < _YEAR_10000:
        raise InputError(f"{seconds} is no Unix time")
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
