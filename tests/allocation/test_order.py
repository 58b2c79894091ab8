import itertools
import os
from dataclasses import replace
from fractions import Fraction

import pytest
from allocation_oracle import FREE, GONE, random_case, servable_sets, state_of, states_after

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff import request_order as order
from cosa_lattice.allocation.birkhoff import single_node as containment
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.ranking import rank
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.stopping import Deadline

SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 20)))


def heights(graph, keyword):
    ranking = rank(Cluster([Node("n", graph.devices, topology=graph)]))
    found = {label: ranked.height for ranked in ranking.classes for label in ranked.labels}
    return [found[f"{keyword}({size})"] for size in range(1, graph.devices + 1)]


def test_heights_on_rings_and_chains_of_eight():
    assert heights(topology.ring(8), "GROUP") == [2, 3, 4, 5, 7, 9, 13, 14]
    assert heights(topology.ring(8), "ARRAY") == [2, 4, 6, 8, 10, 12, 13, 14]
    assert heights(topology.chain(8), "GROUP") == [2, 3, 4, 5, 7, 8, 11, 15]
    assert heights(topology.chain(8), "ARRAY") == [2, 4, 6, 8, 10, 12, 14, 15]


def test_the_ring_is_not_a_lattice():
    ranking = rank(Cluster([Node("n", 8, topology=topology.ring(8))]))
    assert (len(ranking.classes), ranking.down_sets, ranking.exact) == (13, 21, True)
    place = {label: index for index, ranked in enumerate(ranking.classes) for label in ranked.labels}
    below = []
    for index, ranked in enumerate(ranking.classes):
        below.append({index}.union(*(below[cover] for cover in ranked.covers)))
    upper = {index for index, down in enumerate(below) if {place["GROUP(3)"], place["ARRAY(2)"]} <= down}
    assert {index for index in upper if below[index] & upper == {index}} == {
        place["ARRAY(3)"],
        place["GROUP(5)"],
    }


def claimed(cluster, requests):
    """The universe as requests, the pairs that the order claims, and whether it says that it is exact."""
    found = order.RequestOrder(Batch(cluster, requests))
    pairs = itertools.product(range(len(found.universe)), repeat=2)
    return (
        [d.example for d in found.universe],
        {pair for pair in pairs if found.poset.at_most(*pair)},
        found.exact,
    )


def unrefuted(nodes, states, universe):
    serving = [{state for state in states if states_after(nodes, state, request)} for request in universe]
    return {(a, b) for a, b in itertools.product(range(len(universe)), repeat=2) if serving[b] <= serving[a]}


@pytest.mark.parametrize(
    "graphs",
    [
        [topology.ring(6)],
        [topology.mesh(2, 3)],
        [topology.from_links(6, [(0, 1), (0, 2), (0, 3), (1, 2), (4, 5)])],
        [topology.ring(4), topology.chain(3)],
        [topology.chain(3), topology.chain(3)],
    ],
)
def test_the_order_is_the_papers_definition_over_every_state(graphs):
    nodes = [Node(f"n{index}", graph.devices, topology=graph) for index, graph in enumerate(graphs)]
    needs = [
        "SINGLETON(2)",
        "SINGLETON(5)",
        "ARRAY(2), ARRAY(2)",
        "GROUP(2), ARRAY(3)",
        "CLIQUE(3)",
        "EVENS(2)",
    ]
    universe, pairs, exact = claimed(Cluster(nodes), [Request(need, need) for need in needs])
    each = [
        [(devices, 0) for devices in itertools.product([FREE, GONE], repeat=node.devices)] for node in nodes
    ]
    assert exact
    assert pairs == unrefuted(nodes, list(itertools.product(*each)), universe)


def only_what_was_taken(nodes, empty, after):
    def device(node, room, slots):
        if not slots:
            return 1 - room, slots
        return Fraction(1), frozenset(range(node.mig.slots)) - slots

    return tuple(
        (tuple(device(node, *one) for one in devices), total - cpu)
        for node, (_, total), (devices, cpu) in zip(nodes, empty, after, strict=True)
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("steps", [None, 0, 12])
def test_the_order_over_all_term_kinds(seed, steps, monkeypatch):
    """The least states that serve a request are enough to refute any pair that some state refutes."""
    if steps is not None:
        monkeypatch.setattr(order, "ITERATIONS_FOR_ALL_UNIONS", steps)
    cluster, requests = random_case(seed, most_devices=3, most_requests=4)
    nodes = [replace(node, busy=()) for node in cluster.nodes]
    universe, pairs, exact = claimed(cluster, requests)
    empty = state_of(Cluster(nodes))
    possible = {request.label for request in requests if (0,) in servable_sets(Cluster(nodes), [request])}
    assert possible == {request.label for request in requests} & {request.label for request in universe}
    true = set()
    for b, outer in enumerate(universe):
        least = [only_what_was_taken(nodes, empty, after) for after in states_after(nodes, empty, outer)]
        true |= {
            (a, b) for a, inner in enumerate(universe) if all(states_after(nodes, s, inner) for s in least)
        }
    assert pairs == true if exact else pairs <= true
    assert exact or steps is not None
    assert all((a, c) in pairs for a, b in pairs for other, c in pairs if other == b)


@pytest.mark.parametrize(
    "graph", [topology.ring(9), topology.chain(9), topology.mesh(3, 3), topology.torus(2, 4)]
)
def test_the_rule_for_large_nodes_is_sound_and_exact_where_it_says_so(graph, monkeypatch):
    cluster = Cluster([Node("n", graph.devices, topology=graph)])
    _, true, _ = claimed(cluster, [])
    monkeypatch.setattr(containment, "SMALL_NODE", 0)
    containment.inside.cache_clear()
    _, pairs, exact = claimed(cluster, [])
    containment.inside.cache_clear()
    assert exact == (graph.kind in ("ring", "chain"))
    assert pairs == true if exact else pairs <= true


def test_a_share_between_two_whole_devices_does_not_link_them():
    """On a chain of three, the share can take the middle device, and the group both ends."""
    cluster = Cluster([Node("n", 3, topology=topology.chain(3))])
    universe, pairs, exact = claimed(cluster, [Request("both", "SHARE(0.3), GROUP(2)")])
    assert exact
    assert {universe[a].label for a, b in pairs if universe[b].name == "both" and a != b} == {
        "GROUP(1)",
        "ARRAY(1)",
        "GROUP(2)",
    }


def test_a_request_that_never_fits_is_left_out_of_the_order():
    cluster = Cluster([Node("n", 8, topology=topology.ring(8))])
    ranking = rank(cluster, [Request("huge", "GROUP(9)"), Request("a", "ARRAY(4)")])
    assert [decision.name for decision in ranking.never_fit] == ["huge"]
    assert [ranked.height for ranked in ranking.classes if ranked.requests] == [8]


def test_what_is_busy_does_not_change_heights():
    cluster = Cluster([Node("n", 8, topology=topology.ring(8), busy=(0, 4))])
    assert allocate(cluster, [Request("a", "ARRAY(8)")], method="fifo").requests[0].height == 14


def test_a_large_node_is_ordered_without_comparing_every_pair():
    """k devices of a ring of n, with n - k gaps, always hold a path of k / (n - k), rounded up."""
    containment.inside.cache_clear()
    found = heights(topology.ring(200), "GROUP")
    # Below GROUP(k) are k groups, and the paths of 2 or more that it always holds.
    assert found[:198] == [k + -(-k // (200 - k)) for k in range(1, 199)]
    assert containment.inside.cache_info().misses < 400 * 20


def test_out_of_time_the_order_of_unions_stays_sound():
    cluster = Cluster([Node("n", 6, topology=topology.ring(6))])
    requests = [Request(need, need) for need in ("ARRAY(2), ARRAY(2)", "GROUP(2), ARRAY(3)", "SINGLETON(5)")]
    _, true, _ = claimed(cluster, requests)
    hurried = order.RequestOrder(Batch(cluster, requests), Deadline(0))
    pairs = itertools.product(range(len(hurried.universe)), repeat=2)
    assert not hurried.exact
    assert {pair for pair in pairs if hurried.poset.at_most(*pair)} < true


def test_a_comparison_that_gave_up_is_not_repeated_at_every_size(monkeypatch):
    verdicts = []

    def recorded(hardware, asks, outer):
        verdict = containment.inside(hardware, asks, outer)
        if hardware.is_shaped(outer):
            verdicts.append(verdict)
        return verdict

    monkeypatch.setattr(order, "inside", recorded)
    monkeypatch.setattr(containment, "PLACEMENTS_ON_A_LARGE_NODE", 0)
    graph = topology.from_links(14, [(a, b) for a in range(14) for b in (a + 1, a + 2) if b < 14])
    assert not rank(Cluster([Node("n", 14, topology=graph)]), [Request("a", "CLIQUE(3)")]).exact
    containment.inside.cache_clear()
    assert verdicts.count(None) == 1
