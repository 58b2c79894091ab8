"""What a graph on a design may hold and share, as docs/fusion-formulation.md states it.

Neither this nor the other `fusion_*` modules use the engine's mapspace or search, so they share no mistake.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.data.graph import Elementwise, Link, shape_of
from cosa_lattice.scheduling.data.widths import exact, plain_bits
from cosa_lattice.scheduling.data.workload import Tensor, axis_width
from cosa_lattice.scheduling.mapspace.space import Mapspace


@dataclass(frozen=True, eq=False)
class Use:
    """That the layer at `place` does `read`, `add` or `write` the network's tensor `name`, as `tensor`.

    A concatenation, or what is larger than its source, is the reader's own. `parts` are its sources.
    """

    place: int
    kind: str
    name: str
    tensor: Tensor
    links: tuple[Link, ...]
    parts: tuple[str, ...] = ()


class Window(NamedTuple):
    position: str
    stride: int
    span: int


class RowSteps(NamedTuple):
    """A rank whose layers have these `sizes`, and each choice of the rows that they take in one step."""

    sizes: tuple[int, ...]
    choices: tuple[tuple[int, ...], ...]

    def trips(self, rows):
        return [size // own for size, own in zip(self.sizes, rows, strict=True)]


def window_of(layer, tensor, axis, links=()):
    """The window of one of a tensor's axes, if it has one or a stride."""
    terms = tensor.axes[axis]
    looped = [term for term in terms if layer.sizes[term[0]] > 1]
    # With one position, only a source of another size shows that there is padding or a stride.
    fits = all(axis_width(terms, layer.sizes) % link.size == 0 for link in links if link.axis == axis)
    if fits and len(looped) < 2 and all(stride == 1 for _, stride in looped):
        return None
    others = layer.inputs[0] if tensor is layer.output else layer.output
    position, stride = next((term for term in terms if term[0] in others.dimensions), terms[0])
    span = 1 + sum(step * (layer.sizes[name] - 1) for name, step in terms if name != position)
    return Window(position, stride, span)


class Network:
    def __init__(self, accelerator, graph, online=False):
        self.accelerator, self.graph, self.online = accelerator, graph, online
        self.names = [node.name for node in graph.nodes]
        self.layers = [node.layer for node in graph.nodes]
        self.writer = {name: place for place, name in enumerate(self.names)}
        self.spaces = [
            None if isinstance(layer, Elementwise) else Mapspace(accelerator, layer) for layer in self.layers
        ]
        self.shapes = dict(graph.inputs)
        self.uses = [list(self._uses(place, node)) for place, node in enumerate(graph.nodes)]
        self.users = {
            name: [use for uses in self.uses for use in uses if use.name == name] for name in self.shapes
        }
        self.buffer = self._buffer()
        self.can_pin, self.ranks, self.width = cache(self._can_pin), cache(self._ranks), cache(self._width)
        self._cuts = _cuts(self._all_ties(use for uses in self.uses for use in uses))

    def _uses(self, place, node):
        layer = node.layer

        def own(kind, name, tensor, parts=()):
            shape = list(shape_of(layer, tensor))
            for axis in range(len(shape)) if kind == "read" else ():
                if (window := window_of(layer, tensor, axis)) and layer.sizes[window.position] > 1:
                    shape[axis] = window.stride * layer.sizes[window.position]
            self.shapes[name] = tuple(shape)
            links = tuple(Link(axis, 1, axis, 1, size) for axis, size in enumerate(shape))
            return Use(place, kind, name, tensor, links, parts)

        reads = Counter(edge.source for each in self.graph.nodes for edge in each.edges)
        for tensor in layer.inputs:
            edges = [edge for edge in node.edges if edge.tensor == tensor.name]
            sources = tuple(edge.source for edge in edges)
            name = sources[0] if len(sources) == 1 else f"{node.name}.{tensor.name}"
            if all(source in self.graph.inputs and reads[source] == 1 for source in sources):
                yield own("read", name, tensor)
            elif len(edges) == 1 and self._supplies(layer, tensor, edges[0]):
                yield Use(place, "read", name, tensor, edges[0].links)
            else:
                yield own("read", f"{node.name}.{tensor.name}", tensor, sources)
        for edge in node.edges:
            if edge.tensor == node.layer.output.name:
                yield Use(place, "add", edge.source, node.layer.output, edge.links)
        yield own("write", node.name, node.layer.output)

    def _supplies(self, layer, tensor, edge):
        """Whether a source has as many words as its reader's tensor, apart from padding."""
        rows = {k.axis: k.size for k in edge.links if window_of(layer, tensor, k.axis, edge.links)}
        widths = (min(width, rows.get(axis, width)) for axis, width in enumerate(shape_of(layer, tensor)))
        return math.prod(widths) <= math.prod(self.shapes[edge.source])

    def _buffer(self):
        levels = range(1, len(self.accelerator.levels))
        single = [index for index in levels if self.accelerator.instances(index) == 1]
        for kinds in (("read", "write"), ("read",)):
            for index in single:
                if all(self._some_layer_pins(kind, index) for kind in kinds):
                    return index
        return None

    def _some_layer_pins(self, kind, index):
        uses = (use for uses in self.uses for use in uses if use.kind == kind and self.spaces[use.place])
        return any(_pins(self.spaces[use.place], use.tensor, index) for use in uses)

    def _can_pin(self, use):
        if self.buffer is None or use.parts:
            return False
        if self.spaces[use.place] and use.kind != "add":
            return _pins(self.spaces[use.place], use.tensor, self.buffer)
        return self._some_layer_pins("write" if use.kind == "write" else "read", self.buffer)

    def passes_buffer(self, use):
        """Whether what is moved word by word goes through the buffer, as a concatenation does too."""
        return self._can_pin(replace(use, parts=()))

    def written(self, name):
        return self.uses[self.writer[name]][-1]

    def is_result(self, name):
        """Whether a layer's output must reach DRAM under any plan."""
        parts = (part for uses in self.uses for use in uses for part in use.parts)
        return self.graph.nodes[self.writer[name]].stored or len(self.users[name]) == 1 or name in parts

    def bits(self, use, level):
        """An element's width as one layer has it."""
        if space := self.spaces[use.place]:
            return exact(space.bits(use.tensor, level))
        return exact(plain_bits(self.accelerator.levels[level], self.layers[use.place], use.tensor))

    def _width(self, name, level):
        """An element's width as the widest of the layers that can pin it has it."""
        uses = [use for use in self.users[name] if self.can_pin(use)]
        return max(self.bits(use, level) for use in [use for use in uses if use.kind != "add"] or uses)

    def sum_width(self, name):
        """The bits of an unfinished sum of a layer's output, in the buffer."""
        space = self.spaces[self.writer[name]]
        return (
            exact(space.widths.unfinished[self.buffer])
            if space
            else self.bits(self.written(name), self.buffer)
        )

    def window(self, use, axis):
        return window_of(self.layers[use.place], use.tensor, axis, use.links)

    def ties(self, use):
        """Each factor that a use has in common with its tensor: (dimension, outer), (axis, outer), size."""
        sizes = self.layers[use.place].sizes
        for link in use.links:
            if window := self.window(use, link.axis):
                if link.size == window.stride * sizes[window.position]:
                    yield (window.position, 1), (link.source_axis, 1), sizes[window.position]
                continue
            for name, _ in use.tensor.axes[link.axis]:
                if sizes[name] > 1 < link.size:
                    yield (name, link.outer), (link.source_axis, link.source_outer), link.size

    def row_ties(self, use):
        """Each dimension that runs along a whole axis of a use's tensor, with the axis and the stride."""
        sizes = self.layers[use.place].sizes
        for link in (link for link in use.links if link.size == self.shapes[use.name][link.source_axis]):
            if window := self.window(use, link.axis):
                if sizes[window.position] > 1:
                    yield window.position, link.source_axis, window.stride
            else:
                names = (name for name, _ in use.tensor.axes[link.axis] if sizes[name] == link.size > 1)
                yield from ((name, link.source_axis, 1) for name in names)

    def rows(self, use, dimension, rows):
        """The (axis, 0, rows) of a tensor that some rows of a layer step over; None if not linked."""
        if dimension not in use.tensor.dimensions:
            return ()
        return (
            tuple((axis, 0, stride * rows) for name, axis, stride in self.row_ties(use) if name == dimension)
            or None
        )

    def part(self, use, dimension, factors):
        """The (axis, outer, size) in a tensor of some factors of a layer's dimension; None if not linked."""
        if dimension not in use.tensor.dimensions:
            return ()
        found = tuple(
            (axis, source_outer * outer // start, size)
            for outer, size in factors
            for (name, start), (axis, source_outer), whole in self.ties(use)
            if name == dimension and outer % start == 0 and start * whole % (outer * size) == 0
        )
        linked = len(found) == len(factors) and all(self._nests((use.name, *each)) for each in found)
        return found if linked else None

    def _ranks(self, first, last):
        """The ranks of some layers: for each tuple of dimensions, its sets of (outer, size) by layer."""
        places = range(first, last + 1)
        uses = [use for place in places for use in self.uses[place]]
        inside = {self.names[place] for place in places}
        passed = [use for use in uses if use.name in inside and use.kind != "write"]
        passed += [self.written(use.name) for use in passed]
        if (
            self.buffer is None
            or len({self.layers[place].count for place in places}) > 1
            or any(part in inside for use in uses for part in use.parts)
            or not all(map(self.can_pin, passed))
        ):
            return {}
        ranks = {}
        for tied in self._tied_factors(uses):
            own = sorted(each for each in tied if isinstance(each[0], int))
            if [place for place, *_ in own] != list(places):
                continue
            dimensions, factors = tuple(each[1] for each in own), tuple(each[2:] for each in own)
            indexed = (self.part(u, dimensions[u.place - first], [factors[u.place - first]]) for u in passed)
            if all(indexed) and all(self._may_loop(place, name, own, last) for place, name, *_ in own):
                ranks.setdefault(dimensions, []).append(factors)
        ranks = {dimensions: tuple(sorted(sets)) for dimensions, sets in ranks.items()}
        even = {names: sets for names, sets in ranks.items() if self._has_whole_rows(first, names, sets)}
        return even | dict(self._uneven_ranks(places, uses, passed))

    def _uneven_ranks(self, places, uses, passed):
        """The ranks under windows with no padding, each with the rows that its layers can take in a step."""
        sets = {}
        for use in filter(self.can_pin, uses):
            for ends in (((use.place, name), (use.name, axis)) for name, axis, _ in self.row_ties(use)):
                joined = frozenset().union(*(sets.get(end, {end}) for end in ends))
                sets |= dict.fromkeys(joined, joined)
        for tied in set(sets.values()):
            own = sorted(each for each in tied if isinstance(each[0], int))
            if [place for place, _ in own] != list(places):
                continue
            name, sizes = dict(own), [self.layers[place].sizes[dimension] for place, dimension in own]
            by_tensor = {}
            for use in filter(self.can_pin, uses):
                by_tensor.setdefault(use.name, []).append((use, self.rows(use, name[use.place], 1)))
            aligned = {
                tensor: each
                for tensor, each in by_tensor.items()
                if all(rows for _, rows in each) and len({rows[0][0] for _, rows in each}) == 1
            }
            is_uneven = any(
                rows[0][2] * sizes[use.place - places[0]] != self.shapes[tensor][rows[0][0]]
                for tensor, each in aligned.items()
                for use, rows in each
            )
            if not (is_uneven and all(use.name in aligned for use in passed)):
                continue
            steps = [
                rows
                for rows in product(*([n for n in range(1, size) if size % n == 0] for size in sizes))
                if all(
                    len({own_rows[0][2] * rows[use.place - places[0]] for use, own_rows in each}) == 1
                    for each in aligned.values()
                )
            ]
            if steps and all(self._may_loop(place, dimension, own, places[-1]) for place, dimension in own):
                yield tuple(name.values()), RowSteps(tuple(sizes), tuple(steps))

    def _has_whole_rows(self, first, dimensions, sets):
        """Whether a rank is the outermost part of each dimension along which a window slides."""
        return all(
            max(math.prod(tied[at]) for tied in sets) == math.prod(tied[at][1] for tied in sets)
            for at, name in enumerate(dimensions)
            for use in self.uses[first + at]
            for axis in range(len(use.tensor.axes))
            if (window := self.window(use, axis)) and window.position == name
        )

    def _all_ties(self, uses):
        return [
            (((use.place, name), outer), ((use.name, axis), source_outer), size)
            for use in filter(self.can_pin, uses)
            for (name, outer), (axis, source_outer), size in self.ties(use)
        ]

    def _tied_factors(self, uses):
        """Sets of (owner, dimension or axis, outer, size), where an owner is a layer's place or a tensor."""
        sets = {}
        for (index, outer), (other, other_outer), size in self._all_ties(uses):
            for low, high in pairwise(sorted(self._cuts[index])):
                its = other_outer * low // outer
                ends = (*index, low, high // low), (*other, its, high // low)
                if (
                    low % outer == 0 == outer * size % high
                    and high % low == 0
                    and all(map(self._nests, ends))
                ):
                    joined = frozenset().union(*(sets.get(end, {end}) for end in ends))
                    sets |= dict.fromkeys(joined, joined)
        return sorted(set(sets.values()), key=lambda tied: sorted(map(str, tied)))

    def _nests(self, factor):
        """Whether a part of an index lies within a factor, which every split of the index leaves whole."""
        *index, outer, size = factor
        cuts = self._cuts[tuple(index)]
        return any(
            outer % low == 0 == high % (outer * size)
            and all(low % cut == 0 or cut % high == 0 for cut in cuts)
            for low, high in pairwise(sorted(cuts))
        )

    def _may_loop(self, place, dimension, tied, last):
        layer, space, output = self.layers[place], self.spaces[place], self.uses[place][-1]
        windowed = {name for each in layer.inputs for axis in each.axes if len(axis) > 1 for name, _ in axis}
        positions = [name for axis in layer.output.axes for name, _ in axis if layer.sizes[name] > 1]
        if dimension in windowed and [dimension] != [name for name in positions if name in windowed][:1]:
            return False
        if any(dimension in dict(axis) and axis != ((dimension, 1),) for axis in layer.output.axes):
            return False
        if dimension in layer.summed and not space:
            return False
        if space:
            return not _constrained(space, dimension) and not any(map(space.home, layer.tensors))
        if dimension in layer.across:
            readers, looped = self.users[output.name][1:], {each[0]: each[1] for each in tied}
            sums = (
                use.place <= last and looped[use.place] in self.layers[use.place].summed for use in readers
            )
            return self.online and not self.is_result(output.name) and all(sums)
        return True


def _cuts(ties):
    """For each index, the products of outer factors at which some link splits it."""
    cuts, known = {}, None
    while known != (known := sum(map(len, cuts.values()))):
        for *ends, size in ties:
            within = {1, size} | {
                cut // outer
                for index, outer in ends
                for cut in cuts.get(index, ())
                if cut % outer == 0 and outer * size % cut == 0
            }
            for index, outer in ends:
                cuts.setdefault(index, set()).update(outer * cut for cut in within)
    return cuts


def _pins(space, tensor, index):
    between = (False in space.keep_choices(tensor, level) for level in range(1, index))
    free = space.share(tensor, index) is None and space.home(tensor) == 0
    return space.may_keep(tensor, index) and free and all(between)


def _constrained(space, dimension):
    """Whether the design has a say in DRAM's loop over a dimension, or asks for whole loops of it."""
    dram = space.accelerator.levels[0].name
    for rule in space.constraints:
        if isinstance(rule, Factor) and dimension in rule.dimensions:
            free = rule.size and rule.relation == "<=" and rule.size >= space.workload.sizes[dimension]
            if rule.size is None or ((rule.level, rule.kind) == (dram, "temporal") and not free):
                return True
    return False


@dataclass(frozen=True)
class Around:
    """A shared loop as it lies around the layers from `first` on: `sets` are the tied factors of its rank."""

    first: int
    dimensions: tuple[str, ...]
    sets: tuple[tuple[tuple[int, int], ...], ...] | RowSteps
    trips: int

    @property
    def places(self):
        return range(self.first, self.first + len(self.dimensions))

    def dimension(self, place):
        return self.dimensions[place - self.first]

    @property
    def is_uneven(self):
        return isinstance(self.sets, RowSteps)

    def trips_of(self, place):
        """The steps in which one layer runs."""
        if not self.is_uneven:
            return self.trips
        (trips,) = (own for own in map(self.sets.trips, self.sets.choices) if max(own) == self.trips)
        return trips[place - self.first]

    def factors(self, place):
        """The (outer, size) that the trips take of the layer's dimension, outermost first."""
        left, taken = self.trips, []
        for tied in self.sets:
            outer, size = tied[place - self.first]
            if (trips := math.gcd(left, size)) > 1:
                taken.append((outer, trips))
                left //= trips
        assert left == 1, f"{self.trips} trips do not divide the rank"
        return taken

    @property
    def is_outermost(self):
        """Whether the rank is the outermost part of every layer's dimension, so a step is a run of rows."""
        if self.is_uneven:
            return True
        size = math.prod(tied[0][1] for tied in self.sets)
        return all(len(set(tied)) == 1 and math.prod(tied[0]) <= size for tied in self.sets)


def free_ranks(network, first, last, outside):
    """The ranks of some layers, but for those in the dimensions of a loop outside them."""
    taken = [tuple(loop.dimension(place) for place in range(first, last + 1)) for loop in outside]
    return {names: sets for names, sets in network.ranks(first, last).items() if names not in taken}
