"""A bound from counting whole devices as in bin packing, and a fit that aims at it.

Most small batches need no model once both have run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from cosa_lattice.allocation.batch.pieces import RequestClass
from cosa_lattice.allocation.search.fits import TightFit
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import Step

MOST_DEVICES = 16
"""The measures grow in number with the devices of a node, and are not tried on larger ones."""

_Measure = tuple[list[int], list[int]]
"""What a piece of each size counts as, and the most that each number of free devices holds of that."""


def bound_by_devices(best: Incumbent, goal: int) -> None:
    """A bound: in each measure of a piece's size, what is served must fit into what is free."""
    own, candidates, unit = best.goals[goal], best.candidates, best.batch.unit
    nodes = Counter(state.devices.count(unit) for state in best.batch.states)
    wanted = [
        (
            weight,
            candidates.most[c],
            [(p.need.size, n) for p, n in best.batch.classes[c].demand.counts.items()],
        )
        for c, weight in own.weights.items()
        if weight > 0 and candidates.most[c]
    ]
    sizes = frozenset(size for _, _, pieces in wanted for size, _ in pieces)
    for counts_as, holds in _measures(sizes, max(nodes)):
        items = [(w, sum([counts_as[size] * n for size, n in pieces]), most) for w, most, pieces in wanted]
        room = sum([holds[free] * count for free, count in nodes.items()])
        if (most := _most_worth(items, room)) < best.bounds[goal].most:
            best.take_bound(goal, most / own.divisor)
            if best.closed(goal):
                return


def _most_worth(items: list[tuple[int, int, int]], room: int) -> int:
    """The bound of a fractional knapsack. Each item is a worth, a size and a number of copies."""
    left = room
    for worth, size, copies in sorted(items, key=lambda item: item[1] / item[0]):
        if (left := left - size * copies) < 0:
            # The item that is cut prices the room. Any price gives a bound, so the order may be inexact.
            return (worth * room + sum([n * max(0, w * size - worth * s) for w, s, n in items])) // size
    return sum(worth * copies for worth, _, copies in items)


@lru_cache(1024)
def _measures(sizes: frozenset[int], largest: int) -> list[_Measure]:
    found: dict[tuple[int, ...], _Measure] = {}
    for measure in _ways_to_count(sizes - {0}, largest):
        counts_as = [measure(size) if size in sizes else 0 for size in range(largest + 1)]
        holds = [0]
        for free in range(1, largest + 1):
            holds.append(max(holds[free - size] + counts_as[size] for size in range(1, free + 1)))
        found[tuple(counts_as)] = counts_as, holds
    return list(found.values())


def _ways_to_count(sizes: frozenset[int], largest: int) -> Iterator[Callable[[int], int]]:
    def in_blocks(block: int, size: int) -> int:
        return size // block

    def without_small(least: int, size: int) -> int:
        """A piece that leaves less than `least` of a node counts as all of it."""
        return largest if size > largest - least else size * (size >= least)

    yield from (partial(without_small, least) for least in range(1, largest // 2 + 1))
    yield from (partial(in_blocks, block) for block in sorted(sizes))


def fit_to_the_bound(best: Incumbent, goal: int) -> None:
    """A plan: enough of what is worth most for its size to reach the bound, largest first; then the rest."""
    batch, weights, left = best.batch, best.goals[goal].weights, best.bounds[goal].most
    heights = best.candidates.order.class_heights

    def size(c: RequestClass) -> tuple[int, int]:
        return sum(piece.need.size * n for piece, n in c.demand.counts.items()), heights[c.index] or 0

    sizes = {c: size(c) for c in batch.classes if weights.get(c.index, 0) > 0}
    chosen, others = dict[RequestClass, list[int]](), list[int]()
    for c in sorted(sizes, key=lambda c: (sizes[c][0] / weights[c.index], sizes[c])):
        count = min(best.candidates.most[c.index], max(0, -(-left // weights[c.index])))
        chosen[c], left = c.members[:count], left - count * weights[c.index]
        others += c.members[count:]
    first = [option for c in sorted(chosen, key=sizes.__getitem__, reverse=True) for option in chosen[c]]
    best.offer(TightFit(batch, [None] * len(batch.class_of)).fill(first + others), if_equal=False)


def _is_bin_packing(best: Incumbent, goal: int) -> bool:
    """Whether one goal is all that is sought, and every request takes whole devices of small nodes."""
    batch = best.batch
    return (
        len(best.goals) == 1
        and not (batch.residents or batch.rules or batch.gangs)
        and all(piece.need.size for piece in batch.pieces)
        and all(len(hardware.empty) <= MOST_DEVICES for hardware in batch.hardware)
    )


STEPS = (
    Step("counting devices", bound_by_devices, _is_bin_packing),
    Step("fit to the bound", fit_to_the_bound, _is_bin_packing),
)
