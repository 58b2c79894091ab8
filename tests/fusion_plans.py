"""Every plan of the mapspace that docs/fusion-formulation.md states, for a tiny graph."""

import math
from dataclasses import replace
from itertools import combinations, pairwise, product

from fusion_members import summed
from fusion_network import Around, RowSteps, free_ranks
from fusion_rules import halos, parts, settings_of

from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop

MOST_LOOPS = 3


def every_plan(network):
    """Each plan's groups, with no mappings yet. Some have no room for any."""
    return _sequences(network, range(len(network.names)), (), frozenset(), frozenset())


def _sequences(network, places, outside, held, barred):
    """What may run under some loops, given the tensors that are held outside or may not be held here."""
    names = dict.fromkeys(use.name for place in places for use in network.uses[place])
    free = [name for name in names if name not in held and name not in barred]
    for count in range(len(places)):
        for cuts in combinations(places[1:], count):
            spans = [range(*ends) for ends in pairwise([places.start, *cuts, places.stop])]
            for loops in product(*(_loops(network, span, outside) for span in spans)):
                stays = [list(_stays(network, name, spans, loops, bool(outside))) for name in free]
                for chosen in product(*stays):
                    holds = [tuple(each[at] for each in chosen if at in each) for at in range(len(spans))]
                    if outside and not all(_joined(network, spans, holds, held, at) for at in range(count)):
                        continue
                    each = zip(spans, loops, holds, strict=True)
                    yield from product(*(_groups(network, *group, outside, held, barred) for group in each))


def _loops(network, places, outside):
    if len(places) == 1:
        return [None]
    ranks = free_ranks(network, places[0], places[-1], outside) if len(outside) < MOST_LOOPS else {}
    return [
        Around(places[0], dimensions, sets, trips)
        for dimensions, sets in ranks.items()
        for trips in _trips(sets)
    ]


def _trips(sets):
    if isinstance(sets, RowSteps):
        return [max(sets.trips(rows)) for rows in sets.choices]
    size = math.prod(tied[0][1] for tied in sets)
    return [trips for trips in range(2, size + 1) if size % trips == 0]


def _joined(network, spans, holds, held, at):
    """Whether some tensor that both sides use is held across the cut after a group."""
    across = held | {hold.tensor for hold in holds[at + 1] if not hold.loaded}
    sides = range(spans[0].start, spans[at].stop), range(spans[at].stop, spans[-1].stop)
    return any(all(_uses(network, name, side) for side in sides) for name in across)


def _uses(network, name, places):
    return [use for use in network.users[name] if use.place in places and network.can_pin(use)]


def _stays(network, name, spans, loops, under_a_loop):
    """Each way to hold one tensor among some groups: its `HeldTensor` by the place of the group."""

    def one_count(first, last):
        return len({network.layers[p].count for p in range(spans[first].start, spans[last].stop)}) == 1

    def loaded(readers):
        if not readers:
            yield {}
            return
        first, loop = readers[0], loops[readers[0]]
        yield from loaded(readers[1:])
        for index, last in enumerate(readers):
            uses = _uses(network, name, range(spans[first].start, spans[last].stop))
            if [use.kind for use in uses] == ["add"] or not one_count(first, last):
                continue
            sliding = first == last and loop is not None and _may_slide(network, name, loop)
            if first < last or sliding or (loop and parts(network, name, loop) == {()}):
                stay = dict.fromkeys(range(first, last + 1), HeldTensor(name))
                stay[first] = HeldTensor(name, loaded=True, sliding=sliding)
                yield from (stay | later for later in loaded(readers[index + 1 :]))

    users = [at for at, span in enumerate(spans) if _uses(network, name, span)]
    place = network.writer.get(name, -1)
    first = next((at for at, span in enumerate(spans) if place in span), None)
    if first is None:
        yield from loaded(users)
        return
    readers = [at for at in users if at > first]
    ends = [first, *(at for at in readers if one_count(first, at) and network.can_pin(network.written(name)))]
    sums = loops[first] and loops[first].dimension(place) in network.layers[place].summed
    for last in ends[-1:] if under_a_loop else ends:
        held = dict.fromkeys(range(first, last + 1), HeldTensor(name))
        may_be_held = sums and network.can_pin(network.written(name))
        for stay in [held] if first < last else [{}, held] if may_be_held else [{}]:
            yield from (stay | later for later in loaded([at for at in readers if at > last]))


def _has_one_part(network, name, loop):
    return len(parts(network, name, loop)) == 1 and None not in parts(network, name, loop)


def _may_slide(network, name, loop):
    return name in halos(network, loop) and _has_one_part(network, name, loop)


def _groups(network, places, loop, holds, outside, held, barred):
    """Each group of some layers with this outermost loop and these holds."""
    layers = tuple(network.names[place] for place in places)
    if loop is None:
        yield FusedGroup(layers, holds=holds)
        return
    inputs = {use.name for place in places for use in network.uses[place]} - set(layers)
    barred |= {
        name for name in inputs if name in halos(network, loop) or not _has_one_part(network, name, loop)
    }
    barred |= {network.names[at] for at in places if loop.dimension(at) in network.layers[at].summed}
    if loop.is_uneven:
        readers = {name: {use.place for use in _uses(network, name, places)} for name in inputs}
        barred |= {name for name in inputs if parts(network, name, loop) == {()} and len(readers[name]) > 1}
    own = SharedLoop(loop.dimensions, loop.trips)
    for inner in _sequences(
        network, places, (*outside, loop), held | {hold.tensor for hold in holds}, barred
    ):
        if len(inner) > 1:
            yield FusedGroup(layers, (own,), holds, inner)
        else:
            deeper = tuple(replace(hold, depth=hold.depth + 1) for hold in inner[0].holds)
            yield FusedGroup(layers, (own, *inner[0].loops), holds + deeper, inner[0].groups)


def front_of(members, groups):
    """The front of a plan over all mappings of its members. It is empty if one of them has none."""
    network, fronts = members.network, []
    for place, setting in enumerate(settings_of(network, groups)):
        fronts.append(members.front(place, setting))
        if not fronts[-1]:
            return []
    return summed(fronts, [layer.count for layer in network.layers])


def with_mappings(groups, mappings):
    """A plan with the mapping of each layer, in their order, filled in."""

    def filled(group):
        if group.groups:
            return replace(group, groups=tuple(map(filled, group.groups)))
        return replace(group, mapping=next(left))

    left = iter(mappings)
    return tuple(map(filled, groups))


def skeleton(groups):
    """A plan with no mappings, and its holds in one order: equal for plans that differ in nothing else."""
    return tuple(
        FusedGroup(
            each.layers, each.loops, tuple(sorted(each.holds, key=lambda h: h.tensor)), skeleton(each.groups)
        )
        for each in groups
    )


def every_group(groups):
    for group in groups:
        yield group
        yield from every_group(group.groups)
