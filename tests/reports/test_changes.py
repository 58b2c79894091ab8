"""The text, files and maps of a plan that moves, evicts and starts work. The plan is written out by hand."""

import csv
from dataclasses import replace

import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.results import Decision, Move
from cosa_lattice.reports.plots.common import canvas

ADVICE = "its claim is not in the dump; add it"


def at(node, *devices, **more):
    return (cl.Placement(node, devices, **more),)


def work(name, placements, **rules):
    need = f"GROUP({len(placements[0].devices)})"
    return cl.Work(name, placements, request=cl.Request(name, need, **rules))


@pytest.fixture(scope="module")
def plan():
    """`small` moves off a, `cheap` is evicted, `lost` ran on device 3 of b, and `large` takes all of a."""
    nodes = [cl.Node("a", 4), cl.Node("b", 4, busy=[3]), cl.Node("c", 4, cordoned=True), cl.Node("d", 4)]
    small = work("small", at("a", 0), queue="child", unchecked=ADVICE)
    cheap = work("cheap", at("a", 1, 2), queue="top", labels={"team": "x"})
    stays = work("stays", at("c", 0), queue="top")
    queues = [
        cl.Queue("top", quota={"devices": 2}, limit={"devices": 6}),
        cl.Queue("child", quota={"devices": 3}, parent="top"),
        cl.Queue("x", limit={"devices": 9}, labels={"team": "x"}),
    ]
    large = cl.Request("large", "GROUP(4)", queue="child", labels={"team": "x"}, unchecked=ADVICE)
    lost = work("lost", at("b", 3))
    blank = cl.allocate(cl.Node("a", 4), method="fifo")
    return replace(
        blank,
        summary=replace(blank.summary, served=1, refused=1),
        cluster=cl.Cluster(nodes, [small, cheap, stays], queues=queues),
        requests=(
            Decision(lost.asks, 2, (), "displaced", "no room"),
            Decision(large, 5, at("a", 0, 1, 2, 3)),
        ),
        fifo_placements=((), ()),
        moves=(Move(small, at("b", 1)),),
        moves_bound=1,
        evictions=(cheap,),
        failed=(lost,),
    )


def rows_under(heading, plan):
    """The rows of the table under a heading, with one space between words."""
    table = str(plan).partition(heading)[2].partition("\n\n")[0]
    return [" ".join(line.split()) for line in table.splitlines()[3:]]


def test_all_stops_come_before_all_starts(plan):
    assert "Moves: 1, bound 1; evictions: 1; failed: 1" in str(plan)
    assert rows_under("Steps", plan) == [
        "1 stop, has failed lost b [3]",
        "2 evict cheap a [1 2]",
        "3 stop, to move small a [0]",
        "4 start again small b [1] (unchecked)",
        "5 start large a [0 1 2 3] (unchecked)",
    ]
    assert f"Unchecked: 2 placements\nsmall, large: {ADVICE}" in str(plan)


def test_a_quota_counts_a_queue_s_own_work_and_a_limit_that_of_others_too(plan):
    assert rows_under("Queues", plan) == [
        "top devices 3 1 2 -",
        "top and others devices 4 6 - 6 at its limit",
        "child devices 1 5 3 - borrows 2",
        "x and others devices 2 4 - 9",
    ]


def test_only_nodes_that_change_are_listed(plan):
    assert rows_under("Before and after", plan) == [
        "a 4 3 4 cheap [1 2], small [0] large [0 1 2 3]",
        "b (1 busy) 4 1 1 lost [3] small [1]",
    ]


def test_the_json_and_the_table(plan, tmp_path):
    document = plan.to_dict()
    before, after = (
        [{"term": 0, "node": node, "devices": [device]}] for node, device in (("a", 0), ("b", 1))
    )
    assert document["moves"] == [{"name": "small", "from": before, "to": after, "unchecked": [ADVICE]}]
    assert (document["evictions"], document["failed"]) == ([{"name": "cheap"}], [{"name": "lost"}])
    assert [each.get("unchecked") for each in document["requests"]] == [None, [ADVICE]]
    plan.save(tmp_path)
    rows = csv.DictReader((tmp_path / "plan.csv").read_text().splitlines())
    assert [[row[key] for key in ("action", "name", "served", "node", "unchecked")] for row in rows] == [
        ["fail", "lost", "", "b", ""],
        ["evict", "cheap", "", "a", ""],
        ["move_from", "small", "", "a", ""],
        ["move_to", "small", "", "b", ADVICE],
        ["refuse", "lost", "false", "", ""],
        ["start", "large", "true", "a", ADVICE],
    ]


def test_a_large_plan_s_text_is_short(plan):
    nodes = [cl.Node(f"n{n}", 2) for n in range(500)]
    running = [work(f"w{n}", at(f"n{n}", 0), queue=f"q{n}", unchecked=f"claim {n}") for n in range(500)]
    queues = [cl.Queue(f"q{n}", limit={"devices": 1}) for n in range(500)]
    moves = tuple(Move(each, at(each.placements[0].node, 1)) for each in running)
    large = replace(plan, cluster=cl.Cluster(nodes, running, queues=queues), moves=moves)
    large = replace(large, requests=(), fifo_placements=(), evictions=(), failed=())
    assert len(str(large).splitlines()) < 130
    assert rows_under("Steps", large)[-1] == "513-1,000 start again 488 more"


def areas(ax):
    """For each map, its area in devices by the meaning that the legend gives."""
    legend = ax.get_legend()
    pairs = zip(legend.get_patches(), legend.get_texts(), strict=True)
    meanings = {tuple(patch.get_facecolor()): text.get_text() for patch, text in pairs}
    for cells in ax.collections:
        totals = {}
        for path, colour in zip(cells.get_paths(), cells.get_facecolors(), strict=True):
            meaning = meanings[tuple(colour)]
            totals[meaning] = totals.get(meaning, 0) + path.get_extents().height / 20
        yield totals


def test_the_maps_of_before_and_after(plan, tmp_path):
    pytest.importorskip("matplotlib")
    before, after = areas(cl.plot_changes(plan, canvas.offscreen_axes()))
    assert before == {"Moves": 1, "Evicted or failed": 3, "Stays": 1, "Free": 8, "Busy or cordoned": 3}
    assert after == {"Moves": 1, "Starts": 4, "Stays": 1, "Free": 6, "Busy or cordoned": 4}
    (planned,) = areas(cl.plot_nodes(plan, canvas.offscreen_axes()))
    in_use = {"Given to this batch": 4, "Moved here": 1, "Already in use": 1}
    assert planned == {**in_use, "Free": 6, "Busy or cordoned": 4}


def test_fifo_s_map_has_its_own_moves_off_a_drained_node():
    pytest.importorskip("matplotlib")
    nodes, running = [cl.Node("a", 4), cl.Node("b", 2)], [work("x", at("a", 0)), work("y", at("a", 1, 2, 3))]
    plan = cl.allocate(nodes, running, drain="a")
    ax = cl.plot_nodes(plan, canvas.offscreen_axes())
    assert list(areas(ax)) == [{"Moved here": 1, "Free": 1, "Busy or cordoned": 4}] * 2
    assert ax.texts[0].get_text().endswith("16.7% left free")
