"""The mappings that solves have found, costed again on any hardware of their regime, all at once.

These figures steer the search, and under a limit on power they prove how fast a best schedule is. So for a
mapping that fits they must be the cost model's, which costs all that the search reports.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.table import (
    BANDWIDTHS,
    CAPACITY,
    CLUSTERS,
    GATED_LEAK,
    MESH,
    PRICES,
    PRO_RATA,
    Hardware,
)
from cosa_lattice.scheduling.cost.cycles import stalling_level
from cosa_lattice.scheduling.cost.model import cost_of, flows_of
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate

# A guess at what a level that is too small for a mapping does to the traffic above it.
_REFETCH_POWER = 0.3
_MOST_SHORTAGE = 1e3


@dataclass(frozen=True, eq=False)
class Solution:
    """A schedule of one part: a layer's `mapping`, or else a fused network's figures on one hardware.

    Its energy is without ungated leakage, and `limits` are the cycles that each limit sets.
    """

    mapping: Mapping | None = None
    figures: Figures = field(default_factory=Figures)
    limits: Table[str, int] = field(default_factory=dict)


class Estimates(NamedTuple):
    """The figures of some solutions on one hardware. Those that do not `fit` it have a guess."""

    solutions: list[Solution]
    parts: np.ndarray
    fit: np.ndarray
    cycles: np.ndarray
    energy_pj: np.ndarray


class _Usage(NamedTuple):
    """What a mapping needs and does on any hardware, by level; or each of these for many mappings."""

    capacity_bits: np.ndarray
    mesh: np.ndarray
    in_use: np.ndarray
    accesses: np.ndarray
    words: np.ndarray
    """On each bandwidth."""
    stall_words: np.ndarray
    """Those that are the transfers of each level that does not overlap."""
    mac_pj: np.ndarray
    compute_cycles: np.ndarray


class KnownMappings:
    """The mappings of the layers of one regime."""

    def __init__(self) -> None:
        self._solutions: dict[Hashable, Solution] = {}
        self._parts: list[int] = []
        self._usages: list[_Usage] = []
        self._stacked: tuple[np.ndarray, _Usage] | None = None

    def add(self, part: int, space: Mapspace, mapping: Mapping) -> Solution:
        """Keeps a mapping of the part at a place, which is legal in `space`."""
        if (part, mapping) not in self._solutions:
            self._solutions[part, mapping] = Solution(mapping)
            self._parts.append(part)
            self._usages.append(_usage(space, mapping))
            self._stacked = None
        return self._solutions[part, mapping]

    def on(self, hardware: Hardware) -> Estimates:
        """Every mapping's cycles and energy, without ungated leakage."""
        if not self._usages:
            return Estimates([], np.empty(0, dtype=int), np.empty(0, dtype=bool), np.empty(0), np.empty(0))
        if self._stacked is None:
            self._stacked = np.array(self._parts), _Usage(*map(np.array, zip(*self._usages, strict=True)))
        (parts, use), levels, like = self._stacked, hardware.levels, hardware.like
        capacity, mesh = -levels[:, CAPACITY], -levels[:, MESH]
        fit = np.all(use.capacity_bits <= capacity, axis=1) & np.all(use.mesh <= mesh, axis=(1, 2))
        macs = use.in_use[:, -1]
        fit &= (hardware.least_macs <= macs) & (macs <= hardware.most_macs)

        shortage = np.clip(use.capacity_bits / np.maximum(capacity, 1), 1, _MOST_SHORTAGE)
        refetched = np.ones_like(shortage)
        refetched[:, :-1] = np.maximum.accumulate(shortage[:, :0:-1], axis=1)[:, ::-1] ** _REFETCH_POWER
        slowed = np.maximum(1, use.mesh.prod(axis=2) / mesh.prod(axis=1)).prod(axis=1)
        slowed = np.maximum(slowed, macs / hardware.most_macs)

        bandwidths = -levels[:, BANDWIDTHS] * (1 + 1e-13)
        busy = np.ceil((use.words / bandwidths).max(axis=2) * refetched)
        stalls = np.zeros_like(busy)
        if stalling := [index for index, level in enumerate(like.levels) if not level.overlap]:
            waits = (use.stall_words / bandwidths).max(axis=3) * refetched[:, None]
            stalls[:, stalling] = np.ceil(waits.max(axis=2))
        stalled = np.cumsum(stalls, axis=1)
        cycles = np.maximum((busy + stalled).max(axis=1), use.compute_cycles * slowed + stalled[:, -1])

        in_use, clusters = use.in_use[:, :-1], levels[:, CLUSTERS]
        pro_rata = in_use / [level.cluster for level in like.levels]
        charged = np.where(clusters == PRO_RATA, pro_rata, np.minimum(in_use, clusters))
        accesses_pj = ((use.accesses * levels[:, PRICES]).sum(axis=2) * charged * refetched).sum(axis=1)
        gated = np.append(levels[:, GATED_LEAK], (like.mac.leak_pj or 0) * like.mac.gated)
        energy_pj = use.mac_pj + accesses_pj + use.in_use @ gated * cycles
        return Estimates(list(self._solutions.values()), parts, fit, cycles, energy_pj)


def _usage(space: Mapspace, mapping: Mapping) -> _Usage:
    design, found = space.accelerator.priced, Candidate.of(space, mapping)
    cost, depth = found.cost, space.depth
    stalling = [index for index, level in enumerate(design.levels) if not level.overlap]
    words, stall_words = np.zeros((depth, 3)), np.zeros((len(stalling), depth, 3))
    for level, receiver, read, written in flows_of(found.workload, space.widths, cost):
        moved = np.array([read, written, read + written], dtype=float) / design.levels[level].word_bits
        if (stalls := stalling_level(design, level, receiver)) is not None:
            stall_words[stalling.index(stalls), level] += moved
        if stalls != level:
            words[level] += moved
    counted = (cost_of(_counting(design, kind), found.workload, mapping, space.widths) for kind in range(3))
    return _Usage(
        np.array([_capacity_needed(space, found, index) for index in range(depth)]),
        np.array(
            [
                [float(math.prod(loop.size for loop in loops)) for loops in (own.spatial_x, own.spatial_y)]
                for own in mapping.levels
            ]
        ),
        np.array([mapping.instances(index) for index in range(depth + 1)], dtype=float),
        np.array([[level.energy_pj / level.instances for level in each.levels] for each in counted]).T,
        words,
        stall_words,
        np.array(float(cost.mac_energy_pj)),
        np.array(float(cost.compute_cycles)),
    )


def _counting(design: Accelerator, kind: int) -> Accelerator:
    """The design on which a level's energy is its number of reads, of fills or of updates."""
    read, fill, update = (float(each == kind) for each in range(3))
    levels = (
        replace(each, read_pj=read, write_pj=fill, update_pj=update, cluster=1) for each in design.levels
    )
    return replace(design, levels=tuple(levels))


def _capacity_needed(space: Mapspace, found: Candidate, index: int) -> float:
    level = found.cost.levels[index]
    needed = [level.used_bits]
    for tensor in found.workload.tensors:
        if (share := space.share(tensor, index)) and (counts := level.tensors.get(tensor.name)):
            bits = space.widths.unfinished[index] if counts.unfinished else space.bits(tensor, index)
            needed.append(math.ceil(math.ceil(counts.tile * bits) / share - 1e-9))
    return float(max(needed) * space.accelerator.levels[index].buffering)
