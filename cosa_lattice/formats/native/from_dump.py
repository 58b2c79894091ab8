"""The `from_dump` key of a state: the busy devices and the pins that a dump gave, and the next may lift."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.fields import Fields, list_under
from cosa_lattice.formats.native.node import device_numbers


@dataclass
class FromDump:
    """Each node and device that a dump has made busy, and the name of each work that it has pinned."""

    busy: set[tuple[str, int]] = field(default_factory=set)
    pinned: set[str] = field(default_factory=set)

    def add_cluster(self, cluster: Cluster) -> None:
        """Adds those that a cluster knows of."""
        self.busy |= cluster._busy_by_dump
        self.pinned |= cluster._pinned_by_dump

    def add_entries(self, value: Any, origin: Origin) -> None:
        """Adds those that the value of the key lists."""
        for entry, place in list_under(value, "from_dump", origin).located():
            fields = Fields(entry, "an entry of from_dump", place, ("node", "busy", "pinned"))
            if "pinned" in fields:
                self.pinned.add(fields.text("pinned"))
            else:
                self.busy.update((fields.text("node"), each) for each in fields.read("busy", device_numbers))


def to_native(cluster: Cluster) -> list[dict[str, Any]]:
    """The entries that `FromDump` reads back, for what is still busy or pinned."""
    entries: list[dict[str, Any]] = [
        {"node": node.name, "busy": busy}
        for node in cluster.nodes
        if (busy := [each for each in node.busy if (node.name, each) in cluster._busy_by_dump])
    ]
    pinned = (work.name for work in cluster.running if work.pinned and work.name in cluster._pinned_by_dump)
    return entries + [{"pinned": name} for name in pinned]
