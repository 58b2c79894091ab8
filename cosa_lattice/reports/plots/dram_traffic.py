"""The plot of each group's traffic at the outermost level, beside that of its layers unfused."""

from __future__ import annotations

from collections.abc import Callable
from collections.abc import Mapping as Table
from typing import TYPE_CHECKING

from cosa_lattice.formats.results.groups import CostedNode, costed_nodes
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import count_unit, number_axis
from cosa_lattice.reports.plots.common.names import literal, short_name, shortened
from cosa_lattice.reports.plots.common.shown_plan import NO_PLAN, TIMES, ShownPlan
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.results import Schedule

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_ROWS = 36
_NAME_CHARACTERS = 22


def plot_dram_traffic(result: Schedule, ax: Axes | None = None) -> Axes:
    """Plots the words that each group reads and writes at the outermost level, over all its occurrences.

    Beside them are those of its layers unfused, and the least that any plan moves.

    Args:
        result: What `schedule` returned with `fuse`, or what `evaluate` returned for that.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    title = f"{short_name(result.accelerator.levels[0].name)} traffic by group"
    if not (isinstance(result, FusedSchedule) and result.groups):
        return canvas.empty_plot(ax, title, NO_PLAN)
    plan = ShownPlan(result)
    plans = [("Unfused", canvas.GREY, costed_nodes(result, result.unfused))] if result.unfused else []
    plans.append(("Fused", canvas.BLUE, plan.nodes))
    words = [_by_group(plan, nodes, lambda each: each.dram_words) for _, _, nodes in plans]
    by_size = sorted(range(len(plan.groups)), key=lambda at: -max(own[at] for own in words))
    shown = sorted(by_size[:_MOST_ROWS])
    if len(shown) < len(plan.groups):
        title += f", the {len(shown)} busiest of {len(plan.groups):,}"
    ax = canvas.styled_axes(ax, title, max(1.9, 1.1 + 0.3 * len(shown)))
    entries: list[tuple[Artist, str]] = []
    thickness = 0.76 / len(plans)
    for place, ((label, colour, _), own) in enumerate(zip(plans, words, strict=True)):
        rows = [row - 0.38 + thickness * (place + 0.5) for row in range(len(shown))]
        ax.barh(rows, [own[at] for at in shown], thickness, color=colour)
        entries.append((canvas.swatch(colour), label))
    least = _by_group(plan, plan.nodes, lambda each: each.layer.least_dram_words)
    marks = ax.scatter([least[at] for at in shown], rows, 22, canvas.ORANGE, marker="D", zorder=3)
    marks.set(edgecolor="white", linewidth=0.5, clip_on=False)
    runs = _by_group(plan, plan.nodes, lambda _: 1)
    canvas.name_rows(ax, [_label(plan, plan.groups[at], runs[at]) for at in shown])
    most = max(map(max, words))
    word, scale = count_unit(most)
    number_axis(ax, "x", logarithmic=False, scale=scale)
    ax.set(xlabel=f"Reads and writes ({f'{word} of ' if word else ''}words)", xlim=(0, 1.02 * most or 1))
    ax.grid(axis="x", color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, [*entries, (marks, "Least possible")])
    return ax


def _by_group(
    plan: ShownPlan, nodes: Table[str, CostedNode], figure: Callable[[CostedNode], int]
) -> list[float]:
    """For each shown group, a figure's sum over all the layers that it stands for."""
    places = {name: place for place, group in enumerate(plan.groups) for name in group.layers}
    sums = [0.0] * len(plan.groups)
    for name, each in nodes.items():
        sums[places[plan.stand_ins[name]]] += each.count * figure(each)
    return sums


def _label(plan: ShownPlan, group: FusedGroup, layers_run: float) -> str:
    first, last = (plan.names[name] for name in (group.layers[0], group.layers[-1]))
    if group.loops:
        first = f"{shortened(first, _NAME_CHARACTERS)} to {shortened(last, _NAME_CHARACTERS)}"
    times = round(layers_run / len(group.layers))
    return literal(first) + f" {TIMES}{times:,}" * (times > 1)
