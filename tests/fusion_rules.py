"""What a plan means for each member, by the formulas of docs/fusion-formulation.md: room and transfers."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from fusion_network import Around, free_ranks

from cosa_lattice.scheduling.data.workload import axis_width


def padding_above(network, use, axis):
    width = axis_width(use.tensor.axes[axis], network.layers[use.place].sizes)
    return sum(-(-max(0, width - link.size) // 2) for link in use.links if link.axis == axis)


def rows_of(network, use, loop):
    """The axis of a layer's tensor that a loop runs along with a window, and that window."""
    for axis in range(len(use.tensor.axes)):
        if (window := network.window(use, axis)) and window.position == loop.dimension(use.place):
            return axis, window
    return None, None


@cache
def halos(network, loop):
    """The rows that each tensor keeps from one step of a loop to the next."""
    lags, needs = {}, defaultdict(list)
    for place in loop.places:
        reads = []
        for use in network.uses[place][:-1]:
            if loop.dimension(place) in use.tensor.dimensions and network.can_pin(use):
                axis, window = rows_of(network, use, loop)
                stride, above = (window.stride, padding_above(network, use, axis)) if window else (1, 0)
                below = max(0, window.span - stride - above) if window else 0
                reads.append((use.name, stride, above, below))
        waits = (-(-(lags[name] + below) // stride) for name, stride, _, below in reads if name in lags)
        lags[network.names[place]] = lag = max(waits, default=0)
        for name, stride, above, below in reads:
            needs[name].append((lag * stride + above, lag * stride - below))
    kept = {
        name: max(oldest for oldest, _ in rows) - lags.get(name, min(newest for _, newest in rows))
        for name, rows in needs.items()
        if len(parts(network, name, loop)) == 1 and None not in parts(network, name, loop)
    }
    return {name: rows for name, rows in kept.items() if rows}


@cache
def parts(network, name, loop):
    """The different parts of a tensor that the layers under a loop need in one step."""
    uses = [use for use in network.users[name] if use.place in loop.places and network.can_pin(use)]
    if loop.is_uneven:
        rows = {at: network.layers[at].sizes[loop.dimension(at)] // loop.trips_of(at) for at in loop.places}
        return {network.rows(use, loop.dimension(use.place), rows[use.place]) for use in uses}
    return {network.part(use, loop.dimension(use.place), loop.factors(use.place)) for use in uses}


def padded_shape(network, name):
    widths = list(network.shapes[name])
    for use in (use for use in network.users[name] if use.kind == "read" and network.can_pin(use)):
        for link in (link for link in use.links if network.window(use, link.axis)):
            padded = axis_width(use.tensor.axes[link.axis], network.layers[use.place].sizes)
            widths[link.source_axis] = max(widths[link.source_axis], padded)
    return widths


@cache
def words_held(network, name, outside, rows_under=None):
    """A tensor's words, with padding, under some loops; or those of its halo under one more loop."""
    widths, looped = padded_shape(network, name), {}
    for loop in (*outside, *filter(None, [rows_under])):
        (part,) = parts(network, name, loop)
        for axis, _, count in part:
            looped[axis] = count if loop.is_uneven else looped.get(axis, network.shapes[name][axis]) // count
    if rows_under:
        axis = part[0][0]
        looped[axis] = halos(network, rows_under)[name]
    return math.prod(looped.get(axis, width) for axis, width in enumerate(widths))


class Transfer(NamedTuple):
    level: int
    kind: str
    bits: int


@dataclass
class Setting:
    """One layer under a plan. `widening` is the further room that its unfinished sums would take."""

    loops: tuple[Around, ...] = ()
    contents: dict[str, int] = field(default_factory=dict)
    widening: int = 0
    pinned: set = field(default_factory=set)
    transfers: list[Transfer] = field(default_factory=list)

    def tile(self, network, place):
        sizes = dict(network.layers[place].sizes)
        for loop in self.loops:
            sizes[loop.dimension(place)] //= loop.trips_of(place)
        return sizes


@dataclass
class _Hold:
    """One stay of a tensor in the buffer."""

    name: str
    places: range
    outside: tuple[Around, ...]
    loaded: bool
    slides_under: Around | None


def places_of(network, group):
    return range(network.writer[group.layers[0]], network.writer[group.layers[-1]] + 1)


def loops_of(network, group, outside):
    """The loops outside a group and then its own, each with its rank."""
    places, loops = places_of(network, group), tuple(outside)
    for loop in group.loops:
        sets = free_ranks(network, places[0], places[-1], loops)[loop.dimensions]
        loops += (Around(places[0], loop.dimensions, sets, loop.trips),)
    return loops


def _holds(network, groups, outside, settings):
    found, before = [], {}
    for group in groups:
        places, loops, here = places_of(network, group), loops_of(network, group, outside), {}
        for held in group.holds:
            depth = len(outside) + held.depth
            if not held.loaded and held.tensor in before:
                here[held.tensor] = hold = before[held.tensor]
                hold.places = range(hold.places[0], places.stop)
            else:
                sliding = loops[depth] if held.sliding else None
                here[held.tensor] = _Hold(held.tensor, places, loops[:depth], held.loaded, sliding)
                found.append(here[held.tensor])
        for place in places:
            settings[place].loops = loops
        found += _holds(network, group.groups, loops, settings)
        before = here
    return found


def settings_of(network, groups):
    """Each layer's `Setting` under a legal plan."""
    settings = [Setting() for _ in network.names]
    holds, from_writer = _holds(network, groups, (), settings), set()
    for hold in holds:
        uses = [use for use in network.users[hold.name] if use.place in hold.places and network.can_pin(use)]
        for use in uses:
            settings[use.place].pinned.add(use)
        _reserve(network, hold, settings)
        if hold.loaded:
            words = words_held(network, hold.name, hold.outside) * math.prod(
                each.trips_of(uses[0].place) for each in hold.outside
            )
            settings[uses[0].place].transfers += _fetch(network, uses[0], words)
        else:
            from_writer.update(uses)
    for place, setting in enumerate(settings):
        output = network.uses[place][-1]
        needed = network.is_result(output.name) or not from_writer.issuperset(network.users[output.name])
        if output in setting.pinned and needed:
            words = math.prod(network.shapes[output.name])
            setting.transfers.append(Transfer(0, "update", words * network.bits(output, 0)))
        setting.transfers += _word_by_word_transfers(network, place, setting)
    return settings


def _reserve(network, hold, settings):
    def take(places, bits):
        for contents in (settings[place].contents for place in places):
            contents[name] = contents.get(name, 0) + math.ceil(bits)

    name, width = hold.name, network.width(hold.name, network.buffer)
    if hold.slides_under:
        take(hold.places, width * words_held(network, name, (*hold.outside, hold.slides_under)))
        take(hold.places, width * words_held(network, name, hold.outside, hold.slides_under))
        return
    take(hold.places, width * words_held(network, name, hold.outside))
    if not hold.loaded:
        place = network.writer[name]
        layer, loops, output = network.layers[place], settings[place].loops, network.written(name)
        summing = [depth for depth, loop in enumerate(loops) if loop.dimension(place) in layer.summed]
        if summing:
            words = words_held(network, name, loops[: summing[0]])
            take(loops[summing[0]].places, words * (max(width, network.sum_width(name)) - width))
        else:
            wider = network.sum_width(name) - network.bits(output, network.buffer)
            settings[place].widening = math.ceil(
                layer.output.words(settings[place].tile(network, place)) * wider
            )
        for depth, loop in enumerate(hold.outside):
            if name in halos(network, loop):
                take(loop.places, width * words_held(network, name, hold.outside[:depth], loop))


def _fetch(network, use, words):
    yield Transfer(0, "read", words * network.bits(use, 0))
    if network.passes_buffer(use):
        yield Transfer(network.buffer, "fill", words * network.bits(use, network.buffer))


def _word_by_word_transfers(network, place, setting):
    """Those of adds and of an elementwise layer, which have no mapping."""
    tile, steps = setting.tile(network, place), math.prod(loop.trips_of(place) for loop in setting.loops)
    for use in network.uses[place]:
        if use.kind == "add":
            words = math.prod(network.shapes[network.names[place]])
        elif network.spaces[place]:
            continue
        else:
            words = steps * math.prod(len(positions(axis, tile)) for axis in use.tensor.axes)
        if network.passes_buffer(use):
            kind = "update" if use.kind == "write" else "read"
            yield Transfer(network.buffer, kind, words * network.bits(use, network.buffer))
        if use not in setting.pinned:
            written = [Transfer(0, "update", words * network.bits(use, 0))]
            yield from written if use.kind == "write" else _fetch(network, use, words)


def positions(axis, extents):
    found = {0}
    for name, stride in axis:
        found = {position + stride * step for position in found for step in range(extents[name])}
    return found
