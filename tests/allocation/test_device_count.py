"""The bound from counting devices, against every way to put whole devices on nodes."""

import itertools
import random

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import goals_of
from cosa_lattice.allocation.random_batches import random_batch
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.device_count import bound_by_devices
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.milp_method import optimise
from cosa_lattice.stopping import Deadline


def bound_of(free, requests, policy):
    """Each request is a size and a number of gang parts."""
    nodes = [cl.Node(f"n{n}", 8, busy=range(count, 8)) for n, count in enumerate(free)]
    asked = [cl.Request(f"r{n}", f"GROUP({size})", gang=gang) for n, (size, gang) in enumerate(requests)]
    order = RequestOrder(Batch(cl.Cluster(nodes), asked))
    best = Incumbent(Candidates(order), goals_of(policy, order)[:1], (), 0.0)
    bound_by_devices(best, 0)
    return best.bounds[0].most * best.goals[0].unit


@pytest.mark.parametrize("policy", ["count", "devices"])
@pytest.mark.parametrize("seed", range(100))
def test_no_plan_passes_the_bound(seed, policy):
    chance = random.Random(seed)
    free = [chance.choice([8, 8, chance.randint(0, 8)]) for _ in range(3)]
    requests = [(chance.randint(1, 8), chance.choice([1, 1, 1, 2])) for _ in range(7)]
    plans = {(tuple(free), 0)}
    for size, gang in requests:
        for (left, worth), nodes in itertools.product(list(plans), itertools.product(range(3), repeat=gang)):
            after = tuple(count - size * nodes.count(node) for node, count in enumerate(left))
            if min(after) >= 0:
                plans.add((after, worth + (1 if policy == "count" else size * gang)))
    assert bound_of(free, requests, policy) >= max(worth for _, worth in plans)


def test_a_piece_that_leaves_no_room_for_another_counts_as_its_node():
    # They add up to 24 devices, but no 3 fits beside a 6, and a node holds two of them.
    assert bound_of([8, 8, 8], [(6, 1)] * 2 + [(3, 1)] * 4, "count") == 5


@pytest.mark.parametrize("seed", range(30))
def test_a_batch_of_the_study_reaches_the_optimum_of_the_model(seed):
    cluster, requests = random_batch(["default", "quarter-busy"][seed % 2], 24, seed, 1.3)
    order = RequestOrder(Batch(cluster, requests))
    answer = optimise(order, greedy.fifo(order.batch), "count", Deadline(), ties=False)
    most = cl.formulate_allocation(cluster, requests).solve().served
    assert (sum(map(bool, answer.assignment)), answer.bound, answer.status) == (most, most, "optimal")
