"""What a reader of a cluster's own tools returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.node import Node


@dataclass
class Dump:
    """A cluster and its waiting work, as Kubernetes or Slurm describes them. The oldest request is first."""

    nodes: list[Node] = field(default_factory=list)
    running: list[Work] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    queues: list[Queue] = field(default_factory=list)
    budgets: list[DisruptionBudget] = field(default_factory=list)
    # Whether it lists pods or jobs, even if none is left. If not, a state's work is not taken to have ended.
    lists_work: bool = False
    # The names of the running work whose device numbers the reader has chosen. A state may know better.
    guessed: set[str] = field(default_factory=set)
    # For each ("queue" or "budget", name), the kind of object that gave it.
    limit_kinds: dict[tuple[str, str], str] = field(default_factory=dict)
    # For each kind of object that the system makes queues or budgets of, whether the dump has any.
    lists_kind: dict[str, bool] = field(default_factory=dict)
    # Those of a state. No scheduler's dump has any.
    reservations: list[Reservation] = field(default_factory=list)
