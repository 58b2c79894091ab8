"""Brings a stored state up to date from a dump, and keeps what no dump can know."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.queues import DisruptionBudget, Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.stored_numbers import with_stored_numbers

Limit = TypeVar("Limit", Queue, DisruptionBudget)
IsStored = Callable[[Node | Work | Request | Queue | DisruptionBudget], bool]

_LABEL_PREFIXES = {"kubernetes": "kubernetes.io/", "slurm": "slurm/"}
"""What the reader of each system starts a label of every node with."""


class StateUpdate:
    """Adds dumps to `parts`. Where a dump speaks of what `is_stored`, the dump is right.

    Attributes:
        ended: The names of the stored work that runs no more.
    """

    def __init__(self, parts: Dump, is_stored: IsStored, remarks: Remarks) -> None:
        self._parts, self._is_stored, self._remarks = parts, is_stored, remarks
        self._earlier: dict[str, Work] = {}
        self._changes: dict[str, list[str]] = {}
        self.ended: set[str] = set()

    def add(self, system: str, dump: Dump) -> None:
        """Merges the dump of `system`, and notes what it changed in the state."""
        parts, self._changes = self._parts, {}
        has_state = any(map(self._is_stored, parts.nodes))
        hosts = {each.node for work in parts.running if _manager(work) == system for each in work.placements}
        if has_state:
            self._update_work(system, dump)
            self._update_nodes(system, dump, hosts)
            counts = (f"{what}: {len(names):,} ({first_few(names)})" for what, names in self._changes.items())
            changes = "; ".join(counts) or "no node or work has changed"
            self._remarks.note(f"The state is brought up to date from {system.title()}; {changes}.")
        else:
            parts.nodes += dump.nodes
            parts.running += dump.running
        parts.requests += dump.requests
        parts.queues += dump.queues
        parts.budgets += dump.budgets

    def replace_limits(self) -> None:
        """Lets the queues and budgets of any other input replace the stored ones of their names."""
        self._parts.queues = self._newest(self._parts.queues, "queues")
        self._parts.budgets = self._newest(self._parts.budgets, "budgets")

    def restore_numbers(self) -> None:
        """Gives work that has stayed on its node its stored devices. Nodes must have their topologies."""
        if self._earlier:
            parts = self._parts
            parts.running = with_stored_numbers(parts.nodes, parts.running, self._earlier, self._remarks)

    def _count(self, what: str, name: str) -> None:
        self._changes.setdefault(what, []).append(name)

    def _update_work(self, system: str, dump: Dump) -> None:
        parts = self._parts
        if not (dump.lists_work or dump.running or dump.requests):
            if kept := [work.name for work in parts.running if _manager(work) == system]:
                self._remarks.warn(
                    f"the dump from {system.title()} lists no work, so the state's is kept: "
                    f"{first_few(kept)}; add the list of pods or jobs, even an empty one, or use --release"
                )
            return
        fresh, waiting = {work.name: work for work in dump.running}, {each.name for each in dump.requests}
        running, seen = [], set()
        for work in parts.running:
            # Release 0.1.0 stored a dump's work with no manager, so its name must do.
            is_namesake = not _manager(work) and (work.name in fresh or work.name in waiting)
            if not (self._is_stored(work) and (is_namesake or _manager(work) == system)):
                running.append(work)
            elif work.name in fresh and _same_uid(work, fresh[work.name]):
                running.append(self._continued(work, fresh[work.name]))
                seen.add(work.name)
            else:
                self._count("waits again" if work.name in waiting else "ended", work.name)
                self.ended.add(work.name)
        for work in dump.running:
            if work.name not in seen:
                self._count("started", work.name)
                running.append(work)
        parts.running = running
        listed = waiting | fresh.keys()
        parts.requests = [each for each in parts.requests if not self._is_outdated(each, system, listed)]

    def _is_outdated(self, request: Request, system: str, listed: set[str]) -> bool:
        if request.name in listed:
            return request.managed_by == system or self._is_stored(request)
        return request.managed_by == system and self._is_stored(request)

    def _continued(self, stored: Work, fresh: Work) -> Work:
        if {each.node for each in stored.placements} == {each.node for each in fresh.placements}:
            self._earlier[stored.name] = stored
        else:
            self._count("on another node", stored.name)
        return replace(fresh, pinned=True) if stored.pinned and not fresh.pinned else fresh

    def _update_nodes(self, system: str, dump: Dump, hosts: set[str]) -> None:
        """`hosts` are the nodes on which the state had work of `system`."""
        if not dump.nodes:
            return
        fresh = {node.name: node for node in dump.nodes}
        in_use = {each.node for work in self._parts.running for each in work.placements}
        nodes, seen = [], set()
        for node in self._parts.nodes:
            is_own = node.name in hosts or any(
                name.startswith(_LABEL_PREFIXES[system]) for name in node.labels
            )
            if not self._is_stored(node) or not (is_own or node.name in fresh):
                nodes.append(node)
            elif node.name in fresh:
                nodes.append(self._updated_node(node, fresh[node.name]))
                seen.add(node.name)
            else:
                nodes += self._absent_node(node, node.name in in_use)
        for node in dump.nodes:
            if node.name in seen:
                seen.remove(node.name)  # so that a name that the dump has twice is still refused
            else:
                self._count("new nodes", node.name)
                nodes.append(node)
        self._parts.nodes = nodes

    def _updated_node(self, stored: Node, fresh: Node) -> Node:
        graph = fresh.graph
        if graph.kind == "full" and stored.devices == fresh.devices:
            graph = stored.graph
        elif graph.kind == "full" and stored.graph.kind != "full":
            problem = f"node {fresh.name} now has {fresh.devices} devices, not {stored.devices}"
            self._remarks.warn(f"{problem}, so its stored topology is dropped", fresh.origin)
        busy = {*fresh.busy, *(device for device in stored.busy if device < fresh.devices)}
        if len(busy) > len(fresh.busy):
            self._remarks.note(
                "Devices that the state has as busy stay so, until they are taken out of its `busy`."
            )
        node = replace(fresh, topology=graph, busy=tuple(busy))
        if node.cordoned != stored.cordoned:
            self._count("nodes now cordoned" if node.cordoned else "nodes no longer cordoned", node.name)
        elif node != stored:
            self._count("nodes changed", node.name)
        return node

    def _absent_node(self, node: Node, in_use: bool) -> Iterator[Node]:
        """A node that has left is dropped, unless the state knows of it what no later dump would."""
        if not (in_use or node.busy or node.graph.kind != "full"):
            self._count("nodes gone", node.name)
            return
        self._count("nodes not in the dump, and so cordoned", node.name)
        yield replace(node, cordoned=True)

    def _newest(self, limits: Sequence[Limit], what: str) -> list[Limit]:
        fresh = {each.name: each for each in limits if not self._is_stored(each)}
        replaced = [each for each in limits if each.name in fresh and self._is_stored(each)]
        if changed := [each.name for each in replaced if each != fresh[each.name]]:
            self._remarks.note(
                f"These {what} of the state are replaced by the inputs': {first_few(changed)}."
            )
        return [each for each in limits if each.name not in fresh or not self._is_stored(each)]


def _manager(work: Work) -> str | None:
    return work.request.managed_by if work.request else None


def _same_uid(stored: Work, fresh: Work) -> bool:
    """Whether the two are one piece of work. A pod that is made again may have the name of the last."""
    uids = {work.request.uid for work in (stored, fresh) if work.request and work.request.uid}
    return len(uids) < 2
