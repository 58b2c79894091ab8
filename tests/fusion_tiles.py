"""Runs one member's mapping word by word, and counts each instance's reads, fills and updates."""

import math
from collections import Counter, defaultdict
from itertools import pairwise, product
from typing import NamedTuple

from cosa_lattice.scheduling.data.workload import axis_width


class _Loop(NamedTuple):
    level: int
    unrolled: bool
    dimension: str
    size: int
    step: int


def position(tensor, point):
    return tuple(sum(stride * point[name] for name, stride in axis) for axis in tensor.axes)


class Tiles:
    """The tiles of one layer under a mapping, over all the steps of the loops around it."""

    def __init__(self, layer, mapping):
        self.layer, self.mapping, self.depth = layer, mapping, len(mapping.levels)
        self.loops, covered = [], dict.fromkeys(layer.sizes, 1)
        for index, level in reversed(list(enumerate(mapping.levels))):
            for unrolled, loops in ((True, level.spatial_x + level.spatial_y), (False, level.temporal)):
                for name, size in (loop for loop in loops if loop.size > 1):
                    self.loops.insert(0, _Loop(index, unrolled, name, size, covered[name]))
                    covered[name] *= size
        self.sizes, self.cycles, self.macs = covered, 0, 0
        # By tensor and level: the count of each kind for each instance, and all that an instance has held.
        self.counts = defaultdict(lambda: defaultdict(Counter))
        self.held, self.terms = defaultdict(set), defaultdict(Counter)
        self.tile_words = {}

    def keepers(self, tensor):
        return [index for index, level in enumerate(self.mapping.levels) if tensor.name in level.keeps]

    def run(self, coordinates):
        """One step, in which each dimension has these real coordinates. Nothing is left from the last."""
        assert {name: len(each) for name, each in coordinates.items()} == self.sizes, "not the mapping's tile"
        for tensor in self.layer.tensors:
            for parent, child in pairwise([*self.keepers(tensor), self.depth]):
                self._serve(tensor, parent, child, coordinates)
        self.cycles += math.prod(loop.size for loop in self.loops if not loop.unrolled)
        self.macs += math.prod(loop.size for loop in self.loops)

    def _serve(self, tensor, parent, child, coordinates):
        """Moves the tiles of one tensor between a level and the next that keeps it, or the MACs."""
        in_time = [loop for loop in self.loops if loop.level < child and not loop.unrolled]
        in_space = [loop for loop in self.loops if loop.level < child and loop.unrolled]
        extents = self.mapping.extents(child, tuple(self.sizes))
        box = list(product(*(range(axis_width(axis, extents)) for axis in tensor.axes)))
        self.tile_words[tensor.name, child] = len(box)
        is_output, last = tensor is self.layer.output, {}
        for time in product(*(range(loop.size) for loop in in_time)):
            moved = [
                index
                for index, loop in zip(time, in_time, strict=True)
                if loop.dimension in tensor.dimensions
            ]
            shared = {}
            for place in product(*(range(loop.size) for loop in in_space)):
                moved_before, before = last.get(place, (None, set()))
                if moved == moved_before and child < self.depth:
                    continue
                origin = self._offset(tensor, [*in_time, *in_space], [*time, *place])
                tile = {tuple(map(sum, zip(origin, word, strict=True))) for word in box}
                last[place] = moved, tile
                slides = child < self.depth and time and time[-1] > 0
                words = tile - before if slides else tile
                words = {self._real(tensor, word, coordinates) for word in words} if is_output else words
                self._count(tensor, child, place, "fills", words)
                shared[self._instance(parent, place), self._meshes(tensor, in_space, place, parent)] = words
                if is_output and child == self.depth:
                    for level in self.keepers(tensor):
                        self.terms[level, self._instance(level, place)].update(words)
            for (instance, _), words in shared.items():
                self._count(tensor, parent, instance, "reads", words)
                self.counts[tensor.name, parent][instance]["updates"] += len(words) * is_output

    def _count(self, tensor, level, instance, kind, words):
        if tensor is self.layer.output:
            # A word that the instance has never had starts at zero.
            had = self.held[level, instance, kind]
            words, self.held[level, instance, kind] = words & had, words | had
        self.counts[tensor.name, level][instance][kind] += len(words)

    def _offset(self, tensor, loops, indices):
        point = Counter()
        for loop, index in zip(loops, indices, strict=True):
            point[loop.dimension] += index * loop.step
        return position(tensor, point)

    def _instance(self, level, place):
        return place[: sum(loop.unrolled and loop.level < level for loop in self.loops)]

    def _meshes(self, tensor, in_space, place, parent):
        """Which tile an instance wants in each mesh beneath a level. Those that agree share one read."""
        return tuple(
            self._offset(
                tensor, in_space, [i * (loop.level == at) for i, loop in zip(place, in_space, strict=True)]
            )
            for at in sorted({loop.level for loop in in_space if loop.level >= parent})
        )

    def _real(self, tensor, word, coordinates):
        """An output's word in the whole tensor. No shared loop runs over its windows."""
        axes = zip(tensor.axes, word, strict=True)
        return tuple(coordinates[a[0][0]][at] if a == ((a[0][0], 1),) else at for a, at in axes)

    def totals(self, tensor, level):
        """The instances in use, and the reads, fills, updates and unfinished updates that each one has."""
        by_instance, found = self.counts[tensor.name, level], set()
        all_terms = Counter(position(self.layer.output, point) for point in points(self.layer.sizes))
        for instance, counts in by_instance.items():
            terms = self.terms[level, instance].items() if counts["updates"] else ()
            finished = sum(count == all_terms[word] for word, count in terms)
            found.add((counts["reads"], counts["fills"], counts["updates"], counts["updates"] - finished))
        assert len(found) == 1, f"the instances of level {level} differ in {tensor.name}: {found}"
        return len(by_instance), *found.pop()


def points(ranges):
    """Every point of some dimensions, given by their sizes or their coordinates."""
    values = (range(each) if isinstance(each, int) else each for each in ranges.values())
    return (dict(zip(ranges, point, strict=True)) for point in product(*values))
