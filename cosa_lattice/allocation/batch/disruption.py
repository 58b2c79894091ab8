"""What a plan may do to running work, and the cluster once nodes are drained or have failed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.affinity import LARGEST_COUNT
from cosa_lattice.allocation.batch.cluster import Cluster, Work, named_by
from cosa_lattice.allocation.batch.host_lists import number_ranges
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.arguments import tuple_of, wrong_value
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.allocation.node.topology import device_range
from cosa_lattice.errors import InputError


@dataclass(frozen=True)
class SetAside:
    """What reservations keep from a batch, besides the whole devices that are marked as busy for them."""

    placements: tuple[Placement, ...]
    """The resources, shares and slices. They fit beside the running work."""
    barred: Callable[[Request], frozenset[str]]
    """The nodes on which a request may not start."""


@dataclass(frozen=True)
class Disruption:
    """What a plan may do to running work. By default, nothing."""

    moves: int = 0
    """How many pieces of work may move, besides those that leave a drained node."""
    preempt: bool = False
    drained: frozenset[str] = frozenset()
    closed: frozenset[str] = frozenset()
    """The nodes that take nothing, whatever is tolerated: the drained ones, and those that have failed."""
    set_aside: SetAside | None = None
    waits: bool = False
    """Whether evicted work has ended before any request starts, so that a queue may be back in its limit."""

    def __post_init__(self) -> None:
        check_whole(self.moves, 0, LARGEST_COUNT, "the number of moves")
        if not isinstance(self.preempt, bool):
            raise wrong_value("preempt", "true or false", self.preempt)

    def drains(self, work: Work) -> bool:
        """Whether some of the work is on a drained node."""
        return bool(self.drained) and any(each.node in self.drained for each in work.placements)


NO_DISRUPTION = Disruption()


def disrupted(
    cluster: Cluster, moves: int, preempt: bool, drain: str | Iterable[str], fail: str | Iterable[str]
) -> tuple[Cluster, Disruption, tuple[Work, ...]]:
    """The cluster with its drains and failures marked, what a plan may do, and the work that has failed."""
    nodes = {node.name: node for node in cluster.nodes}
    to_drain = tuple_of(str, drain, "drain", "names")
    drained = {name for each in to_drain for name in named_by(each, nodes, "drain", "node")}
    down, broken = failures(fail, nodes)
    disruption = Disruption(moves, preempt, frozenset(drained), frozenset(drained | down))
    if not drained and not down and not broken:
        return cluster, disruption, ()
    failed = tuple(
        work
        for work in cluster.running
        if any(p.node in down or not broken.get(p.node, set()).isdisjoint(p.devices) for p in work.placements)
    )
    for name in disruption.closed | broken.keys():
        node = nodes[name]
        busy = (*node.busy, *(range(node.devices) if name in down else broken.get(name, ())))
        nodes[name] = replace(node, busy=busy, cordoned=node.cordoned or name in disruption.closed)
    cluster = cluster.release([work.name for work in failed])
    # What has failed stays busy, whatever the next dump says.
    by_dump = frozenset(
        (n, d) for n, d in cluster._busy_by_dump if n not in down and d not in broken.get(n, ())
    )
    return replace(cluster, nodes=tuple(nodes.values()), _busy_by_dump=by_dump), disruption, failed


def failures(fail: str | Iterable[str], nodes: dict[str, Node]) -> tuple[set[str], dict[str, set[int]]]:
    """The nodes that have failed, and by node the devices."""
    down: set[str] = set()
    broken: dict[str, set[int]] = {}
    for text in tuple_of(str, fail, "fail", "names"):
        hosts, _, devices = text.rpartition(":")
        ranges = number_ranges(devices.removeprefix("[").removesuffix("]"))
        if text in nodes or not hosts or not (ranges or hosts in nodes):
            down.update(named_by(text, nodes, "fail", "node"))
            continue
        if not ranges:
            raise InputError(f"cannot fail {text}: give device numbers or rising ranges, as in {hosts}:0,2-3")
        for name in named_by(hosts, nodes, "fail", "node"):
            if (last := max(each[-1] for each in ranges)) >= nodes[name].devices:
                raise InputError(f"cannot fail {name}:{last}: {device_range(nodes[name].devices)}")
            broken.setdefault(name, set()).update(*ranges)
    return down, broken
