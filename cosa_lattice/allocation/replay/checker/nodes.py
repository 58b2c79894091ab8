"""Checks that each run of a replay gets what it asks for, and that nothing is booked twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.plan.check import IllegalPlan, check_node, check_request
from cosa_lattice.allocation.replay.checker.times import JobRun
from cosa_lattice.errors import InputError


class _Usage(NodeUsage):
    """What is in use on a node, where work also ends. It leaves out busy devices: old work may hold one."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.slices: dict[int, list[Placement]] = {}

    def hold(self, placement: Placement) -> None:
        """Adds a placement that will be released."""
        self.take(placement)
        if placement.profile is not None:
            self.slices.setdefault(placement.devices[0], []).append(placement)

    def release(self, placement: Placement) -> None:
        """Takes away a placement that is held."""
        for name, amount in placement.resources.items():
            self.resources[name] += amount
        if placement.share is not None:
            if left := self.shared.pop(placement.devices[0]) - placement.share:
                self.shared[placement.devices[0]] = left
        elif placement.profile is not None:
            # Two slices may exclude the same profile, so the device is filled afresh.
            device = placement.devices[0]
            del self.sliced[device], self.excluded[device]
            self.slices[device].remove(placement)
            for other in self.slices[device]:
                self._take_slice(device, str(other.profile), other.offset)
        else:
            self.whole.difference_update(placement.devices)


class Bookings:
    """What is held on each node."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._usages = {node.name: _Usage(node) for node in nodes}

    def take(self, each: JobRun) -> None:
        """Books what a run holds. Raises InputError if that over-commits a node."""
        for placement in each.run.placements:
            self._usages[placement.node].hold(placement)

    def release(self, each: JobRun) -> None:
        """Frees what a run holds."""
        for placement in each.run.placements:
            self._usages[placement.node].release(placement)

    def start(self, runs: Sequence[JobRun]) -> Iterator[str]:
        """Books some runs, and gives the words for each that is served wrongly, or where there is no room."""
        for each in runs:
            try:
                self._check(each)
                self.take(each)
            except (InputError, IllegalPlan) as error:
                yield f"request {each.request.name}: {error}"

    def _check(self, each: JobRun) -> None:
        needs = each.request.alternatives
        if not 0 <= each.run.alternative < len(needs):
            raise IllegalPlan("it is served a need that it does not have")
        request = needs[each.run.alternative]
        for placement in each.run.placements:
            if not (node := self._nodes.get(placement.node)):
                raise IllegalPlan("it is on an unknown node")
            if node.busy and not set(node.busy).isdisjoint(placement.devices):
                raise IllegalPlan(f"it has a busy device of {node.name}")
            check_node(request, node, NO_DISRUPTION)
        check_request(request, each.run.placements, self._nodes)
