"""Runs a fused plan word by word, with real coordinates. It checks the dataflow, and counts what moves.

With all the padding above a window's first row no reader waits, so the steps are equal, as the cost model has
them. With `symmetric` padding the readers lag, and further steps of the same size finish the last rows.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import count, product

from fusion_rules import loops_of, padded_shape, parts, places_of, rows_of
from fusion_tiles import Tiles, points, position

from cosa_lattice.scheduling.data.graph import shape_of


@dataclass(eq=False)
class Copy:
    """A tensor's words in the buffer, each with the first and the last run in which it must be there."""

    name: str
    loaded_at: int | None = None
    sliding: bool = False
    outside: tuple = ()
    first_reader: object = None
    lives: dict = field(default_factory=dict)

    def touch(self, word, now):
        since = now if self.loaded_at is None or self.sliding else self.loaded_at
        self.lives.setdefault(word, [since, now])[1] = now


class Replay:
    """Raises `AssertionError` if the plan does not compute the network.

    Attributes:
        runs: The place of the layer that runs at each time.
        copies: Each stay of a tensor in the buffer.
        tiles: The counts of each member's mapping, unless the padding is `symmetric`.
        words: For each use that has no mapping, the words that it takes from or gives to a level.
        finished: For each layer's output, the time at which each word got its last term.
        stored: The pinned outputs that must be written to DRAM.
    """

    def __init__(self, network, groups, symmetric=False):
        self.network, self.symmetric = network, symmetric
        self.runs, self.copies, self.tiles, self.words = [], [], {}, defaultdict(Counter)
        self.finished, self.stored = defaultdict(dict), set()
        self._terms, self._written = defaultdict(Counter), {}
        self._unnormalised, self._rescaled = {}, defaultdict(set)
        self._source, self._lags = cache(self._source), cache(self._lags)
        self._due = [Counter(position(a.output, point) for point in points(a.sizes)) for a in network.layers]
        self._done = [set() for _ in network.layers]
        self._run_groups(groups, (), {})
        for place, name in enumerate(network.names):
            assert len(self._done[place]) == sum(self._due[place].values()), f"{name} lacks some of its terms"
            if network.is_result(name):
                self._from_dram(name)
        self._check_online_softmaxes()

    def _run_groups(self, groups, steps, outside):
        before = {}
        for group in groups:
            loops = loops_of(self.network, group, [loop for loop, _ in steps])[len(steps) :]
            before = self._hold(group, 0, before, steps)
            self._run_loops(group, loops, steps, outside | before)

    def _hold(self, group, depth, before, steps):
        here = {}
        for held in (held for held in group.holds if held.depth == depth):
            name = held.tensor
            if held.loaded:
                self._from_dram(name)
                uses = filter(self.network.can_pin, self.network.users[name])
                reader = next((use for use in uses if use.place in places_of(self.network, group)), None)
                assert reader, f"{name} is loaded for nobody"
                outside = tuple(loop for loop, _ in steps)
                here[name] = Copy(name, len(self.runs), held.sliding, outside, reader)
                if all(self._coordinates(reader.place, steps).values()) or self.symmetric:
                    self.copies.append(here[name])
            elif name in group.layers:
                if name not in self._written:
                    self._written[name] = Copy(name)
                    self.copies.append(self._written[name])
                here[name] = self._written[name]
            else:
                assert name in before, f"{name} is held, but it is not loaded, written or left in the buffer"
                here[name] = before[name]
        return here

    def _run_loops(self, group, loops, steps, held):
        if loops:
            depth = len(group.loops) - len(loops) + 1
            lags = self._lags(loops[0]).items()
            ends = (-(-(size + lag) * loops[0].trips_of(place) // size) for place, (lag, size) in lags)
            for step in range(max(ends)):
                inner = (*steps, (loops[0], step))
                self._run_loops(group, loops[1:], inner, held | self._hold(group, depth, {}, inner))
        elif group.groups:
            self._run_groups(group.groups, steps, held)
        else:
            (place,) = places_of(self.network, group)
            self._run_layer(place, group.mapping, steps, held)

    def _above(self, use, link):
        """The rows of padding above the first of a window's source."""
        padding = max(0, shape_of(self.network.layers[use.place], use.tensor)[link.axis] - link.size)
        return -(-padding // 2) if self.symmetric else padding

    def _lags(self, loop):
        """For each layer, the fewest rows that it must lag for its operands to exist, and its size."""
        network, lags = self.network, {}
        for place in loop.places:
            dimension, lag = loop.dimension(place), 0
            for use in (use for use in network.uses[place][:-1] if network.writer.get(use.name) in lags):
                axis, window = rows_of(network, use, loop)
                made = -lags[network.writer[use.name]][0]
                above = sum(self._above(use, link) for link in use.links if link.axis == axis)
                _, stride, span = window or (None, 1, 1)
                lag = next(rows for rows in count(lag) if -(rows + 1) * stride + span - 1 - above < made)
            lags[place] = lag, network.layers[place].sizes[dimension]
        return lags

    def _coordinates(self, place, steps):
        coordinates = {name: list(range(size)) for name, size in self.network.layers[place].sizes.items()}
        for loop, step in steps:
            (lag, size), name, trips = self._lags(loop)[place], loop.dimension(place), loop.trips_of(place)
            factors = [(1, trips)] if loop.is_outermost else loop.factors(place)
            order = sorted(range(size), key=lambda at: [_digit(at, size, *factor) for factor in factors])
            rows = size // trips
            mine = order[max(0, step * rows - lag) : max(0, (step + 1) * rows - lag)]
            coordinates[name] = [at for at in coordinates[name] if at in mine]
        return coordinates

    def _source(self, use):
        """For each position of a layer's tensor, the word of the network's tensor, or None for padding.

        What no link ties is matched in reverse, which no correct plan depends on.
        """
        network, source = self.network, self.network.shapes[use.name]
        own, found, unlinked = shape_of(network.layers[use.place], use.tensor), {}, defaultdict(list)
        for word in reversed(list(product(*map(range, source)))):
            key = (
                _digit(word[k.source_axis], source[k.source_axis], k.source_outer, k.size) for k in use.links
            )
            unlinked[tuple(key)].append(word)
        seen = Counter()
        for at in product(*map(range, own)):
            key = tuple(
                at[link.axis] - self._above(use, link)
                if network.window(use, link.axis)
                else _digit(at[link.axis], own[link.axis], link.outer, link.size)
                for link in use.links
            )
            found[at] = unlinked[key][seen[key] % len(unlinked[key])] if key in unlinked else None
            seen[key] += 1
        return found

    def _run_layer(self, place, mapping, steps, held):
        network, layer = self.network, self.network.layers[place]
        coordinates = self._coordinates(place, steps)
        self.runs.append(place)
        now, (*reads, output) = len(self.runs) - 1, network.uses[place]
        copies = {use: held.get(use.name) if network.can_pin(use) else None for use in network.uses[place]}
        if mapping:
            self._check_homes(place, mapping, copies)
            # Under windows with no padding, a layer sits some steps out.
            if not self.symmetric and all(coordinates.values()):
                self.tiles.setdefault(place, Tiles(layer, mapping)).run(coordinates)
        used, is_elementwise = defaultdict(set), network.spaces[place] is None
        for point in points(coordinates):
            assert tuple(point.values()) not in self._done[place], f"{output.name} repeats {point}"
            self._done[place].add(tuple(point.values()))
            word = position(layer.output, point)
            self._terms[place][word] += 1
            is_finished = self._terms[place][word] == self._due[place][word]
            for use in (use for use in reads if use.kind == "read" or is_finished):
                used[use].add(at := position(use.tensor, point))
                self._read(use, self._source(use)[at], copies[use], word)
            used[output].add(word)
            if copies[output]:
                copies[output].touch(word, now)
            if is_finished:
                self.finished[output.name][word] = now
        for use in (use for use in used if use.kind == "add" or is_elementwise):
            self.words[use]["pinned" if copies[use] else "streamed"] += len(used[use])
        if is_elementwise:
            assert used[output] <= self.finished[output.name].keys(), "a pool is left half done"
            if any(0 < len(coordinates[name]) < layer.sizes[name] for name in layer.across):
                self._unnormalised[output.name] = layer

    def _check_homes(self, place, mapping, copies):
        for use in (use for use in copies if use.kind != "add"):
            home = self.network.buffer if copies[use] else self.network.spaces[place].home(use.tensor)
            assert mapping.home(use.tensor.name) == home, f"the mapping looks for {use.name} elsewhere"

    def _read(self, use, word, copy, into):
        if word is None:
            return
        now, reader = len(self.runs) - 1, self.network.names[use.place]
        made_by = now if copy is None or copy.loaded_at is None or copy.sliding else copy.loaded_at - 1
        if use.name in self.network.writer:
            made = self.finished[use.name].get(word, math.inf)
            assert made <= made_by, f"{reader} reads {use.name}{word} before it is finished"
        for part in (part for part in use.parts if part in self.network.writer):
            whole = len(self.finished[part]) == len(self._due[self.network.writer[part]])
            assert whole, f"{reader} reads a concatenation of {part} before that is finished"
        if copy is None:
            self._from_dram(use.name)
        else:
            assert copy.loaded_at is not None or word in copy.lives, f"{use.name}{word} is not in the buffer"
            copy.touch(word, now)
        if use.name in self._unnormalised:
            self._rescaled[use, into].add(word)

    def _from_dram(self, name):
        self.stored.add(name)

    def _check_online_softmaxes(self):
        """Part of a row can be normalised only in the end, by each sum over one whole row."""
        for name in self._unnormalised:
            assert self.network.online, f"{name} normalises over part of a row"
            assert name not in self.stored, f"{name} reaches DRAM before it is normalised"
        for (use, _), words in self._rescaled.items():
            layer = self._unnormalised[use.name]
            across = [axis[0][0] in layer.across for axis in layer.output.axes]
            rows = Counter(tuple(at for at, a in zip(word, across, strict=True) if not a) for word in words)
            whole = math.prod(layer.sizes[name] for name in layer.across)
            assert [*rows.values()] == [whole], f"{use.name} is not summed over one whole row"

    def loads(self):
        """The words that are loaded for each first reader. Padding, and what nobody reads, come along."""
        network, by_reader, words = self.network, defaultdict(list), {}
        for copy in (copy for copy in self.copies if copy.loaded_at is not None):
            by_reader[copy.first_reader].append(copy)
        for use, copies in by_reader.items():
            looped = {
                axis: count * loop.trips_of(use.place) if loop.is_uneven else network.shapes[use.name][axis]
                for loop in copies[0].outside
                for part in parts(network, use.name, loop)
                for axis, _, count in part
            }
            whole = math.prod(looped.get(at, own) for at, own in enumerate(padded_shape(network, use.name)))
            # What is added to a finished sum is loaded in the steps before too, if the plan says so.
            read = [len(copy.lives) for copy in copies if copy.lives]
            distinct = {word for copy in copies for word in copy.lives}
            words[use] = sum(read) * len(copies) * whole // (len(read) * len(distinct))
        return words

    def live_bits(self, now):
        """The bits of each tensor that must be in the buffer at one time, with finished results narrowed."""
        network, bits = self.network, Counter()
        for copy in self.copies:
            for word, (first, last) in copy.lives.items():
                if first <= now <= last:
                    end = self.finished[copy.name][word] if copy.loaded_at is None else -1
                    wide = now <= end and first < end
                    bits[copy.name] += (
                        network.sum_width(copy.name) if wide else network.width(copy.name, network.buffer)
                    )
        return bits


def _digit(at, width, outer, size):
    """The index along one factor of a position in an axis."""
    return at // (width // (outer * size)) % size
