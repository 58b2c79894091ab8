"""Faults that users of other allocators have met, and the reasons that we give for refusals."""

from collections import Counter

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.node.topology import from_links, ring


def nodes(count=1, devices=8, **more):
    return [cl.Node(f"n{index}", devices, **more) for index in range(count)]


def copies(count, need, **more):
    return [cl.Request(f"r{index}", need, **more) for index in range(count)]


def devices(plan):
    return [placement.devices for decision in plan.requests for placement in decision.placements]


def test_a1_singles_leave_linked_pairs_whole():
    assert cl.allocate("linked-pairs").served == 6


@pytest.mark.parametrize("method", ["fifo", "ranked", "milp"])
def test_a2_an_array_gets_a_linked_pair(method):
    links = [(0, 2), (1, 3), (4, 5), (6, 7)]
    [pair] = devices(cl.allocate(nodes(topology=from_links(8, links)), copies(1, "ARRAY(2)"), method=method))
    assert tuple(sorted(pair)) in links


def test_a3_a_chain_of_four_holds_two_pairs():
    assert sorted(devices(cl.allocate("chain-of-four"))) == [(0, 1), (2, 3)]


def test_a4_scattered_devices():
    decision = cl.allocate("scattered-devices").requests[0]
    assert decision.cause == "scattered"
    assert "4 devices free, but at most 2 in one node" in decision.reason


def test_a5_a_gang_is_refused_whole():
    [decision] = cl.allocate(
        nodes(10, 0, resources={"cpu": 6}), copies(1, "", resources={"cpu": 4}, gang=12)
    ).requests
    assert (decision.placements, decision.cause) == ((), "never_fits")
    assert "at most 10 of its 12 parts fit" in decision.reason


@pytest.mark.parametrize(
    ("size", "count", "share", "each"),
    [(16, 80, "0.18", 5), (8, 16, "0.5", 2), (1, 10, "0.1", 10), (2, 6, "1/3", 3)],
)
@pytest.mark.parametrize("method", ["fifo", "milp"])
def test_a6_shares_fill_devices_exactly(size, count, share, each, method):
    plan = cl.allocate(nodes(1, size), copies(count + 1, f"SHARE({share})"), method=method)
    assert Counter(devices(plan)) == {(device,): each for device in range(size)}


def test_a7_slices_keep_to_their_offsets():
    large, medium, other = cl.allocate("mig-fragments").requests
    assert medium.placements[0].offset == 2
    assert (large.cause, other.cause) == ("scattered", "displaced")
    assert "the largest slice that fits is 2g.10gb" in large.reason


def test_a8_two_halves_share_a_device():
    plan = cl.allocate("mig-halves")
    assert [decision.placements[0].offset for decision in plan.requests] == [4, 0]
    assert plan.fifo.served == 1


def test_an_array_wraps_round_a_ring_in_path_order():
    assert devices(cl.allocate(nodes(topology=ring(8), busy=(2, 5)), copies(1, "ARRAY(4)"))) == [(6, 7, 0, 1)]


def test_fifo_takes_the_first_node_and_its_lowest_devices():
    plan = cl.allocate(nodes(2, topology=ring(8), busy=(1,)), copies(3, "GROUP(3)"), method="fifo")
    assert devices(plan) == [(0, 2, 3), (4, 5, 6), (0, 2, 3)]


def test_fifo_does_not_let_a_union_block_itself():
    cluster = nodes(topology=ring(8), busy=(3, 5, 7))
    assert sorted(devices(cl.allocate(cluster, copies(1, "GROUP(2), ARRAY(3)"), method="fifo"))) == [
        (0, 1, 2),
        (4, 6),
    ]


@pytest.mark.parametrize(
    ("cluster", "need", "resources", "cause", "words"),
    [
        (nodes(2), "GROUP(9)", {}, "never_fits", "at most 8 in one node"),
        (nodes(topology=ring(8)), "CLIQUE(3)", {}, "never_fits", "at most 2 all linked"),
        (nodes(), "SLICE(1g.5gb)", {}, "never_fits", "no node has the MIG profile 1g.5gb"),
        (nodes(resources={"licence": 0}), "", {"licence": 1}, "never_fits", "needs 1 licence, with 0 in all"),
        (
            nodes(2, resources={"cpu": 6}),
            "",
            {"cpu": 8},
            "never_fits",
            "12 cpu in all, but at most 6 in one node",
        ),
        (nodes(busy=range(6)), "GROUP(3)", {}, "too_little_free", "needs 3 devices, with 2 free"),
        (
            nodes(topology=ring(8), busy=(0, 4)),
            "ARRAY(4)",
            {},
            "scattered",
            "6 devices free, but at most 3 in one path",
        ),
    ],
)
def test_reasons(cluster, need, resources, cause, words):
    [decision] = cl.allocate(cluster, copies(1, need, resources=resources)).requests
    assert decision.cause == cause
    assert words in decision.reason


def test_stranded_capacity_is_what_no_term_can_use():
    plan = cl.allocate(nodes(1, 3), copies(2, "SHARE(0.7)"))
    summary = plan.summary
    assert (summary.capacity_used, summary.capacity_free, summary.capacity_stranded) == (1.4, 1.6, 0.6)


def test_the_new_state_carries_on_and_work_is_released():
    state = cl.allocate(nodes(1, 1), copies(2, "SHARE(0.5)")).state
    later = [cl.Request("later", "SHARE(0.5)")]
    assert cl.allocate(state, later).served == 0
    assert cl.allocate(state.release(["r1"]), later).served == 1
    with pytest.raises(cl.InputError, match="did you mean r1"):
        state.release(["r11"])
