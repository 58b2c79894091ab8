import pytest

from cosa_lattice.reports.blocks import Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import energy, number, percent, size
from cosa_lattice.reports.html.fragment import as_html
from cosa_lattice.reports.terminal import as_text

NAME = "/encoder/layer.11/attention/self/query/MatMul"
FIGURES = ["123,456,789,012,345", "9,876,543,210.12"]
TABLE = Table(
    [
        TableColumn("Layer"),
        TableColumn("Spare", numeric=True, optional=True),
        *numeric_columns("Cycles", "Energy in uJ"),
    ],
    [[NAME, "1,000,000,000", *FIGURES]],
    ["Total", "", *FIGURES],
)


@pytest.mark.parametrize("width", [10, 40, 60, 80, 120, None])
def test_nothing_is_cut_at_any_width(width):
    lines = as_text([TABLE], width).splitlines()
    assert all("\n".join(lines).count(figure) == 2 for figure in FIGURES)
    assert NAME in "".join(line.split()[0] for line in lines if line[0] != " ")
    assert max(map(len, lines)) <= max(width or 120, 18 + 19 + 16 + 2 * 2)
    assert ("Spare" in "".join(lines)) == (width not in (10, 40, 60))


def test_names_are_never_markup(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as Jupyter does
    name = "[bold]<script>:smile:\x1b[2J\n[/]"
    blocks = [Heading(name), name, Table([TableColumn(name)], [[name]], [name])]
    assert as_text(blocks).count(r"[bold]<script>:smile:\x1b[2J\n[/]") == 5
    assert "\x1b" not in as_text(blocks)
    assert as_html(blocks).count("&lt;script&gt;") == 5


def test_figures():
    assert [energy(pj) for pj in (0, 999, 1500, 2.5e9)] == ["0.00 pJ", "999.00 pJ", "1.50 nJ", "2.50 mJ"]
    assert [percent(gap, 2) for gap in (0, 1e-6, 0.005, None)] == ["0.00%", "<0.01%", "0.50%", "-"]
    assert [number(value) for value in (0, 100, 1234.5, 0.00125)] == ["0", "100", "1,234.5", "0.00125"]
    assert [size(bits) for bits in (4, 8192, 3 * 2**22)] == ["0.5 B", "1 KiB", "1.5 MiB"]
