"""The plot of a network's graph, with the groups of its fused plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from typing import TYPE_CHECKING

from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import literal, short_name, shortened
from cosa_lattice.reports.plots.common.shown_plan import NO_PLAN, TIMES, ShownPlan
from cosa_lattice.reports.repeats import loop_text
from cosa_lattice.scheduling.data.graph import Edge
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.results import Schedule

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_LAYERS = 72
_MOST_INPUTS = 8
_LOOP_CHARACTERS = 22
# Across, the plot runs from 0 to 100: the edges, the nodes, their names, the loops and the repeats.
_NODES, _NAMES, _BOX_START, _BOX_END, _BOX_STEP = 15.0, 17.0, 12.6, 92.0, 16.0
_BOX_COLOURS = ("#eaf3f9", "#d3e6f3", "#bcd9ed")


def plot_groups(result: Schedule, ax: Axes | None = None) -> Axes:
    """Plots the layers in the order in which they run, their edges, and a box for each group's shared loops.

    An edge's style says whether its tensor stays on chip. A repeated block is drawn once.

    Args:
        result: What `schedule` returned with `fuse`, or what `evaluate` returned for that.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    if not (isinstance(result, FusedSchedule) and result.groups):
        return canvas.empty_plot(ax, "Graph and groups", NO_PLAN)
    plan = ShownPlan(result, _MOST_LAYERS)
    rows = {name: row for row, name in enumerate(_with_inputs(plan))}
    ax = canvas.styled_axes(ax, f"Graph and groups{plan.part_shown}", 0.75 + 0.24 * max(2, len(rows)))
    _boxes(ax, plan.groups, rows, 0)
    _repeats(ax, plan, rows)
    entries = [*_nodes(ax, plan, rows), *_edges(ax, plan, rows, result.accelerator.levels[0].name)]
    ax.set(xlim=(0, 100), ylim=(len(rows) - 0.3, -0.7))
    ax.set_axis_off()
    canvas.legend(ax, entries, rows=1)
    return ax


def _with_inputs(plan: ShownPlan) -> list[str]:
    """The shown layers, with each of the network's first inputs ahead of the first group that reads it."""
    names: list[str] = []
    inputs: set[str] = set()
    for group in plan.groups:
        for source in (edge.source for name in group.layers for edge in plan.nodes[name].node.edges):
            if source not in plan.nodes and source not in inputs and len(inputs) < _MOST_INPUTS:
                inputs.add(source)
                names.append(source)
        names += group.layers
    return names


def _boxes(ax: Axes, groups: Sequence[FusedGroup], rows: Table[str, int], depth: int) -> None:
    from matplotlib.patches import Rectangle

    level = min(depth, len(_BOX_COLOURS) - 1)
    start, end, reach = _BOX_START + 0.5 * level, _BOX_END - _BOX_STEP * level, 0.44 - 0.07 * level
    for group in (group for group in groups if group.loops):
        top, bottom = rows[group.layers[0]] - reach, rows[group.layers[-1]] + reach
        box = Rectangle((start, top), end - start, bottom - top, facecolor=_BOX_COLOURS[level], zorder=0)
        box.set(edgecolor=canvas.SKY, linewidth=0.6)
        ax.add_patch(box)
        text = "\n".join(short_name(loop_text(loop), _LOOP_CHARACTERS) for loop in group.loops)
        _write(ax, end - _BOX_STEP + 0.8, (top + bottom) / 2, text, canvas.FONT_SIZE - 1)
        _boxes(ax, group.groups, rows, depth + 1)


def _repeats(ax: Axes, plan: ShownPlan, rows: Table[str, int]) -> None:
    spans = [(rows[first] - 0.4, rows[last] + 0.4, times) for first, last, times in plan.repeats]
    for place, (top, bottom, times) in enumerate(spans):
        inner = sum(top <= other_top < bottom for other_top, _, _ in spans[place + 1 :])
        x = _BOX_END + 1.4 + 4.2 * bool(inner)
        ax.plot([x - 0.6, x, x, x - 0.6], [top, top, bottom, bottom], color=canvas.INK, linewidth=0.9)
        _write(ax, x + 0.4, (top + bottom) / 2, f"{TIMES}{times:,}", canvas.FONT_SIZE)


def _nodes(ax: Axes, plan: ShownPlan, rows: Table[str, int]) -> Iterator[tuple[Artist, str]]:
    kinds: dict[tuple[str, str, str], list[int]] = {}
    for name, row in rows.items():
        if each := plan.nodes.get(name):
            text = plan.names[name] + f" {TIMES}{each.count:,}" * (each.count > 1)
            kind = ("Layer", "o", canvas.INK) if each.layer.mapping else ("Elementwise", "o", "white")
        else:
            text, kind = shortened(name), ("Input", "s", canvas.GREY)
        kinds.setdefault(kind, []).append(row)
        _write(ax, _NAMES, row, literal(text), canvas.FONT_SIZE)
    for (label, marker, colour), own in kinds.items():
        across = [_NODES] * len(own)
        yield (
            ax.scatter(across, own, 26, colour, marker=marker, edgecolors=canvas.INK, lw=0.8, zorder=3),
            label,
        )


def _edges(ax: Axes, plan: ShownPlan, rows: Table[str, int], outermost: str) -> Iterator[tuple[Artist, str]]:
    from matplotlib.collections import LineCollection

    lines: dict[bool, list[list[tuple[float, float]]]] = {True: [], False: []}
    for name in plan.layers:
        for edge in plan.nodes[name].node.edges:
            if (source := plan.stand_ins.get(edge.source, edge.source)) in rows:
                lines[_stays_on_chip(plan, name, edge)].append(_arc(rows[source], rows[name]))
    for on_chip, label, colour, dashes in (
        (True, "Stays on chip", canvas.BLUE, "solid"),
        (False, f"Comes from {short_name(outermost, 20)}", canvas.VERMILION, (0, (2, 1))),
    ):
        if lines[on_chip]:
            drawn = LineCollection(lines[on_chip], colors=colour, linestyles=[dashes], linewidths=1.4)
            ax.add_collection(drawn)
            yield drawn, label


def _stays_on_chip(plan: ShownPlan, reader: str, edge: Edge) -> bool:
    layer = plan.nodes[reader].layer
    from_buffer = edge.tensor in (*layer.pinned, layer.workload.output.name)
    return from_buffer and plan.written[reader].get(edge.source, False)


def _arc(top: int, bottom: int) -> list[tuple[float, float]]:
    """A straight line between neighbours, and otherwise a bow that is wider the further it goes."""
    bulge = (_NODES - 0.5) * (1 - (bottom - top) ** -0.5)
    shares = [step / 24 for step in range(25)]
    return [(_NODES - bulge * (4 * at * (1 - at)) ** 0.7, top + at * (bottom - top)) for at in shares]


def _write(ax: Axes, x: float, y: float, text: str, points: float) -> None:
    ax.text(x, y, text, va="center", fontsize=points, color=canvas.INK)
