"""The indices that consecutive layers can share a loop over, and the rows that such a loop must keep."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from cosa_lattice.scheduling.fusion.space.indices import WHOLE, Interval
from cosa_lattice.scheduling.fusion.space.tensors import Access, FusionGraph, GraphTensor, Window
from cosa_lattice.scheduling.mapspace.divisors import divisors

_Factor = tuple[str, Interval]
_NO_WINDOW = Window(1, 1, 0, 0)


@dataclass(frozen=True, eq=False)
class Rank:
    """An index that every layer of a group has, and that indexes each tensor passed between them.

    Attributes:
        dimensions: What each layer calls it.
        trips: For each number of steps that a loop over it can have, how many of them each layer runs in.
        unindexed: The tensors that are the same in every step.
        unaligned: Those of which two layers need different parts in one step.
        halos: For the tensors of which a step needs rows of earlier steps, the axis and the number of rows.
    """

    dimensions: tuple[str, ...]
    trips: Mapping[int, tuple[int, ...]]
    unindexed: frozenset[GraphTensor]
    unaligned: frozenset[GraphTensor]
    halos: Mapping[GraphTensor, tuple[int, int]]


def ranks_of(graph: FusionGraph, places: range) -> list[Rank]:
    """The ranks of the nodes at some places. Factors of the same dimensions make one rank."""
    if len(places) < 2 or any(earlier in places for place in places for earlier in graph.after[place]):
        return []
    accesses: defaultdict[GraphTensor, list[Access]] = defaultdict(list)
    for access in (access for place in places for access in graph.accesses[place]):
        accesses[access.array].append(access)
    alike = defaultdict(list)
    for factors in _tied_factors(accesses, places):
        if _can_share(graph, accesses, factors):
            alike[factors[places[0]][1] == WHOLE, tuple(name for name, _ in factors.values())].append(factors)
    # Where windows lack padding, the loop over whole rows takes the place of any other in its dimensions.
    ranks = (_rank(graph, accesses, tied) for _, tied in sorted(alike.items(), key=lambda item: item[0][0]))
    return list({rank.dimensions: rank for rank in ranks if rank}.values())


def _tied_factors(
    accesses: Mapping[GraphTensor, list[Access]], places: range
) -> Iterator[dict[int, _Factor]]:
    """Each set of factors that tensors tie together, if it has just one factor of every node."""
    neighbours: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    own: dict[Hashable, tuple[int, _Factor]] = {}
    for access in (access for each in accesses.values() for access in each):
        for factor, of_axis in access.factors.items():
            ends = (access.node, factor), (access.array, of_axis)
            own[ends[0]] = ends[0]
            neighbours[ends[0]].append(ends[1])
            neighbours[ends[1]].append(ends[0])
    for start in (end for end, (place, _) in own.items() if place == places[0]):
        reached, waiting = {start}, [start]
        while waiting:
            new = {*neighbours[waiting.pop()]} - reached
            reached |= new
            waiting += new
        factors = sorted(own[end] for end in reached if end in own)
        if [place for place, _ in factors] == list(places):
            yield dict(factors)


def _can_share(
    graph: FusionGraph, accesses: Mapping[GraphTensor, list[Access]], factors: Mapping[int, _Factor]
) -> bool:
    for place, (dimension, _) in factors.items():
        shape = graph.shapes[place]
        if dimension not in shape.shareable:
            return False
        if dimension in shape.normalised and not _normalises_online(graph, place, factors):
            return False
    passed = (each for each in accesses.values() if len(each) > 1 and each[0].writes)
    return all(_aligned(each, factors) for each in passed)


def _normalises_online(graph: FusionGraph, place: int, factors: Mapping[int, _Factor]) -> bool:
    """An online softmax rescales running sums, so each reader must be in the group and sum over one row."""
    shape = graph.shapes[place]
    output = next((access.array for access in graph.accesses[place] if access.writes), None)
    row = math.prod(shape.layer.sizes[name] for name in shape.normalised)

    def sums_one_row(reader: Access) -> bool:
        layer = graph.shapes[reader.node].layer
        summed = layer.summed & reader.tensor.dimensions
        in_group = reader.node in factors and factors[reader.node][0] in summed
        return in_group and math.prod(layer.sizes[name] for name in summed) == row

    if not (graph.online_softmax and shape.is_softmax) or output is None or output.stored:
        return False
    return all(map(sums_one_row, output.readers))


def _aligned(accesses: list[Access], factors: Mapping[int, _Factor]) -> bool:
    """Whether the factors are one and the same factor of a tensor, in all these accesses to it."""
    of_axis = {access.factors.get(factors[access.node]) for access in accesses}
    return len(of_axis) == 1 and None not in of_axis


def _rank(
    graph: FusionGraph, accesses: Mapping[GraphTensor, list[Access]], tied: list[dict[int, _Factor]]
) -> Rank | None:
    name = {place: dimension for place, (dimension, _) in tied[0].items()}
    unindexed, unaligned, aligned = set(), set(), {}
    for array, own in accesses.items():
        if not any(name[access.node] in access.tensor.dimensions for access in own):
            unindexed.add(array)
        elif all(_aligned(own, factors) for factors in tied):
            aligned[array] = own
        else:
            unaligned.add(array)
    sliding = {each.node for own in aligned.values() for each in own if name[each.node] in each.windows}
    first = next(iter(name))
    if tied[0][first][1] == WHOLE:
        trips = _uneven_trips(graph, aligned, name)
        # Layers that run in different steps cannot share what is loaded for each step.
        unaligned |= {array for array in unindexed if len({each.node for each in accesses[array]}) > 1}
    else:
        size = math.prod(high // low for _, (low, high) in (factors[first] for factors in tied))
        # A window slides over neighbouring rows, so the loop must be over the outermost factors.
        is_outermost = all(max(factors[place][1][1] for factors in tied) == size for place in sliding)
        trips = {count: (count,) * len(name) for count in divisors(size)[1:] if is_outermost}
    halos = {
        array: (aligned[array][0].factors[tied[0][aligned[array][0].node]][0], rows)
        for array, rows in (_rows_kept(aligned, name) if sliding else {}).items()
        if rows > 0
    }
    rank = Rank(tuple(name.values()), trips, frozenset(unindexed), frozenset(unaligned), halos)
    return rank if trips else None


def _uneven_trips(
    graph: FusionGraph, accesses: Mapping[GraphTensor, list[Access]], name: Mapping[int, str]
) -> dict[int, tuple[int, ...]]:
    """The loops over rows where windows lack padding: each layer's rows of a step must divide its own.

    A layer with fewer rows than its source then sits some steps out.
    """
    if not any(each.is_uneven(name[each.node]) for own in accesses.values() for each in own):
        return {}
    strides = [
        [(each.node, each.windows.get(name[each.node], _NO_WINDOW).stride) for each in own]
        for own in accesses.values()
    ]
    rows = {next(iter(name)): Fraction(1)}
    for _, own in product(name, strides):
        known = next((rows[place] * stride for place, stride in own if place in rows), None)
        if known and any(rows.setdefault(place, known / stride) * stride != known for place, stride in own):
            return {}
    unit = math.lcm(*(each.denominator for each in rows.values()))
    most = [
        Fraction(graph.shapes[place].layer.sizes[name[place]], rows.get(place, 1) * unit) for place in name
    ]
    if len(rows) < len(name) or any(each.denominator > 1 for each in most):
        return {}
    options = (tuple(int(each) // n for each in most) for n in divisors(math.gcd(*map(int, most))))
    return {max(trips): trips for trips in options if min(trips) > 1}


def _rows_kept(
    accesses: Mapping[GraphTensor, list[Access]], name: Mapping[int, str]
) -> dict[GraphTensor, int]:
    """The rows of each tensor that outlast a step: a window's overlap, and the lag of a longer branch.

    A node lags by the output rows that it cannot make until a later step has made their inputs.
    """

    def window(access: Access) -> Window:
        return access.windows.get(name[access.node], _NO_WINDOW)

    def ahead(access: Access) -> int:
        return max(0, window(access).span - window(access).stride - window(access).before)

    lags = dict.fromkeys(name, 0)
    for writer, *readers in sorted(accesses.values(), key=lambda own: own[0].node):
        for reader in readers if writer.writes else ():
            behind = math.ceil((lags[writer.node] + ahead(reader)) / window(reader).stride)
            lags[reader.node] = max(lags[reader.node], behind)
    kept = {}
    for array, own in accesses.items():
        needs = [(window(each).stride * lags[each.node], each) for each in own if not each.writes]
        if needs:
            made = lags[own[0].node] if own[0].writes else min(lag - ahead(each) for lag, each in needs)
            kept[array] = max(lag + window(each).before for lag, each in needs) - made
    return kept
