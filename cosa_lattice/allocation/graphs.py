"""Bounded searches: in general, and for paths and cliques among the free devices of a node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import TypeVar

from cosa_lattice.allocation.topology import Topology

MOST_STEPS = 30_000
S = TypeVar("S")
M = TypeVar("M")


class SearchLimit(Exception):
    """A search gave up, so what it did not find may still exist."""


class Steps:
    """A count of work. Unlike a clock, it stops a search at the same point on every run."""

    def __init__(self, most: int = MOST_STEPS) -> None:
        self.left = most

    def take(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise SearchLimit


def backtrack(
    start: S,
    depth: int,
    moves: Callable[[int, S], Iterable[tuple[M, S]]],
    key: Callable[[int, S], Hashable],
    steps: Steps,
) -> list[M] | None:
    """The first run of `depth` moves from `start`. States of one depth and one `key` are tried once."""
    if not depth:
        return []
    made: list[M] = []
    stack, seen = [iter(moves(0, start))], set()
    while stack:
        for move, state in stack[-1]:
            steps.take()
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


def path_cover(topology: Topology, free: Collection[int]) -> list[tuple[int, ...]]:
    """Long disjoint paths that together hold every free device."""
    left, cover = set(free), []
    while left:
        path: list[int] = []
        onward: Collection[int] = left
        while onward:
            path.append(min(onward, key=lambda device: (len(topology.neighbours[device] & left), device)))
            left.remove(path[-1])
            onward = topology.neighbours[path[-1]] & left
        cover.append(tuple(path))
    return cover


def upward(path: tuple[int, ...]) -> tuple[int, ...]:
    """`path`, in the direction in which its numbers mostly rise."""
    rising = sum(a < b for a, b in itertools.pairwise(path))
    return path if 2 * rising >= len(path) - 1 else path[::-1]


def components(topology: Topology, free: Collection[int]) -> list[set[int]]:
    left, found = set(free), []
    while left:
        component = frontier = {min(left)}
        while frontier:
            left -= frontier
            frontier = {near for device in frontier for near in topology.neighbours[device] & left}
            component = component | frontier
        found.append(component)
    return found


def paths(topology: Topology, free: Collection[int], length: int) -> Iterator[tuple[int, ...]]:
    """One path through each set of `length` free devices that has one."""
    steps, found = Steps(), set()
    for component in components(topology, free):
        if len(component) < length:
            continue
        near = {device: topology.neighbours[device] & component for device in component}
        if _longest_possible(near) < length:
            continue
        for mask, path in _walks(near, length, steps):
            if mask not in found:
                found.add(mask)
                yield upward(path)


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
    near: dict[int, frozenset[int]], length: int, steps: Steps
) -> Iterator[tuple[int, tuple[int, ...]]]:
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
        steps.take()
        if len(path) == length:
            yield mask, path
            continue
        onward = [
            ((bits[device] & ~mask).bit_count(), device)
            for device in near[path[-1]]
            if not mask >> device & 1
        ]
        stack += [(mask | 1 << device, (*path, device)) for _, device in sorted(onward, reverse=True)]


def cliques(topology: Topology, free: Collection[int], size: int) -> Iterator[tuple[int, ...]]:
    steps = Steps()
    stack: list[tuple[tuple[int, ...], list[int]]] = [((), sorted(free))]
    while stack:
        chosen, candidates = stack.pop()
        if len(chosen) == size:
            yield chosen
        elif len(chosen) + len(candidates) >= size:
            steps.take()
            first, *rest = candidates
            stack.append((chosen, rest))
            stack.append(((*chosen, first), [device for device in rest if topology.linked(first, device)]))
