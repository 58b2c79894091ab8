"""How the devices of one node are linked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from cosa_lattice.allocation.node.arguments import check_text, tuple_of
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.errors import InputError, Origin

MOST_DEVICES = 1024


@dataclass(frozen=True)
class Topology:
    """The links between the devices of one node.

    `ring`, `chain`, `full`, `mesh`, `torus` and `from_links` build the usual ones.

    Args:
        neighbours: For each device, from 0, the devices that it is linked to: `[[1], [0, 2], [1]]` is a chain
            of three. A link is listed at both of its ends.
        kind: How it is written in a file: `links`, or the name of the function that built it.
        shape: The sides of a mesh or torus.
    """

    neighbours: tuple[frozenset[int], ...] = field(repr=False)
    kind: str = field(default="links", compare=False)
    shape: tuple[int, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        neighbours = tuple(map(frozenset, _lists(self.neighbours, "the neighbours", "[[1], [0, 2], [1]]")))
        check_text(self.kind, "the kind of a topology")
        object.__setattr__(self, "neighbours", neighbours)
        numbers = _numbers(len(neighbours))
        for a, near in enumerate(neighbours):
            for b in near:
                if b not in numbers:
                    raise InputError(f"device {a} is linked to device {b}, but {device_range(self.devices)}")
                if b == a or a not in neighbours[b]:
                    raise InputError(
                        f"device {a} lists device {b}; a link joins two devices, and each lists the other"
                    )

    @property
    def devices(self) -> int:
        """The number of devices."""
        return len(self.neighbours)

    @cached_property
    def links(self) -> tuple[tuple[int, int], ...]:
        """Each linked pair of devices, the lower first."""
        return tuple((a, b) for a, near in enumerate(self.neighbours) for b in sorted(near) if a < b)

    @cached_property
    def is_full(self) -> bool:
        """Whether every device is linked to every other."""
        return all(len(near) == self.devices - 1 for near in self.neighbours)

    def linked(self, a: int, b: int) -> bool:
        """Whether devices `a` and `b` are linked."""
        return b in self.neighbours[a]


def _build(devices: int, pairs: Iterable[Sequence[int]], kind: str, shape: tuple[int, ...] = ()) -> Topology:
    neighbours: list[set[int]] = [set() for _ in range(devices)]
    for a, b in pairs:
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)
    return Topology(tuple(map(frozenset, neighbours)), kind, shape)


def _lists(value: object, what: str, example: str) -> list[list[int]]:
    wanted = f"lists of device numbers, as in {example}"
    return [list(tuple_of(int, each, what, wanted)) for each in tuple_of(Iterable, value, what, wanted)]


def _numbers(devices: int) -> range:
    check_whole(devices, 0, MOST_DEVICES, "the number of devices in a node")
    return range(devices)


def ring(devices: int) -> Topology:
    """A topology in which each device is linked to the next, and the last to the first.

    Args:
        devices: How many devices the node has.
    """
    return _plain(_numbers(devices), "ring")


def chain(devices: int) -> Topology:
    """A topology in which each device is linked to the next.

    Args:
        devices: How many devices the node has.
    """
    return _plain(_numbers(devices), "chain")


def full(devices: int) -> Topology:
    """A topology in which every device is linked to every other.

    Args:
        devices: How many devices the node has.
    """
    return _plain(_numbers(devices), "full")


@cache
def _plain(numbers: range, kind: str) -> Topology:
    if kind == "full":
        return _build(len(numbers), itertools.combinations(numbers, 2), kind)
    ends = numbers[:1] if kind == "ring" else ()
    return _build(len(numbers), itertools.pairwise([*numbers, *ends]), kind)


def from_links(devices: int, links: Iterable[Sequence[int]]) -> Topology:
    """A topology with just these links.

    Args:
        devices: How many devices the node has.
        links: Pairs of device numbers, from 0, such as `[(0, 2), (1, 3)]`.
    """
    numbers, pairs = _numbers(devices), _lists(links, "the links", "[[0, 2], [1, 3]]")
    for pair in pairs:
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"link {pair} must name two different devices, as in [0, 1]")
        for device in pair:
            if device not in numbers:
                raise InputError(f"link {pair} names device {device}, but {device_range(devices)}")
    return _build(devices, pairs, "links")


def mesh(*sides: int) -> Topology:
    """A grid of devices, numbered with the last side changing fastest.

    Args:
        sides: The number of devices along each side.
    """
    return _grid(sides, "mesh")


def torus(*sides: int) -> Topology:
    """A mesh whose rows close into rings.

    Args:
        sides: The number of devices along each side.
    """
    return _grid(sides, "torus")


def _grid(sides: tuple[int, ...], kind: str) -> Topology:
    if len(sides) == 1 and isinstance(sides[0], list | tuple):
        sides = tuple(sides[0])
    if not sides:
        raise InputError(f"a {kind} needs its sides, as in [4, 4]")
    for side in sides:
        check_whole(side, 1, MOST_DEVICES, f"a side of a {kind}")
    return _checked_grid(sides, kind)


@cache
def _checked_grid(sides: tuple[int, ...], kind: str) -> Topology:
    numbers = _numbers(math.prod(sides))
    pairs, stride = [], 1
    for side in reversed(sides):
        for device in numbers:
            if device // stride % side < side - 1:
                pairs.append((device, device + stride))
            elif kind == "torus":
                pairs.append((device, device - stride * (side - 1)))
        stride *= side
    return _build(len(numbers), pairs, kind, sides)


def named(name: object, devices: int, origin: Origin | None) -> Topology:
    """The topology that a name alone describes."""
    for build in (ring, chain, full):
        if str(name).lower() == build.__name__:
            return build(devices)
    raise InputError(f'a topology is a Topology, "ring", "chain" or "full", not {name!r}', origin)


def device_range(devices: int) -> str:
    """The words that tell a user which device numbers exist."""
    return f"the node's devices are 0 to {devices - 1}" if devices else "the node has no devices"
