"""Every mapping of a member of a fused plan, cut down to those that no other beats in every respect."""

import math
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from operator import add, le
from typing import NamedTuple

from fusion_hardware import cycles_of, leak_pj, operations, price, route, route_of_transfer, vector_figures
from tiny_problems import every_mapping

from cosa_lattice.scheduling.cost.model import cost_of, splits_sums
from cosa_lattice.scheduling.data.constraints import CapacityShare, Keep, KeepOnly
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.member import Member
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.mapspace.space import Mapspace


class Point(NamedTuple):
    """Energy and cycles, and the mappings, one for each layer, that have them."""

    energy: float
    cycles: int
    mappings: tuple


def front(points):
    """The points that no other beats in both energy and cycles, fastest first."""
    kept = []
    for point in sorted(points, key=lambda point: (point.cycles, point.energy)):
        if not kept or point.energy < kept[-1].energy:
            kept.append(point)
    return kept


def undominated(entries):
    """Of pairs of figures and anything else, those whose figures are not all as high as another's."""
    kept = []
    for figures, item in sorted(dict(entries).items(), key=lambda entry: entry[0]):
        if not any(all(map(le, other, figures)) for other, _ in kept):
            kept.append((figures, item))
    return kept


def with_keeps(nest, keepers):
    """The loops of one mapping, with each tensor's name kept at the levels of its set."""
    return Mapping(
        tuple(
            replace(level, keeps=tuple(name for name, levels in keepers.items() if index in levels))
            for index, level in enumerate(nest.levels)
        )
    )


class Members:
    """The members of one network. A tensor's counts follow from the loops and its own keepers alone."""

    def __init__(self, network):
        self.network, self.levels = network, network.accelerator.levels
        shapes = [layer.shape for layer in network.layers]
        self._alike = [shapes.index(shape) for shape in shapes]
        self._nests, self._choices = cache(self._nests), cache(self._choices)
        self._front = cache(self._front)
        routes = (
            route(network.accelerator, index, served, kind)
            for index, level in enumerate(self.levels)
            for served in (None, *range(index, len(self.levels)))
            for kind in ("read", "write")
            if level.bandwidths.keys() & {kind, "shared"}
        )
        self._routes = list(dict.fromkeys(routes))

    def front(self, place, setting):
        """The front of one layer under a `Setting`, with its transfers. It is empty if nothing fits."""
        network = self.network
        usable = network.buffer and self.levels[network.buffer].usable_bits
        room = math.inf if usable is None else usable - sum(setting.contents.values())
        if room < 0:
            return []
        tile = tuple(setting.tile(network, place).values())
        pinned = frozenset(use.tensor.name for use in setting.pinned if use.kind != "add")
        beside = tuple(setting.transfers), operations(network, place)
        return self._front(self._alike[place], tile, pinned, room, setting.widening, *beside)

    def front_beside(self, place, tile, pinned, room, widening, load):
        """The front of a product with its mappings' own energy, beside a `Load` that takes only time."""
        ends = product((0, self.network.buffer), ("read", "update"))
        transfers = tuple((*end, bits) for end, bits in zip(ends, load, strict=False) if bits)
        points = self._front(self._alike[place], tile, pinned, room, widening, transfers, load.operations)
        energy = self._energy(transfers, load.operations)
        return [point._replace(energy=point.energy - energy) for point in points]

    def _energy(self, transfers, count):
        design = self.network.accelerator
        return vector_figures(design, count)[0] + sum(
            price(design, index, kind) * -(-bits // (self.levels[index].block * self.levels[index].word_bits))
            for index, kind, bits in transfers
        )

    def smallest(self, place, tile, pinned):
        """The mapping of a member that takes the least of the buffer, if it has any."""
        choices = self._choices(self._alike[place], tile, pinned) if self.network.spaces[place] else ()
        return with_keeps(*min(choices, key=lambda each: each[0][1:3])[1]) if choices else None

    def _front(self, place, tile, pinned, room, widening, transfers, count):
        network, design = self.network, self.network.accelerator
        energy, vector_cycles, moved = (
            self._energy(transfers, count),
            vector_figures(design, count)[1],
            Counter(),
        )
        for index, kind, bits in transfers:
            moved[route_of_transfer(network, index, kind)] += math.ceil(bits)
        choices = [((0, 0, 0, 0, leak_pj(network, None), *[0] * len(self._routes)), None)]
        if network.spaces[place]:
            choices = self._choices(place, tile, pinned)
        points = []
        for (own, used, unfinished, working, leak, *bits), mapping in choices:
            if used + unfinished * widening <= room:
                by_route = moved + Counter(dict(zip(self._routes, bits, strict=True)))
                cycles = cycles_of(design, max(working, vector_cycles), by_route)
                points.append(Point(own + energy + leak * cycles, cycles, (mapping,)))
        return [
            point._replace(mappings=(m and with_keeps(*m),))
            for point in front(points)
            for m in point.mappings
        ]

    def _choices(self, place, tile, pinned):
        """Energy, room, whether pinned sums are unfinished, the MACs' cycles, the leak, and the traffic."""
        network, depth, found = self.network, len(self.levels), []
        space = network.spaces[place]
        limits = [math.inf if level.usable_bits is None else level.usable_bits for level in self.levels]
        for nest, cost, by_tensor in self._nests(place, tile):
            options = [
                [
                    (keepers, figures)
                    for keepers, figures in by_tensor[tensor.name].items()
                    if keepers[0] == (network.buffer if tensor.name in pinned else space.home(tensor))
                ]
                for tensor in space.workload.tensors
            ]
            for chosen in product(*options):
                energy, unfinished, *rest = map(sum, zip(*(figures for _, figures in chosen), strict=True))
                if all(map(le, rest[:depth], limits)):
                    used = rest[network.buffer] if network.buffer else 0
                    figures = (
                        energy + cost.mac_energy_pj,
                        used,
                        unfinished,
                        cost.compute_cycles,
                        leak_pj(network, nest),
                        *rest[depth:],
                    )
                    found.append((figures, (nest, dict(zip(by_tensor, (k for k, _ in chosen), strict=True)))))
        return undominated(found)

    def _nests(self, place, tile):
        """Each set of loops of a tile, with a cost of it, and each tensor's figures by its keepers."""
        network, whole = self.network, self.network.spaces[place]
        layer = replace(whole.workload, sizes=dict(zip(whole.workload.sizes, tile, strict=True)))
        trips = {name: size // layer.sizes[name] for name, size in whole.workload.sizes.items()}
        member = Member(math.prod(trips.values()), math.prod(trips[name] for name in whole.workload.summed))
        uses = [use for use in network.uses[place] if use.kind != "add"]
        chains = {use.tensor.name: list(self._keepers(use)) for use in uses}
        found = []
        for nest in loop_nests(whole, layer) if all(chains.values()) else ():
            by_tensor = {name: {} for name in chains}
            for turn in range(max(map(len, chains.values()))):
                keepers = {name: each[turn % len(each)] for name, each in chains.items()}
                mapping = with_keeps(nest, keepers)
                cost = cost_of(network.accelerator, layer, mapping, whole.widths, member)
                for tensor in layer.tensors:
                    own = keepers[tensor.name]
                    if tensor is layer.output and splits_sums(layer, mapping, own[0]):
                        continue
                    if figures := self._figures(whole, tensor, own, cost):
                        by_tensor[tensor.name][own] = figures
            found.append((nest, cost, by_tensor))
        return found

    def _keepers(self, use):
        """The sets of levels that may keep a tensor: from its home, and from the buffer if it is pinned."""
        space = self.network.spaces[use.place]
        for home in [space.home(use.tensor), *[self.network.buffer] * self.network.can_pin(use)]:
            inner = range(home + 1, len(self.levels))
            for kept in (each for count in range(len(inner) + 1) for each in combinations(inner, count)):
                if all((i in (home, *kept)) in space.keep_choices(use.tensor, i) for i in (home, *inner)):
                    yield (home, *kept)

    def _figures(self, space, tensor, keepers, cost):
        """Energy, whether it is pinned and unfinished, and the bits held and moved; None if barred."""
        held, moved = [0] * len(self.levels), Counter()
        pinned = keepers[0] != space.home(tensor)
        for index, served in zip(keepers, [*keepers[1:], None], strict=True):
            counts, bits = cost.levels[index].tensors[tensor.name], exact(space.bits(tensor, index))
            wide = exact(space.widths.unfinished[index]) if tensor is space.workload.output else bits
            held[index] = (
                0 if pinned and index == keepers[0] else counts.tile * (wide if counts.unfinished else bits)
            )
            share, usable = space.share(tensor, index), self.levels[index].usable_bits
            if share and usable and held[index] > int(share * usable):
                return None
            updated = counts.unfinished * wide + (counts.updates - counts.unfinished) * bits
            moved[route(space.accelerator, index, served, "read")] += counts.reads * wide
            moved[route(space.accelerator, index, served, "update")] += updated
            moved[route(space.accelerator, index, index, "fill")] += counts.fills * wide
        counts = [cost.levels[index].tensors[tensor.name] for index in keepers]
        routed = (moved[each] for each in self._routes)
        return sum(each.energy_pj for each in counts), pinned and counts[0].unfinished > 0, *held, *routed


def loop_nests(whole, tile):
    """Each set of loops of a layer's tile that obeys the layer's constraints.

    The order of the innermost level's loops changes no count, so one stands for all.
    """
    design = whole.accelerator
    levels = tuple(replace(level, capacity_bits=None, macros=()) for level in design.levels)
    tensors = [replace(tensor, home=None) for tensor in tile.tensors]
    tile = replace(tile, inputs=tuple(tensors[:-1]), output=tensors[-1])
    passing = tuple(Keep(level.name, tensor.name, False) for level in levels[1:] for tensor in tensors)
    bare = replace(design, levels=levels, constraints=passing, technology=None)
    rules = [rule for rule in whole.constraints if not isinstance(rule, Keep | KeepOnly | CapacityShare)]
    space = Mapspace(bare, tile, rules=rules)
    spans_anew = len(space.dimensions) <= 1 < len(whole.dimensions) and not design.span_mesh
    if space.waived or (spans_anew and any(min(level.fanout) > 1 for level in levels)):
        return []
    nests = every_mapping(bare, tile, space)
    return {(n.levels[:-1], n.levels[-1].spatial_x, n.levels[-1].spatial_y): n for n in nests}.values()


def summed(fronts, counts):
    """The front of the sums of one point from each of some fronts, each taken `count` times."""
    total = [Point(0.0, 0, ())]
    for points, count in zip(fronts, counts, strict=True):
        scaled = [(count * point.energy, count * point.cycles, point.mappings) for point in points]
        total = front(Point(*map(add, one, other)) for one in total for other in scaled)
    return total
