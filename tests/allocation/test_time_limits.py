"""Every phase heeds the time limit, on a clock that counts work, and what is cut short is said."""

import itertools
import random
import tracemalloc
from dataclasses import replace
from pathlib import Path

import highspy
import pytest
from fake_clock import fake_clock

import cosa_lattice as cl
from cosa_lattice import milp, stopping
from cosa_lattice.allocation import time_limit
from cosa_lattice.allocation.formulations import exact
from cosa_lattice.allocation.node import caching, packing, shape_search
from cosa_lattice.allocation.plan.check import Checker
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

# FIFO serves the first two; the best plan serves the last four; counting allows all six.
CLUSTER = cl.Cluster([cl.Node(name, 4) for name in "ab"])
REQUESTS = [cl.Request(f"r{index}", f"GROUP({size})") for index, size in enumerate((4, 3, 2, 2, 2, 2))]


def linked_at_random(devices, density, seed):
    chance = random.Random(seed)
    return cl.from_links(
        devices, [e for e in itertools.combinations(range(devices), 2) if chance.random() < density]
    )


def batch(needs, **keys):
    return [cl.Request(f"r{index}", need, **keys) for index, need in enumerate(needs)]


def unions(seed):
    chance = random.Random(seed)
    nodes = [cl.Node(f"n{n}", 8, topology="ring", busy=chance.sample(range(8), 2)) for n in range(30)]
    return nodes, batch(
        [",".join(f"ARRAY({chance.randint(1, 7)})" for _ in range(6)) for _ in range(200)], gang=5
    )


SLOW = {
    "clique": lambda seed: (
        cl.Node("n", 256, topology=linked_at_random(256, 0.5, seed)),
        batch(["CLIQUE(20)"]),
    ),
    "paths": lambda seed: (
        cl.Node("n", 300, topology=linked_at_random(300, 0.01, seed)),
        batch(f"ARRAY({size})" for size in range(20, 300, 20)),
    ),
    "graphs": lambda seed: (
        [cl.Node(f"n{n}", 12, topology=linked_at_random(12, 0.4, f"{seed} {n}")) for n in range(40)],
        batch(f"ARRAY({1 + n % 9})" for n in range(100)),
    ),
    "unions": unions,
    "pieces": lambda seed: (cl.Node("n", 8), batch(["SHARE(0.00001)"] * 5, gang=100_000)),
    "shares": lambda seed: (cl.Node("n", 8), batch(f"SHARE({n + 1}/{1009 + seed})" for n in range(600))),
}


@pytest.mark.parametrize("name", SLOW)
@pytest.mark.parametrize(
    ("seed", "method", "policy"), [(0, "milp", "count"), (1, "milp", "height"), (2, "ranked", "devices")]
)
def test_a_slow_batch_ends_within_a_second_of_its_limit(name, seed, method, policy):
    inputs = cl.load(SLOW[name](seed))
    with fake_clock(5e-4) as clock:
        plan = cl.allocate(inputs, method=method, policy=policy, time_limit=1)
    # A class that is refused after time is up still reads the clock once.
    assert clock.now - clock.tick * len(plan.classes) < 2
    assert any("time limit" in note for note in plan.notes)
    assert plan.status != "optimal" or plan.served == plan.bound
    assert not [
        each
        for each in plan.requests
        if each.cause == "never_fits" and name in ("clique", "pieces", "shares")
    ]


def test_the_searches_on_one_node_read_the_clock_and_keep_nothing_that_it_cut_short():
    graph = linked_at_random(40, 0.5, "cut")
    with fake_clock(), time_limit.time_limited(20), pytest.raises(time_limit.OutOfTime):
        list(shape_search.cliques(graph, range(40), 12))
    node, request = cl.Node("n", 40, topology=graph), cl.Request("r", "CLIQUE(6)")
    with fake_clock(0.05):
        assert cl.allocate(node, request, time_limit=0).served == 0
    assert cl.allocate(node, request, method="fifo").served == 1


def test_vast_requests_that_can_never_fit_are_not_cut_into_pieces():
    inputs = cl.load(Path(__file__).parents[1] / "faults/limits/huge-singletons.json")
    vast = cl.Request("vast", "SINGLETON(1000000)", gang=1000)
    cl.allocate(CLUSTER, REQUESTS)  # loads the solver
    tracemalloc.start()
    plan = cl.allocate(inputs, vast, cl.Request("small", "SHARE(0.001)"), policy="devices")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4_000_000  # a list of a million pieces takes twice that
    assert [each.cause for each in plan.requests] == ["never_fits"] * 6 + [None]
    assert (plan.status, plan.bound) == ("optimal", 0.001)


def test_few_answers_about_large_nodes_are_kept():
    calls = []
    search = caching.cached_by_devices()(lambda node, devices: calls.append(node))
    for devices in ((1,) * 8, (1,) * 1000):
        for node in [*range(5000), 0]:
            search(node, devices)
    assert len(calls) == 5000 + 5001


def test_too_many_pieces_that_might_fit_are_refused():
    with pytest.raises(cl.InputError, match="more than 1,000,000 pieces"):
        cl.allocate(CLUSTER, cl.Request("r", ["SHARE(0.000001)"] * 11, gang=100_000))


def test_a_search_that_gives_up_claims_nothing(monkeypatch):
    monkeypatch.setattr(shape_search, "MOST_ITERATIONS", 50)
    monkeypatch.setattr(packing, "PACKING_ITERATIONS", 50)
    plan = cl.allocate(
        cl.Node("n", 30, topology=linked_at_random(30, 0.5, "up")), cl.Request("r", "CLIQUE(9)")
    )
    assert (plan.status, plan.bound, plan.summary.capacity_stranded) == ("feasible", 1, 0)
    assert "may fit" in plan.requests[0].reason


def test_a_sum_of_shares_with_too_many_digits_to_print_is_rounded():
    odd = [cl.Request(f"r{n}", f"SHARE(1/{10**9 - 1 - n})") for n in range(800)]
    with fake_clock(0):
        plan = cl.allocate(cl.Node("n", 1), odd, cl.Request("whole", "GROUP(1)"), method="fifo")
    assert plan.requests[-1].reason.endswith("with 0.999999 left")


def test_with_no_time_even_to_count_nothing_is_served_or_claimed(tmp_path):
    cluster = replace(CLUSTER, running=[cl.Work("old", [cl.Placement("a", [0], share=0.5)])])
    with fake_clock():
        plan = cl.allocate(cluster, batch(["GROUP(1)"] * 50), time_limit=0)
    assert (plan.status, plan.served, plan.bound, plan.summary.capacity_free) == ("time_limit", 0, None, 7.5)
    assert {each.cause for each in plan.requests} == {"time_limit"}
    assert "50 refused (time_limit)" in str(plan)
    plan.save(tmp_path)
    assert cl.load(tmp_path / "state.json").cluster == cluster


def test_a_limit_of_0_gives_fifo_s_whole_plan_with_its_heights_and_reasons():
    with fake_clock(1e-5):
        plan = cl.allocate(CLUSTER, REQUESTS, time_limit=0)
    assert plan.requests == cl.allocate(CLUSTER, REQUESTS, method="fifo").requests
    assert plan.notes[-1] == "The plan is not proved to be the best: the time limit ended the search."


def test_an_export_has_the_time_limit_again(tmp_path, monkeypatch):
    build_model = exact.exact_formulation

    def slow(*arguments, **keys):
        clock.now += 9
        return build_model(*arguments, **keys)

    monkeypatch.setattr(exact, "exact_formulation", slow)
    with fake_clock(0) as clock:
        plan = cl.allocate(CLUSTER, REQUESTS, time_limit=10, export=tmp_path / "model.lp")
    assert (plan.served, plan.status, plan.seconds) == (4, "optimal", 0)
    assert (tmp_path / "model.lp").stat().st_size


@pytest.mark.parametrize(("tick", "served"), [(6e-4, 30), (1, 0)])
def test_an_export_that_cannot_be_built_in_time_does_not_cost_the_plan(tmp_path, tick, served):
    """Each request fits on a node of its own, unless the time ends before FIFO starts."""
    nodes = [cl.Node(f"n{n}", 8, resources={"cpu": 100 + n}) for n in range(30)]
    requests = [cl.Request(f"r{n}", "GROUP(1)", {"cpu": n + 1}) for n in range(30)]
    with (
        fake_clock(tick),
        pytest.raises(cl.InputError, match="time limit came before it was built") as caught,
    ):
        cl.allocate(nodes, requests, time_limit=0, export=tmp_path / "model.lp")
    assert caught.value.result.served == served
    assert not list(tmp_path.iterdir())


def test_a_model_too_large_to_export_does_not_cost_the_plan(tmp_path, monkeypatch):
    monkeypatch.setattr(exact, "MOST_HOLDINGS", 0)
    with pytest.raises(cl.InputError, match="the exact model would have over") as caught:
        allocate(CLUSTER, REQUESTS, export=tmp_path / "model.lp", tuning=Tuning(most_configurations=0))
    assert caught.value.result.served == 4


def test_a_plan_that_cannot_be_checked_in_time_gives_way_to_fifo_s(monkeypatch):
    check = Checker.check

    def slow(*arguments):
        time_limit.check_time()
        clock.now += 100
        return check(*arguments)

    monkeypatch.setattr(Checker, "check", slow)
    with fake_clock(0) as clock:
        plan = cl.allocate(CLUSTER, REQUESTS, time_limit=10)
    assert (plan.status, plan.served, plan.bound, plan.found_by) == ("feasible", 2, 4, "fifo")
    assert any("too large to check" in note for note in plan.notes)


def test_after_ctrl_c_a_small_batch_is_still_placed_and_explained():
    with fake_clock(1e-5), stopping.interrupts_deferred():
        stopping._stop.set()
        plan = cl.allocate(CLUSTER, REQUESTS)
    assert (plan.interrupted, plan.served, plan.requests[-1].cause) == (True, 2, "displaced")
    assert "an interrupt ended the search" in plan.notes[-1]


@pytest.mark.parametrize(
    ("seconds", "given", "words"),
    [(600, 600, "the time limit ended"), (None, 30, "HiGHS stopped at 30 seconds")],
)
def test_highs_gets_all_the_time_that_was_given_and_a_gap_is_explained(seconds, given, words, monkeypatch):
    calls = []

    def use_it_up(problem, deadline, *, options, **_):
        calls.append((deadline.remaining, options["mip_max_nodes"]))
        clock.now += deadline.remaining
        return milp.Outcome("time_limit")

    monkeypatch.setattr(milp, "solve", use_it_up)
    with fake_clock(0) as clock:
        plan = cl.allocate(CLUSTER, REQUESTS, time_limit=seconds)
    assert calls[0][0] == pytest.approx(given, abs=0.01)
    assert (calls[0][1] > Tuning.branches) == bool(seconds)
    assert (plan.status, words in plan.notes[-1]) == ("feasible", True)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"most_pairs": 0}, "no model is built past 0 pairs"),
        ({"longest_search": 0}, "searched for 0 seconds"),
        (
            {
                "tiny": 0,
                "small": 0,
                "large": 0,
                "most_pool_holdings": 0,
                "without": {"capacity", "knapsack pricing"},
            },
            "fixed amount of work",
        ),
    ],
)
def test_a_search_that_ends_early_with_a_gap_says_why(limits, words):
    plan = allocate(CLUSTER, REQUESTS, tuning=Tuning(most_configurations=0, **limits))
    assert (plan.status, words in plan.notes[-1]) == ("feasible", True)


def test_a_failure_of_highs_is_called_one(monkeypatch):
    model = cl.formulate_allocation(CLUSTER, REQUESTS)
    monkeypatch.setattr(highspy.Highs, "run", lambda self: highspy.HighsStatus.kError)
    with pytest.warns(cl.SolverWarning):
        plans = (
            cl.allocate(CLUSTER, REQUESTS, time_limit=600),
            model.solve(),
            model.solve(goals_in_order=False),
        )
    for plan in plans:
        assert "HiGHS failed" in plan.notes[-1]
        assert "time limit" not in plan.notes[-1]
