"""The short cuts for clusters of many nodes, against the plain ways."""

import random

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.random_batches import random_batch
from cosa_lattice.allocation.search.greedy import fifo
from cosa_lattice.allocation.search.milp_method import optimise
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline


@pytest.mark.parametrize("seed", range(3))
def test_fifo_takes_the_first_node_that_fits_however_far_it_is(seed):
    chance = random.Random(seed)
    left = [
        [chance.choice([1, 1, 1, 2, 4]), chance.choice([4, 4, chance.randint(1, 400)])] for _ in range(1500)
    ]
    nodes = [cl.Node(f"n{n}", devices, resources={"cpu": cpu}) for n, (devices, cpu) in enumerate(left)]
    asked = [(chance.randint(1, 4), chance.choice([1, 3, 390])) for _ in range(1200)]
    requests = [cl.Request(f"r{n}", f"GROUP({size})", {"cpu": cpu}) for n, (size, cpu) in enumerate(asked)]
    plan = allocate(cl.Cluster(nodes), requests, method="fifo")
    for (size, cpu), decision in zip(asked, plan.requests, strict=True):
        first = next((n for n, free in enumerate(left) if free[0] >= size and free[1] >= cpu), None)
        assert [each.node for each in decision.placements] == ([] if first is None else [f"n{first}"])
        if first is not None:
            left[first] = [left[first][0] - size, left[first][1] - cpu]


@pytest.mark.parametrize("most_configurations", [0, 4000])
@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_is_the_same_when_the_greedy_plan_waits(seed, most_configurations):
    cluster, requests = random_batch("quarter-busy", 64, seed, 1.2)
    tunings = Tuning(many_nodes=0, most_configurations=most_configurations), Tuning()
    plan = allocate(cluster, requests, tuning=tunings[0])
    assert (plan.status, plan.objective_value) == ("optimal", allocate(cluster, requests).objective_value)
    order = RequestOrder(Batch(cluster, requests))
    waiting, usual = (optimise(order, fifo(order.batch), "count", Deadline(), tuning=t) for t in tunings)
    assert (waiting.status, waiting.bound) == (usual.status, usual.bound) == ("optimal", usual.bound)
    assert "first fit by height" in usual.step_seconds
    assert ("first fit by height" in waiting.step_seconds) == (most_configurations == 0)
