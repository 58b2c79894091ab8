"""Best fit over a job's whole life: it goes where the least will be free until it ends."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.roles import Domains
from cosa_lattice.allocation.node.device_state import SMALL_NODE, DeviceChoice, DeviceNeed, without
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.replay.engine.job_types import ROOM, WHOLE, Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import (
    NOTHING_RESERVED,
    FirstFit,
    Numbers,
    Reserved,
    choices,
    depends_on_the_order,
)
from cosa_lattice.allocation.replay.engine.snapshot import Snapshot
from cosa_lattice.allocation.replay.engine.waiting import Line
from cosa_lattice.allocation.replay.methods.heights import StateHeights
from cosa_lattice.allocation.replay.methods.weights import Weights


class BestFit(FirstFit):
    """Gives each piece the node with the least free on average, and the devices that keep its height up.

    So jobs that end together share a node, and long jobs keep off the nodes that are about to be empty.
    Without `heights`, a piece gets the devices that break up the least now.
    """

    def __init__(self, cluster: LiveCluster, weights: Weights, heights: bool) -> None:
        self._cluster, self._weights = cluster, weights
        self._heights = StateHeights(cluster.types) if heights else None
        bare = cluster.forecast.at(np.inf)[1]
        self._devices = np.where(bare[WHOLE] > 0, bare[WHOLE], -1)[:, None]
        self._scales = np.zeros(len(bare))
        self._scales[:WHOLE] = weights.resources / max(len(bare[:WHOLE]), 1)
        self._scales[ROOM] = 1
        self._scales /= np.maximum(bare.max(axis=1), 1)
        self._seconds = 1.0
        self._average: Floats | None = None

    def place(
        self,
        snapshot: Snapshot,
        line: Line,
        seconds: float = 0.0,
        only: Mask | None = None,
        reserved: Reserved = NOTHING_RESERVED,
    ) -> list[Holding] | None:
        """As `FirstFit.place`, on the present cluster. It finds a place wherever that does."""
        self._seconds, self._average = self._weights.seconds(seconds), None
        holdings = super().place(snapshot, line, seconds, only, reserved)
        if holdings or not depends_on_the_order(line):
            return holdings
        return FirstFit().place(snapshot, line, seconds, only, reserved)

    def _in_order(self, nodes: Numbers) -> Iterable[int]:
        if len(nodes) > 1:
            free = self._free_on_average()
            for racks in self._cluster.types.racks:
                free = free + self._weights.rack * _by_domain(racks, free)[racks.of_node]
            nodes = nodes[free[nodes].argsort(kind="stable")]
        return map(int, nodes)

    def _domains_in_order(self, domains: Domains, numbers: Numbers) -> Iterable[int]:
        if len(numbers) > 1:
            numbers = numbers[_by_domain(domains, self._free_on_average())[numbers].argsort(kind="stable")]
        return map(int, numbers)

    def _free_on_average(self) -> Floats:
        """For each node, a weighted sum of what is free, averaged over the life of the job."""
        forecast = self._cluster.forecast
        if self._average is None:
            forecast.refresh()
            amounts, nodes, steps = forecast.free.shape
            free = (self._scales @ forecast.free.reshape(amounts, -1)).reshape(nodes, steps)
            worth = free + self._weights.whole_node * (forecast.free[WHOLE] == self._devices)
            self._average = (worth[:, :-1] * self._fractions_of_life(forecast.times)).sum(axis=1) - worth[
                :, 0
            ]
        # The forecast does not know of what is on trial, so only its change from the present is used.
        present = self._snapshot.free
        now = self._scales @ present + self._weights.whole_node * (present[WHOLE] == self._devices[:, 0])
        return np.asarray(now + self._average)

    def _fractions_of_life(self, times: Floats) -> Floats:
        """The fraction of the job's life that falls between each of some times and the next."""
        fractions = np.minimum(np.maximum(times - self._cluster.now, 0) / self._seconds, 1)
        return np.asarray(fractions[..., 1:] - fractions[..., :-1])

    def _choose(self, node: int, need: DeviceNeed, among: Sequence[DeviceChoice]) -> DeviceChoice | None:
        node_type, devices, _ = self._snapshot.states[node]
        hardware = node_type.hardware
        found = tightest(hardware, devices, need)
        if found is None:
            return None
        tight = [found[0]] if not among or found[0] in among else []
        links_matter = need.size and not hardware.topology.is_full and len(devices) <= SMALL_NODE
        if not (self._heights and links_matter):
            return (tight or among)[0]
        return self._highest(node, [*tight, *(among or choices(hardware, devices, need))], self._heights)

    def _highest(self, node: int, among: Sequence[DeviceChoice], heights: StateHeights) -> DeviceChoice:
        """The choice that leaves the node the greatest height, on average over the life of the job."""
        forecast, present = self._cluster.forecast, self._snapshot.states[node]
        forecast.refresh()
        hardware, states = present.node_type.hardware, forecast.states[node]
        on_trial = [d for d, room in enumerate(present.devices) if room != states[0].devices[d]]
        parts = self._fractions_of_life(forecast.times[node]).tolist()
        stages = [
            (part, without(tuple(int(room == hardware.unit) for room in state.devices), on_trial))
            for part, state in zip(parts, states, strict=False)
            if part
        ]
        return max(
            among,
            key=lambda choice: sum(
                part * heights.of(hardware, free, choice.devices) for part, free in stages
            ),
        )


def _by_domain(domains: Domains, values: Floats) -> Floats:
    """The mean of the nodes' values in each domain; and last, of the nodes that are in none."""
    numbers = domains.of_node % (domains.count + 1)
    totals, counts = (np.bincount(numbers, each, domains.count + 1) for each in (values, None))
    return np.asarray(totals / np.maximum(counts, 1))
