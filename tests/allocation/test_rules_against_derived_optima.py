"""The last tie-break on cases that were worked out, and priorities on batches too large to enumerate."""

import random
from collections import Counter

import pytest
from rules_oracle import Case, Oracle
from rules_plans import legal_choice

import cosa_lattice as cl
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

UNLISTED = Tuning(most_configurations=0)
BOTH_PATHS = pytest.mark.parametrize("tuning", [Tuning(), UNLISTED], ids=["listed", "unlisted"])


def racks(*names, held=()):
    """A node of 8 in each named rack. `held` has how many devices are in use on the first nodes."""
    nodes = [cl.Node(f"n{index}", 8, labels={"rack": name}) for index, name in enumerate(names)]
    running = [
        cl.Work(f"w{index}", [cl.Placement(f"n{index}", tuple(range(count)))])
        for index, count in enumerate(held)
        if count
    ]
    return cl.Cluster(nodes, running)


def jobs(*sizes, **rest):
    return [cl.Request(f"r{index}", f"GROUP({size})", **rest) for index, size in enumerate(sizes)]


def in_use(cluster, requests, tuning):
    """The nodes that hold work once every request is served."""
    plan = allocate(cluster, requests, tuning=tuning)
    assert plan.refused == 0
    return {each.node for work in plan.state.running for each in work.placements}


@BOTH_PATHS
def test_a_used_node_is_filled_before_a_free_one(tuning):
    assert in_use(racks(*"aaa", held=[0, 0, 3]), jobs(2, 2, 1), tuning) == {"n2"}


@BOTH_PATHS
def test_jobs_that_fill_two_nodes_exactly_take_no_third(tuning):
    # First fit, largest first, takes three: 4 + 3, 3 + 2 + 2, and 2. Two hold 4 + 2 + 2 and 3 + 3 + 2.
    assert len(in_use(racks(*"aaaa"), jobs(4, 3, 3, 2, 2, 2), tuning)) == 2


@BOTH_PATHS
def test_a_free_node_is_taken_from_a_rack_that_is_in_use(tuning):
    assert in_use(racks(*"abab", held=[0, 0, 0, 8]), jobs(8), tuning) == {"n1", "n3"}


@BOTH_PATHS
def test_whole_nodes_come_from_as_few_racks_as_can_be(tuning):
    assert in_use(racks(*"abab"), jobs(8, 8), tuning) in ({"n0", "n2"}, {"n1", "n3"})


@BOTH_PATHS
def test_work_that_is_kept_apart_takes_the_used_nodes(tuning):
    requests = jobs(1, 1, labels={"app": "a"}, away_from=[cl.Affinity({"app": "a"})])
    assert in_use(racks(*"aaaa", held=[0, 2, 0, 5]), requests, tuning) == {"n1", "n3"}


def overloaded(seed):
    """Eight nodes, and requests in three priorities, of which the highest alone about fills them."""
    chance = random.Random(seed)
    nodes = [
        cl.Node(
            f"n{index}",
            8,
            busy=[*range(chance.choice([0, 0, 1, 3]))],
            resources={"cpu": chance.choice([64, 96])},
        )
        for index in range(8)
    ]
    requests = []
    for index in range(60):
        size, own = chance.choice([1, 1, 2, 2, 3, 4, 8]), {"app": chance.choice("abcd")}
        rules = {"labels": own, "away_from": [cl.Affinity(own)] if seed % 2 and own["app"] == "a" else []}
        amounts = {"cpu": size * chance.choice([6, 10, 14])}
        requests.append(cl.Request(f"r{index}", f"GROUP({size})", amounts, chance.randrange(3), **rules))
    return cl.Cluster(nodes), requests


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_lower_priorities_never_cost_a_higher_one(seed):
    cluster, requests = overloaded(seed)

    def served(lowest):
        batch = tuple(request for request in requests if request.priority >= lowest)
        choice = legal_choice(Oracle(Case(cluster, batch)), allocate(cluster, batch, tuning=UNLISTED))
        counts = Counter(request.priority for request in choice.served.values())
        return counts[2], counts[1]

    assert served(0) >= served(1) >= served(2)


def held(name, node, *devices, **rest):
    request = cl.Request(name, f"GROUP({len(devices)})", **rest)
    return cl.Work(name, [cl.Placement(node, devices)], request=request)


def test_drained_work_evicts_nothing_of_its_own_priority():
    running = [held("s1", "a", 0), held("s2", "a", 1), held("large", "b", 0, 1)]
    plan = cl.allocate(cl.Cluster([cl.Node("a", 2), cl.Node("b", 2)], running), drain="a", preempt=True)
    assert [work.name for work in plan.evictions] == ["s1", "s2"]


def test_without_preempt_a_drain_frees_no_other_node_for_a_request():
    nodes = [cl.Node("a", 1), cl.Node("b", 4), cl.Node("c", 1)]
    running = [held("g1", "a", 0, member_of="g"), held("g2", "b", 0, 1, 2, 3, member_of="g")]
    plan = cl.allocate(cl.Cluster(nodes, running), [cl.Request("r", "GROUP(4)", priority=1)], drain="a")
    assert (plan.served, plan.evictions, [move.name for move in plan.moves]) == (0, (), ["g1"])


def test_a_gap_allows_no_needless_eviction():
    running = [held(f"w{node}-{device}", f"n{node}", device) for node in range(29) for device in range(8)]
    cluster = cl.Cluster([cl.Node(f"n{n}", 8) for n in range(30)], [*running, held("one", "n29", *range(8))])
    plan = cl.allocate(cluster, [cl.Request("r", "GROUP(8)", priority=1)], preempt=True, gap=0.05)
    assert [work.name for work in plan.evictions] == ["one"]


@pytest.mark.parametrize(("cpus", "parts"), [((3, 3), (0, 0)), ((1, 3), (0, 1))])
def test_work_on_several_nodes_with_no_need_moves_with_no_less_than_it_holds(cpus, parts):
    nodes = [cl.Node(f"n{n}", 2, resources={"cpu": 4}) for n in range(3)]
    placements = [cl.Placement(f"n{n}", [0], resources={"cpu": cpus[n]}, part=parts[n]) for n in range(2)]
    [move] = cl.allocate(cl.Cluster(nodes, [cl.Work("w", placements)]), drain="n0").moves
    assert {each.node: each.resources["cpu"] for each in move.placements} == {"n1": 3, "n2": 3}


@pytest.mark.parametrize("needs", [["SINGLETON(2)", "GROUP(2)"], ["GROUP(2)", "SINGLETON(2)"]])
def test_a_plan_is_checked_by_the_alternative_that_it_serves(needs):
    """As a SINGLETON the pair is two pieces on n0, so a skew of 1 lets three start on n1."""
    labels = {"app": "a"}
    pair = cl.Request("pair", any_of=needs, labels=labels, where={"node": "n0"})
    spread = [cl.Spread(labels, "node")]
    others = [cl.Request(f"r{i}", "GROUP(1)", labels=labels, spread=spread) for i in range(3)]
    plan = cl.allocate(cl.Cluster([cl.Node("n0", 2), cl.Node("n1", 3)]), [pair, *others])
    assert (plan.served, plan.status) == (4, "optimal")


@pytest.mark.parametrize("method", ["fifo", "ranked"])
def test_a_lone_request_that_a_greedy_method_cannot_place_is_not_displaced(method):
    """The first term takes zone e, which has the only nodes for the second."""
    places = [("A", "e"), ("A", "e"), ("B", "w")]
    nodes = [cl.Node(f"n{i}", 4, model, labels={"zone": zone}) for i, (model, zone) in enumerate(places)]
    request = cl.Request("r", "GROUP(2), GROUP(A,1)", apart="zone")
    assert cl.allocate(cl.Cluster(nodes), [request], method=method).requests[0].cause == "ruled_out"
    assert cl.allocate(cl.Cluster(nodes), [request]).served == 1
