"""Bounded searches: in general, and for paths and cliques among the free devices of a node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import TypeVar

from cosa_lattice.allocation.node.caching import cached_by_devices
from cosa_lattice.allocation.node.topology import Topology
from cosa_lattice.allocation.time_limit import check_time
from cosa_lattice.stopping import IterationLimit

MOST_ITERATIONS = 30_000
ITERATIONS_ON_A_LARGE_NODE = 1500
S = TypeVar("S")
M = TypeVar("M")


def backtrack(
    start: S,
    depth: int,
    moves: Callable[[int, S], Iterable[tuple[M, S]]],
    key: Callable[[int, S], Hashable],
    iterations: IterationLimit,
) -> list[M] | None:
    """The first run of `depth` moves from `start`. States of one depth and one `key` are tried once."""
    if not depth:
        return []
    made: list[M] = []
    stack, seen = [iter(moves(0, start))], set()
    while stack:
        for move, state in stack[-1]:
            iterations.take()
            check_time()
            level = len(stack)
            if level == depth:
                return [*made, move]
            if (mark := (level, key(level, state))) not in seen:
                seen.add(mark)
                made.append(move)
                stack.append(iter(moves(level, state)))
                break
        else:
            stack.pop()
            del made[-1:]
    return None


@cached_by_devices(1 << 15)
def path_cover(topology: Topology, free: frozenset[int]) -> tuple[tuple[int, ...], ...]:
    """Long disjoint paths that together hold every free device."""
    left, cover = set(free), []
    while left:
        cover.append(_long_path(topology, left))
    return tuple(cover)


def _long_path(topology: Topology, left: set[int]) -> tuple[int, ...]:
    """Takes a path out of `left`, going always to the device with the fewest ways on."""
    path: list[int] = []
    onward: Collection[int] = left
    while onward:
        check_time()
        path.append(min(onward, key=lambda device: (len(topology.neighbours[device] & left), device)))
        left.remove(path[-1])
        if left and not topology.neighbours[path[-1]] & left:
            path = _with_an_open_end(topology, path, left)
        onward = topology.neighbours[path[-1]] & left
    return tuple(path)


def _with_an_open_end(topology: Topology, path: list[int], left: set[int]) -> list[int]:
    """Posa's rotations: a link from the end back into the path gives the same devices another end."""
    pending, ends = [path, path[::-1]], {path[0], path[-1]}
    for candidate in pending:
        check_time()
        if topology.neighbours[candidate[-1]] & left:
            return candidate
        for place, device in enumerate(candidate[:-2]):
            if topology.linked(device, candidate[-1]) and candidate[place + 1] not in ends:
                ends.add(candidate[place + 1])
                pending.append(candidate[: place + 1] + candidate[:place:-1])
    return path


def upward(path: tuple[int, ...]) -> tuple[int, ...]:
    """`path`, in the direction in which its numbers mostly rise."""
    rising = sum(a < b for a, b in itertools.pairwise(path))
    return path if 2 * rising >= len(path) - 1 else path[::-1]


def components(topology: Topology, free: Collection[int]) -> tuple[frozenset[int], ...]:
    """The sets of free devices that are connected by links."""
    return _components(topology, frozenset(free))


@lru_cache(512)
def _components(topology: Topology, free: frozenset[int]) -> tuple[frozenset[int], ...]:
    left, found = set(free), []
    while left:
        reached = [min(left)]
        left.remove(reached[0])
        for device in reached:
            near = topology.neighbours[device] & left
            left -= near
            reached += near
        found.append(frozenset(reached))
    return tuple(found)


def paths(topology: Topology, free: Collection[int], length: int) -> Iterator[tuple[int, ...]]:
    """One path through each set of `length` free devices that has one."""
    found = set()
    for component in components(topology, free):
        if len(component) >= length:
            for path in _paths_in(topology, component, length):
                if (devices := frozenset(path)) not in found:
                    found.add(devices)
                    yield upward(path)


def _paths_in(topology: Topology, component: frozenset[int], length: int) -> Iterator[tuple[int, ...]]:
    for path in path_cover(topology, component):
        closed = len(path) > length and topology.linked(path[0], path[-1])
        line = path + path[: length - 1] if closed else path
        yield from (line[start : start + length] for start in range(len(line) - length + 1))
    near = {device: topology.neighbours[device] & component for device in component}
    if max(map(len, near.values())) > 2 and _longest_possible(near) >= length:
        yield from _walks(
            near,
            length,
            IterationLimit(MOST_ITERATIONS if len(component) <= 16 else ITERATIONS_ON_A_LARGE_NODE),
        )


def _longest_possible(near: dict[int, frozenset[int]]) -> int:
    """A path has two ends, and in a two-coloured graph such as a mesh its colours alternate."""
    most = len(near) - max(0, sum(len(others) == 1 for others in near.values()) - 2)
    order = [min(near)]
    colour = {order[0]: 0}
    for device in order:
        for other in near[device]:
            if other not in colour:
                colour[other] = 1 - colour[device]
                order.append(other)
            elif colour[other] == colour[device]:
                return most
    odd = sum(colour.values())
    return min(most, 2 * min(odd, len(near) - odd) + 1)


def _walks(
    near: dict[int, frozenset[int]], length: int, iterations: IterationLimit
) -> Iterator[tuple[int, ...]]:
    # Going first to the device with the fewest ways on (Warnsdorff's rule) finds long paths at once.
    bits = {device: sum(1 << other for other in others) for device, others in near.items()}
    starts = sorted(near, key=lambda device: (len(near[device]), device), reverse=True)
    stack: list[tuple[int, tuple[int, ...]]] = [(1 << device, (device,)) for device in starts]
    seen = set()
    while stack:
        mask, path = stack.pop()
        if (mask, path[-1]) in seen:
            continue
        seen.add((mask, path[-1]))
        iterations.take()
        check_time()
        if len(path) == length:
            yield path
            continue
        onward = [
            ((bits[device] & ~mask).bit_count(), device)
            for device in near[path[-1]]
            if not mask >> device & 1
        ]
        stack += [(mask | 1 << device, (*path, device)) for _, device in sorted(onward, reverse=True)]


def cliques(topology: Topology, free: Collection[int], size: int) -> Iterator[tuple[int, ...]]:
    """Every set of `size` free devices that are each linked to every other."""
    iterations = IterationLimit(MOST_ITERATIONS)
    stack: list[tuple[tuple[int, ...], list[int]]] = [((), sorted(free))]
    while stack:
        chosen, candidates = stack.pop()
        if len(chosen) == size:
            yield chosen
        elif len(chosen) + len(candidates) >= size:
            iterations.take()
            check_time()
            first, *rest = candidates
            stack.append((chosen, rest))
            stack.append(((*chosen, first), list(filter(topology.neighbours[first].__contains__, rest))))
