"""The Lagrangian bound of exact pricing, beside the one from a list of every configuration."""

import math

import numpy as np
import pytest
from allocation_oracle import random_case

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.column_generation.columns import Columns
from cosa_lattice.allocation.column_generation.exact_pricing import ExactPricer
from cosa_lattice.allocation.column_generation.master import DiveState, Master, MasterModel
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline


def priced(cluster, requests, draw):
    """A master in which each request is worth 1, and a vertex whose nodes have no price yet."""
    candidates = Candidates(RequestOrder(Batch(cluster, requests)))
    worth = {c.index: 1.0 for c in candidates.batch.classes}
    master = Master(MasterModel(candidates, worth, [], 1e4), DiveState.at_start(candidates))
    duals, rows = np.zeros(len(master.model.limits)), list(master.model.row_of.values())
    duals[rows] = draw(len(rows))
    return candidates, master, Vertex(0, np.zeros(0), duals, np.zeros(0), 0)


@pytest.mark.parametrize("seed", range(60))
def test_the_bound_is_that_of_the_best_listed_configurations(seed):
    candidates, master, vertex = priced(*random_case(seed, 5, 6), np.random.default_rng(seed).random)
    groups = list_configurations(candidates, 10**5, Deadline(), dominated=True).groups
    listed = {(state, k) for group in groups for state in group.nodes.values() for k in group.heights}
    columns, best = Columns.of(candidates, listed), np.zeros(len(candidates.free.states))
    np.maximum.at(best, columns.states, master.gains(vertex, columns))
    expected = master.worth_of_requests(vertex) + candidates.free.counts @ best

    for known in (math.inf, expected + 0.01, expected - 0.01, -math.inf):
        bound, found = ExactPricer(candidates, Tuning()).price(master, vertex, known, Deadline())
        assert bound >= expected
        assert listed >= set(found)
        if known > expected:
            assert bound == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("known", "expected"), [(math.inf, 2), (0, 3)])
def test_totals_are_all_that_is_solved_where_the_bound_cannot_gain(known, expected):
    """Three shares of 0.6 or so fit two devices in sum, but each device holds only one."""
    requests = [cl.Request(f"r{percent}", f"SHARE(0.{percent})") for percent in (61, 62, 63)]
    candidates, master, vertex = priced(cl.Cluster([cl.Node("n", 2)]), requests, np.ones)
    bound, found = ExactPricer(candidates, Tuning()).price(master, vertex, known, Deadline())
    assert bound == pytest.approx(expected, abs=1e-4)
    assert {len(pieces) for _, pieces in found} == {2}
