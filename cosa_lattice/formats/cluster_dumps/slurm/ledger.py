"""What is still unclaimed on one node, as the running jobs are put on it."""

from __future__ import annotations

from fractions import Fraction

from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.formats.cluster_dumps.slurm.nodes import capacity_of
from cosa_lattice.formats.cluster_dumps.slurm.records import CPU, GPU, SHARED, Amounts, Holding
from cosa_lattice.formats.cluster_dumps.slurm.sizes import ceiling


class Ledger:
    """One node's free devices and resources.

    Attributes:
        node: The node.
        used: What the node itself reports to be in use.
        unexplained: The part of that which no job has claimed, for each amount that the node reports.
    """

    def __init__(self, node: Node, used: Holding) -> None:
        self.node, self.used = node, used
        self._capacity = capacity_of(node)
        self._left = dict(self._capacity)
        reported = [name for name in self._left if used.knows_gres and name.startswith("gres/")]
        self.unexplained = dict.fromkeys(reported, 0) | {
            name: count for name, count in used.amounts.items() if name in self._left
        }
        self._room = {device: Fraction(1) for device in range(node.devices) if device not in node.busy}
        self._named: set[int] = set()

    def expect(self, devices: tuple[int, ...]) -> None:
        """Keeps devices for the job that names them, so that no guess takes them."""
        self._named.update(devices)

    def claim(self, amounts: Amounts) -> None:
        """Counts amounts as explained."""
        for name in amounts.keys() & self.unexplained.keys():
            self.unexplained[name] = max(0, self.unexplained[name] - amounts[name])

    def rest(self, is_unknown: bool) -> Amounts:
        """What is in use, and held by no job that has been placed. If that `is_unknown`, all its CPUs are."""
        rest = self.unexplained | ({CPU: self._left.get(CPU, 0)} if is_unknown else {})
        # 22.05 counts the GPUs that have shards in use, and not the shards.
        rest[GPU] = max(rest.get(GPU, 0), sum(self._room.get(device) == 1 for device in self.used.devices))
        return {
            name: min(count, self._left[name]) for name, count in rest.items() if count and self._left[name]
        }

    def cpus_taken(self) -> int:
        """How many CPUs the jobs that have been placed hold."""
        return self._capacity.get(CPU, 0) - self._left.get(CPU, 0)

    def free_gpus(self) -> int:
        """How many GPUs nothing holds."""
        return sum(room == 1 for room in self._room.values())

    def place(self, amounts: Amounts, devices: tuple[int, ...], part: int) -> tuple[Placement, bool]:
        """Takes as much of `amounts` as is left, and says whether that was all of it."""
        taken = {name: min(count, self._left[name]) for name, count in amounts.items() if name in self._left}
        for name, count in taken.items():
            self._left[name] -= count
        resources = {name: count for name, count in taken.items() if count and name in self.node.resources}
        is_whole = all(amounts[name] == count for name, count in taken.items())
        count, share = amounts.get(GPU, 0), self._share(amounts)
        if not count and 0 < share <= 1:
            fitting = [device for device, room in self._room.items() if room >= share]
            fitting = [device for device in fitting if device in devices or device not in self._named]
            if fitting:
                device = min(
                    fitting,
                    key=lambda each: (each not in devices, self._room[each], each not in self.used.devices),
                )
                self._room[device] -= share
                return Placement(self.node.name, (device,), share, resources=resources, part=part), is_whole
        count = count or ceiling(share.numerator, share.denominator)
        chosen = self._whole(count, devices)
        return Placement(self.node.name, chosen, resources=resources, part=part), is_whole and len(
            chosen
        ) == count

    def _share(self, amounts: Amounts) -> Fraction:
        held = (name for name in SHARED if self._capacity.get(name))
        return sum(
            (Fraction(amounts.get(name, 0) * self.node.devices, self._capacity[name]) for name in held),
            Fraction(),
        )

    def _whole(self, count: int, named: tuple[int, ...]) -> tuple[int, ...]:
        free = [device for device, room in self._room.items() if room == 1]
        free.sort(key=lambda each: (each not in named, each in self._named, each not in self.used.devices))
        for device in free[:count]:
            self._room[device] = Fraction(0)
        return tuple(sorted(free[:count]))
