import random
from collections import Counter

import pytest
from allocation_oracle import servable_sets, states_after

import cosa_lattice as cl
from cosa_lattice import stopping
from cosa_lattice.allocation.column_generation import diving
from cosa_lattice.allocation.node import topology
from cosa_lattice.allocation.random_batches import random_batch
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.study import study
from cosa_lattice.allocation.tuning import Tuning


@pytest.mark.parametrize("seed", range(6))
def test_the_last_goal_leaves_the_highest_states(seed):
    chance = random.Random(seed)
    nodes = [
        cl.Node(f"n{index}", 5, topology=topology.chain(5), busy=[chance.randrange(5)] * index)
        for index in range(2)
    ]
    requests = [
        cl.Request(f"r{i}", f"{chance.choice(['GROUP', 'ARRAY'])}({chance.randint(1, 3)})") for i in range(3)
    ]
    cluster = cl.Cluster(nodes)
    classes = [cl.Request("probe", ranked.labels[0]) for ranked in cl.rank(cluster).classes]

    def squared_heights(state):
        served = (
            sum(bool(states_after([node], (own,), c)) for c in classes)
            for node, own in zip(nodes, state, strict=True)
        )
        return sum((count + 1) ** 2 for count in served)

    plan = cl.allocate(cluster, requests)
    heights = [decision.height for decision in plan.requests]
    best = max(
        (len(served), sum(heights[index] for index in served), max(map(squared_heights, states)))
        for served, states in servable_sets(cluster, requests).items()
    )
    [left] = servable_sets(plan.state, [])[()]
    assert (plan.served, sum(d.height for d in plan.requests if d.served), squared_heights(left)) == best


def known_to_fit(graph, count, seed):
    """Each node cut into arrays, groups and shares that use up its devices and its CPUs."""
    chance, needs = random.Random(seed), []
    for _ in range(count):
        left = graph.devices - 1
        while left:
            size = min(left, chance.randint(2, graph.devices // 2))
            needs.append((f"{chance.choice(['ARRAY', 'GROUP'])}({size})", 2 * size))
            left -= size
        tenths = chance.randint(1, 9)
        needs += [(f"SHARE(0.{tenths})", 1), (f"SHARE(0.{10 - tenths})", 1)]
    chance.shuffle(needs)
    nodes = [
        cl.Node(f"n{i}", graph.devices, topology=graph, resources={"cpu": 2 * graph.devices})
        for i in range(count)
    ]
    return nodes, [cl.Request(f"r{i}", need, {"cpu": cpu}) for i, (need, cpu) in enumerate(needs)]


@pytest.mark.parametrize(
    "graph", [topology.torus(4, 4), topology.full(72), topology.ring(72)], ids=lambda g: g.kind
)
def test_large_nodes_are_filled(graph):
    nodes, requests = known_to_fit(graph, 4, 1)
    plan = cl.allocate(nodes, requests)
    assert (plan.status, plan.served) == ("optimal", len(requests))


def unlisted(nodes, requests, **options):
    return allocate(cl.Cluster(nodes), requests, tuning=Tuning(most_configurations=0), **options)


def triplets(count):
    """Shares that fill every device in threes, which no greedy method finds."""
    chance, shares = random.Random(0), []
    for _ in range(count):
        first, second = chance.randint(36, 48), chance.randint(25, 27)
        shares += [first, second, 100 - first - second]
    chance.shuffle(shares)
    nodes = [cl.Node(f"n{index}", 1) for index in range(count)]
    return nodes, [cl.Request(f"r{index}", f"SHARE(0.{share})") for index, share in enumerate(shares)]


def test_generated_columns_fill_many_nodes_and_do_so_alike_each_time():
    nodes, requests = triplets(80)
    plan = unlisted(nodes, requests, policy="devices")
    assert (plan.status, plan.objective_value) == ("optimal", 80)
    assert plan.fifo.objective_value < 80
    assert unlisted(nodes, requests, policy="devices").requests == plan.requests


def test_ctrl_c_in_a_dive_keeps_a_legal_plan(monkeypatch):
    fix_nodes = diving.Diver._fix_nodes

    def interrupted(*arguments):
        stopping._stop.set()
        return fix_nodes(*arguments)

    monkeypatch.setattr(diving.Diver, "_fix_nodes", interrupted)
    with stopping.interrupts_deferred():
        plan = unlisted(*triplets(80), policy="devices")
        assert stopping.stop_requested()
    assert plan.fifo.objective_value <= plan.objective_value <= plan.bound == 80


def test_a_gap_is_honoured_and_reported():
    plan = unlisted(*triplets(80), policy="devices", gap=0.2)
    assert plan.status == "optimal"
    assert plan.bound == 80
    assert plan.gap <= 0.2


def test_amounts_that_floats_cannot_tell_apart():
    node = cl.Node("n", resources={"bytes": 2 * 10**15})
    requests = [cl.Request(f"r{extra}", resources={"bytes": 10**15 + extra}) for extra in (0, 1)]
    assert cl.allocate(node, requests).bound == 1
    assert unlisted([node], requests).served == 1


def test_an_empty_batch_and_one_that_cannot_be_served():
    for requests in ([], [cl.Request("huge", "GROUP(9)")]):
        plan = cl.allocate("mpcx", requests)
        assert (plan.status, plan.served, plan.bound) == ("optimal", 0, 0)
        assert cl.formulate_allocation("mpcx", requests).solve().served == 0


def test_a_users_constraint_objective_and_contradiction():
    model = cl.formulate_allocation("overloaded-ring")
    assert model.solve().served == 3
    model.problem += model.served("single-0") <= 2
    assert (model.solve().served, model.solve().bound) == (2, 2)
    model.problem.setObjective(5 * model.served("whole") + model.served("single-0"))
    assert [decision.name for decision in model.solve().requests if decision.served] == ["whole"]
    model.problem += model.served("whole") + model.served("single-0") >= 3
    assert model.solve().status == "infeasible"


def test_an_export_holds_no_users_text(tmp_path):
    node = cl.Node("End\nzebra", 2, resources={"zebra: <=": 3}, labels={"zebra": "zebra"})
    request = cl.Request("zebra", "GROUP(1)", {"zebra: <=": 2}, within="zebra")
    cl.allocate(node, request, export=tmp_path / "model.lp")
    assert "zebra" not in (tmp_path / "model.lp").read_text()


def test_the_generators_keep_to_their_rules():
    for seed in range(20):
        for generator, capacity in [("default", 24), ("quarter-busy", 18), ("known-to-fit", 24)]:
            cluster, requests = random_batch(generator, 24, seed)
            assert sum(8 - len(node.busy) for node in cluster.nodes) == capacity
            assert capacity - 8 < sum(request.need[0].size for request in requests) <= capacity


def test_the_study_never_finds_the_milp_behind():
    result = study(batches=12, devices=(24,))
    rates = Counter({(row.generator, row.method): row.request_failure_rate for row in result.rows})
    assert rates["known-to-fit", "milp"] == 0 < rates["known-to-fit", "fifo"]
    assert all(rates[generator, "milp"] <= rate for (generator, _), rate in rates.items())
    assert len(result.loads) == 21


@pytest.mark.parametrize("generator", ["default", "quarter-busy"])
def test_the_study_counts_what_allocate_refuses(generator):
    """The study shares pieces and heights between its batches, and `allocate` does not."""
    batches = [random_batch(generator, 24, (5, generator, 24, None, number)) for number in range(25)]
    for row in study(batches=25, seed=5, devices=(24,), generators=(generator,)).rows:
        refused = sum(allocate(*batch, method=row.method).summary.refused for batch in batches)
        assert row.request_failure_rate == refused / sum(len(requests) for _, requests in batches)


def test_a_gang_whose_terms_cannot_share_nodes_never_fits():
    """No node of 8 holds a 5 beside a 4, so 16 parts need 16 + 8 nodes."""
    request = cl.Request("gang", "GROUP(5), GROUP(4)", gang=16)
    for nodes, cause in ((23, "never_fits"), (24, None)):
        plan = cl.allocate([cl.Node(f"n{index}", 8) for index in range(nodes)], request, method="fifo")
        assert plan.requests[0].cause == cause


def test_a_reason_says_which_nodes_it_counted():
    nodes = [
        cl.Node("a", 2, model="V100", resources={"cpu": 2}, labels={"rack": "r"}),
        cl.Node("b", 8, model="T4", resources={"cpu": 64}),
    ]
    requests = [cl.Request("x", "GROUP(3)", within="rack"), cl.Request("y", "GROUP(V100,1)", {"cpu": 3})]
    x, y = cl.allocate(nodes, requests).requests
    assert x.reason.endswith("it needs 3 devices, with 2 in all on nodes with the label rack")
    assert y.reason.endswith("it needs 3 cpu, with 2 in all on nodes of its models")


def test_with_no_time_limit_the_search_among_unlisted_configurations_still_ends():
    nodes = [cl.Node(f"n{index}", 8) for index in range(2)]
    requests = [cl.Request(f"r{index}", "GROUP(5)" if index else "GROUP(6)") for index in range(3)]
    assert unlisted(nodes, requests).status == "optimal"
    plan = allocate(cl.Cluster(nodes), requests, tuning=Tuning(most_configurations=0, longest_search=0))
    assert (plan.status, plan.served, plan.bound) == ("feasible", 2, 3)
