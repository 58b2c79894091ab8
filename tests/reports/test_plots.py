"""What each plot draws, read back from its axes."""

import random
from itertools import combinations, pairwise

import pytest
from command_line import CHIP, RING, copy, product

import cosa_lattice as cl
from cosa_lattice.allocation.results import LoadPoint, RankedClass, Ranking, Study
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.point_labels import label_points
from cosa_lattice.reports.plots.hasse_layout import covers_among, lay_out

matplotlib = pytest.importorskip("matplotlib")


@pytest.fixture
def ax():
    return canvas.offscreen_axes()


@pytest.fixture(scope="module")
def copies():
    """All bypasses the buffer, so a MAC costs 1 pJ and 3 words of DRAM, at 100 pJ and 8 a cycle."""
    return cl.schedule(CHIP, {"layers": [copy("a", 8) | {"count": 3}, copy("$x_{$", 16)]}, gap=0, jobs=1)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_apart(ax):
    from matplotlib.text import Text

    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_energy_is_by_level_over_all_occurrences(copies, ax):
    assert cl.plot_energy(copies, ax) is ax
    assert [[bar.get_width() for bar in bars] for bars in ax.containers] == [[7200, 4800], [24, 16]]
    assert (legend(ax), ax.get_xlabel()) == (["DRAM", "MACs"], "Energy (nJ)")
    assert ax.xaxis.get_major_formatter()(2000) == "2"


def test_one_layer_s_energy_is_by_tensor(copies, ax):
    cl.plot_energy(copies.layer("a"), ax)
    assert legend(ax) == ["I", "W", "O", "MACs"]
    assert [sum(bar.get_width() for bar in bars) for bars in ax.containers] == [800, 800, 800, 8]


def test_more_levels_than_colours_lose_no_energy(ax):
    levels = [{"name": f"_L{n}", "read_pj": n + 1, "write_pj": 0, "keeps": ["I", "W", "O"]} for n in range(9)]
    chip = {"accelerator": {"levels": levels, "mac": {"energy_pj": 0}}}
    cl.plot_energy(cl.schedule(chip, {"layers": [copy("a", 1), copy("b", 2)]}, jobs=1), ax)
    assert legend(ax) == [*(f"_L{n}" for n in range(3, 9)), "3 others", "MACs"]
    assert sum(bars[0].get_width() for bars in ax.containers) == 2 * sum(range(1, 10))


def test_long_names_keep_what_tells_them_apart(ax):
    layers = [copy(f"/encoder/layer.{n}/attention/self/query/MatMul", n) for n in (1, 2)]
    cl.plot_energy(cl.schedule(CHIP, {"layers": layers}, jobs=1), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["…/layer.1/…", "…/layer.2/…"]


def test_a_layer_that_bandwidth_limits_lies_on_the_slope(copies, ax):
    cl.plot_roofline(copies, ax)
    assert ax.collections[0].get_offsets().tolist() == [[1 / 3, 8 / 3]] * 2
    assert ax.lines[1].get_xydata()[-1].tolist() == [0.5, 4]
    assert legend(ax)[-1] == "Limited by DRAM shared"
    assert_apart(ax)


def test_buffers_show_the_share_that_tiles_take(ax):
    mapping = [
        {"target": "Buffer", "type": "temporal", "factors": "p=8"},
        {"target": "Buffer", "type": "spatial", "factors": "p=2"},
    ]
    cl.plot_buffers(cl.evaluate(CHIP, {"layers": [copy("a", 16)], "mapping": mapping}), ax)
    assert [text.get_text() for text in ax.texts] == ["75%", "50%"]


def test_the_front_of_a_layer_and_of_a_sweep(ax):
    layers = {"layers": [product("a", 4, 4, 4)]}
    result = cl.schedule(CHIP, layers, pareto=True)
    cl.plot_pareto(result, ax)
    front = [[point.cost.cycles, point.cost.energy_pj] for point in result.layers[0].front]
    assert front and ax.lines[0].get_xydata().tolist() == front
    swept = cl.sweep(CHIP, {"layers": [copy("a", 8)]}, vary="DRAM.shared_bandwidth=1,12,24", jobs=1)
    ax = cl.plot_sweep(swept, canvas.offscreen_axes())
    assert ax.lines[0].get_xydata().tolist() == [[2, 8 * 301]]
    assert ax.collections[1].get_offsets().tolist() == [[24, 8 * 301]]
    assert [text.get_text() for text in ax.texts] == ["12 (+1 equal)", "1"]


def test_failures_are_in_per_cent(ax):
    rates = {"fifo": 0.5, "ranked": 0.25, "milp": 0.125}
    loads = [LoadPoint(24, load, method, rate * load) for load in (1, 0.5) for method, rate in rates.items()]
    cl.plot_failures(Study(1, 0, (), tuple(loads), 0), ax)
    assert legend(ax) == list(rates)
    assert ax.lines[1].get_xydata().tolist() == [[50, 12.5], [100, 25]]


def areas(ax):
    """For each of the two maps, its area in devices by colour."""
    for cells in ax.collections:
        heights = [path.get_extents().height for path in cells.get_paths()]
        totals = {}
        for height, colour in zip(heights, cells.get_facecolors(), strict=True):
            key = matplotlib.colors.to_hex(colour)
            totals[key] = totals.get(key, 0) + height / max(heights)
        yield totals


def test_the_map_sets_the_plan_beside_fifo(ax):
    requests = [("large", "GROUP(6)"), ("a", "GROUP(2)"), ("b", "GROUP(2)"), ("c", "SHARE(0.25)")]
    cluster = {"nodes": [RING["nodes"][0] | {"busy": [0, 1]}]}
    cl.plot_nodes(cl.allocate(cluster, [cl.Request(*each) for each in requests]), ax)
    milp, fifo = (list(totals.values()) for totals in areas(ax))
    assert (milp, fifo) == (pytest.approx([2, 4.25, 1.75]), pytest.approx([2, 6]))
    assert_apart(ax)


@pytest.mark.parametrize(("nodes", "run"), [(1000, 1), (2000, 4)])
def test_a_large_map_stays_on_one_screen_with_cells_that_can_be_seen(nodes, run, ax):
    cluster = {"nodes": [{"name": "n", "count": nodes, "devices": 8}]}
    cl.plot_nodes(cl.allocate(cluster, cl.Request("a", "GROUP(8)"), method="fifo"), ax)
    (cells,) = ax.collections
    assert len(cells.get_paths()) == 8 * nodes / run
    assert cells.get_paths()[0].get_extents(ax.transData).width > 3 and ax.figure.get_figheight() < 9


def test_the_hasse_diagram_of_a_ring(ax):
    cl.plot_hasse(cl.rank(RING), ax)
    places = {text.get_text(): text.get_position()[1] for text in ax.texts}
    assert len(places) == 13
    assert max(places, key=places.get) == "GROUP(8) = ARRAY(8)\nheight 14"
    assert_apart(ax)


def test_a_wide_order_shows_its_most_requested_classes(ax):
    classes = tuple(RankedClass((f"c{n}",), 2, (), ("r",) * n) for n in range(100))
    cl.plot_hasse(Ranking(classes, (), True, None), ax)
    assert {text.get_text().split()[0] for text in ax.texts} == {f"c{n}" for n in range(94, 100)}
    assert "6 most requested of 100" in ax.get_title("left")


def test_part_of_an_order_keeps_its_relations_and_edges_miss_the_boxes():
    def divides(a, b):
        return a != b and (b + 1) % (a + 1) == 0

    def covers(among):
        return {
            b: [a for a in among if divides(a, b) and not any(divides(a, m) and divides(m, b) for m in among)]
            for b in among
        }

    chance, whole = random.Random(0), list(covers(range(48)).values())
    for _ in range(30):
        chosen = sorted(chance.sample(range(48), 16))
        assert covers_among(whole, chosen) == covers(chosen)
        layout = lay_out(covers(chosen))
        for path in layout.edges:
            assert all(upper[1] == lower[1] + 1 for lower, upper in pairwise(path))
            boxes = layout.boxes.values()
            assert all(abs(x - across) > 0.5 for x, row in path[1:-1] for across, up in boxes if up == row)


def test_crowded_labels_do_not_overlap(ax):
    chance = random.Random(1)
    positions = [(chance.gauss(0.5, 0.08), chance.gauss(0.5, 0.08)) for _ in range(30)]
    label_points(ax, [(position, f"layer_{index}") for index, position in enumerate(positions)])
    assert len(ax.texts) > 10
    assert_apart(ax)


def test_a_caller_s_figure_keeps_its_size(copies):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 4))
    cl.plot_buffers(copies, figure.add_subplot())
    assert figure.get_size_inches().tolist() == [5, 4]
