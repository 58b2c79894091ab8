"""`--report`, and the pictures that notebooks show."""

import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from command_line import CHIP, RING, copy, run, write

import cosa_lattice as cl

matplotlib = pytest.importorskip("matplotlib")

NAMES = ["<script>", "$x_{", r"$\bad{$ 層"]
MAPPING = [{"target": "DRAM", "type": "temporal", "factors": "p=4"}]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Page(HTMLParser):
    """Also checks that the page could run no script and fetch nothing."""

    def __init__(self):
        super().__init__()
        self.tags, self.texts = [], {}
        source = Path("page.html").read_text(encoding="utf-8")
        self.feed(source)
        assert not {"script", "link", "iframe", "object"} & set(self.tags)
        assert "://" not in source and "@import" not in source

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith(("#", "data:"))

    def handle_data(self, data):
        if self.tags and data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)


def page_of(*arguments, code=0):
    assert "saved: page.html" in run(*arguments, "--report", "page.html", code=code).stderr
    return Page()


def test_a_schedule_s_page_keeps_names_as_text(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)
    layers = [copy(name, 2 + index) for index, name in enumerate(NAMES)]
    page = page_of("schedule", write("in.json", CHIP, layers=layers), "--jobs", 1)
    assert page.tags.count("svg") == 3
    assert page.texts["h3"] == NAMES
    assert all(page.texts["text"].count(name) >= 2 for name in NAMES)
    assert sum("for p in" in cell for cell in page.texts["td"]) >= len(NAMES)


def test_an_allocation_s_page_keeps_names_as_text():
    nodes = [{"name": name, "devices": 2, "resources": {"$<b>_{$": 1}} for name in NAMES]
    requests = [{"name": name, "need": "GROUP(2)", "resources": {"$<b>_{$": 1}} for name in NAMES]
    page = page_of("allocate", write("in.json", nodes=nodes, requests=requests), "--json")
    assert page.tags.count("svg") == 2 and "b" not in page.tags
    assert {f"{name}: 2 devices" for name in NAMES} <= set(page.texts["text"])


def test_a_replay_s_page_keeps_names_as_text():
    requests = [
        {"name": name, "need": f"GROUP({size})", "queue": name, "lasts": 60}
        for size, name in enumerate(NAMES, 1)
    ]
    queues = [{"name": name} for name in NAMES]
    source = write("in.json", nodes=[{"name": NAMES[2], "devices": 2}], queues=queues, requests=requests)
    page = page_of("replay", source, "--add-node", NAMES[2], "--target", "max=0", "--jobs", 1)
    assert page.tags.count("svg") == 4
    assert set(NAMES) <= set(page.texts["td"]) and f"Nodes like {NAMES[2]} added" in page.texts["text"]


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (["evaluate", "chip.json"], "Roofline"),
        (["schedule", "chip.json", "--pareto"], "Energy-latency front of <script>"),
        (
            ["sweep", "chip.json", "--vary", "Buffer.fanout=1,2", "--out", "o", "--jobs", 1],
            "Pareto front of 2 designs",
        ),
        (["rank", "ring.json"], "Order of requests"),
        (["study", "--batches", 1, "--jobs", 1], "Failure rate against load, on 120 devices"),
    ],
)
def test_each_command_writes_its_page(arguments, title):
    write("chip.json", CHIP, layers=[copy("<script>", 4)], mapping=MAPPING)
    write("ring.json", RING)
    assert title in page_of(*arguments).texts["text"]


def test_a_page_says_why_there_is_no_result():
    source = write("in.json", CHIP, layers=[copy("a", 64), copy("b", 32)])
    for command in (["schedule"], ["sweep", "--vary", "Buffer.fanout=1", "--out", "out"]):
        page = page_of(*command, source, "--max-cycles", 1, "--jobs", 1, code=1)
        assert any("No mapping meets the budget" in text for text in page.texts["p"])


def test_the_same_result_gives_the_same_page():
    ranking = cl.rank(RING)
    assert ranking.save_report("a.html").read_bytes() == ranking.save_report("b.html").read_bytes()


def test_a_report_cannot_overwrite_an_input():
    before = Path(write("in.json", RING)).read_text()
    assert "ends in .html" in run("rank", "in.json", "--report", "in.json", code=2).stderr
    assert Path("in.json").read_text() == before


def test_notebooks_show_plots_and_without_matplotlib_only_tables(monkeypatch):
    ranking = cl.rank(RING)
    assert ranking._repr_html_().count('src="data:image/svg+xml') == 1
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "<table>" in ranking._repr_html_() and "<img" not in ranking._repr_html_()
    with pytest.raises(cl.InputError, match="pip install matplotlib"):
        cl.plot_hasse(ranking)
    refused = run("schedule", "simba", "resnet50", "--report", "page.html", code=2)
    assert "pip install matplotlib" in refused.stderr and not refused.stdout
