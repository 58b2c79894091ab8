"""Whether one request, alone, can be served by a set of nodes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.indexed import Demand, NodeState, Piece, PiecePlacement, covers, minus
from cosa_lattice.allocation.node.device_state import NOTHING, DeviceNeed, most_copies
from cosa_lattice.allocation.node.packing import pack
from cosa_lattice.allocation.node.shape_search import backtrack
from cosa_lattice.stopping import SearchLimit, Steps

PLENTY = 1e9
"""More copies than any batch asks for."""
SEARCH_STEPS = 3000
Floats = NDArray[np.float64]


class FreeCapacity:
    """Nodes, grouped by what they have free."""

    def __init__(self, sites: Sequence[NodeState]) -> None:
        groups: dict[NodeState, list[int]] = {}
        for node, site in enumerate(sites):
            groups.setdefault(site, []).append(node)
        self.sites, self.nodes = list(groups), list(groups.values())
        self.counts = np.array([len(nodes) for nodes in self.nodes], dtype=float)
        self.resources = np.array([site.resources for site in self.sites], dtype=float)
        self._by_devices: dict[DeviceNeed, Floats] = {NOTHING: np.full(len(self.sites), PLENTY)}
        self._accepted: dict[object, NDArray[np.bool_]] = {}
        self._domains: dict[str | None, dict[str | None, NDArray[np.intp]]] = {}

    @cached_property
    def rooms(self) -> list[Fraction]:
        return [site.kind.hardware.room(site.state) for site in self.sites]

    @cached_property
    def _whole(self) -> NDArray[np.intp]:
        return np.array([site.state.count(site.kind.hardware.unit) for site in self.sites])

    def accepted(self, piece: Piece) -> NDArray[np.bool_]:
        if (key := (piece.models, piece.within)) not in self._accepted:
            self._accepted[key] = np.array([piece.accepts(site.kind) for site in self.sites])
        return self._accepted[key]

    def by_devices(self, piece: Piece) -> Floats:
        """As `copies`, but with no regard to resources."""
        if (ask := piece.ask) not in self._by_devices:
            copies = [most_copies(site.kind.hardware, site.state, ask) for site in self.sites]
            self._by_devices[ask] = np.array(copies, dtype=float)
        return self._by_devices[ask] * self.accepted(piece)

    def copies(self, piece: Piece) -> Floats:
        """An upper bound on the copies of `piece` that one node of each site holds."""
        copies = self.by_devices(piece)
        for column, amount in enumerate(piece.resources):
            if amount:
                copies = np.minimum(copies, np.floor(self.resources[:, column] / float(amount) * (1 + 1e-14)))
        return copies

    def domains(self, within: str | None) -> dict[str | None, NDArray[np.intp]]:
        """The sites that have each value of a label."""
        if within not in self._domains:
            found: dict[str | None, list[int]] = {}
            for index, site in enumerate(self.sites):
                if within is None or within in site.kind.labels:
                    found.setdefault(site.kind.labels[within] if within else None, []).append(index)
            self._domains[within] = {value: np.array(sites) for value, sites in found.items()}
        return self._domains[within]

    def most(self, demand: Demand) -> dict[str | None, int]:
        """For each domain that might serve `demand`, an upper bound on how many times."""
        limits = [(self.copies(piece), count) for piece, count in demand.counts.items()]
        if len(limits) > 1:
            limits += self._joint_limits(demand)
        supply = np.array([each for each, _ in limits]) * self.counts
        needed = np.array([count for _, count in limits])
        if not (domains := self.domains(demand.within)):
            return {}
        starts = [0, *itertools.accumulate(map(len, domains.values()))][:-1]
        totals = np.add.reduceat(supply[:, np.concatenate(list(domains.values()))], starts, axis=1)
        times = (totals.T // needed).min(axis=1).tolist()
        return {value: int(most) for value, most in zip(domains, times, strict=True) if most}

    def _joint_limits(self, demand: Demand) -> Iterator[tuple[Floats, int]]:
        """Counts whole devices in blocks, rounding up: the most that each site holds, and the need."""
        sizes = tuple(sorted({piece.ask.size for piece in demand.counts} - {0}))
        for block in {1, *sizes} if sizes else ():
            need = sum(-(-piece.ask.size // block) * count for piece, count in demand.counts.items())
            yield _most_blocks(sizes, block, int(self._whole.max()))[self._whole], need

    def serve(self, demand: Demand) -> list[PiecePlacement] | None:
        """Grants for `demand`, or None if there are none. Raises SearchLimit if it cannot tell."""
        useful = sum(self.copies(piece) for piece in demand.counts)
        gave_up = False
        tried: set[object] = set()
        for value in self.most(demand):
            sites = self.domains(demand.within)[value]
            sites = sites[np.asarray(useful)[sites] > 0]
            pieces = len(demand.pieces)
            nodes = [(node, self.sites[site]) for site in sites for node in self.nodes[site][:pieces]]
            # Racks are often alike, and then fail alike.
            if (
                key := tuple((s.kind.hardware, s.kind.model, s.state, s.resources) for _, s in nodes)
            ) in tried:
                continue
            tried.add(key)
            try:
                if grants := assign(demand.pieces, nodes):
                    return grants
            except SearchLimit:
                gave_up = True
        if gave_up:
            raise SearchLimit
        return None

    def serves(self, demand: Demand) -> bool | None:
        """None if the search gave up."""
        try:
            if len(demand.counts) == 1 and not _may_be_shaped(next(iter(demand.counts))) and self._exact:
                return bool(self.most(demand))
            return self.serve(demand) is not None
        except SearchLimit:
            return None

    @cached_property
    def _exact(self) -> bool:
        return bool(self.resources.max(initial=0) < 1e13)


@lru_cache(1024)
def _most_blocks(sizes: tuple[int, ...], block: int, devices: int) -> Floats:
    """A knapsack: for each number of free devices, the most blocks that pieces of `sizes` add up to."""
    most: list[int] = []
    for free in range(devices + 1):
        most.append(max((most[free - size] - (-size // block) for size in sizes if size <= free), default=0))
    return np.array(most, dtype=float)


def _may_be_shaped(piece: Piece) -> bool:
    return piece.ask.term is not None and piece.ask.term.keyword != "GROUP"


def assign(
    pieces: Sequence[Piece], nodes: Sequence[tuple[int, NodeState]], steps: Steps | None = None
) -> list[PiecePlacement] | None:
    """Searches for a node for each piece. Equal sites should be next to each other."""
    order = sorted(range(len(pieces)), key=lambda index: _largest_first(pieces[index]))
    steps = steps or Steps(SEARCH_STEPS + 4 * (len(pieces) + len(nodes) * len(set(pieces))))
    loads: list[list[DeviceNeed]] = [[] for _ in nodes]
    left = [site.resources for _, site in nodes]

    def moves(level: int, previous: int) -> Iterator[tuple[int, int]]:
        piece = pieces[order[level]]
        start = previous if level and piece is pieces[order[level - 1]] else 0
        for index in range(start, len(nodes)):
            site, had = nodes[index][1], left[index]
            if index > start and not loads[index] and not loads[index - 1] and site == nodes[index - 1][1]:
                continue
            steps.take()
            asks = [*loads[index], piece.ask]
            if piece.accepts(site.kind) and covers(had, piece.resources) and _packs(site, asks):
                loads[index], left[index] = asks, minus(had, piece.resources)
                yield index, index
                loads[index], left[index] = asks[:-1], had

    chosen = backtrack(0, len(pieces), moves, lambda level, index: object(), steps)
    if chosen is None:
        return None
    spots = {i: iter(pack(nodes[i][1].kind.hardware, nodes[i][1].state, loads[i]) or ()) for i in set(chosen)}
    grants = {
        place: PiecePlacement(nodes[i][0], next(spots[i])) for place, i in zip(order, chosen, strict=True)
    }
    return [grants[place] for place in range(len(pieces))]


def _packs(site: NodeState, asks: list[DeviceNeed]) -> bool:
    return asks[-1] is NOTHING or pack(site.kind.hardware, site.state, asks) is not None


def _largest_first(piece: Piece) -> tuple[int, ...]:
    return not piece.models, -piece.ask.size, not any(piece.resources), -piece.ask.units, piece.index
