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
from cosa_lattice.formats.cluster_dumps.failed_devices import only_counts_devices, unexplained
from cosa_lattice.formats.cluster_dumps.planning import is_ending
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.stored_numbers import with_stored_numbers
from cosa_lattice.formats.native.from_dump import FromDump

Limit = TypeVar("Limit", Queue, DisruptionBudget)
IsStored = Callable[[Node | Work | Request | Queue | DisruptionBudget], bool]

_LABEL_PREFIXES = {"kubernetes": "kubernetes.io/", "slurm": "slurm/"}
"""What the reader of each system starts a label of every node with."""


class StateUpdate:
    """Adds dumps to `parts` and `from_dump`. Where a dump speaks of what `is_stored`, the dump is right.

    Attributes:
        ended: The names of the stored work that runs no more, and of the requests that are carried no more.
    """

    def __init__(self, parts: Dump, from_dump: FromDump, is_stored: IsStored, remarks: Remarks) -> None:
        self._parts, self._is_stored, self._remarks = parts, is_stored, remarks
        self._from_dump = from_dump
        self._guessed: set[str] = set()
        self._earlier: dict[str, Work] = {}
        self._changes: dict[str, list[str]] = {}
        self.ended: set[str] = set()
        # What another input replaces is the user's from now on.
        for key, limit in self._limits():
            if not is_stored(limit):
                from_dump.limits.pop(key, None)

    def add(self, system: str, dump: Dump) -> None:
        """Merges the dump of `system`, and notes what it changed in the state."""
        parts, self._changes = self._parts, {}
        has_state = any(map(self._is_stored, parts.nodes))
        hosts = {each.node for work in parts.running if _manager(work) == system for each in work.placements}
        if has_state:
            self._guessed |= dump.guessed
            self._update_work(system, dump)
            self._update_reservations(system, dump)
            self._update_nodes(system, dump, hosts)
            self._drop_deleted_limits(dump)
            counts = (f"{what}: {len(names):,} ({first_few(names)})" for what, names in self._changes.items())
            changes = "; ".join(counts) or "no node or work has changed"
            self._remarks.note(f"The state is brought up to date from {system.title()}; {changes}.")
        else:
            parts.nodes += dump.nodes
            parts.running += dump.running
            self._from_dump.busy.update((node.name, each) for node in dump.nodes for each in node.busy)
            self._from_dump.pinned.update(work.name for work in dump.running if work.pinned)
        parts.requests += dump.requests
        parts.queues += dump.queues
        parts.budgets += dump.budgets
        self._from_dump.limits |= dump.limit_kinds

    def replace_limits(self) -> None:
        """Lets the queues and budgets of any other input replace the stored ones of their names."""
        self._parts.queues = self._newest(self._parts.queues, "queues")
        self._parts.budgets = self._newest(self._parts.budgets, "budgets")

    def restore_numbers(self) -> None:
        """Gives work that has stayed on its node its stored devices. Nodes must have their topologies."""
        if self._earlier or self._guessed:
            self._parts.running = with_stored_numbers(
                self._parts, self._earlier, self._guessed, self._remarks
            )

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
                self._count("still ending" if is_ending(work) else "started", work.name)
                running.append(work)
                self._record_pin(work.name, work.pinned)
        parts.running = running
        listed = waiting | fresh.keys()
        parts.requests = [each for each in parts.requests if not self._is_outdated(each, system, listed)]

    def _update_reservations(self, system: str, dump: Dump) -> None:
        """Drops the carried requests that now run, or that the system no longer has."""
        running, waiting = {work.name for work in dump.running}, {each.name for each in dump.requests}
        carried = []
        for each in self._parts.reservations:
            is_gone = dump.lists_work and each.request.managed_by == system and each.name not in waiting
            if each.name in running or is_gone:
                self._count("carried no more", each.name)
                self.ended.add(each.name)
            else:
                waits_for = tuple(name for name in each.waits_for if name not in self.ended)
                carried.append(replace(each, waits_for=waits_for))
        self._parts.reservations = carried

    def _is_outdated(self, request: Request, system: str, listed: set[str]) -> bool:
        if request.name in listed:
            return request.managed_by == system or self._is_stored(request)
        return request.managed_by == system and self._is_stored(request)

    def _continued(self, stored: Work, fresh: Work) -> Work:
        if {each.node for each in stored.placements} == {each.node for each in fresh.placements}:
            self._earlier[stored.name] = stored
        else:
            self._count("on another node", stored.name)
        by_hand = stored.pinned and stored.name not in self._from_dump.pinned
        self._record_pin(fresh.name, fresh.pinned and not by_hand)
        return replace(fresh, pinned=True) if by_hand else fresh

    def _record_pin(self, name: str, by_dump: bool) -> None:
        (self._from_dump.pinned.add if by_dump else self._from_dump.pinned.discard)(name)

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
                self._from_dump.busy.update((node.name, each) for each in node.busy)
                nodes.append(node)
        self._parts.nodes = nodes

    def _updated_node(self, stored: Node, fresh: Node) -> Node:
        fresh = self._with_faults_counted_once(stored, fresh)
        graph = fresh.graph
        if graph.kind == "full" and stored.devices == fresh.devices:
            graph = stored.graph
        elif graph.kind == "full" and stored.graph.kind != "full":
            problem = f"node {fresh.name} now has {fresh.devices} devices, not {stored.devices}"
            self._remarks.warn(f"{problem}, so its stored topology is dropped", fresh.origin)
        by_hand = self._still_busy(stored, fresh)
        self._from_dump.busy -= {(stored.name, each) for each in range(stored.devices)}
        self._from_dump.busy |= {(fresh.name, each) for each in fresh.busy if each not in by_hand}
        node = replace(fresh, topology=graph, busy=(*fresh.busy, *by_hand))
        if node.cordoned != stored.cordoned:
            self._count("nodes now cordoned" if node.cordoned else "nodes no longer cordoned", node.name)
        elif node != stored:
            self._count("nodes changed", node.name)
        return node

    def _with_faults_counted_once(self, stored: Node, fresh: Node) -> Node:
        """Takes the devices that Kubernetes does not offer, or no longer lists, for those that are marked.

        A marked device that work still holds is counted through that work, and so stands for no other.
        """
        by_hand = set(self._busy_by_hand(stored))
        if not (by_hand and only_counts_devices(fresh)):
            return fresh
        if fresh.devices < stored.devices and fresh.graph.kind == "full":
            missing = range(fresh.devices, stored.devices)
            fresh = replace(fresh, devices=stored.devices, topology=None, busy=(*fresh.busy, *missing))
        works = (*self._earlier.values(), *self._parts.running)
        held = {
            d for work in works for each in work.placements if each.node == fresh.name for d in each.devices
        }
        idle = {each for each in by_hand - held if each < fresh.devices}
        return replace(fresh, busy=tuple(unexplained(fresh.busy, idle)))

    def _still_busy(self, stored: Node, fresh: Node) -> set[int]:
        """The devices that were marked by hand, but for one for each that the node has lost."""
        by_hand, lost = self._busy_by_hand(stored), max(stored.devices - fresh.devices, 0)
        kept = by_hand[: max(len(by_hand) - lost, 0)]
        if dropped := by_hand[len(kept) :]:
            problem = f"node {fresh.name} now has {fresh.devices} devices, not {stored.devices}, so these"
            fate = f"are taken to be gone, and are marked busy no more: {first_few(list(map(str, dropped)))}"
            self._remarks.warn(f"{problem} {fate}", fresh.origin)
        return set(kept)

    def _busy_by_hand(self, node: Node) -> list[int]:
        return [each for each in node.busy if (node.name, each) not in self._from_dump.busy]

    def _absent_node(self, node: Node, in_use: bool) -> Iterator[Node]:
        """A node that has left is dropped, unless the state knows of it what no later dump would."""
        if not (in_use or self._busy_by_hand(node) or node.graph.kind != "full"):
            self._count("nodes gone", node.name)
            return
        self._count("nodes not in the dump, and so cordoned", node.name)
        yield replace(node, cordoned=True)

    def _limits(self) -> Iterator[tuple[tuple[str, str], Queue | DisruptionBudget]]:
        yield from ((("queue", each.name), each) for each in self._parts.queues)
        yield from ((("budget", each.name), each) for each in self._parts.budgets)

    def _drop_deleted_limits(self, dump: Dump) -> None:
        """Drops an earlier dump's queues and budgets that this one lacks, if it has others of their kind.

        With none of a kind, kubectl's list does not show whether that kind was asked for.
        """
        if not (dump.nodes or dump.lists_work):  # a few manifests are no dump of the cluster
            return
        parts, kinds = self._parts, self._from_dump.limits
        absent = [
            key
            for key, _ in self._limits()
            if kinds.get(key) in dump.lists_kind and key not in dump.limit_kinds
        ]
        # A list with no pods may be of one namespace, and the work that they hold back is kept.
        gone = {key for key in absent if dump.lists_work and dump.lists_kind[kinds[key]]}
        # A queue that stays needs its parents.
        leaving = gone | dump.limit_kinds.keys()
        staying = [each for each in parts.queues if ("queue", each.name) not in leaving]
        parents = {each.name: each.parent for each in parts.queues}
        for queue in staying:
            name = queue.parent
            while name is not None and ("queue", name) in gone:
                gone.remove(("queue", name))
                name = parents[name]
        parts.queues = [each for each in parts.queues if ("queue", each.name) not in gone]
        parts.budgets = [each for each in parts.budgets if ("budget", each.name) not in gone]
        for what, name in (key for key in absent if key in gone):
            self._count(f"{what}s gone", name)
            del kinds[what, name]
        if kept := [f"{what} {name}" for what, name in absent if (what, name) not in gone]:
            self._remarks.warn(
                f"an earlier dump gave these, which this one lacks, and they still apply: {first_few(kept)}; "
                "add their kinds to the dump with its pods, or take deleted ones out of the state"
            )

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
