"""The bounds of a knapsack and of counting devices, against the optimum over all listed configurations.

The batches mix what those bounds see only in part: gangs, domains, alternatives, limits and tiny amounts.
"""

import random
from fractions import Fraction

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.search.milp_method import optimise
from cosa_lattice.allocation.search.per_device import PER_DEVICE
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline

COUNTING = frozenset({"counting devices", "fit to the bound"})
OTHERS = {each.name for each in STEPS} - {"knapsack pricing", "column generation"}
KNAPSACK = Tuning(most_configurations=0, large=0, few_states=0, without=COUNTING | OTHERS | {PER_DEVICE})
RESOURCES = ("cpu", "memory", "disk", "network")


def mixed(seed, whole):
    """With `whole`, all requests take whole devices of rings. Otherwise links never matter."""
    chance = random.Random(seed)
    names = RESOURCES[: chance.randint(0, len(RESOURCES))]
    nodes = [
        cl.Node(
            f"n{n}",
            devices := chance.randint(3, 6) if whole else chance.randint(1, 3),
            topology="ring" if whole else "full",
            busy=[device for device in range(1, devices) if chance.random() < 0.2],
            resources={name: chance.randint(3000, 10_000) for name in names},
            labels={"rack": chance.choice("ab")},
        )
        for n in range(4)
    ]
    shares = [Fraction(chance.choice([2, 333, 334, 499, 501, 667, 999]), 1000) for _ in range(3)]
    needs = ["GROUP(1)", "GROUP(2)", "SINGLETON(3)"]
    needs += (
        ["ARRAY(3)", "GROUP(4)", "GROUP(1), ARRAY(2)"] if whole else ["", *(f"SHARE({s})" for s in shares)]
    )
    requests = []
    for kind in range(5):
        asked = chance.choice(
            [{"need": chance.choice(needs)}] * 4 + [{"any_of": chance.sample(needs[:3], 2)}]
        )
        asked |= {
            "resources": {name: chance.choice([0, 1, 2500, chance.randint(1000, 5000)]) for name in names},
            "gang": chance.choice([1, 1, 1, 2]),
            "within": chance.choice([None, None, None, "rack"]),
            "queue": chance.choice([None, None, "limited"]),
        }
        requests += [cl.Request(f"r{kind}-{n}", **asked) for n in range(chance.randint(1, 4))]
    chance.shuffle(requests)
    queue = cl.Queue("limited", limit={"devices": chance.randint(1, 5)})
    return RequestOrder(Batch(cl.Cluster(nodes, queues=[queue]), requests))


def answer(order, policy, tuning):
    return optimise(order, greedy.fifo(order.batch), policy, Deadline(), ties=False, tuning=tuning)


@pytest.mark.parametrize(
    ("whole", "tuning"), [(False, KNAPSACK), (True, Tuning())], ids=["knapsack", "counting"]
)
@pytest.mark.parametrize("policy", ["count", "devices", "height"])
@pytest.mark.parametrize("seed", range(20))
def test_no_bound_is_below_the_listed_optimum(seed, policy, whole, tuning):
    order = mixed(seed, whole)
    listed = answer(order, policy, Tuning(most_configurations=10**6, without=COUNTING))
    found = answer(order, policy, tuning)
    assert listed.status == "optimal"
    assert not found.warnings
    assert found.bound >= listed.bound
