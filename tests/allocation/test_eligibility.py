"""A new rule of who may go where, added to `Request` and `rules_of` alone, beside exhaustive search."""

import os
import random
from dataclasses import dataclass, fields
from functools import cache

import pytest
from allocation_oracle import judge, random_case, servable_sets

import cosa_lattice as cl
from cosa_lattice.allocation.batch import eligibility
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.plan.check import Checker, IllegalPlan
from cosa_lattice.allocation.ranking import rank
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 16)))
UNLISTED = Tuning(most_configurations=0)


@dataclass(frozen=True)
class Avoiding(cl.Request):
    avoids: str | None = None


@dataclass(frozen=True)
class NotNamed:
    name: str

    def admits(self, node):
        return node.name != self.name

    def __str__(self):
        return f"other than {self.name}"


@pytest.fixture(autouse=True)
def with_the_rule(monkeypatch):
    built_in = eligibility.rules_of

    def rules_of(request, term):
        yield from built_in(request, term)
        if getattr(request, "avoids", None):
            yield NotNamed(request.avoids)

    monkeypatch.setattr(eligibility, "rules_of", rules_of)


@cache
def case(seed):
    cluster, plain = random_case(seed, most_requests=4)
    chance, names = random.Random(seed), [None, *(node.name for node in cluster.nodes)]
    values = [{each.name: getattr(request, each.name) for each in fields(request)} for request in plain]
    values.append(values[0] | {"name": "twin"})
    requests = [Avoiding(**each, avoids=chance.choice(names)) for each in values]
    return cluster, requests, list(servable_sets(cluster, requests))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("tuning", [Tuning(), UNLISTED])
def test_the_search_and_a_users_model_reach_the_optimum(seed, tuning):
    cluster, requests, sets = case(seed)
    model = cl.AllocationModel(Batch(cluster, requests), tuning=tuning)
    for plan in (allocate(cluster, requests, tuning=tuning), model.solve()):
        own, best = judge(plan, sets)
        assert (plan.status, own) == ("optimal", best)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["fifo", "ranked"])
def test_greedy_methods_refuse_only_what_does_not_fit(seed, method):
    cluster, requests, sets = case(seed)
    for index, decision in enumerate(allocate(cluster, requests, method=method).requests):
        assert (decision.served or decision.cause == "displaced") == ((index,) in sets)
        assert "would still fit" not in (decision.reason or "")


def test_fifo_keeps_apart_what_it_knows_of_two_sets_of_many_nodes():
    cluster = cl.Cluster([cl.Node(f"n{index}", 1, busy=[0] * (index < 30)) for index in range(32)])
    requests = [Avoiding("a", "GROUP(1)", avoids="n30"), Avoiding("b", "GROUP(1)", avoids="n31")]
    plan = allocate(cluster, requests, method="fifo")
    assert [decision.placements[0].node for decision in plan.requests] == ["n31", "n30"]


def test_the_rule_reaches_the_order_the_refusals_and_the_checker():
    cluster = cl.Cluster([cl.Node("large", 4), cl.Node("small", 2)])
    free, bound = Avoiding("free", "GROUP(2)"), Avoiding("bound", "GROUP(2)", avoids="large")
    height = {name: each.height for each in rank(cluster, [free, bound]).classes for name in each.requests}
    assert height["free"] < height["bound"]
    [refused] = allocate(cluster, [Avoiding("r", "GROUP(3)", avoids="large")]).requests
    assert refused.reason.endswith("it needs 3 devices, with 2 in all on nodes other than large")
    with pytest.raises(IllegalPlan, match="large is not a node other than large"):
        Checker(cluster, [bound]).check([[cl.Placement("large", (0, 1))]])


def test_rules_that_admit_the_same_nodes_are_one_to_the_methods():
    nodes = [cl.Node("a", 2, "V100"), cl.Node("b", 2, "T4"), cl.Node("c", 2, "P100")]
    requests = [Avoiding("x", "GROUP(T4|P100,1)"), Avoiding("y", "GROUP(1)", avoids="a")]
    batch = Batch(cl.Cluster(nodes), requests)
    assert (len(batch.pieces), len(batch.node_types)) == (1, 2)
