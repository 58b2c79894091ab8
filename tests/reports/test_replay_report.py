"""The plots and the page of a replay, and its durations in words."""

import pytest
from replay_example import NODE, TRACE, job

import cosa_lattice as cl
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.replay_words import duration

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")

PLOTS = (cl.plot_queue, cl.plot_utilisation, cl.plot_waits, cl.plot_capacity)


@pytest.fixture
def ax():
    return canvas.offscreen_axes()


@pytest.fixture(scope="module")
def replay():
    return cl.replay(TRACE, method="fifo", add_node="gpu", target="max=10", jobs=1)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def value_at(line, time):
    return [y for x, y in line.get_xydata() if x <= time][-1]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (None, "-"),
        (0, "0 s"),
        (0.004, "0.004 s"),
        (45, "45 s"),
        (750, "12.5 min"),
        (11_520, "3.2 h"),
        (86_400, "24 h"),
        (129_600_000, "1,500 d"),
    ],
)
def test_a_duration_is_in_the_unit_that_suits_it(seconds, text):
    assert duration(seconds) == text


def test_the_queue_is_drawn_for_each_method(replay, ax):
    assert cl.plot_queue(replay, ax) is ax
    assert (legend(ax), ax.get_xlabel()) == (["fifo", "backfill"], "Time since the first arrival (min)")
    fifo, backfill = ([value_at(line, second / 60) for second in (5, 15, 30, 120)] for line in ax.lines)
    assert (fifo, backfill) == ([0, 1, 2, 1], [0, 1, 1, 0])


def test_the_devices_in_use_lie_beneath_the_capacity(replay, ax):
    fifo, backfill, capacity = cl.plot_utilisation(replay, ax).lines
    assert [value_at(fifo, second / 60) for second in (30, 120, 170)] == [3, 4, 1]
    assert [value_at(backfill, second / 60) for second in (30, 60)] == [4, 3]
    assert list(capacity.get_ydata()) == [4, 4]


def test_waits_are_by_size_beside_the_recorded_ones(replay, ax):
    cl.plot_waits(replay, ax)
    assert legend(ax) == ["fifo", "backfill", "recorded"]
    assert [list(marks.get_xdata()) for marks in ax.lines[::2]] == [[130, 0, 90], [0, 0, 90], [600, 0, 300]]
    assert {tick.get_position()[0]: tick.get_text() for tick in ax.get_xticklabels()}[600] == "10 min"
    assert [label.get_text() for label in ax.get_yticklabels()] == [f"{n} (1 job)" for n in (1, 3, 4, 5)]


def test_the_wait_falls_with_a_node_added(replay, ax):
    cl.plot_capacity(replay, ax)
    assert legend(ax) == ["fifo: add 1", "backfill: add 1", "target: 10 s"]
    assert ax.lines[0].get_xydata()[:2].tolist() == [[0, 130], [1, 0]]
    assert 0 not in ax.lines[1].get_markevery() and 1 in ax.lines[1].get_markevery()


def test_figures_far_apart_stay_readable(tmp_path):
    """Under fifo 100 short jobs wait behind `whole` for a day. Under backfill one of them waits, for 5 s."""
    requests = [job("wide", 3, 0, 86_400), job("whole", 4, 1, 10)]
    requests += [job(f"short-{n}", 1, 10 + 10 * n, 15 if n == 0 else 1) for n in range(100)]
    replay = cl.replay(NODE, {"requests": requests}, method="fifo")
    page = replay.save_report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Jobs waiting (logarithmic)" in page and "95th percentile (logarithmic)" in page
    assert " x100 " in next(line for line in str(replay).splitlines() if line.startswith("fifo"))


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_says_why_it_has_nothing_to_show(plot, ax):
    plot(cl.replay(NODE, {"requests": [job("huge", 5, 0, 1)]}, method="backfill"), ax)
    assert not ax.lines and ax.texts[0].get_text().endswith(".")


def test_a_notebook_shows_the_tables_and_the_plots(replay):
    assert repr(replay) == "<Replay of 5 jobs by fifo: mean wait 1.2 min; backfill's is 30 s>"
    shown = replay._repr_html_()
    assert shown.count('src="data:image/svg+xml') == len(PLOTS) and "+144.4%" in shown


def test_a_page_has_the_waits_and_the_nodes_to_add_once_and_before_its_plots(replay, tmp_path):
    page = replay.save_report(tmp_path / "page.html").read_text(encoding="utf-8")
    for words in ("Each change is from backfill", "fifo: 1 node."):
        assert page.count(words) == 1 and page.index(words) < page.index("<figure>")
    assert page.index("+144.4%") < page.index("<figure>") < page.index("Stranded")
