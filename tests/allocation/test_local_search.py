"""The local search and the capacity model, on batches whose optimum is known from how they were made."""

import itertools
import random
from dataclasses import replace

import pytest
from rules_oracle import Case, Oracle
from rules_plans import legal_choice

import cosa_lattice as cl
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning


def only(*names, **numbers):
    without = frozenset(step.name for step in STEPS if step.name not in names)
    return Tuning(without=without, most_configurations=0, **numbers)


def cut(chance, total, count):
    cuts = [0, *sorted(chance.sample(range(1, total), count - 1)), total]
    return [high - low for low, high in itertools.pairwise(cuts)]


def planted(seed, count=12):
    """Nodes, and requests that were cut from them, under rules that the cut keeps. All can be served."""
    chance, nodes, requests = random.Random(seed), [], []
    for number in range(count):
        zone = f"z{number % 3}"
        nodes.append(cl.Node(f"n{number}", 8, resources={"cpu": 66}, labels={"zone": zone}))
        for app, (size, cpu) in enumerate(zip(cut(chance, 8, 3), cut(chance, 60, 3), strict=True)):
            own = {"app": f"a{app}"}
            rules = [{"away_from": [cl.Affinity(own)]}, {"spread": [cl.Spread(own, "zone")]}, {}][app]
            where = {"zone": [zone]} if app != 1 and chance.random() < 0.3 else {}
            name = f"r{number}-{app}"
            requests.append(
                cl.Request(name, f"GROUP({size})", {"cpu": cpu}, labels=own, where=where, **rules)
            )
    chance.shuffle(requests)
    return cl.Cluster(nodes), requests


@pytest.mark.parametrize("seed", range(6))
def test_it_finds_a_packing_that_uses_every_device(seed):
    cluster, requests = planted(seed)
    plan = allocate(cluster, requests, tuning=only("local search", "long local search"))
    legal_choice(Oracle(Case(cluster, tuple(requests))), plan)
    assert plan.served == len(requests) > allocate(cluster, requests, tuning=only()).served
    assert plan.found_by.endswith("local search")


@pytest.mark.parametrize("seed", range(3))
def test_it_keeps_a_queues_limit(seed):
    cluster, requests = planted(seed)
    cluster = replace(cluster, queues=[cl.Queue("q", limit={"devices": 20})])
    requests = [replace(each, queue="q") if each.labels["app"] == "a2" else each for each in requests]
    plan = allocate(cluster, requests, tuning=only("local search"))
    legal_choice(Oracle(Case(cluster, tuple(requests))), plan)
    assert sum(len(d.placements[0].devices) for d in plan.requests if d.served and d.request.queue) <= 20


@pytest.mark.parametrize("seed", range(3))
def test_nothing_stays_evicted_where_all_fit(seed):
    """The work of one app runs where it was cut. The others outrank it, and fit beside it."""
    cluster, requests = planted(seed)
    homes = [(each, f"n{each.name[1:].partition('-')[0]}") for each in requests if each.labels["app"] == "a2"]
    running = [cl.Work(r.name, [cl.Placement(node, resources=r.resources)], request=r) for r, node in homes]
    waiting = [replace(each, priority=1) for each in requests if each.labels["app"] != "a2"]
    case = Case(replace(cluster, running=running), tuple(waiting), preempt=True)
    greedy = allocate(case.cluster, waiting, preempt=True, tuning=only(tiny=10**6))
    plan = allocate(case.cluster, waiting, preempt=True, tuning=only("local search"))
    legal_choice(Oracle(case), plan)
    assert greedy.served < len(waiting) and not plan.evictions
    assert (plan.served, plan.status) == (len(waiting), "optimal")


def test_the_capacity_model_counts_each_set_of_eligible_nodes():
    nodes = [cl.Node(f"n{i}", 4, resources={"cpu": 10}, labels={"pool": "ab"[i % 2]}) for i in range(6)]
    # Pool a has 12 devices for those of 2, and pool b 30 CPUs for those of 5: 6 and 6, of 10 and 10.
    requests = [cl.Request(f"g{i}", "GROUP(2)", where={"pool": ["a"]}) for i in range(10)]
    requests += [cl.Request(f"c{i}", resources={"cpu": 5}, where={"pool": ["b"]}) for i in range(10)]
    requests = [*requests, cl.Request("other", "GROUP(2)", {"cpu": 1}, where={"pool": ["a"]})]
    plan = allocate(cl.Cluster(nodes), requests, tuning=only("capacity", most_pool_holdings=0))
    assert (plan.served, plan.bound, plan.bounded_by) == (12, 12, "capacity")


def test_the_evicting_fit_serves_what_outranks_and_keeps_what_a_budget_holds():
    nodes = [cl.Node(f"n{i}", 2) for i in range(4)]
    running = [
        cl.Work(
            f"w{i}", [cl.Placement(f"n{i}", [0])], request=cl.Request("w", "GROUP(1)", labels={"n": str(i)})
        )
        for i in range(4)
    ]
    cluster = cl.Cluster(nodes, running, budgets=[cl.DisruptionBudget("none", {"n": "0"}, 0)])
    requests = [cl.Request(f"r{i}", "GROUP(2)", priority=1) for i in range(4)]
    plan = allocate(cluster, requests, preempt=True, tuning=only("evicting fit"))
    assert (plan.served, [work.name for work in plan.evictions]) == (3, ["w1", "w2", "w3"])
