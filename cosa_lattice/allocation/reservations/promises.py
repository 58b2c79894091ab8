"""The work that a reservation waits for, and whether its promise still holds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.reservation import Reservation, Turn, awaited
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.plan.check_reservations import broken_promise
from cosa_lattice.allocation.reservations.amounts import Amounts
from cosa_lattice.allocation.reservations.choosing import helpers
from cosa_lattice.allocation.reservations.conflicts import Conflicts
from cosa_lattice.allocation.reservations.fitting import Outcome


class Promises:
    """Makes and tests reservations on one cluster, whose `closed` nodes take nothing."""

    def __init__(self, cluster: Cluster, closed: frozenset[str]) -> None:
        self._cluster, self._closed, self._conflicts = cluster, closed, Conflicts(cluster)
        self._running = {work.name: work for work in cluster.running}

    def made(self, turn: Turn, found: Outcome, others: Sequence[Reservation]) -> Turn | None:
        """A turn with the room that was found for it; None if that cannot be promised beside `others`."""
        turn = tuple(replace(each, placements=found.starts.get(each.name, ())) for each in turn)
        direct = [work.name for each in turn for work in self._conflicts.in_the_way(each)]
        for names in (direct, [*direct, *sorted(found.evictions)]):
            covered = self._covered(self._waiting_for(turn, names), others, found.evictions)
            for candidate in (self._on_held_devices(covered, others), covered):
                if self.fault(candidate, others) is None:
                    return candidate
        renewed, fault = self.renewed(covered, others)
        return None if fault else renewed

    def renewed(self, turn: Turn, others: Sequence[Reservation]) -> tuple[Turn, str | None]:
        """A turn in the room that it has, and why that can no longer be promised, if so.

        Where releases elsewhere have broken its spread, it also waits for the work that crowds its domains.
        Nothing can add to that work, whereas a new place could be upset again and again.
        """
        turn = self._waiting_for(turn, awaited(turn))
        fault = self.fault(turn, others)
        nodes = {node.name for node in self._cluster.nodes}
        if fault and all(p.node in nodes for each in turn for p in each.placements):
            crowding = {work.name for each in turn for work in self._conflicts.crowding(each)}
            if crowding and not self.fault(
                wider := self._waiting_for(turn, awaited(turn) | crowding), others
            ):
                return wider, None
        return turn, fault

    def fault(self, turn: Turn, others: Sequence[Reservation]) -> str | None:
        """Why a turn's room cannot be promised beside other reservations; or None."""
        if fault := broken_promise(self._cluster, turn, self._closed):
            return fault
        for other in others:
            if any(each.placements and self._conflicts.clash(each, other) for each in turn):
                return f"it is in the way of {other.name}"
        amounts = Amounts(self._cluster, [*others, *turn])
        if any(map(amounts.shortage, amounts.needed)):
            return "too little is left beside the other reservations"
        return None

    def _waiting_for(self, turn: Turn, names: Iterable[str]) -> Turn:
        """Each member that has room waits for those of `names` that run. A gang starts as one."""
        wanted = set(names)
        running = tuple(name for name in self._running if name in wanted)
        return tuple(replace(each, waits_for=running if each.placements else ()) for each in turn)

    def _covered(self, turn: Turn, others: Sequence[Reservation], preferred: Collection[str]) -> Turn:
        """A turn that also waits for enough work to free the resources, shares and limits that it needs."""
        amounts = Amounts(self._cluster, [*others, *turn])
        names = amounts.waits_for[next(each.name for each in turn if each.placements)]
        ending, needed = awaited(others), {work.name for work in helpers(self._cluster, turn)}

        def reluctance(name: str) -> tuple[bool, ...]:
            is_chosen = name in preferred
            return (
                name in needed and not is_chosen,
                self._running[name].pinned,
                not is_chosen,
                name not in ending,
            )

        in_the_way = len(names)
        for counted in amounts.needed:
            held, short = amounts.held[counted], amounts.shortage(counted)
            for name in sorted(held, key=lambda name: (reluctance(name), -held[name])) if short else ():
                if short and name not in names:
                    names.append(name)
                    before, short = short, amounts.shortage(counted)
                    if short == before:
                        names.pop()
        for name in reversed(names[in_the_way:-1]):  # work that was added later may free enough without it
            names.remove(name)
            if any(map(amounts.shortage, amounts.needed)):
                names.append(name)
        return self._waiting_for(turn, names)

    def _on_held_devices(self, turn: Turn, others: Sequence[Reservation]) -> Turn:
        """A turn that leaves free devices to others, where the work that it waits for holds enough more."""
        ending = [self._running[name] for name in sorted(awaited(turn))]
        held = _whole_devices(ending) - {(n.name, d) for n in self._cluster.nodes for d in n.busy}
        used = {(p.node, d) for work in ending for p in work.placements for d in p.devices}
        taken = {(p.node, d) for each in (*others, *turn) for p in each.placements for d in p.devices}
        spare: dict[str, list[int]] = {}
        for node, device in sorted(held - taken):
            spare.setdefault(node, []).append(device)

        def moved(each: Placement) -> Placement:
            own = spare.get(each.node)
            if not own or each.share is not None or each.profile is not None:
                return each
            devices = tuple(own.pop() if own and (each.node, d) not in used else d for d in each.devices)
            return each if devices == each.devices else replace(each, devices=tuple(sorted(devices)))

        return tuple(replace(each, placements=tuple(map(moved, each.placements))) for each in turn)


def _whole_devices(works: Iterable[Work]) -> set[tuple[str, int]]:
    whole = (p for work in works for p in work.placements if p.share is None and p.profile is None)
    return {(each.node, device) for each in whole for device in each.devices}
