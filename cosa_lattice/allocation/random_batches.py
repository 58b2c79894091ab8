"""The random clusters and batches of the study."""

from __future__ import annotations

import itertools
import random
from functools import cache, lru_cache

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request, renamed
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import Array, Group, Term
from cosa_lattice.allocation.node.topology import ring
from cosa_lattice.allocation.results import Generator

NODE = 8
"""The devices of one MPC-X node."""


def random_batch(
    generator: Generator, devices: int, seed: object, load: float = 1.0
) -> tuple[Cluster, list[Request]]:
    """A cluster of rings of 8, and a batch of GROUP and ARRAY requests with equal chance.

    `known-to-fit` cuts each node into random sizes. The others draw sizes from 1 to 8 until the next would
    pass `load` times the free capacity.
    """
    chance = random.Random(str(seed))
    busy = set(chance.sample(range(devices), devices // 4) if generator == "quarter-busy" else ())
    nodes = tuple(
        _node(n, tuple(d for d in range(NODE) if n * NODE + d in busy)) for n in range(devices // NODE)
    )
    sizes = []
    if generator == "known-to-fit":
        for _ in nodes:
            left = NODE
            while left:
                sizes.append(chance.randint(1, left))
                left -= sizes[-1]
        chance.shuffle(sizes)
    else:
        left = round(load * (devices - len(busy)))
        while (size := chance.randint(1, NODE)) <= left:
            sizes.append(size)
            left -= size
    requests = [_request(n, chance.choice((Group, Array)), size) for n, size in enumerate(sizes)]
    return Cluster(nodes), requests


def every_request(devices: int) -> tuple[Cluster, list[Request]]:
    """The empty cluster, and one of each request that `random_batch` draws."""
    kinds = itertools.product((Group, Array), range(1, NODE + 1))
    requests = [_request(n, shape, size) for n, (shape, size) in enumerate(kinds)]
    return Cluster(tuple(_node(n, ()) for n in range(devices // NODE))), requests


@lru_cache(4096)
def _node(number: int, busy: tuple[int, ...]) -> Node:
    return Node(f"mpcx-{number}", NODE, "MAIA", ring(NODE), busy)


@lru_cache(4096)
def _request(number: int, shape: type[Term], size: int) -> Request:
    return renamed(_unnamed_request(shape, size), f"r{number}", None, {})


@cache
def _unnamed_request(shape: type[Term], size: int) -> Request:
    return Request("r", (shape(size),))
