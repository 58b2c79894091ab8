"""Every design of a grid as a row of numbers, and the optimistic accelerator of a box of such rows.

In each column less is better, so resources are negated. A mapping that is legal on one row is then legal
on any row of the same regime that is nowhere greater, and costs no more there.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosa_lattice.designs.regimes import Traits
from cosa_lattice.scheduling.data.accelerator import UM2_PER_MM2, Accelerator, Level
from cosa_lattice.scheduling.data.constraints import Constraint, MinUtilisation, UtilisationRange
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.sweeps.grid import Grid

# The columns of each level. First come its resources, which are negated.
CAPACITY = 0  # bits
MESH = slice(1, 3)  # X and Y
BANDWIDTHS = slice(3, 6)  # read, write and shared
_RESOURCES = 6
PRICES = slice(6, 9)  # a read, a fill and an update
CLUSTERS = 9  # the most instances that are charged for an access
GATED_LEAK = 10  # of an instance in use
_MOST_CLUSTERS = 11  # the clusters again, negated, to tell whether a box's designs differ in them
_LEVEL_COLUMNS = 12
PRO_RATA = 0
"""In place of a level's clusters, where designs differ in them: an access is paid for by its part of one."""
# Those of the whole design end the row. The first two are resources.
_LANES, _MOST_MACS, _LEAST_MACS, _LEAK = -4, -3, -2, -1


@dataclass(frozen=True, eq=False)
class Hardware:
    """One row: a design, or the best or the worst of each column over several.

    Attributes:
        row: Its columns.
        regime: The number of its regime.
        like: A priced design of that regime, for all that no column says.
    """

    row: np.ndarray
    regime: int
    like: Accelerator

    @cached_property
    def key(self) -> Hashable:
        """A key that is equal for equal hardware."""
        return self.regime, self.row.tobytes()

    @property
    def levels(self) -> np.ndarray:
        """The columns of each level."""
        return self.row[:_LANES].reshape(-1, _LEVEL_COLUMNS)

    @property
    def least_macs(self) -> float:
        """The fewest MACs that a mapping may use."""
        return float(self.row[_LEAST_MACS])

    @property
    def most_macs(self) -> float:
        """The most. It can be fewer than the meshes have, which may be the largest of different designs."""
        return float(-self.row[_MOST_MACS])

    @property
    def leak_pj(self) -> float:
        """What leaks in a cycle under every mapping."""
        return float(self.row[_LEAK])

    @property
    def without_leak(self) -> np.ndarray:
        """All its columns but that one."""
        return self.row[:_LEAK]

    def accelerator(self, leak_pj: float | None = None) -> Accelerator:
        """An accelerator on which each mapping costs just what the row says, with `leak_pj` if given."""
        design = self._without_leak
        if not (leak_pj := self.leak_pj if leak_pj is None else leak_pj):
            return design
        # The outermost level has one instance, so what it leaks is what the whole design does.
        outermost = replace(design.levels[0], leak_pj=leak_pj, gated=False)
        return replace(design, levels=(outermost, *design.levels[1:]))

    @cached_property
    def _without_leak(self) -> Accelerator:
        like, levels, instances = self.like, [], 1
        for level, columns in zip(like.levels, self.levels.tolist(), strict=True):
            levels.append(_level_of(level, columns, instances))
            instances *= math.prod(levels[-1].fanout)
        rules: list[Constraint] = [rule for rule in like.constraints if not isinstance(rule, MinUtilisation)]
        least = min(1.0, (self.least_macs - 0.5) / instances)
        if self.most_macs < float(instances):
            rules.append(UtilisationRange(least, most_macs=int(self.most_macs)))
        elif self.least_macs > 1:
            rules.append(MinUtilisation(least))
        return replace(
            like,
            levels=tuple(levels),
            mac=like.mac if like.mac.gated else replace(like.mac, leak_pj=None),
            vector=like.vector and replace(like.vector, lanes=int(-self.row[_LANES]), leak_pj=None),
            constraints=tuple(rules),
        )


class DesignTable:
    """The designs of a grid, in the order in which it lists them.

    Designs of one *regime* differ only in what the columns say. `layers` are all that they are to run. With
    `pad`, the sizes that those may be padded to follow the meshes. With `buffered`, it matters which level
    is the buffer of a fused plan.

    Attributes:
        places: For each design, its place on each axis of the grid.
        area_mm2: Each design's area, which is 0 where no part has one.
        regimes: The number of each design's regime.
    """

    def __init__(
        self, grid: Grid, layers: Sequence[Workload], pad: bool = False, buffered: bool = False
    ) -> None:
        self.grid = grid
        self.places = np.indices(grid.lengths).reshape(len(grid.lengths), -1).T
        self.area_mm2, self._leak_pj = np.zeros(grid.size), np.zeros(grid.size)
        self._instances, self.traits = np.ones(grid.size), Traits(layers, pad, buffered)
        self._kinds = [self.places[:, at] for at, axis in enumerate(grid.axes) if self._has_dim(axis)]
        columns = [column for index in range(len(grid.base.levels)) for column in self._level_columns(index)]
        columns += self._whole_columns()
        self.area_mm2 /= UM2_PER_MM2
        self.regimes = np.unique(np.array(self._kinds), axis=1, return_inverse=True)[1].ravel()
        self._first = np.array([column[0] for column in columns])
        self._varying = [place for place, column in enumerate(columns) if np.any(column != column[0])]
        self.rows = np.array([columns[place] for place in self._varying]).reshape(-1, grid.size).T.copy()
        """Only the columns that vary."""
        self.resources = [
            at
            for at, place in enumerate(self._varying)
            if place - len(columns) in (_LANES, _MOST_MACS)
            or (place < len(columns) + _LANES and place % _LEVEL_COLUMNS < _RESOURCES)
        ]
        """The places among those of the capacities, meshes, bandwidths, lanes and MACs."""
        self._like: dict[int, Accelerator] = {}

    def values(self, index: int) -> tuple[str, ...]:
        """The value of each varied key in one design."""
        return self.grid.values_at(self.places[index].tolist())

    def design(self, index: int) -> Accelerator:
        """One design's accelerator."""
        return self.grid.design(self.values(index))

    def hardware(self, varying: np.ndarray, regime: int) -> Hardware:
        """The hardware of a regime that has these values in the columns that vary."""
        if regime not in self._like:
            self._like[regime] = self.design(int(np.argmax(self.regimes == regime))).priced
        row = self._first.copy()
        row[self._varying] = varying
        levels = row[:_LANES].reshape(-1, _LEVEL_COLUMNS)
        # The fewest clusters would make the accesses of a large array all but free.
        levels[levels[:, CLUSTERS] < -levels[:, _MOST_CLUSTERS], CLUSTERS] = PRO_RATA
        levels[:, _MOST_CLUSTERS] = 0
        return Hardware(row, regime, self._like[regime])

    def optimistic(self, box: np.ndarray) -> Hardware:
        """The most resources and the lowest prices among some designs of one regime, given by index."""
        return self.hardware(self.rows[box].min(axis=0), int(self.regimes[box[0]]))

    def pessimistic(self, box: np.ndarray) -> Hardware:
        """The fewest resources and the highest prices among them."""
        return self.hardware(self.rows[box].max(axis=0), int(self.regimes[box[0]]))

    def best_balanced(self, designs: np.ndarray) -> int:
        """The one among some designs that is the least short of any resource, by its rank among theirs."""
        return int(designs[np.argmax(self._balance(designs))])

    def least_provided(self, designs: np.ndarray) -> int:
        """The one that is the most short of them. If one has the least of every resource, it is that."""
        return int(designs[np.argmin(self._balance(designs))])

    def _balance(self, designs: np.ndarray) -> np.ndarray:
        worth = np.zeros(len(designs))
        for column in self.resources:
            _, ranks = np.unique(-self.rows[designs, column], return_inverse=True)
            worth += np.log1p(ranks)
        return worth

    def _has_dim(self, axis: Sequence[int]) -> bool:
        return any(self.grid.variations[key].is_dim for key in axis)

    def _variants(self, name: str) -> tuple[list[Accelerator], np.ndarray]:
        """A priced design for each setting of the keys of one part, and which of them each design has."""
        keys, axes = self.grid.variations, enumerate(self.grid.axes)
        own = [at for at, axis in axes if any(keys[key].level == name for key in axis)]
        settings = np.zeros(self.grid.size, dtype=int)
        for at in own:
            settings = settings * self.grid.lengths[at] + self.places[:, at]
        _, firsts, which = np.unique(settings, return_index=True, return_inverse=True)
        return [self.design(first).priced for first in firsts], which

    def _level_columns(self, index: int) -> list[np.ndarray]:
        designs, which = self._variants(self.grid.base.levels[index].name)
        levels = [design.levels[index] for design in designs]
        own = np.array([_own_figures(level) for level in levels])[which].T
        *columns, area_um2, leak_pj = own
        instances, gated = self._instances, levels[0].gated and index > 0
        self.area_mm2 += area_um2 * instances
        self._leak_pj += 0 if gated else leak_pj * instances
        numbers: dict[Hashable, int] = {}
        kinds = [numbers.setdefault(self.traits.of(design, index), len(numbers)) for design in designs]
        # Only a level with one instance can be the buffer of a fused plan.
        self._kinds += [np.array(kinds)[which], (instances == 1) * self.traits.buffered]
        self._instances = instances * own[MESH].prod(axis=0)
        clusters = np.ceil(instances / levels[0].cluster) if levels[0].cluster > 1 else instances * math.inf
        return [*columns, clusters, leak_pj * gated, -clusters]

    def _whole_columns(self) -> list[np.ndarray]:
        design, macs, lanes = self.design(0).priced, self._instances, np.zeros(self.grid.size)
        self.area_mm2 += (design.mac.area_um2 or 0) * macs
        self._leak_pj += 0 if design.mac.gated else (design.mac.leak_pj or 0) * macs
        if vector := design.vector:
            designs, which = self._variants(vector.name)
            lanes += np.array([each.vector and each.vector.lanes for each in designs])[which]
            self.area_mm2 += (vector.area_um2 or 0) * lanes
            self._leak_pj += (vector.leak_pj or 0) * lanes
        rules = [rule for rule in design.constraints if isinstance(rule, MinUtilisation)]
        counts, which = np.unique(macs, return_inverse=True)
        least = [float(max([1, *(rule.least_of(int(count)) for rule in rules)])) for count in counts]
        return [-lanes, -macs, np.array(least)[which], self._leak_pj]


def _own_figures(level: Level) -> list[float]:
    """The columns that do not depend on how many instances a level has; then its area and its leakage."""
    bandwidths = level.read_bandwidth, level.write_bandwidth, level.shared_bandwidth
    resources = (
        math.inf if each is None else each for each in (level.capacity_bits, *level.fanout, *bandwidths)
    )
    return [*(-float(each) for each in resources), *level.access_pj, level.area_um2 or 0, level.leak_pj or 0]


def _level_of(like: Level, columns: list[float], instances: int) -> Level:
    capacity, x, y, *bandwidths = (None if each == -math.inf else -each for each in columns[:_RESOURCES])
    sharing = like.cluster if (clusters := columns[CLUSTERS]) == PRO_RATA else 1
    read_pj, write_pj, update_pj = (pj / sharing for pj in columns[PRICES])
    # The least cluster under which no more instances are charged for than the row has clusters.
    cluster = 1 if clusters in (PRO_RATA, math.inf) else -(-instances // int(clusters))
    return replace(
        like,
        capacity_bits=None if capacity is None else int(capacity),
        fanout=(int(x or 1), int(y or 1)),
        read_bandwidth=bandwidths[0],
        write_bandwidth=bandwidths[1],
        shared_bandwidth=bandwidths[2],
        read_pj=read_pj,
        write_pj=write_pj,
        update_pj=update_pj,
        cluster=cluster,
        leak_pj=columns[GATED_LEAK] or None,
    )
