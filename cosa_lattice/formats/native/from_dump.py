"""The `from_dump` key of a state: what a dump gave, and the next may lift."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.fields import Fields, list_under
from cosa_lattice.formats.native.node import device_numbers


@dataclass
class FromDump:
    """What dumps have given.

    Attributes:
        busy: Each node and device that one has made busy.
        pinned: The name of each work that one has pinned.
        limits: For each ("queue" or "budget", name), the kind of object that gave it.
    """

    busy: set[tuple[str, int]] = field(default_factory=set)
    pinned: set[str] = field(default_factory=set)
    limits: dict[tuple[str, str], str] = field(default_factory=dict)

    def add_cluster(self, cluster: Cluster) -> None:
        """Adds those that a cluster knows of."""
        self.busy |= cluster._busy_by_dump
        self.pinned |= cluster._pinned_by_dump
        self.limits |= cluster._limits_by_dump

    def add_entries(self, value: Any, origin: Origin) -> None:
        """Adds those that the value of the key lists."""
        for entry, place in list_under(value, "from_dump", origin).located():
            fields = Fields(
                entry, "an entry of from_dump", place, ("node", "busy", "pinned", "queue", "budget", "kind")
            )
            if "pinned" in fields:
                self.pinned.add(fields.text("pinned"))
            elif what := next((each for each in ("queue", "budget") if each in fields), None):
                self.limits[what, fields.text(what)] = fields.text("kind")
            else:
                self.busy.update((fields.text("node"), each) for each in fields.read("busy", device_numbers))


def to_native(cluster: Cluster) -> list[dict[str, Any]]:
    """The entries that `FromDump` reads back, for what the cluster still has."""
    entries: list[dict[str, Any]] = [
        {"node": node.name, "busy": busy}
        for node in cluster.nodes
        if (busy := [each for each in node.busy if (node.name, each) in cluster._busy_by_dump])
    ]
    pinned = (work.name for work in cluster.running if work.pinned and work.name in cluster._pinned_by_dump)
    entries += ({"pinned": name} for name in pinned)
    limits = [("queue", each.name) for each in cluster.queues] + [
        ("budget", each.name) for each in cluster.budgets
    ]
    kinds = cluster._limits_by_dump
    return entries + [
        {what: name, "kind": kinds[what, name]} for what, name in limits if (what, name) in kinds
    ]
