"""Scheduling problems within the limits on input, each made to be slow in one phase of a solve."""

import random
from pathlib import Path

from tiny_problems import tensor

import cosa_lattice as cl
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.constraints import Factor, LoopOrder, MinUtilisation, Split
from cosa_lattice.scheduling.data.workload import Workload

FILES = Path(__file__).parent / "faults" / "limits"
MOST_DIVISIBLE = 963_761_198_400  # 6,720 divisors, the most of any size up to 2^40
NAMES = [f"d{place}" for place in range(32)]
PRIMES = [number for number in range(2, 132) if all(number % other for other in range(2, number))]


def design(depth, fanout=(4, 4), rules=(), words=4096, span_mesh=True):
    inner = (
        Level(f"L{i}", 8 * words, fanout=fanout, read_pj=50 / i, write_pj=50 / i) for i in range(1, depth)
    )
    return Accelerator("hard", (Level("L0"), *inner), constraints=tuple(rules), span_mesh=span_mesh)


def gemm(size):
    inputs = tensor("A", "M", "K"), tensor("B", "K", "N")
    return Workload("gemm", dict.fromkeys("MNK", size), inputs, tensor("C", "M", "N"))


def einsum(sizes, tensors=3):
    """Each tensor is indexed by a random half of the dimensions."""
    rng, names = random.Random(0), NAMES[: len(sizes)]
    *inputs, output = (tensor(f"t{place}", *rng.sample(names, len(names) // 2)) for place in range(tensors))
    return Workload("einsum", dict(zip(names, sizes, strict=True)), tuple(inputs), output)


def window(sizes, strides=(1, 1)):
    names = NAMES[: len(sizes)]
    inputs = tensor("In", dict(zip(names, strides, strict=True))), tensor("W", *names[1:])
    return Workload("window", dict(zip(names, sizes, strict=True)), inputs, tensor("Out", names[0]))


def from_file(name):
    loaded = cl.load(FILES / f"{name}.json")
    return loaded.accelerator, loaded.layers[0]


def clashing_orders():
    """Two orders that agree on one loop of each three, in 3^10 ways."""
    reversed_threes = tuple(name for start in range(0, 30, 3) for name in NAMES[start : start + 3][::-1])
    rules = LoopOrder("L0", tuple(NAMES[:30])), LoopOrder("L0", reversed_threes)
    return design(3, rules=rules), einsum([4] * 32)


def many_splits():
    rules = [Split("L1", tuple(NAMES[start : start + 2])) for start in range(0, 32, 2)]
    return design(3, (4096, 4096), [*rules, Split("L2", (), 3)]), einsum([2] * 32)


def many_constraints():
    """Some are waived, and two conflict."""
    rules = [Factor("L1", "temporal", "M", 9 + place, "<=") for place in range(1000)]
    rules += [Factor("L2", "temporal", "K", 10**6 + place) for place in range(1000)]
    conflict = Factor("L2", "temporal", "M", 7), Factor("L3", "spatial", "M", 7)
    return design(4, rules=[*rules, *conflict]), gemm(5040)


HARD_PROBLEMS = {
    "huge meshes": lambda: from_file("huge-meshes"),
    "opposed orders": lambda: from_file("opposed-orders"),
    "clashing orders": clashing_orders,
    "many splits": many_splits,
    "many constraints": many_constraints,
    "many divisors": lambda: (design(4, (2**40, 2**40)), einsum([MOST_DIVISIBLE] * 6)),
    "many primes": lambda: (design(3, (2**40, 2**40)), einsum(PRIMES)),
    "one axis each": lambda: (design(2, (2**40, 2**40), span_mesh=False), einsum(PRIMES)),
    "many tensors": lambda: (design(4), einsum([12] * 32, 16)),
    "many levels": lambda: (design(32, (2, 1)), gemm(720_720)),
    "much of all": lambda: (design(32, (2, 2)), einsum([210] * 32, 16)),
    "full array": lambda: (design(5, (37, 41), [MinUtilisation(0.999)]), einsum([MOST_DIVISIBLE] * 6)),
    "long filter": lambda: (design(3, (16, 16), words=2**17), window([5040, 360])),
    "vast window": lambda: (design(3, (2**20, 2**20), words=2**47), window([MOST_DIVISIBLE] * 2)),
    "many offsets": lambda: (
        design(2, (2**20, 2**20), words=2**57),
        window([4096] * 4, [1009, 1013, 2003, 1_000_003]),
    ),
}
