"""Reservations: worked cases, the checker, and the bound over random streams."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest
import reservation_streams
from fake_clock import fake_clock

import cosa_lattice as cl
from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.plan.check_reservations import check_honoured, check_reservations
from cosa_lattice.allocation.reservations import line
from cosa_lattice.allocation.time_limit import OutOfTime

WEB = {"app": "web"}


def work(name, node, *devices, pinned=False, share=None, cpu=0, **rules):
    placement = cl.Placement(node, devices, share, resources={"cpu": cpu} if cpu else {})
    running = cl.Work(name, [placement], pinned=pinned)
    return replace(running, request=replace(running.asks, **rules))


def group(name, size, **more):
    return cl.Request(name, f"GROUP({size})", **more)


def reserving(*inputs, **options):
    return cl.allocate(*inputs, reserve=True, **options)


def served(plan):
    return {each.name: each.placements[0].node for each in plan.requests if each.served}


def causes(plan):
    return {each.name: each.cause for each in plan.requests if not each.served}


def room(plan):
    return {each.name: sorted(at.node for at in each.placements) for each in plan.reservations}


@pytest.fixture
def two_nodes():
    """`large` has all of a, and waits for `one`. Node b is full."""
    nodes = [cl.Node(name, 4) for name in "ab"]
    running = [work("one", "a", 0), work("two", "b", 0, 1), work("three", "b", 2, 3)]
    plan = reserving(nodes, running, group("large", 4))
    assert room(plan) == {"large": ["a"]}
    return plan.state


def test_the_bound_holds_over_random_streams():
    # Seed 46 has a queue that is past its limit, and 20 a slice beside the place of an older request.
    seen = sum(map(reservation_streams.check, range(60)), Counter())
    assert min(seen[each] for each in ("bound", "promise", "first", "least", "reserved")) >= 10, seen


def test_a_queue_past_its_limit_waits_for_one_job_that_frees_both_room_and_limit():
    nodes = [cl.Node("a", 1, resources={"cpu": 9}), cl.Node("b", 2, resources={"cpu": 9})]
    running = [
        work("small", "a", 0, cpu=1, queue="q"),
        work("large", "b", 0, cpu=4, queue="q"),
        work("other", "b", 1),
    ]
    cluster = cl.Cluster(nodes, running, queues=[cl.Queue("q", limit={"cpu": 4})])
    [carried] = reserving(cluster, group("r", 1, resources={"cpu": 1}, queue="q")).reservations
    assert carried.waits_for == ("large",)


def test_an_export_for_which_time_ends_before_the_search_is_an_error(tmp_path):
    cluster = cl.Cluster([cl.Node("a", 1)], [work("w", "a", 0)])
    state = reserving(cluster, group("r", 1)).state
    with fake_clock(1), pytest.raises(cl.InputError, match="time limit came before it was built") as caught:
        cl.allocate(state, time_limit=0, export=tmp_path / "model.lp")
    assert [each.name for each in caught.value.result.reservations] == ["r"]
    assert not list(tmp_path.iterdir())


def test_only_what_could_fit_is_carried():
    nodes = [cl.Node("a", 4, busy=[3]), cl.Node("shut", 4, cordoned=True)]
    requests = [
        group("fits", 3),
        group("urgent", 2, priority=1),
        group("broken", 4),
        group("huge", 5),
        group("gated", 1, blocked="a gate"),
        group("greedy", 2, queue="q"),
        group("alone", 1, member_of=cl.Gang("pair", 2)),
    ]
    plan = reserving(nodes, work("w", "a", 0, 1, 2), cl.Queue("q", limit={"devices": 1}), requests)
    assert [(each.name, each.waited) for each in plan.reservations] == [("urgent", 1), ("fits", 1)]


def test_room_avoids_pinned_work_before_it_counts_jobs():
    nodes = [cl.Node(name, 3) for name in "abc"]
    running = [work("pin", "a", 0, pinned=True), *(work(f"b{n}", "b", n) for n in range(3))]
    running += [work("c0", "c", 0), work("c1", "c", 1)]
    [reservation] = reserving(nodes, running, group("large", 3)).reservations
    assert reservation.waits_for == ("c0", "c1")


def test_a_large_cluster_finds_its_emptiest_node_and_rack():
    nodes = [cl.Node(f"n{n}", 2, labels={"rack": f"r{n // 2}"}) for n in range(60)]
    running = [work(f"w{n}-{d}", f"n{n}", d) for n in range(60) for d in range(1 if n in (56, 57) else 2)]
    plan = reserving(nodes, running, group("gang", 2, gang=2, within="rack"))
    assert plan.reservations[0].waits_for == ("w56-0", "w57-0")


def test_only_what_it_needs_is_reserved():
    node = cl.Node("a", 8, resources={"cpu": 16})
    state = reserving(node, work("w", "a", *range(6), cpu=10), group("r", 4, resources={"cpu": 12})).state
    # Once w ends, 16 - 12 = 4 cpu and 8 - 4 = 4 devices are to spare, of which 2 are free now.
    plan = cl.allocate(
        state, group("fits", 2, resources={"cpu": 4}), cl.Request("more", resources={"cpu": 1})
    )
    assert causes(plan) == {"r": "too_little_free", "more": "reserved"}
    assert plan.requests[-1].reason == "it would fit, but the room is reserved for r"
    assert served(cl.allocate(plan.state, release="w")) == {"r": "a"}


def test_a_share_keeps_only_its_part_of_a_device():
    state = reserving(cl.Node("a", 1), work("w", "a", 0, share=0.5), cl.Request("r", "SHARE(0.7)")).state
    plan = cl.allocate(state, [cl.Request(f"s{n}", "SHARE(0.1)") for n in range(5)])
    assert Counter(causes(plan).values()) == {"reserved": 2, "too_little_free": 1}
    assert "r" in served(cl.allocate(plan.state, release="w"))


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ({"away_from": [cl.Affinity(WEB)]}, {"labels": WEB}),
        ({"labels": WEB}, {"away_from": [cl.Affinity(WEB)]}),
        ({"apart": "node", "copy_of": "c"}, {"apart": "node", "copy_of": "c"}),
        ({"labels": WEB, "spread": [cl.Spread(WEB, min_domains=2)]}, {"labels": WEB}),
        ({"queue": "q"}, {"queue": "q"}),
    ],
)
@pytest.mark.parametrize("method", ["milp", "fifo"])
def test_nothing_blocks_it_through_a_rule(own, other, method):
    cluster = cl.Cluster(
        [cl.Node("a", 6)], [work("w", "a", *range(4))], queues=[cl.Queue("q", limit={"devices": 3})]
    )
    state = reserving(cluster, group("r", 3, **own)).state
    plan = cl.allocate(state, group("rival", 1, priority=9, **other), group("plain", 1), method=method)
    assert served(plan) == {"plain": "a"}
    assert plan.requests[1].cause == "reserved" and plan.requests[1].reason.endswith(" r")
    assert "r" in served(cl.allocate(plan.state, release="w", method=method))


def test_it_is_served_elsewhere_and_before_a_higher_priority(two_nodes):
    plan = cl.allocate(two_nodes, group("urgent", 4, priority=9), group("s", 1), release=["two", "three"])
    assert served(plan) == {"large": "b", "s": "a"}
    assert (plan.status, plan.objective_value, plan.bound, plan.reservations) == ("optimal", 2, 2, ())


def test_the_bound_of_each_policy_counts_the_carried_request(two_nodes):
    requests = [group(f"s{n}", 1) for n in range(4)]
    # GROUP(k) has the height k + 1. Node b takes large, and node a three of the others.
    for policy, value in {"count": 4, "height": 5 + 3 * 2, "devices": 7}.items():
        plan = cl.allocate(two_nodes, requests, release=["two", "three"], policy=policy)
        assert (plan.status, plan.objective_value, plan.bound) == ("optimal", value, value)


def test_neither_an_eviction_nor_a_move_takes_its_room(two_nodes):
    urgent = group("urgent", 4, priority=9, where={"node": "a"})
    plan = cl.allocate(two_nodes, urgent, preempt=True)
    assert (plan.evictions, causes(plan)["urgent"]) == ((), "reserved")
    plan = cl.allocate(two_nodes, drain="b")
    assert (plan.moves, len(plan.evictions), room(plan)) == ((), 2, {"large": ["a"]})


def test_it_may_use_moves_and_its_own_priority(two_nodes):
    plan = cl.allocate(two_nodes, release="two", moves=3)
    assert ("large" in served(plan), len(plan.moves), plan.moves_bound) == (True, 1, 1)
    plan = cl.allocate(two_nodes, group("large", 4, priority=1), preempt=True)
    assert (served(plan), [each.name for each in plan.evictions]) == ({"large": "a"}, ["one"])


@pytest.mark.parametrize("change", [{"drain": "a"}, {"fail": "a"}, {"fail": "a:3"}])
def test_room_on_a_lost_node_is_reserved_again(two_nodes, change):
    plan = cl.allocate(two_nodes, group("s", 2), release="two", **change)
    assert (room(plan)["large"], plan.reservations[0].waited) == (["b"], 2)
    assert "b" not in served(plan).values()
    assert any("large must be reserved again" in note for note in plan.notes)


def test_the_oldest_takes_a_younger_ones_room_only_if_it_has_lost_its_own(two_nodes):
    state = reserving(two_nodes, group("younger", 4)).state
    assert room(cl.allocate(state)) == {"large": ["a"], "younger": ["b"]}
    assert room(cl.allocate(state, fail="a:3")) == {"large": ["b"], "younger": []}


def test_a_younger_request_leaves_a_place_for_an_older_one():
    running = [work(f"w{n}", "a", n) for n in range(8)]
    plan = reserving(cl.Node("a", 8), running, group("first", 6), group("second", 8), group("third", 2))
    assert room(plan) == {"first": ["a"], "second": [], "third": []}
    plan = reserving(cl.Node("a", 8), running, group("first", 6), group("second", 4), group("third", 2))
    assert room(plan) == {"first": ["a"], "second": [], "third": ["a"]}


def test_a_gang_is_carried_and_served_as_one():
    nodes = [cl.Node(name, 2, labels={"rack": name[0]}) for name in ("x1", "x2", "y1")]
    members = [group(name, 2, member_of=cl.Gang("g", within="rack")) for name in ("m0", "m1")]
    plan = reserving(nodes, work("w1", "x1", 0), work("w2", "x2", 0), members)
    assert sorted(map(tuple, room(plan).values())) == [("x1",), ("x2",)]
    plan = cl.allocate(plan.state, group("s0", 2), group("s1", 2), release="w1")
    assert list(served(plan).values()) == ["y1"]
    assert served(cl.allocate(plan.state, release="w2", time_limit=0)).keys() == {"m0", "m1"}


def test_the_same_name_is_the_same_request_and_the_new_one_holds(two_nodes):
    [again] = cl.allocate(two_nodes, group("large", 4)).reservations
    assert again == replace(two_nodes.reservations[0], waited=2)
    [changed] = cl.allocate(two_nodes, group("large", 4, where={"node": "b"})).reservations
    assert (changed.waited, changed.waits_for) == (2, ("two", "three"))
    with pytest.raises(cl.InputError, match="duplicate request name large"):
        cl.allocate(two_nodes, group("large", 4), group("large", 3))


def test_release_withdraws_by_name_and_a_wildcard_prefers_running_work(two_nodes):
    plan = cl.allocate(two_nodes, group("s", 1), release="large")
    assert (served(plan), plan.reservations) == ({"s": "a"}, ())
    assert "These carried requests are withdrawn: large." in plan.notes
    assert [each.name for each in two_nodes.release("*").reservations] == ["large"]
    assert two_nodes.release("la*").reservations == ()


def test_the_checker_fails_a_plan_that_is_in_a_reservations_way(two_nodes):
    check_reservations(two_nodes)
    [large] = two_nodes.reservations
    intruders = [work("new", "a", 3), work("new", "a", away_from=[cl.Affinity({})])]
    for intruder in intruders:
        with pytest.raises(IllegalPlan, match="large"):
            check_honoured(replace(two_nodes, running=(*two_nodes.running, intruder)), {"new"})
    twin = replace(large, request=group("twin", 4))
    for reservations in (
        [replace(large, waits_for=())],
        [large, twin],
        [replace(large, request=group("large", 3))],
    ):
        with pytest.raises(IllegalPlan):
            check_reservations(replace(two_nodes, reservations=reservations))


def test_a_warning_is_given_once_and_no_reserved_device_is_called_broken(two_nodes):
    with pytest.warns(cl.InputWarning):
        plan = cl.allocate(two_nodes, cl.Request("odd", "GROUP(Z9,1)"))
    assert len(plan.warnings) == 1 and "Z9" in plan.warnings[0]


def test_bad_input_is_refused(two_nodes):
    with pytest.raises(cl.InputError, match="reserve"):
        cl.allocate(two_nodes, reserve="yes")
    with pytest.raises(cl.InputError, match="both running and carried"):
        replace(two_nodes, reservations=[cl.Reservation(group("one", 1))])
    with pytest.raises(cl.InputError, match="batches that r has waited"):
        cl.Reservation(group("r", 1), waited=-1)
    with pytest.raises(cl.InputError, match="carries large"):
        cl.formulate_allocation(two_nodes)


def test_nothing_is_proved_if_a_carried_request_was_not_tried(two_nodes):
    urgent = group("large", 4, priority=1, where={"node": "a"})
    assert served(cl.allocate(two_nodes, urgent, preempt=True)) == {"large": "a"}
    plan = cl.allocate(two_nodes, urgent, preempt=True, time_limit=0)
    assert (served(plan), plan.status, plan.bound) == ({}, "feasible", None)
    assert any("carried requests was cut short" in note for note in plan.notes)


def test_the_oldest_gets_room_though_there_is_no_time_for_the_whole_line(monkeypatch):
    could_fit = line.could_fit

    def too_slow_for_many(cluster, closed, turns, deadline):
        if len(turns) > 4:
            raise OutOfTime
        return could_fit(cluster, closed, turns, deadline)

    monkeypatch.setattr(line, "could_fit", too_slow_for_many)
    plan = reserving(cl.Node("a", 2), work("w", "a", 0), [group(f"r{n}", 2) for n in range(20)])
    assert (len(plan.reservations), room(plan)["r0"]) == (20, ["a"])


def test_a_carried_request_takes_back_its_quota_at_the_same_priority():
    queues = [cl.Queue("own", quota={"devices": 2}), cl.Queue("other", quota={"devices": 0})]
    state = reserving(
        cl.Node("a", 2), queues, work("w", "a", 0, queue="other"), group("r", 2, queue="own")
    ).state
    plan = cl.allocate(state, preempt=True)
    assert (served(plan), [each.name for each in plan.evictions]) == ({"r": "a"}, ["w"])


def test_it_waits_for_no_work_that_it_can_do_without():
    running = [work("small", "a", 0, cpu=1), work("pinned", "a", 1, cpu=5, pinned=True)]
    plan = reserving(cl.Node("a", 2, resources={"cpu": 7}), running, cl.Request("r", resources={"cpu": 4}))
    assert plan.reservations[0].waits_for == ("pinned",)


def _most_served(free, sizes):
    """How many of some sizes fit on fully linked nodes with `free` devices, trying every assignment."""
    return max(
        sum(node is not None for node in nodes)
        for nodes in itertools.product([None, *free], repeat=len(sizes))
        if all(sum(s for s, n in zip(sizes, nodes, strict=True) if n == node) <= free[node] for node in free)
    )


def test_the_optimum_beside_carried_requests_is_the_best_by_enumeration():
    seen = Counter()
    for seed in range(40):
        chance = random.Random(seed)
        cluster = cl.Cluster([cl.Node(f"n{number}", chance.randint(3, 6)) for number in range(3)])
        for batch in range(3):
            sizes = [chance.choice([1, 1, 2, 2, 3, 5]) for _ in range(5)]
            requests = [cl.Request(f"b{batch}-{n}", f"group({size})") for n, size in enumerate(sizes)]
            cluster = cluster.release([work.name for work in cluster.running if chance.random() < 0.6])
            plan = cl.allocate(cluster, requests, reserve=True, policy="count")
            carried = {each.name for each in cluster.reservations}
            first = [each for each in plan.requests if each.name in carried and each.served]
            kept = [each for each in plan.reservations if each.name in carried and each.placements]
            holders = (*cluster.running, *first, *kept)
            taken = {(p.node, device) for each in holders for p in each.placements for device in p.devices}
            free = {n.name: sum((n.name, d) not in taken for d in range(n.devices)) for n in cluster.nodes}
            best = len(first) + _most_served(free, sizes)
            assert (plan.status, plan.objective_value, plan.bound) == ("optimal", best, best), (seed, batch)
            seen.update(served=bool(first), kept=bool(kept and best > len(first)))
            cluster = plan.state
    assert seen["served"] and seen["kept"]
