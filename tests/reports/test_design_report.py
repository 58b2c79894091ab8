"""The report, the plot and the page of a chosen design."""

import math
from dataclasses import replace

import pytest
from chosen_designs import ENERGY, LAYERS, PRICED, VARY, choose
from command_line import CHIP, copy, strict_json, write

import cosa_lattice as cl
from cosa_lattice.reports.plots.common import canvas


@pytest.fixture(scope="module")
def proved():
    return choose(front=True, gap=0)


def lines(result):
    return [" ".join(line.split()) for line in str(result).splitlines()]


def plot(result):
    pytest.importorskip("matplotlib")
    ax = cl.plot_design(result, canvas.offscreen_axes())
    ax.figure.draw_without_rendering()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_report_has_the_figures_the_limits_the_steps_and_the_front(proved):
    report = lines(proved)
    for line in (
        "Best of 8 designs of chip, by EDP",
        "Buffer.fanout 4 1, 2, 4, 8",
        "Area mm2 0.004 0.004 100.0%",
        "Power W 1.204",
        "EDP: 43,344 pJ x cycles, bound 43,344, gap 0.00%",
        "Cycles limited by: compute 100%",
        "--max-area binds: it rules out a better design at the next Buffer.fanout",
        "Buffer.fanout 8 -50.0% -50.0% 0% +100.0% breaks --max-area",
        "DRAM.shared_bandwidth - - - - - at the grid's largest",
        "2 24 0.002 86,688 86,688 0.00% 12 7.22 nJ",
        "4 24 0.004 43,344 43,344 0.00% 6 7.22 nJ yes",
    ):
        assert line in report
    assert "a sweep of the 6 designs within the area makes 12" in str(proved) and "--front" not in str(proved)
    assert repr(proved).startswith("<Design from a grid of 8 designs: optimal, Buffer.fanout=4, ")


def test_a_limit_does_not_bind_if_the_step_that_breaks_it_is_no_better():
    report = str(choose(vary={**VARY, "DRAM.shared_bandwidth": [12]}))
    assert "breaks --max-area" in report and "binds" not in report


def test_a_front_is_not_proved_if_a_design_between_its_points_may_be_missing(proved):
    first, _, last = proved.front
    sampled = replace(proved, front=(first, last))
    assert all(point.gap < 1e-6 for point in sampled.front) and not sampled.front_proved
    assert "takes --front" in str(sampled)


def test_a_long_front_is_thinned_and_keeps_its_ends(proved):
    front = tuple(replace(proved.front[0], value=1000.0 - each, bound=1.0) for each in range(100))
    report = str(replace(proved, front=front))
    assert "40 of its 100 designs" in report and " 1,000 " in report and " 901 " in report


def test_several_networks_have_a_row_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = lines(choose(networks={write("more.json", layers=[copy("c", 8)]): 9}))
    assert "inputs 1 6 7.22 25.0% 25.0%" in report and "more.json 9 2 2.41 75.0% 75.0%" in report


def test_with_no_design_the_report_has_the_limit_and_the_nearest():
    result = choose(max_cycles=5)
    for line in (
        "Limit that is not met: --max-cycles 5",
        "Nearest design",
        "Cycles 6 5 120.0%",
        result.reason,
    ):
        assert line in lines(result)
    assert legend(plot(result)) == ["Nearest design", "Area budget"]
    assert not plot(replace(result, nearest=None)).axison


def test_the_plot_has_the_front_above_its_bound(proved):
    ax = plot(proved)
    front, bound = (line.get_xydata().tolist() for line in ax.lines)
    assert front[:3] == [[0.001, 24 * ENERGY], [0.002, 12 * ENERGY], [0.004, 6 * ENERGY]]
    for area, value in front:
        assert min(y for x, y in bound if x <= area) == pytest.approx(value)
    ring, steps, budget = ax.collections
    assert ring.get_offsets().tolist() == [[0.004, 6 * ENERGY]]
    assert steps.get_offsets().tolist() == [[0.008, 3 * ENERGY]]
    assert budget.get_segments()[0][0][0] == 0.004


def test_the_bound_s_line_stops_where_nothing_is_proved(proved):
    ax = plot(replace(proved, front_bounds=((0.001, 50.0), (0.002, 0.0))))
    assert ax.lines[1].get_xydata().tolist() == [[0.001, 50], [0.002, 50]]
    assert "Proved bound" not in legend(plot(replace(proved, front_bounds=((0.001, 0.0),))))


def test_the_answer_of_one_layer_s_model_is_shown_and_saved(tmp_path):
    result = cl.formulate_design(PRICED, LAYERS, layer="a", vary=VARY, max_area=0.004).solve()
    assert "Cycles 4" in lines(result) and "Front" not in str(result) and "next step" not in str(result)
    assert legend(plot(result)) == ["Best design", "Proved bound", "Area budget"]
    result.save(tmp_path)
    assert cl.evaluate(tmp_path, LAYERS, tmp_path / "best-design.schedule.json", layer="a").cycles == 4
    custom = replace(result, objective="custom", objective_value=-2.0, bound=-math.inf)
    assert "Proved bound" not in legend(plot(custom)) and "Custom objective: -2" in str(custom)
    assert strict_json(custom.to_json())["bound"] is None


def test_a_grid_with_no_areas_has_no_front_to_show():
    with pytest.warns(cl.InputWarning, match="area"):
        result = choose(CHIP, LAYERS, max_area=None)
    assert "Area" not in str(result) and result.to_dict()["design"]["area_mm2"] is None
    assert not plot(result).axison and "<img" not in result._repr_html_()


def test_the_page_and_a_notebook_have_the_plot_and_names_stay_text(tmp_path):
    pytest.importorskip("matplotlib")
    name = "=<b>$x_$"
    dram, buffer = PRICED["accelerator"]["levels"]
    chip = {"accelerator": {**PRICED["accelerator"], "name": name, "levels": [dram, buffer | {"name": name}]}}
    result = choose(chip, LAYERS, vary={f"{name}.fanout": [1, 2]}, out=tmp_path)
    page, cell = result.save_report(tmp_path / "page.html").read_text(), result._repr_html_()
    assert "<svg" in page and "<img" in cell and "<b>" not in page + cell and "&lt;b&gt;" in page
    assert (tmp_path / "front.csv").read_text().startswith(f"'{name}.fanout,")
