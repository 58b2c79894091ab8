"""How many nodes to add, against replays of clusters that have them."""

import random

import pytest
from replay_traces import in_racks, job, nodes_of, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.added_nodes import AddedNodes
from cosa_lattice.allocation.replay.node_counts import next_counts
from cosa_lattice.allocation.replay.preparation import prepare
from cosa_lattice.allocation.replay.seeds import jittered


def request(name, size, arrives=0, lasts=100, **fields):
    return cl.Request(name, f"GROUP({size})", arrives=arrives, lasts=lasts, **fields)


def needed(*inputs, add_node="n0", method="backfill", **options):
    return cl.replay(*inputs, method=method, add_node=add_node, jobs=1, **options).capacity.methods[method]


def tried(meets, most=1024):
    met = {}
    while counts := next_counts(met, most):
        assert not set(counts) & set(met) and max(counts) <= most
        met |= {count: meets(count) for count in counts}
    return list(met)


def test_counts_double_then_bisect_then_try_the_neighbours():
    assert tried(lambda count: count >= 22) == [0, 1, 2, 4, 8, 16, 32, 24, 20, 22, 21, 19, 23]
    assert tried(lambda count: True) == [0, 1, 2]
    assert tried(lambda count: False, most=20) == [0, 1, 2, 4, 8, 16, 20]


def test_the_counts_below_are_tried_for_as_long_as_one_meets_the_target():
    assert set(range(14, 23)) <= set(tried(lambda count: count in (17, 19) or count >= 22))


@pytest.mark.parametrize("most", range(1, 9))
def test_among_few_counts_the_least_is_always_found(most):
    for pattern in range(1, 2 ** (most + 1)):
        meets = [bool(pattern >> count & 1) for count in range(most + 1)]
        assert set(range(meets.index(True) + 1)) <= set(tried(meets.__getitem__, most))


@pytest.mark.parametrize(("target", "nodes"), [("max=0", 11), ("max=100", 5), ("mean=150", 2), ("p95=1h", 0)])
def test_equal_jobs_run_in_waves(target, nodes):
    """On n nodes, twelve jobs of 100 s start in waves of n."""
    found = needed(nodes_of(4), [request(f"j{n}", 4) for n in range(12)], target=target)
    assert (found.nodes, found.larger_failed, found.complete, found.reason) == (nodes, (), True, None)
    assert found.all_smaller_tried == (nodes <= 8)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_trying_every_count(seed):
    draw = random.Random(seed)
    jobs = [
        request(f"j{n}", draw.choice([1, 2, 4]), draw.randrange(200), draw.randrange(90)) for n in range(30)
    ]
    search = cl.replay(nodes_of(4), jobs, method="fifo", add_node="n0", target="p95=20", jobs=1).capacity
    every = [cl.replay(nodes_of(*[4] * (1 + count)), jobs, method="fifo").summaries for count in range(11)]
    for method, found in search.methods.items():
        assert (
            found.nodes == next(count for count, each in enumerate(every) if each[method].wait.p95 <= 20) > 0
        )
        for trial in found.trials:
            summary = every[trial.added][method]
            assert (trial.value, trial.summary.utilisation) == (summary.wait.p95, summary.utilisation)


def test_one_more_node_can_make_the_wait_longer():
    """Once all the small jobs fit elsewhere, `long` takes the one large node just before `urgent` arrives."""
    small = [request(f"small{n}", 2, lasts=20) for n in range(3)]
    large = [request("long", 4, lasts=1000), request("urgent", 4, 15, 5, priority=1)]
    jobs = [request("first", 4, lasts=10), *small, *large]
    found = needed(nodes_of(4), jobs, add_node={"devices": 2}, target="max=40")
    assert [(each.added, each.value) for each in found.trials] == [(0, 55), (1, 35), (2, 35), (3, 995)]
    assert (found.nodes, found.all_smaller_tried, found.larger_failed) == (1, True, (3,))


def test_a_trial_fails_while_more_nodes_would_serve_a_job():
    jobs = [request("small", 1), request("gang", 4, 200, gang=4), request("never", 5)]
    found = needed(nodes_of(4), jobs, target="max=1h")
    assert found.nodes == 3
    assert [(each.met, each.value, each.short_of_nodes) for each in found.trials[:4]] == [
        *[(False, 0, 1)] * 3,
        (True, 0, 0),
    ]
    too_few = needed(nodes_of(4), jobs, target="max=1h", max_nodes=2)
    assert too_few.nodes is None and "more such nodes would serve are never served (1)" in too_few.reason


@pytest.mark.parametrize(
    ("fields", "options", "words"),
    [
        ({"queue": "lab"}, {}, "2 of the 2 that wait too long are under the limit of a queue, lab (b, c)"),
        ({"where": {"node": "n0"}}, {}, "2 of the 2 that wait too long cannot use this kind of node"),
        ({}, {"add_node": {"devices": 2}}, "cannot use this kind of node"),
        ({"arrives": 1}, {"every": "5m"}, "only every 300 s"),
    ],
)
def test_a_target_out_of_reach_is_given_up_early_with_the_reason(fields, options, words):
    jobs = [request(name, 4, **fields) for name in "abc"]
    found = needed(nodes_of(4), cl.Queue("lab", limit={"devices": 4}), jobs, target="max=10", **options)
    assert found.nodes is None and found.complete and found.trials[-1].added <= 4
    assert "cannot help" in found.reason and words in found.reason


def test_idle_nodes_do_not_end_the_search_while_a_gang_needs_more():
    jobs = [request(name, 4, gang=6) for name in "ab"]
    assert needed(nodes_of(*[4] * 6), jobs, target="max=0").nodes == 6


def test_added_nodes_fill_racks_of_the_clusters_size():
    jobs = [request(f"j{n}", 4, gang=2, within="rack") for n in range(4)]
    too_wide = request("wide", 4, gang=3, within="rack")
    result = cl.replay(
        in_racks("aabb", 4), jobs, too_wide, method="backfill", add_node="n0", target="max=0", jobs=1
    )
    found = result.capacity.methods["backfill"]
    assert found.nodes == 4 and {each.summary.never_served for each in found.trials} == {1}
    assert any("new domains of that label, 2 to each" in note for note in result.notes)


def test_copies_are_fresh_and_whole():
    labels = {"host": "n0", "rack": "added-rack-0", "zone": "z"}
    kind = cl.Node("n0", 4, busy=[1], cordoned=True, labels=labels, taints=["team=red"])
    trace = trace_of([kind, cl.Node("n0-added-1", 4, labels=labels)], [job("a", 1, 0, 1, within="rack")])
    assert AddedNodes(trace, kind).first(3) == tuple(
        cl.Node(
            name, 4, labels={"host": name, "rack": f"added-rack-{rack}", "zone": "z"}, taints=["team=red"]
        )
        for name, rack in [("n0-added-0", 1), ("n0-added-2", 1), ("n0-added-3", 2)]
    )


def test_the_kind_may_be_a_node_a_dictionary_or_a_file(tmp_path):
    (tmp_path / "big.yaml").write_text("nodes: [{name: big, devices: 8, count: 3}]")
    jobs = [request(f"j{n}", 4) for n in range(5)]
    for kind in (
        cl.Node("big", 8),
        {"devices": 8},
        tmp_path / "big.yaml",
        str(tmp_path / "big.yaml"),
        "mpcx",
    ):
        assert needed(nodes_of(4), jobs, add_node=kind, target="max=0").nodes == 2


@pytest.mark.parametrize(("target", "nodes"), [("p50=100", 3), ("P99.9=100", 5), ("p1=11", 0)])
def test_a_target_may_be_any_percentile(target, nodes):
    """Of twelve jobs in waves of n, the seventh waits one wave for n of 4, and the last for n of 6."""
    assert needed(nodes_of(4), [request(f"j{n}", 4) for n in range(12)], target=target).nodes == nodes


def test_an_answer_is_tried_on_the_seeds_and_raised_until_all_meet_the_target():
    """Each job ends as the next arrives. In a seed, none waits if there is a node for all that overlap."""
    jobs = [request(f"j{n}", 4, 100 * n) for n in range(12)]
    trace, overlaps = prepare(cl.Cluster(nodes_of(4)), jobs).trace, []
    for seed in range(1, 7):
        times = [each.arrives for each in jittered(trace, seed).jobs]
        overlaps.append(max(sum(other <= time < other + 100 for other in times) for time in times))
    options = {"method": "backfill", "add_node": "n0", "target": "max=0", "seeds": 6, "jobs": 1}
    result = cl.replay(nodes_of(4), jobs, **options)
    found = result.capacity.methods["backfill"]
    assert (found.nodes, found.seeds_met, found.nodes_for_all_seeds) == (0, 0, max(overlaps) - 1)
    assert [each.seeds_met for each in found.trials[:3]] == [sum(o <= n for o in overlaps) for n in (1, 2, 3)]
    assert "met in 0 of 6 seeds. The least tried that meets it on the trace and every seed is 2." in str(
        result
    )
    assert "one sample" not in str(result)
    [answer] = result.to_dict()["capacity"]["methods"]
    assert (answer["seeds_met"], answer["nodes_for_all_seeds"], answer["trials"][2]["seeds_met"]) == (0, 2, 6)

    too_few = cl.replay(nodes_of(4), jobs, max_nodes=1, **options)
    assert too_few.capacity.methods["backfill"].nodes_for_all_seeds is None
    assert "No count that was tried on the seeds, up to 1," in str(too_few)


def test_seeds_that_no_count_helps_end_the_search():
    jobs = [request(f"j{n}", 4, 100 * n) for n in range(12)]
    found = needed(nodes_of(4), jobs, add_node={"devices": 2}, target="max=0", seeds=2)
    assert (found.nodes, found.nodes_for_all_seeds, found.complete) == (0, None, True)
    assert found.trials[-1].added <= 2


def test_an_answer_says_what_it_rests_on_and_what_it_leaves_unserved():
    jobs = [request("small", 1), request("a", 8), request("b", 8)]
    text = str(cl.replay(nodes_of(4), jobs, method="backfill", add_node="n0", target="p82=1m", jobs=1))
    assert "meets it as it is. But 2 of 3 jobs are never served" in text
    assert "rests on one sample, this trace. --seeds" in text and "an 82nd-percentile wait" in text


def test_jobs_that_are_kept_apart_get_new_domains():
    jobs = [request("a", 4, gang=3, apart="rack")]
    result = cl.replay(in_racks("ab", 4), jobs, method="backfill", add_node="n0", target="max=0", jobs=1)
    assert result.capacity.methods["backfill"].nodes == 1
    assert any("rack or kept apart by it" in note for note in result.notes)
