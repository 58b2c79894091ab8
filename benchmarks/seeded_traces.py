"""Seeded traces at a given load: on plain nodes, on rings, and on racks with gangs."""

import random

import cosa_lattice as cl

FAMILIES = ("plain", "rings", "racks")
NODES_IN_A_RACK = 4
COARSE_LIMITS = (900, 3600, 4 * 3600, 24 * 3600)
# The share of jobs that asks for each number of devices.
SIZE_MIXES = (
    dict.fromkeys(range(1, 9), 1),
    {1: 40, 2: 25, 4: 20, 8: 15},
    {1: 30, 2: 25, 3: 15, 4: 13, 6: 9, 8: 8},
)
LENGTHS = (
    lambda rng: 1 + rng.expovariate(1 / 300),
    lambda rng: rng.lognormvariate(5.2, 1),
    lambda rng: rng.uniform(60, 600),
)


def seeded_trace(family, seed, load, jobs=1000, nodes=None, limits=None):
    """Nodes of 8 devices, and requests that arrive at random and ask for `load` of the devices' time.

    The seed also picks the mix of sizes and the spread of lengths. With `close` limits, each job asks for
    1 to 3 times its length. With `coarse` ones, it asks for the next of `COARSE_LIMITS` above that.
    """
    rng = random.Random(f"{family} {seed}")
    mix, length = SIZE_MIXES[seed % 3], LENGTHS[seed // 3 % 3]
    count = nodes or (16 if family == "racks" else 8)
    topology = "ring" if family == "rings" else None
    cluster = [
        cl.Node(f"n{n}", 8, topology=topology, labels={"rack": f"r{n // NODES_IN_A_RACK}"})
        for n in range(count)
    ]
    drawn = [(*_demand(rng, family, mix), length(rng)) for _ in range(jobs)]
    mean_gap = sum(size * gang * lasts for _, size, gang, lasts in drawn) / (jobs * 8 * count * load)
    requests, arrives = [], 0.0
    for number, (term, size, gang, lasts) in enumerate(drawn):
        arrives += rng.expovariate(1 / mean_gap)
        limit = lasts * rng.uniform(1, 3)
        if limits == "coarse":
            limit = next(each for each in COARSE_LIMITS if each >= limit)
        requests.append(
            cl.Request(
                f"job-{number}",
                f"{term}({size})",
                gang=gang,
                within="rack" if gang > 1 else None,
                arrives=arrives,
                lasts=lasts,
                time_limit=limit if limits else None,
            )
        )
    return cluster, requests


def _demand(rng, family, mix):
    if family == "racks" and rng.random() < 0.15:
        return "GROUP", rng.choice((4, 8, 8)), rng.choice((2, 2, 3, 4))
    (size,) = rng.choices(list(mix), mix.values())
    return "ARRAY" if family == "rings" and rng.random() < 0.8 else "GROUP", size, 1
