"""Limits on many pieces of work together: queues, and disruption budgets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.affinity import LARGEST_COUNT
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.arguments import check_text
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts
from cosa_lattice.errors import InputError, Origin

DEVICES = "devices"
"""What a quota or a limit calls device capacity. A share or a slice counts as its fraction."""


@dataclass(frozen=True)
class Queue:
    """A queue of work, with what it is promised and what it may never pass.

    Args:
        name: Its name, which requests give as their `queue`.
        quota: The `devices` and resources that it is promised. At one priority, work within its quota
            goes before other work. What is not named is not counted.
        limit: The most that its work may hold, running work included.
        parent: Another queue, whose `limit` its work counts towards too.
        labels: If given, work with these labels counts towards its `limit`, whatever its queue.
        origin: The file and line that it was read from, for messages.
    """

    name: str
    quota: Mapping[str, Quantity] = field(default_factory=dict)
    limit: Mapping[str, Quantity] = field(default_factory=dict)
    parent: str | None = None
    labels: Selector | None = None
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError("a queue needs a name", self.origin)
        for key in ("quota", "limit"):
            amounts = exact_amounts(getattr(self, key), f"the {key} of queue {self.name}", self.origin)
            object.__setattr__(self, key, amounts)
        if self.parent is not None:
            check_text(self.parent, f"the parent of queue {self.name}", self.origin)
        if self.labels is not None:
            object.__setattr__(self, "labels", Selector(self.labels))


def lineages(queues: Sequence[Queue]) -> dict[str, tuple[Queue, ...]]:
    """For each queue's name: that queue, its parent, and so on. Refuses an unknown parent, or a circle."""
    by_name, found = {queue.name: queue for queue in queues}, {}
    for queue in queues:
        line = {queue.name: queue}
        last = queue
        while last.parent is not None:
            if last.parent not in by_name or last.parent in line:
                problem = "leads back to it" if last.parent in line else "is not among the queues"
                raise InputError(f"the parent {last.parent} of queue {last.name} {problem}", last.origin)
            last = by_name[last.parent]
            line[last.name] = last
        found[queue.name] = tuple(line.values())
    return found


@dataclass(frozen=True)
class DisruptionBudget:
    """A limit on how much of some running work one plan may move or evict.

    Args:
        name: Its name, which no other budget has.
        labels: Selects the work by its labels: a `Selector`, or its plain form.
        allowed: How many of those pieces of work may be stopped.
        origin: The file and line that it was read from, for messages.
    """

    name: str
    labels: Selector
    allowed: int = 0
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError("a disruption budget needs a name", self.origin)
        object.__setattr__(self, "labels", Selector(self.labels))
        check_whole(self.allowed, 0, LARGEST_COUNT, f"what budget {self.name} allows", self.origin)
