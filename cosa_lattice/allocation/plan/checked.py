"""An assignment in the user's own names and device numbers, once it has passed the checker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from cosa_lattice.allocation.batch.filling import Filling
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, Demand, PiecePlacement
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.copying import made_of
from cosa_lattice.allocation.node.device_numbers import placement_of
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.plan.check import Checker
from cosa_lattice.allocation.results import Move
from cosa_lattice.allocation.time_limit import check_time


class CheckedAssignment:
    """What a legal assignment gives each request, and does to running work. Raises IllegalPlan otherwise.

    `before` is what is free with only the running work, where the plan leaves it, and `after` with the served
    requests too. Only `barred_before` and `barred_after` know of cordons, and of other running work's rules.
    """

    def __init__(self, order: RequestOrder, assignment: Assignment, checker: Checker | None = None) -> None:
        """`checker` is that of another assignment of the same batch."""
        self._order, batch = order, order.batch
        self.checker = checker or Checker(
            batch.cluster, batch.requests, batch.side_constraints, batch.disruption
        )
        self.assignment = assignment = on_their_own_devices(batch, assignment)
        taken = {batch.owner_of[option]: option for option, placed in enumerate(assignment) if placed}
        first = len(batch.requests)
        given = placements_of(batch, assignment)
        self.placements = tuple(given[taken[owner]] if owner in taken else () for owner in range(first))
        residents = list(enumerate((each.work for each in batch.residents), first))
        self.moves = tuple(Move(w, given[taken[o]]) for o, w in residents if o in taken and given[taken[o]])
        self.evictions = tuple(work for owner, work in residents if owner not in taken)
        ranks = {o: batch.class_of[option].rank for o, option in taken.items() if batch.class_of[option].rank}
        self.usages = self.checker.check(
            self.placements,
            [(move.work, move.placements) for move in self.moves],
            self.evictions,
            {batch.name_of(taken[owner]): rank for owner, rank in ranks.items()},
        )
        self.served = batch.served_by_class(assignment)
        self.barred_after = FreeCapacity(Filling(batch, assignment).states)
        self.running = [
            placed if c.resident else None for c, placed in zip(batch.class_of, assignment, strict=True)
        ]
        """The assignment of the residents alone."""
        self.barred_before = (
            FreeCapacity(Filling(batch, self.running).states) if batch.residents else order.now
        )
        self.before, self.after = self._unbarred(self.barred_before), self._unbarred(self.barred_after)

    @cached_property
    def resources_before(self) -> list[Mapping[str, Quantity]]:
        """Each node's free resources in `before`, in the user's amounts."""
        batch = self._order.batch
        if not batch.residents:
            return [usage.resources for usage in batch.usages]
        usages = batch.cluster.usage(
            without={w.name for w in self.evictions} | {move.name for move in self.moves}
        )
        for placement in (each for move in self.moves for each in move.placements):
            usages[placement.node].take(placement)
        return [usage.resources for usage in usages.values()]

    def _unbarred(self, free: FreeCapacity) -> FreeCapacity:
        batch = self._order.batch
        if not any(each.barred or each.domains or each.residents for each in batch.node_types):
            return free
        pairs = zip(free.state_of_node.tolist(), batch.empty_states, strict=True)
        return FreeCapacity(
            [free.states[state]._replace(node_type=empty.node_type) for state, empty in pairs]
        )


def on_their_own_devices(batch: Batch, assignment: Assignment) -> Assignment:
    """Renumbers devices that are alike, so that work which stays, and was only counted, keeps its own."""
    stays = [o for c in batch.classes if c.action == "stay" for o in c.members if assignment[o]]
    given: dict[int, set[int]] = {}
    own: dict[int, set[int]] = {}
    for option in stays:
        for devices, placed in ((given, assignment[option] or ()), (own, batch.home(option))):
            for node, choice in placed:
                devices.setdefault(node, set()).update(choice.devices)
    swaps = {
        node: dict(zip(sorted(own[node] - given[node]), sorted(given[node] - own[node]), strict=True))
        for node in own
    }

    def renumbered(place: PiecePlacement) -> PiecePlacement:
        if not (swap := swaps.get(place.node)):
            return place
        devices = tuple(sorted(swap.get(device, device) for device in place.choice.devices))
        return PiecePlacement(place.node, place.choice._replace(devices=devices))

    result: Assignment = (
        [placed and list(map(renumbered, placed)) for placed in assignment] if stays else assignment
    )
    for option in stays:
        result[option] = batch.home(option)
    return result


def placements_of(batch: Batch, assignment: Assignment) -> list[tuple[Placement, ...]]:
    """For each option that starts or moves, what an assignment gives it, in node names and device numbers."""
    pairs = zip(batch.class_of, assignment, strict=True)
    nodes = batch.cluster.nodes
    return [named(nodes, c.demand, placed) if placed and c.action != "stay" else () for c, placed in pairs]


def named(nodes: Sequence[Node], demand: Demand, placed: Sequence[PiecePlacement]) -> tuple[Placement, ...]:
    """Where the pieces of a demand are, in node names and device numbers."""
    request = demand.example
    if len(placed) == 1:
        [(node, (devices, offset))] = placed
        share, profile = demand.first_part
        return (
            made_of(Placement, nodes[node].name, devices, share, profile, offset, request.resources, 0, 0),
        )
    found: dict[tuple[int, int, int], Placement] = {}
    previous = None
    for (part, index), (node, choice) in zip(demand.numbered_pieces(), placed, strict=True):
        check_time()
        if earlier := found.get((part, index, node)):
            found[part, index, node] = replace(
                earlier, devices=tuple(sorted(earlier.devices + choice.devices))
            )
        else:
            resources = {} if part == previous else request.resources
            found[part, index, node] = placement_of(
                nodes[node].name, demand.term(index), choice, resources, index, part
            )
        previous = part
    return tuple(found.values())
