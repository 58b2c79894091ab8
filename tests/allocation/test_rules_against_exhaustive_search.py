"""Rules, queues, moves and evictions, beside exhaustive search; and that search beside worked cases."""

from dataclasses import replace
from functools import cache

import pytest
from fuzz import rules
from rules_cases import random_case
from rules_oracle import Case, Oracle
from rules_plans import legal_placements

import cosa_lattice as cl

A, B = {"app": "a"}, {"app": "b"}
RARE = {
    200028: "a refused gang fits alone, though each order of its pieces breaks one of its two spreads",
    912658: "a refused gang fits alone only if its first piece passes over the first node",
    936649: "a GROUP(2) that is kept apart looks like its alternative, a SINGLETON(2)",
    936732: "work that borrows could move to an alternative that needs no quota",
}


@pytest.mark.parametrize("seed", [*range(60), *RARE])
def test_a_sample_of_the_rules_half(seed):
    rules.check(seed)


@pytest.mark.parametrize(
    "falsify",
    [
        lambda plan: replace(plan, bound=plan.bound and plan.objective_value - 1),
        lambda plan: replace(plan, moves_bound=None if plan.bound is None else len(plan.moves) + 1),
        lambda plan: replace(plan, moves=()),
        lambda plan: replace(plan, evictions=()),
        lambda plan: replace(
            plan, requests=tuple(replace(d, cause=d.cause and "never_fits") for d in plan.requests)
        ),
    ],
    ids=["bound", "moves_bound", "moves", "evictions", "never_fits"],
)
def test_a_false_claim_is_caught(falsify, monkeypatch):
    solve = rules.solved
    monkeypatch.setattr(rules, "solved", lambda *problem, **rest: falsify(solve(*problem, **rest)))
    with pytest.raises(AssertionError):
        for seed in range(60):
            rules.check(seed)


def without(case, **fields):
    """The case with some fields of every request, node or queue, and of the case itself, set anew."""

    def reset(item):
        return item and replace(item, **{key: value for key, value in fields.items() if hasattr(item, key)})

    cluster = case.cluster
    running = [reset(replace(work, request=reset(work.request))) for work in cluster.running]
    cluster = replace(
        cluster, nodes=[*map(reset, cluster.nodes)], running=running, queues=[*map(reset, cluster.queues)]
    )
    return reset(replace(case, cluster=reset(cluster), requests=tuple(map(reset, case.requests))))


drawn = cache(random_case)


def outcome(case):
    """The best score, but for the goals that a quota alone adds."""
    best = Oracle(case).best()
    return (
        best.minus_left_on_drained,
        [(level.kept, level.served) for level in best.by_priority],
        best.minus_moves,
    )


DEFAULTS = {
    **dict.fromkeys(["taints", "tolerates", "near", "away_from", "spread", "budgets", "drain", "fail"], ()),
    **dict.fromkeys(["apart", "copy_of", "member_of", "blocked", "parent"], None),
    **dict.fromkeys(["cordoned", "pinned", "preempt"], False),
    "where": {},
    "limit": {},
    "quota": {},
    "moves": 0,
}


@pytest.mark.parametrize("field", DEFAULTS)
def test_each_rule_changes_the_best_plan_of_some_drawn_case(field):
    pairs = ((case, without(case, **{field: DEFAULTS[field]})) for case in map(drawn, range(400)))
    assert any(case != loose and outcome(case) != outcome(loose) for case, loose in pairs)


def a_quota_decides(case):
    """Whether a plan that would be best without quotas is not best with them."""
    strict, free = Oracle(case), Oracle(without(case, quota={}))
    best, best_if_free = strict.best(), free.best()
    return free.best(admits=lambda choice: strict.score(choice) < best) == best_if_free


def test_a_quota_decides_some_drawn_case():
    assert any(a_quota_decides(case) for case in map(drawn, range(400)) if case.cluster.queues)


def nodes(*sizes, **rest):
    return [cl.Node(f"n{index}", size, **rest) for index, size in enumerate(sizes)]


def job(name, size=1, **rest):
    return cl.Request(name, f"GROUP({size})", **rest)


def jobs(count, **rest):
    return tuple(job(f"r{index}", **rest) for index in range(count))


def work(name, node, *devices, pinned=False, **rest):
    request = job(name, len(devices), **rest)
    return cl.Work(name, [cl.Placement(node, devices)], request=request, pinned=pinned)


@pytest.mark.parametrize(
    ("sizes", "running", "requests", "served"),
    [
        ((3, 3), [], jobs(3, labels=A, away_from=[cl.Affinity(A)]), 2),
        ((3,), [work("w", "n0", 0, away_from=[cl.Affinity(A)])], jobs(1, labels=A), 0),
        ((3, 3), [], jobs(3, apart="node", copy_of="r"), 2),
        ((2, 1), [], jobs(3, labels=A, near=[cl.Affinity(A)]), 2),  # one first node
        ((1, 3), [work("w", "n0", 0, labels=A)], jobs(2, labels=A, near=[cl.Affinity(A)]), 0),
        ((2,), [], (job("a", labels=A, near=[cl.Affinity(B)]), job("b", labels=B, near=[cl.Affinity(A)])), 0),
        ((4, 1), [], jobs(4, labels=A, spread=[cl.Spread(A)]), 3),  # 2 and 1
        ((4, 4), [], jobs(4, labels=A, spread=[cl.Spread(A, min_domains=3)]), 2),
        ((2,), [], jobs(3, member_of="g"), 0),
        ((3,), [work("w", "n0", 0, member_of=cl.Gang("g", 3))], jobs(3, member_of=cl.Gang("g", 3)), 2),
    ],
)
def test_the_search_serves_what_was_worked_out(sizes, running, requests, served):
    assert Oracle(Case(cl.Cluster(nodes(*sizes), running), requests)).best().total == served


def test_the_search_moves_the_one_job_in_place_of_the_two():
    running = [work("a", "n0", 0), work("b", "n0", 1), work("c", "n1", 0, 1)]
    case = Case(cl.Cluster(nodes(4, 4), running), (job("r", 4),), moves=3)
    assert Oracle(case).best() == (0, 0, (((3, 0), (0,), (3, 0), (1,)),), -1)


def test_the_search_evicts_only_what_borrows():
    running = [work("a", "n0", 0, queue="p"), work("b", "n0", 1, queue="p")]
    queues = [cl.Queue("p", {"devices": 1}), cl.Queue("q", {"devices": 2})]
    case = Case(cl.Cluster(nodes(2), running, queues=queues), jobs(2, queue="q"), preempt=True)
    assert Oracle(case).best() == (0, 0, (((1, 0), (1,), (1, 0), (1,)),), 0)


def test_the_search_leaves_on_a_drained_node_what_a_budget_holds():
    running = [work("a", "n0", 0, labels=A), work("b", "n0", 1, labels=A), work("c", "n0", 2, pinned=True)]
    cluster = cl.Cluster(nodes(3, 3), running, budgets=[cl.DisruptionBudget("one", A, 1)])
    assert Oracle(Case(cluster, (), drain=("n0",))).best() == (-1, 0, (((0, 3), (0,), (0, 3), (0,)),), -1)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (cl.Placement("n0", (0,)), "not free"),
        (cl.Placement("n0", (1, 2)), "not given what it asks for"),
        (cl.Placement("n0", (1,)), "not away from each other"),
        (cl.Placement("n1", (0,)), "cordoned"),
    ],
)
def test_an_illegal_placement_is_caught(given, fault):
    cluster = cl.Cluster([*nodes(3), cl.Node("n1", 1, cordoned=True)], [work("w", "n0", 0, labels=A)])
    with pytest.raises(AssertionError, match=fault):
        legal_placements(Oracle(Case(cluster, jobs(1, away_from=[cl.Affinity(A)]))), [(given,)])
